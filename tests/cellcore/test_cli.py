from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from cellcore.cli import Channel, Overwrite, new_app
from cellcore.errors import InputError


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [(InputError("a.tif: bad"), 2, "Error: a.tif: bad\n"), (PermissionError("no"), 2, "Error: no\n")],
)
def test_an_expected_failure_is_one_message(error, status, message):
    app = new_app("Help.")

    @app.command()
    def fail():
        raise error

    result = CliRunner().invoke(app, ["fail"])
    assert (result.exit_code, result.stderr) == (status, message)


@pytest.mark.parametrize(
    ("words", "output"),
    [
        ("--channel 1 --channel=2", "Error: --channel is given 2 times, and takes one value. Give it once."),
        ("--marker a --channel 1 --marker b", "1 ['a', 'b']"),
        ("--overwrite --overwrite --channel --channel", "--channel None"),
    ],
)
def test_no_value_of_a_repeated_option_is_dropped_without_a_word(words, output):
    app = new_app("Help.")

    @app.command()
    def show(
        channel: Channel = None,
        marker: Annotated[list[str] | None, typer.Option()] = None,
        overwrite: Overwrite = False,
    ):
        print(channel, marker)

    assert CliRunner().invoke(app, ["show", *words.split()]).output == output + "\n"
