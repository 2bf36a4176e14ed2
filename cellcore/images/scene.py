"""What every format's reader returns, and the helpers that readers share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product

import numpy as np

from cellcore.images.lazy import LazyArray, Pixels
from cellcore.images.limits import check_fits_in_memory
from cellcore.images.names import Identity
from cellcore.tiling import Window

UNKNOWN, POSITION = "?", "P"

# What slide scanners and converters call the pictures that they add to a file.
EXTRA_PICTURES = {"thumbnail", "label", "macro", "overview", "label image", "macro image", "macro mask image"}

_MICROMETRES = {
    **dict.fromkeys(["nm", "nanometer", "nanometre"], 1e-3),
    **dict.fromkeys(["um", "µm", "μm", "\\u00b5m", "micron", "microns", "micrometer", "micrometre"], 1.0),
    **dict.fromkeys(["mm", "millimeter", "millimetre"], 1e3),
    **dict.fromkeys(["cm", "centimeter", "centimetre"], 1e4),
    **dict.fromkeys(["m", "meter", "metre"], 1e6),
    "inch": 25400.0,
}


@dataclass(frozen=True, eq=False)
class Scene:
    """One array of a file, as stored. No pixel has been read yet."""

    values: Pixels
    # A letter an axis: T, Z, Y, X, C (channel), S (colour sample), P (each index is a scene) or UNKNOWN.
    axes: str
    name: str = ""
    spacing_um: Mapping[str, float | None] = field(default_factory=dict)  # by axis letter
    channel_names: tuple[str, ...] = ()
    position_names: tuple[str, ...] = ()
    palette: np.ndarray | None = None  # (entries, 1 or 3): what each stored value stands for
    in_parts: bool = False  # a window can be read without reading the rest
    lossy: bool = False  # stored as JPEG
    identities: Sequence[Identity] = ()  # the well and field of each position, or of the whole scene
    valid: Pixels | None = None  # as in Image
    times_before: int = 0  # the time points of the series that lie in other files


def micrometres(length: float | str | None, unit: str | None) -> float | None:
    scale = _MICROMETRES.get(str(unit).lower())
    return float(length) * scale if length and scale else None


def read_once(shape: Sequence[int], dtype: np.dtype, read: Callable[[], np.ndarray]) -> LazyArray:
    """For formats that decode only as a whole."""
    check_fits_in_memory(shape, dtype)
    whole = cache(read)
    return LazyArray(tuple(shape), dtype, lambda window: whole().reshape(shape)[window])


def read_by_plane(
    shape: Sequence[int], dtype: np.dtype, outer: int, read_plane: Callable[[tuple[int, ...]], np.ndarray]
) -> LazyArray:
    """For formats that store a plane, or a frame of channels, at each index of the first `outer` axes."""

    def read(window: Window) -> np.ndarray:
        values = np.empty(window_shape(window), dtype)
        indices = product(*(range(part.start, part.stop, part.step) for part in window[:outer]))
        for target, index in zip(np.ndindex(values.shape[:outer]), indices, strict=True):
            values[target] = read_plane(index)[window[outer:]]
        return values

    return LazyArray(tuple(shape), dtype, read)


def window_shape(window: Window) -> tuple[int, ...]:
    return tuple(len(range(part.start, part.stop, part.step)) for part in window)
