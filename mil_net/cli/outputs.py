"""What `mil-net outline` and `mil-net grade` both take and write."""

import struct
import zlib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from cellcore.annotations import OUTLINE_FORMATS, encode_outlines
from cellcore.batch import Content, Outcome
from cellcore.images import Image, LazyArray
from cellcore.report import Overlay, encode_overlay
from cellcore.tables import Row
from mil_net.outlines.colonies import Colony, Outlines

SAVES = ("masks", "outlines", "overlay")
COLONIES = "colonies.csv"
COLONY_COLUMNS = ("colony", "x", "y", "area_px", "area_um2", "roundness", "on_border")
OUTLINE_METHOD = (
    "Cells were told from bare dish, debris and the wall of the well by the small U-Net that comes with the "
    "program, which was trained on simulated and public images. Colonies that touched at a neck were split."
)
_BAND_PX = 2**24

Paths = Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images, or folders of them.")]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for the results.")]
Save = Annotated[
    list[str] | None,
    typer.Option("--save", metavar="LIST", help=f"Also write, joined by commas: {', '.join(SAVES)}."),
]
Model = Annotated[Path, typer.Option("--model", metavar="MODEL", help="The folder that training wrote.")]


def rounded(value: float | None, decimals: int) -> str | None:
    return None if value is None else f"{value:.{decimals}f}"


def outcome(
    image: Image, name: str, found: Outlines, row: Row, save: Sequence[str], classes: Sequence[str] = ()
) -> Outcome:
    """`row` is the image's in the main table, and `classes` are the grades that a colony can have."""
    overlay = partial(_overlay, image, found, classes)
    files: dict[str, Content] = {}
    if "masks" in save:
        files[f"masks/{name}.png"] = partial(_write_mask, found.lazy_mask)
    if "outlines" in save:
        outlines = [colony.outline for colony in found.colonies]
        names = [f"colony {number}" for number in range(1, len(outlines) + 1)]
        grades = [colony.grade or "" for colony in found.colonies]
        for format in OUTLINE_FORMATS:
            suffix, content = encode_outlines(outlines, names, format, classes=grades, time=image.time)
            files[f"outlines/{name}{suffix}"] = content
    if "overlay" in save:
        files[f"overlay/{name}.png"] = encode_overlay(overlay())
    return Outcome(
        rows=[row],
        note=found.note,
        doubtful=found.needs_review or row.get("grade", "") is None,
        extra_rows={COLONIES: [_colony_row(*entry) for entry in enumerate(found.colonies, 1)]},
        files=files,
        overlay=overlay,
    )


def probability_columns(probabilities: dict[str, float]) -> Row:
    return {f"p_{grade}": rounded(chance, 3) for grade, chance in probabilities.items()}


def _overlay(image: Image, found: Outlines, classes: Sequence[str]) -> Overlay:
    others = found.other_outlines()
    drawn = [
        (colony.outline, str(at), colony.grade or "colony") for at, colony in enumerate(found.colonies, 1)
    ]
    drawn += [(outline, "", kind) for kind, outlines in others.items() for outline in outlines]
    outlines, names, labels = zip(*drawn, strict=True) if drawn else ((), (), ())
    classes = (*(classes or ["colony"]), *others)
    return Overlay(image, outlines=outlines, outline_names=names, outline_labels=labels, classes=classes)


def _colony_row(number: int, colony: Colony) -> Row:
    row: Row = {
        "colony": number,
        "x": rounded(colony.centre[1], 1),
        "y": rounded(colony.centre[0], 1),
        "area_px": colony.area_px,
        "area_um2": rounded(colony.area_um2, 1),
        "roundness": rounded(colony.roundness, 3),
        "on_border": int(colony.on_border),
    }
    if colony.grade is None:
        return row
    graded = {"grade": colony.grade, "evidence_share": rounded(colony.evidence_share, 3)}
    return {**row, **graded, **probability_columns(colony.probabilities)}


def _write_mask(mask: LazyArray, path: Path) -> None:
    """An 8-bit PNG, band by band. Pillow and OpenCV would need a whole scan's mask in memory."""
    (height, width), packer = mask.shape, zlib.compressobj(1, strategy=zlib.Z_RLE)
    with path.open("wb") as file:

        def chunk(kind: bytes, content: bytes) -> None:
            file.write(
                struct.pack(">I", len(content))
                + kind
                + content
                + struct.pack(">I", zlib.crc32(kind + content))
            )

        file.write(b"\x89PNG\r\n\x1a\n")
        chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
        for top in range(0, height, rows := max(1, _BAND_PX // width)):
            band = np.pad(mask[top : top + rows], ((0, 0), (1, 0))) * np.uint8(
                255
            )  # each row starts with a 0
            chunk(b"IDAT", packer.compress(band.tobytes()))
        chunk(b"IDAT", packer.flush())
        chunk(b"IEND", b"")
