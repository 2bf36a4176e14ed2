"""Telling whether a file is the one that an earlier run read, without reading all of it."""

import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from stat import S_ISDIR

BLOCKS, BLOCK_BYTES = 8, 2**14  # sampled from each file; a smaller file is read whole
MOST_PARTS = 16  # files sampled from a folder such as OME-Zarr

Stamp = list[int]  # changes when a file does


def stamp_of(path: Path) -> Stamp:
    """Size and time of a file, or of all in a folder such as OME-Zarr. Empty if it cannot be reached."""
    try:
        own = path.stat()
        stats = [part.stat() for part in _parts(path)] if S_ISDIR(own.st_mode) else [own]
    except OSError:
        return []
    return [sum(s.st_size for s in stats), max(s.st_mtime_ns for s in stats)] if stats else []


def sample_of(paths: Iterable[Path]) -> int | None:
    """A checksum of blocks spread over each file. Files out of one archive can share a size and a time."""
    crc = 0
    try:
        for path in paths:
            parts = sorted(_parts(path)) if path.is_dir() else [path]
            for part in parts[:: len(parts) // MOST_PARTS + 1]:
                with part.open("rb", buffering=0) as file:
                    size = os.fstat(file.fileno()).st_size
                    # The last block ends with the file, where many formats keep their index.
                    step = max((size - BLOCK_BYTES) // (BLOCKS - 1), BLOCK_BYTES)
                    for start in range(0, size, step):
                        file.seek(start)
                        crc = zlib.crc32(file.read(BLOCK_BYTES), crc)
    except OSError:
        return None
    return crc


def sampled_stamp(path: Path) -> Stamp:
    return [*stamp_of(path), sample_of([path]) or 0]


def _parts(folder: Path) -> list[Path]:
    return [part for part in folder.rglob("*") if part.is_file()]
