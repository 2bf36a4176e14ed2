"""OME-Zarr 0.1 to 0.5: an image, a plate, or the series that bioformats2raw writes. Full resolution only."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import zarr

from cellcore.errors import InputError
from cellcore.images.lazy import LazyArray
from cellcore.images.limits import check_fits_in_memory
from cellcore.images.scene import UNKNOWN, Scene, micrometres

_BY_TYPE = {"time": "T", "channel": "C"}


def read_scenes(path: Path, handles: ExitStack) -> list[Scene]:
    if not any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray")):
        raise InputError("it has no zarr.json or .zgroup. Copy the whole folder, with its hidden files.")
    root = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array):
        return [Scene(_values(root), "YX" if root.ndim == 2 else UNKNOWN * root.ndim, in_parts=True)]
    return list(_scenes(root, ""))


def _scenes(group: Any, name: str) -> Iterator[Scene]:
    described = group.attrs.get("ome", group.attrs)  # 0.5 moved it under "ome"
    if "multiscales" in described:
        yield _scene(group, described, name)
    elif "plate" in described:
        for well in described["plate"]["wells"]:
            yield from _scenes(group[well["path"]], well["path"].replace("/", ""))
    elif "well" in described:
        for field in described["well"]["images"]:
            yield from _scenes(group[field["path"]], f"{name} {field['path']}".strip())
    elif "bioformats2raw.layout" in described:
        for number in takewhile(group.__contains__, map(str, count())):
            yield from _scenes(group[number], "")


def _scene(group: Any, described: Any, name: str) -> Scene:
    multiscale = described["multiscales"][0]
    level = multiscale["datasets"][0]
    array = group[level["path"]]
    # Before 0.3 the axes are always these five; in 0.3 they are bare names.
    axes = [{"name": axis} if isinstance(axis, str) else axis for axis in multiscale.get("axes", "tczyx")]
    letters = [_BY_TYPE.get(axis.get("type", ""), axis["name"].upper()) for axis in axes]
    steps = [micrometres(1, axis.get("unit")) for axis in axes]
    transforms = [t for owner in (level, multiscale) for t in owner.get("coordinateTransformations", ())]
    for scale in (transform["scale"] for transform in transforms if "scale" in transform):
        steps = [step and step * factor for step, factor in zip(steps, scale, strict=True)]
    return Scene(
        _values(array),
        "".join(letter if letter in ("T", "C", "Z", "Y", "X") else UNKNOWN for letter in letters),
        name=name,
        spacing_um=dict(zip(letters, steps, strict=True)),
        channel_names=tuple(c.get("label", "") for c in described.get("omero", {}).get("channels", ())),
        in_parts=True,
    )


def _values(array: Any) -> LazyArray:
    check_fits_in_memory(array.chunks, array.dtype)
    # Version 0.2 nested its chunks before Zarr had a way to say so. They would all read as empty.
    if array.metadata.zarr_format == 2 and (array.store.root / array.path / "0").is_dir():
        nested = replace(array.metadata, dimension_separator="/")
        array = zarr.Array(zarr.AsyncArray(nested, array.store_path))
    return LazyArray(array.shape, array.dtype, array.__getitem__)
