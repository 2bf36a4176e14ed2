"""Zeiss CZI. The tiles of a scene are laid out where the file puts them."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from czifile import CziFile
from defusedxml.ElementTree import fromstring

from cellcore.images.lazy import LazyArray
from cellcore.images.limits import check_fits_in_memory
from cellcore.images.scene import POSITION, Scene, micrometres, window_shape
from cellcore.images.vendors import WELL
from cellcore.tiling import Window

_ZSTD, _ZSTD_WITH_HEADER = 5, 6
_DIMENSIONS = "Metadata/Information/Image/Dimensions"


def read_scenes(path: Path, handles: ExitStack) -> list[Scene]:
    file = handles.enter_context(CziFile(str(path)))
    metadata = fromstring(file.metadata() or "<none/>")
    distances = metadata.iterfind("Metadata/Scaling/Items/Distance")
    spacing = {distance.get("Id"): micrometres(distance.findtext("Value"), "m") for distance in distances}
    channels = tuple(c.get("Name", "") for c in metadata.iterfind(f"{_DIMENSIONS}/Channels/Channel"))
    described = {scene.get("Index"): scene for scene in metadata.iterfind(f"{_DIMENSIONS}/S/Scenes/Scene")}

    # czifile's own array spans the stage between the scenes, which may be a whole plate.
    by_scene = defaultdict(list)
    for block in sorted(file.subblock_directory, key=lambda block: block.mosaic_index or 0):
        if not _is_smaller_copy(block):
            by_scene[block.start[block.axes.index("S")] if "S" in block.axes else 0].append(block)
    places = {index: _place(described.get(str(index))) for index in by_scene}
    uses, lock, scenes = Counter(places.values()), Lock(), []
    for index, blocks in sorted(by_scene.items()):
        well, position = places[index]
        field = position if position and uses[well, position] == 1 else str(index + 1)
        starts = np.array([block.start for block in blocks])
        starts -= starts.min(axis=0)
        boxes = np.stack([starts, starts + [block.shape for block in blocks]], axis=1)
        axes = blocks[0].axes
        scenes.append(
            Scene(
                _mosaic(blocks, boxes, lock),
                "".join(a if a in "TZCYX" else "S" if a == "0" else POSITION for a in axes),
                name=position if position.startswith(well) else f"{well} {position}".strip(),
                spacing_um=spacing,
                channel_names=channels,
                in_parts=True,
                identities=[{"well": well, "field": field} if well else {}],
                valid=_covered(boxes[..., [axes.index(a) for a in "YX" if a in axes]]),
            )
        )
    return scenes


def _is_smaller_copy(block: Any) -> bool:
    """A pyramid shrinks both sides. Airyscan's fast mode stores fewer rows, but has no other copy."""
    shrunk = sum(stored < size for stored, size in zip(block.stored_shape, block.shape, strict=True))
    return shrunk >= (1 if block.pyramid_type else 2)


def _place(scene: Any) -> tuple[str, str]:
    """The well, or "", and the scene's own name."""
    if scene is None:
        return "", ""
    names = [shape.get("Name", "") for shape in scene.iterfind("Shape[RowIndex]")]
    wells = (name for name in [*names, scene.findtext("ArrayName", "")] if re.fullmatch(WELL, name))
    return next(wells, ""), scene.get("Name", "")


def _overlaps(boxes: np.ndarray, window: Window) -> Iterator[tuple[int, Window, Window]]:
    """For each box that `window` meets: its number, its part of the window, and that part of the box.

    boxes: (n, 2, axes) as start and stop.
    """
    first, step = np.array([(part.start, part.step) for part in window]).T
    low, high = (np.clip(-((first - boxes[:, end]) // step), 0, window_shape(window)) for end in (0, 1))
    for number in np.flatnonzero((low < high).all(axis=1)).tolist():
        offset = first + low[number] * step - boxes[number, 0]
        part = tuple(map(slice, offset, offset + (high[number] - low[number]) * step, step))
        yield number, tuple(map(slice, low[number], high[number])), part


def _covered(boxes: np.ndarray) -> LazyArray | None:
    """(y, x), True where any tile lies. None for a single tile."""
    tiles = np.unique(boxes, axis=0)

    def read(window: Window) -> np.ndarray:
        covered = np.zeros(window_shape(window), bool)
        for _, target, _ in _overlaps(tiles, window):
            covered[target] = True
        return covered

    shape = tuple(tiles[:, 1].max(axis=0).tolist())
    return LazyArray(shape, np.dtype(bool), read) if len(tiles) > 1 and len(shape) == 2 else None


def _mosaic(blocks: list[Any], boxes: np.ndarray, lock: Lock) -> LazyArray:
    dtype = np.result_type(*{np.dtype(block.dtype).base for block in blocks})

    @lru_cache(maxsize=4)  # a block is often larger than a window
    def decoded(number: int) -> np.ndarray:
        block = blocks[number]
        check_fits_in_memory(max(block.shape, block.stored_shape, key=math.prod), dtype)
        with lock:
            values = _decode(block)
        for axis, (stored, size) in enumerate(zip(block.stored_shape, block.shape, strict=True)):
            if stored != size:
                values = values.take(np.arange(size) * stored // size, axis)
        return values

    def read(window: Window) -> np.ndarray:
        values = np.zeros(window_shape(window), dtype)
        for number, target, part in _overlaps(boxes, window):
            values[target] = decoded(number)[part]
        return values

    return LazyArray(tuple(boxes[:, 1].max(axis=0).tolist()), dtype, read)


def _decode(block: Any) -> np.ndarray:
    segment = block.data_segment()
    if block.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return segment.data(resize=False)
    import imagecodecs  # czifile predates Zstandard in CZI

    packed = segment.data(raw=True)
    header = packed[: packed[0]] if block.compression == _ZSTD_WITH_HEADER else b""
    content = np.frombuffer(imagecodecs.zstd_decode(packed[len(header) :]), np.uint8)
    if len(header) == 3 and header[2] & 1:  # all low bytes come first, then all high bytes
        content = content.reshape(2, -1).T.ravel()
    values = content.view(np.dtype(block.dtype).base).reshape(block.stored_shape)
    return values[..., 2::-1] if block.shape[-1] == 3 else values  # stored blue first
