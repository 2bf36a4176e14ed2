"""The arrays that an image keeps on disk until the end of a run.

A file holds their names and then each array, all as `.npy`. A zip archive would take several times as long.
"""

import io
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cellcore.batch.disk import new_path, writing


def save_arrays(folder: Path, arrays: Mapping[str, np.ndarray]) -> str:
    """Return the file's name, which ends with its size."""
    content = io.BytesIO()
    for values in (np.array(list(arrays)), *arrays.values()):
        np.save(content, values, allow_pickle=False)
    path = new_path(folder, f".{content.tell()}")
    with writing(folder):
        path.write_bytes(content.getbuffer())
    return path.name


def are_whole(folder: Path, name: str) -> bool:
    """A power cut can leave a file short."""
    path = folder / name
    return path.exists() and path.suffix == f".{path.stat().st_size}"


def load_arrays(folder: Path, name: str | None) -> dict[str, np.ndarray]:
    if name is None:
        return {}
    with (folder / name).open("rb") as file:
        return {key: np.load(file) for key in np.load(file).tolist()}
