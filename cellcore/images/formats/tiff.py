"""TIFF: plain, BigTIFF, ImageJ, OME and whole slides. What the file says about its pixels."""

import logging
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from cellcore.errors import InputError
from cellcore.images.formats.tiff_makers import describe, layout_flags, main_series, scanned
from cellcore.images.formats.tiff_pixels import check_complete, series_values
from cellcore.images.scene import POSITION, UNKNOWN, Scene, micrometres

_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}  # by the tag ResolutionUnit

# tifffile logs damage and goes on with the planes that are left, which would give a wrong count.
_DAMAGE = re.compile(
    r"invalid page offset|invalid offset to first|corrupted|failed to reshape|incorrect \w+ count"
)
_complaints: ContextVar[list[str] | None] = ContextVar("complaints", default=None)


def _collect(record: logging.LogRecord) -> bool:
    if (complaints := _complaints.get()) is not None:
        complaints.append(record.getMessage())
    return complaints is None


logging.getLogger("tifffile").addFilter(_collect)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    complaints: list[str] = []
    token = _complaints.set(complaints)
    try:
        yield
    finally:
        _complaints.reset(token)
    if any(map(_DAMAGE.search, complaints)):
        raise InputError("part of the file is missing: it is truncated or damaged. Copy or export it again.")


def read_scenes(path: Path, handles: ExitStack) -> list[Scene]:
    with _refusing_damage():
        # Each file of a set is read alone. Otherwise every one would give the whole set again.
        tiff = handles.enter_context(TiffFile(path, _multifile=False, **layout_flags(path)))
        if tiff.is_mmstack and {"Summary", "IndexMap"} <= set(tiff.micromanager_metadata or ()):
            from cellcore.images.formats.micro_manager import stack_scenes

            return list(stack_scenes(path, tiff, handles))
        main = main_series(tiff)
        for series in main:
            check_complete(tiff, series)
        described = _ome_images(tiff) if tiff.is_ome else []
        return [_scene(tiff, series, _description(described, tiff, series), len(main) > 1) for series in main]


def _scene(tiff: TiffFile, series: TiffPageSeries, ome: Any, named: bool) -> Scene:
    page = series.keyframe
    spacing, names = describe(tiff, series)
    spacing = spacing if spacing.get("X") else _tag_spacing(page, tiff.imagej_metadata or {})
    if ome is not None:
        sizes = {
            a: micrometres(ome.get(f"PhysicalSize{a}"), ome.get(f"PhysicalSize{a}Unit", "um")) for a in "ZYX"
        }
        spacing = sizes if sizes["X"] else spacing
        names = tuple(channel.get("Name", "") for channel in ome.iterfind("{*}Channel"))
    elif series.kind == "imagej" and "C" in series.axes:
        labels = (tiff.imagej_metadata or {}).get("Labels")
        labels = labels[: series.sizes["channel"]] if isinstance(labels, list) else []
        names = tuple(label.partition("\n")[0] for label in labels)
    values, in_parts = series_values(tiff, series)
    return Scene(
        values,
        _axes(tiff, series),
        name=series.name if named else "",
        spacing_um=spacing,
        channel_names=names,
        palette=_palette(page, is_scientific=series.kind in ("imagej", "ome", "lsm", "stk")),
        in_parts=in_parts,
        lossy=page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG),
        valid=scanned(series),
    )


def _axes(tiff: TiffFile, series: TiffPageSeries) -> str:
    page = series.keyframe
    axes = "".join(a if a in "TZCYXS" else UNKNOWN if a in "QI" else POSITION for a in series.axes)
    if "S" not in axes or page.samplesperpixel == 1:
        return axes
    # tifffile.imwrite stores any array of 3 or 4 planes as planar RGB, so that says nothing.
    if series.kind == "shaped" and page.planarconfig == 2 and '"axes"' not in page.description:
        return axes.replace("S", UNKNOWN)
    if page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE):
        is_alpha = page.samplesperpixel == 2 and any(page.extrasamples)
        return axes if is_alpha or "C" in axes else axes.replace("S", "C")
    if page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel > 3 and not any(page.extrasamples):
        return axes if page.samplesperpixel == 4 or "C" in axes else axes.replace("S", "C")
    decodes_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression in (6, 7, 33003, 33005)
    if page.photometric != PHOTOMETRIC.RGB and not decodes_to_rgb:
        kind = PHOTOMETRIC(page.photometric).name.replace("SEPARATED", "CMYK")
        raise InputError(f"its colours are stored as {kind}. Export it as RGB.")
    return axes


def _palette(page: TiffPage, is_scientific: bool) -> np.ndarray | None:
    """Fiji and Bio-Formats store a display table beside measured values; that is not applied."""
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)
        is_ramp = np.abs(np.diff(palette.astype(int), axis=0)).mean() < 8
        return None if is_scientific and is_ramp else palette
    if page.photometric == PHOTOMETRIC.MINISWHITE and not is_scientific and page.bitspersample <= 16:
        return np.arange(2**page.bitspersample, dtype="u1" if page.bitspersample <= 8 else "u2")[::-1, None]
    return None


def _tag_spacing(page: TiffPage, imagej: dict[str, Any]) -> dict[str, float | None]:
    unit = imagej.get("unit") or _UNITS.get(page.resolutionunit)
    per_unit = zip("XY", page.resolution, strict=True) if "XResolution" in page.tags else ()
    steps = {axis: 1 / count for axis, count in per_unit if count}
    if "unit" in imagej:  # ImageJ leaves out a spacing of 1
        steps["Z"] = imagej.get("spacing", 1)
    return {axis: micrometres(step, imagej.get(f"{axis.lower()}unit", unit)) for axis, step in steps.items()}


def _ome_images(tiff: TiffFile) -> list[Any]:
    """The OME Image elements that have planes in this file."""
    from defusedxml.ElementTree import fromstring

    root = fromstring(tiff.ome_metadata)

    def is_here(image: Any) -> bool:
        files = image.findall("{*}Pixels/{*}TiffData/{*}UUID")
        return not files or any(
            f.text == root.get("UUID") or f.get("FileName") == tiff.filename for f in files
        )

    return list(filter(is_here, root.iterfind("{*}Image")))


def _description(images: list[Any], tiff: TiffFile, series: TiffPageSeries) -> Any:
    """The series' OME Pixels element, or None."""
    if len(images) == len(tiff.series):
        return images[[other is series for other in tiff.series].index(True)].find("{*}Pixels")
    return next((image.find("{*}Pixels") for image in images if image.get("Name") == series.name), None)
