"""OME-Zarr 0.1 to 0.5: an image, a plate, or the series that bioformats2raw writes. Full resolution only."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import zarr

from cellcore.errors import InputError
from cellcore.images.image import RGB
from cellcore.images.lazy import LazyArray
from cellcore.images.limits import check_fits_in_memory
from cellcore.images.scene import EXTRA_PICTURES, UNKNOWN, Scene, micrometres

_BY_TYPE = {"time": "T", "channel": "C"}


def read_scenes(path: Path, handles: ExitStack) -> list[Scene]:
    if not any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray")):
        raise InputError("it has no zarr.json or .zgroup. Copy the whole folder, with its hidden files.")
    root = zarr.open(path, mode="r")
    if isinstance(root, zarr.Array):
        return [Scene(_values(root), "YX" if root.ndim == 2 else UNKNOWN * root.ndim, in_parts=True)]
    return list(_scenes(root))


def _scenes(group: Any) -> Iterator[Scene]:
    described = _described(group)
    if "multiscales" in described:
        yield _scene(group, described)
    elif "plate" in described:
        for well in described["plate"]["wells"]:
            yield from _fields(group[well["path"]], well["path"].replace("/", ""), described["plate"])
    elif "well" in described:
        yield from _fields(group, "", {})
    elif "bioformats2raw.layout" in described:
        for number in takewhile(group.__contains__, map(str, count())):
            names = [m.get("name", "") for m in _described(group[number]).get("multiscales", ())]
            if number == "0" or EXTRA_PICTURES.isdisjoint(map(str.lower, names)):
                yield from _scenes(group[number])


def _fields(group: Any, well: str, plate: Any) -> Iterator[Scene]:
    rounds = {each["id"]: each.get("name") for each in plate.get("acquisitions", ())}
    by_name = all(rounds.values()) and len(set(rounds.values())) == len(rounds)
    for field in _described(group)["well"]["images"]:
        number = field.get("acquisition", "")
        identity = {
            "plate": plate.get("name"),
            "well": well,
            "field": field["path"],
            "acquisition": str(rounds.get(number, number) if by_name else number),
        }
        for scene in _scenes(group[field["path"]]):
            known = {key: value for key, value in identity.items() if value}
            yield replace(scene, name=f"{well} {field['path']}".strip(), identities=[known])


def _described(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)  # 0.5 moved it under "ome"


def _scene(group: Any, described: Any) -> Scene:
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
    names = tuple(c.get("label", "") for c in described.get("omero", {}).get("channels", ()))
    known = "".join(letter if letter in ("T", "C", "Z", "Y", "X") else UNKNOWN for letter in letters)
    return Scene(
        _values(array),
        # The format has no colour images. Display colours do not tell: fluorescence gets the same ones.
        known.replace("C", "S") if tuple(map(str.lower, names)) == RGB else known,
        spacing_um=dict(zip(letters, steps, strict=True)),
        channel_names=names,
        in_parts=True,
    )


def _values(array: Any) -> LazyArray:
    check_fits_in_memory(array.chunks, array.dtype)
    # Version 0.2 nested its chunks before Zarr had a way to say so. They would all read as empty.
    if array.metadata.zarr_format == 2 and (array.store.root / array.path / "0").is_dir():
        nested = replace(array.metadata, dimension_separator="/")
        array = zarr.Array(zarr.AsyncArray(nested, array.store_path))
    return LazyArray(array.shape, array.dtype, array.__getitem__)
