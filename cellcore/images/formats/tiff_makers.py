"""What scanners and microscopes write into a TIFF in ways of their own: pixel sizes, channels and extras."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tifffile import TiffFile, TiffPageSeries

from cellcore.images.lazy import LazyArray
from cellcore.images.scene import EXTRA_PICTURES, micrometres
from cellcore.tiling import Window

_MAX_PREVIEW_SIDE = 512


class Described(NamedTuple):
    spacing_um: dict[str, float | None]
    channel_names: tuple[str, ...] = ()


def describe(tiff: TiffFile, series: TiffPageSeries) -> Described:
    maker = "metaseries" if series.keyframe.is_metaseries else series.kind
    if maker in _MAKERS:
        with suppress(SyntaxError, ValueError):  # broken XML costs the pixel size, and not the pixels
            return _MAKERS[maker](tiff, series)
    return Described({})


def layout_flags(path: Path) -> dict[str, Any]:
    """NDPI's offsets have 8 bytes, and tifffile takes any TIFF of that suffix for one."""
    if path.suffix.lower() != ".ndpi":
        return {}
    with path.open("rb") as file:
        first_page = int.from_bytes(file.read(12)[4:], "little")
    return {} if first_page < path.stat().st_size else {"is_ndpi": False}


def main_series(tiff: TiffFile) -> list[TiffPageSeries]:
    """Without previews, masks, and the photographs of a slide and its label."""
    every = tiff.series
    if len(every) < 2:
        return every
    largest = max((series.keyframe for series in every), key=lambda page: page.imagelength * page.imagewidth)
    overviews = _leica_overviews(tiff) if tiff.is_scn else {"Map"} if tiff.is_ndpi else set()

    def is_extra(series: TiffPageSeries) -> bool:
        page = series.keyframe
        # Cameras add a small page that nothing marks, to a file that describes no scenes.
        is_preview = (
            series.kind == "generic"
            and len(series) == 1
            and page.imagelength <= min(largest.imagelength / 2, _MAX_PREVIEW_SIDE)
            and page.imagewidth <= min(largest.imagewidth / 2, _MAX_PREVIEW_SIDE)
        )
        is_named = series.name.lower() in EXTRA_PICTURES or series.name in overviews
        return page.is_reduced or page.is_mask or is_named or is_preview

    return [series for series in every if not is_extra(series)] or every[:1]


def scanned(series: TiffPageSeries) -> LazyArray | None:
    """(y, x), False in the tiles that a slide scanner passed over. None if it left out none."""
    page = series.keyframe
    if series.kind not in ("svs", "philips") or not page.is_tiled or all(page.databytecounts):
        return None
    shape, tile = (page.imagelength, page.imagewidth), (page.tilelength, page.tilewidth)
    rows, columns = (-(-size // side) for size, side in zip(shape, tile, strict=True))
    written = np.array(page.databytecounts[: rows * columns], bool).reshape(rows, columns)

    def read(window: Window) -> np.ndarray:
        y, x = (np.arange(w.start, w.stop, w.step) // side for w, side in zip(window, tile, strict=True))
        return written[y][:, x]

    return LazyArray(shape, np.dtype(bool), read)


def _aperio(tiff: TiffFile, series: TiffPageSeries) -> Described:
    size = re.search(r"\|\s*MPP\s*=\s*(\d+(?:[.,]\d+)?)", series.keyframe.description)
    return Described(dict.fromkeys("YX", size and float(size[1].replace(",", "."))))


def _philips(tiff: TiffFile, series: TiffPageSeries) -> Described:
    level = './/*[@ObjectType="PixelDataRepresentation"]/Attribute[@Name="DICOM_PIXEL_SPACING"]'
    sizes = _xml(tiff.pages.first.description).findtext(level, "").replace('"', "").split()
    return Described({axis: micrometres(size, "mm") for axis, size in zip("YX", sizes, strict=False)})


def _akoya(tiff: TiffFile, series: TiffPageSeries) -> Described:
    pages = [page.aspage() for page in series if page]
    return Described({}, tuple(_xml(page.description).findtext("Name", "") for page in pages))


def _zeiss_lsm(tiff: TiffFile, series: TiffPageSeries) -> Described:
    notes = tiff.lsm_metadata or {}
    spacing = {axis: micrometres(notes.get(f"VoxelSize{axis}"), "m") for axis in "ZYX"}
    return Described(spacing, tuple(notes.get("ChannelColors", {}).get("ColorNames", ())))


def _metamorph_stack(tiff: TiffFile, series: TiffPageSeries) -> Described:
    notes = tiff.stk_metadata or {}
    unit = notes.get("CalibrationUnits") if notes.get("SpatialCalibration") else None
    spacing = {axis: micrometres(notes.get(f"{axis}Calibration"), unit) for axis in "YX"}
    return Described({"Z": micrometres(np.ravel(notes.get("ZDistance", 0))[0], unit), **spacing})


def _metamorph(tiff: TiffFile, series: TiffPageSeries) -> Described:
    notes = (tiff.metaseries_metadata or {}).get("PlaneInfo", {})
    unit = notes.get("spatial-calibration-units") if notes.get("spatial-calibration-state") else None
    return Described({a: micrometres(notes.get(f"spatial-calibration-{a.lower()}"), unit) for a in "YX"})


def _leica_overviews(tiff: TiffFile) -> set[str]:
    """The names of the images that show the whole slide."""
    return {
        image.get("name")
        for slide in _xml(tiff.pages.first.description).iterfind("{*}collection")
        for image in slide.iterfind("{*}image")
        for view in image.iterfind("{*}view")
        if all(view.get(side) == slide.get(side) for side in ("sizeX", "sizeY"))
    }


def _xml(text: str) -> Any:
    from defusedxml.ElementTree import fromstring

    return fromstring(text)


_MAKERS: dict[str, Callable[[TiffFile, TiffPageSeries], Described]] = {
    "svs": _aperio,
    "philips": _philips,
    "qpi": _akoya,
    "lsm": _zeiss_lsm,
    "stk": _metamorph_stack,
    "metaseries": _metamorph,
}
