"""What the two command lines share: error handling, `--version` and common options."""

import gc
import os
import sys
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from cellcore.console import on_terminal, say
from cellcore.errors import InputError

Axes = Annotated[
    str | None,
    typer.Option("--axes", metavar="ZYX", help="Order of the axes, for files that do not say."),
]
Channel = Annotated[
    str | None,
    typer.Option("--channel", metavar="N|NAME", help="Channel to read: its number from 1, or its name."),
]
Project = Annotated[
    str | None, typer.Option("--project", metavar="max", help="Flatten z-stacks by their maximum.")
]
PixelSize = Annotated[
    float | None,
    typer.Option("--pixel-size", metavar="UM", help="A pixel's width in µm, for files that do not say."),
]
PlateLayout = Annotated[
    Path | None,
    typer.Option(
        "--layout", metavar="FILE.csv", help="Each well's condition, as a list or as a plate-shaped grid."
    ),
]
Pictures = Annotated[
    int | None,
    typer.Option("--pictures", metavar="N", min=0, help="Picture at most N images in the report, not all."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace what an earlier run left in --out.")]
Pattern = Annotated[
    str | None,
    typer.Option(
        "--pattern",
        metavar="REGEX",
        help="Regular expression over file and scene names; its named groups become columns.",
    ),
]
Cluster = Annotated[
    str | None, typer.Option("--cluster", metavar="ADDRESS", help="Run on this Dask scheduler.")
]
Seed = Annotated[int, typer.Option("--seed", metavar="N", min=0, help="The same seed gives the same model.")]


@contextmanager
def expected_failures() -> Iterator[None]:
    """Talk to the terminal, and turn an expected failure into one message and an exit status."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    with on_terminal():
        try:
            yield
        except (InputError, OSError) as error:
            say(f"Error: {error}")
            sys.exit(2)
        except KeyboardInterrupt:
            say("Stopped.")
            if sum(not thread.daemon for thread in threading.enumerate()) > 1:
                os._exit(130)  # Python would wait for a thread that may be minutes into a slide
            sys.exit(130)


class _Commands(typer.core.TyperGroup):
    def __call__(self, *args: Any, **options: Any) -> Any:
        # What the imports made lives as long as the process. Searching it for garbage, above all on the way
        # out, would take a fifth of a short command's time.
        gc.freeze()
        return super().__call__(*args, **options)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        command: Any = super().get_command(ctx, cmd_name)
        for parameter in command.params if command else ():
            if isinstance(parameter, typer.core.TyperArgument):
                # Typer has no setting to keep Python types, such as <list[Path]>, out of the help.
                vars(parameter)["display_type_rich"] = lambda ctx: None
        return command

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, rest = super().resolve_command(ctx, args)
        if command:
            _refuse_repeats(command, rest, command.context_class(command, ctx, name))
        return name, command, rest

    def invoke(self, ctx: Any) -> Any:
        with expected_failures():
            return super().invoke(ctx)


def _refuse_repeats(command: Any, args: list[str], ctx: Any) -> None:
    """Typer would keep the last value of an option that is given twice, and drop the others."""
    *_, given = command.make_parser(ctx).parse_args(list(args))
    for option, times in Counter(given).items():
        if times > 1 and not (option.multiple or option.is_flag):
            raise InputError(f"{option.opts[0]} is given {times} times, and takes one value. Give it once.")


def new_app(help: str) -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        help=help,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )

    @app.callback()
    def main(
        version: Annotated[
            bool, typer.Option("--version", is_eager=True, callback=_show_version, help="Show the version.")
        ] = False,
    ) -> None:
        pass

    return app


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("sau-mil-net"))
        raise typer.Exit
