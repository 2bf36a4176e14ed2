"""`sau-net view`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from cellcore.cli import Axes, Channel, Pattern, PixelSize
from cellcore.errors import InputError
from cellcore.images import ReadOptions


def view(
    paths: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PATH]...", help="Images, or folders of them.", show_default=False),
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            "--model",
            metavar="MODEL",
            help="nuclei, cells, or a model's folder; by default, the one last taught here.",
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            metavar="DIR",
            help="Where your dots, model and results are kept; by default, beside the images.",
        ),
    ] = None,
    pattern: Pattern = None,
    axes: Axes = None,
    channel: Channel = None,
    pixel_size: PixelSize = None,
) -> None:
    """Count, correct and teach in one window."""
    if not find_spec("napari"):
        raise InputError(
            'The window needs napari. Install it, in this project\'s folder, with: pip install -e ".[viewer]"'
        )
    from sau_net.viewer.session import Session

    read = ReadOptions(axes, channel, None, pixel_size)
    if not paths and (out or pattern or read != ReadOptions()):
        raise InputError("These options are for one folder of images. Name it: sau-net view IMAGES.")
    session = Session(paths, model, folder=out, read=read, pattern=pattern) if paths else None
    from sau_net.viewer.dock import run

    run(session, model)
