"""Running an absl script so that an expected failure is one message."""

from collections.abc import Callable, Sequence

from absl import app

from cellcore.cli import expected_failures
from cellcore.errors import InputError


def run_script(work: Callable[[], None]) -> None:
    def main(arguments: Sequence[str]) -> None:
        with expected_failures():
            if len(arguments) > 1:
                raise InputError(f"'{arguments[1]}' is not a flag. See --helpfull.")
            work()

    app.run(main)
