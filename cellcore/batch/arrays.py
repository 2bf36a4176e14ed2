"""The arrays that an image keeps on disk until the end of a run.

A file holds their names and then each array, all as `.npy`. A zip archive would take several times as long.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from cellcore.batch.disk import new_path, writing


def save_arrays(folder: Path, arrays: Mapping[str, np.ndarray]) -> str:
    """Return the file's name."""
    path = new_path(folder)
    with writing(folder), path.open("wb") as file:
        for values in (np.array(list(arrays)), *arrays.values()):
            np.save(file, values, allow_pickle=False)
    return path.name


def load_arrays(folder: Path, name: str | None) -> dict[str, np.ndarray]:
    if name is None:
        return {}
    with (folder / name).open("rb") as file:
        return {key: np.load(file) for key in np.load(file).tolist()}
