"""`sau-net adapt` and `sau-net export`."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer

import sau_net
from cellcore.cli import Axes, Channel, Overwrite, Pattern, PixelSize, Project
from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import Image, ReadOptions, find_images, open_images
from cellcore.model_folder import check_destination
from sau_net.cli.count import Diameter


def adapt(
    paths: Annotated[list[Path], typer.Argument(help="Images, or folders of them.", show_default=False)],
    out: Annotated[Path, typer.Option(help="Model folder to write.")],
    model: Annotated[str, typer.Option(help="Model folder to start from.")],
    diameter: Diameter = None,
    pattern: Pattern = None,
    axes: Axes = None,
    channel: Channel = None,
    project: Project = None,
    pixel_size: PixelSize = None,
    overwrite: Overwrite = False,
) -> None:
    """Pool a model's batch-norm statistics over new images, which need no dots."""
    check_destination(out, overwrite=overwrite)
    counter, failed = sau_net.load(model), []
    sources = find_images(paths, pattern=pattern, join_channels=channel is not None or counter.takes_channels)

    def images() -> Iterator[Image]:
        for source in random.Random(0).sample(sources, len(sources)):
            try:
                with open_images(source, ReadOptions(axes, channel, project, pixel_size)) as found:
                    yield from (counter.read(image)[0] for image in found)
            except InputError as error:
                failed.append(source)
                say(f"Left out {source.name}: {error}")

    counter.adapt(images(), diameter).save(out, overwrite=overwrite)
    say(f"Saved {out}, without intervals. Compare it with {model} on a few dotted images: sau-net evaluate.")
    if failed:
        raise typer.Exit(1)


def export(
    model: Annotated[str, typer.Argument(help="A model folder, or a bundled model.", show_default=False)],
    out: Annotated[Path, typer.Option(help="File or folder to write.")],
    format: Annotated[
        Literal["savedmodel", "keras", "onnx", "bioimageio"], typer.Option(help="What to write.")
    ] = "savedmodel",
) -> None:
    """Write a model for use without this package. It takes raw images."""
    sau_net.load(model).export(out, format)
    say(f"Saved {out}")
