"""Micro-Manager's image stack files. Each gives its own positions, though it describes the whole run.

A position that outgrows 4 GB goes on in files that end in _1, _2 and so on, and the cut may fall among the
planes of a time point. That time point belongs to the file in which it starts.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from tifffile import TiffFile, TiffPage

from cellcore.errors import InputError
from cellcore.images.names import wells_of
from cellcore.images.scene import Scene, read_by_plane

Key = tuple[int, int, int, int]  # position, time, z, channel


class _Planes:
    """The planes that one file's index lists."""

    def __init__(self, tiff: TiffFile) -> None:
        self._tiff, self._lock = tiff, Lock()
        self.described: dict[str, Any] = tiff.micromanager_metadata or {}
        rows = sorted(self.described["IndexMap"].tolist(), key=lambda row: row[4])
        self.offsets: dict[Key, int] = {(p, t, z, c): offset for c, z, t, p, offset in rows if offset}

    def page(self, key: Key) -> TiffPage:
        with self._lock:
            self._tiff.filehandle.seek(self.offsets[key])
            return TiffPage(self._tiff, index=0)

    def pixels(self, key: Key) -> np.ndarray:
        page = self.page(key)
        with self._lock:
            return page.asarray()

    def notes(self, key: Key) -> dict[str, Any]:
        page = self.page(key)
        with self._lock:
            notes = page.tags.valueof("MicroManagerMetadata")
        return notes if isinstance(notes, dict) else {}


def stack_scenes(path: Path, tiff: TiffFile, handles: ExitStack) -> Iterator[Scene]:
    planes, first = _Planes(tiff), tiff.pages.first
    summary, keys = planes.described["Summary"], list(planes.offsets)
    number = re.search(r"(?:_(\d+))?\.ome\.tif\Z|\Z", path.name)
    assert number is not None
    stem, part = path.name[: number.start()], int(number[1] or 0)
    if not (part and path.with_name(f"{stem}.ome.tif").exists()):  # the number is the position's
        stem, part = path.name.removesuffix(".ome.tif"), 0
    if part and keys and keys[0][2:] != (0, 0):
        keys = [key for key in keys if key[:2] != keys[0][:2]]

    @cache
    def following() -> _Planes:
        other = path.with_name(f"{stem}_{part + 1}.ome.tif")
        return _Planes(handles.enter_context(TiffFile(other))) if other.exists() else planes

    def read(key: Key) -> np.ndarray:
        holder = planes if key in planes.offsets else following()
        if key not in holder.offsets:
            raise InputError(
                f"plane {key[2] + 1} of channel {key[3] + 1} is missing, as when an acquisition is stopped "
                "or skips it. Choose another --channel, or export the time points that are whole."
            )
        return holder.pixels(key)

    by_position = defaultdict(list)
    for key in keys:
        by_position[key[0]].append(key)
    _, _, depth, channels = (np.max([*planes.offsets, (0, 0, 0, 0)], axis=0) + 1).tolist()
    notes = {position: planes.notes(own[0]) for position, own in sorted(by_position.items())}
    names = [str(own.get("PositionName", "")) for own in notes.values()]
    for position, name, identity in zip(notes, names, wells_of(names), strict=True):
        times = [key[1] for key in by_position[position]]
        shape = (max(times) - min(times) + 1, depth, channels, *first.shape)

        def read_plane(index: tuple[int, ...], position: int = position, start: int = min(times)) -> Any:
            return read((position, start + index[0], index[1], index[2]))

        size = notes[position].get("PixelSizeUm") or summary.get("PixelSize_um")
        yield Scene(
            read_by_plane(shape, np.dtype(first.dtype), 3, read_plane),
            "TZC" + first.axes,
            name=name,
            spacing_um={"Z": summary.get("z-step_um"), "Y": size, "X": size},
            channel_names=tuple(summary.get("ChNames", ())),
            in_parts=True,
            identities=[identity],
            times_before=min(times),
        )
