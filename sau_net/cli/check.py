"""`sau-net check`: how each file is read, before any long run."""

import io
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cellcore.cli import Axes, Channel, Pattern, PixelSize, Project
from cellcore.console import say
from cellcore.errors import InputError

if TYPE_CHECKING:
    from cellcore.annotations import Dots, DottedImage
    from cellcore.annotations.pairing import Pairing
    from cellcore.images import Image, ReadOptions, Source


def check(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGES...", help="Image files or folders.")],
    dots: Annotated[Path | None, typer.Option(metavar="DIR", help="Folder of the images' dots.")] = None,
    regions: Annotated[
        Path | None, typer.Option(metavar="FILE|DIR", help="The regions that are dotted, as for train.")
    ] = None,
    dots_are_masks: Annotated[
        bool, typer.Option("--dots-are-masks", help="Take one dot from each object of a mask.")
    ] = False,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save each image here as a PNG, with its dots drawn.")
    ] = None,
    axes: Axes = None,
    channel: Channel = None,
    project: Project = None,
    pixel_size: PixelSize = None,
    pattern: Pattern = None,
) -> None:
    """Show how each image and its dots are read."""
    from cellcore.annotations.annotated import with_common_classes
    from cellcore.annotations.pairing import Pairing
    from cellcore.images import ReadOptions, find_images

    if dots is None and (regions or dots_are_masks):
        raise InputError("--regions and --dots-are-masks say how to read dots. Add --dots.")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows code page lacks most scripts
        sys.stdout.reconfigure(errors="backslashreplace")
    options = ReadOptions(axes, channel, project, pixel_size)
    join = channel is not None
    pairing = Pairing(images, dots, regions, pattern=pattern, join_channels=join) if dots else None
    sources = pairing.sources if pairing else find_images(images, pattern=pattern, join_channels=join)
    found: dict[str, Dots] = {}
    failed = 0
    for source in sources:
        try:
            for name, image, annotated in _read(source, options, pairing, dots_are_masks):
                parts = [*_describe_field(source, image), *_describe(image)]
                print(f"{name}: {'; '.join(parts + [_describe_dots(annotated)] * bool(pairing))}")
                if annotated:
                    found[name] = annotated.dots
                if draw:
                    _draw(draw, name, image, annotated.dots if annotated else None)
        except InputError as error:
            failed += 1
            print(f"{source.name}: FAILED: {str(error).removeprefix(f'{source.path.name}: ')}")
    unit = "field" if any(len(source.paths) > 1 for source in sources) else "file"
    total = sum(len(own.points) for own in found.values())
    say(
        f"{len(sources) - failed} of {len(sources)} {unit}(s) read"
        + (f", with {total} dots." if pairing else ".")
    )
    if failed:
        raise typer.Exit(2 if failed == len(sources) else 1)
    if pairing:  # what would stop training, beyond single files
        pairing.check_all_used()
        with_common_classes(found)


def _read(
    source: "Source", options: "ReadOptions", pairing: "Pairing | None", are_masks: bool
) -> Iterator[tuple[str, "Image", "DottedImage | None"]]:
    from cellcore.annotations.annotated import annotate
    from cellcore.images import item_name, open_images

    with open_images(source, options) as images:
        for image in images:
            yield (
                item_name(source, image),
                image,
                annotate(source, image, pairing, are_masks) if pairing else None,
            )


def _describe_field(source: "Source", image: "Image") -> list[str]:
    from cellcore.images.names import ORIGIN

    identity = ", ".join(f"{key} {value}" for key, value in image.identity.items() if key != ORIGIN)
    return [identity] * bool(identity) + [f"{len(source.paths)} files"] * (len(source.paths) > 1)


def _describe(image: "Image") -> list[str]:
    from cellcore.images import LazyArray
    from cellcore.images.limits import size_text

    stored = {axis: size for axis, size in image.stored.items() if size > 1 or axis in "YX"}
    if image.colour:
        channels = "colour"
    else:
        channels = f"{image.channels} channel{'s' * (image.channels > 1)}"
        channels += f" ({', '.join(image.channel_names)})" if image.channel_names else ""
    spacing = "×".join(f"{step:.4g}" for step in image.spacing_um or ())
    parts = [
        f"stored as {''.join(stored)} {size_text(list(stored.values()))}",
        f"read as {size_text(image.shape)} {image.pixels.dtype}, {channels}",
        f"pixel size {spacing} µm" if spacing else "no pixel size",
    ]
    if image.valid is not None:
        parts.append(f"{image.imaged_px / image.valid.size:.0%} imaged")
    return parts + ["read tile by tile"] * isinstance(image.pixels, LazyArray)


def _describe_dots(annotated: "DottedImage | None") -> str:
    if annotated is None:
        return "no dots file"
    text = f"{len(annotated.dots.points)} dots"
    if classes := Counter(annotated.dots.classes or ()):
        text += f" ({', '.join(f'{name}: {count}' for name, count in sorted(classes.items()))})"
    return text + (f"; {len(annotated.regions.names)} region(s)" if annotated.regions else "")


def _draw(folder: Path, name: str, image: "Image", dots: "Dots | None") -> None:
    from cellcore.images.finding import CHECK_PICTURE
    from cellcore.report.overlay import Overlay, encode_overlay

    path = folder / f"{name}{CHECK_PICTURE}"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_overlay(Overlay(image, dots.points, dots.classes) if dots else Overlay(image)))
