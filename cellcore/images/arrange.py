"""Turning a file's scenes into images: one for each position and time point, with axes in our order."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cellcore.errors import InputError
from cellcore.images import limits
from cellcore.images.axes import UNUSED, resolve_axes
from cellcore.images.image import RGB, Image, channel_index
from cellcore.images.lazy import LazyArray, Pixels, map_pixels, project_planes
from cellcore.images.names import Identity
from cellcore.images.scene import POSITION, Scene
from cellcore.tiling import Window

# 1,200 dpi is 21 µm. Anything as coarse is a setting for printers and screens.
MAX_PIXEL_UM = 20.0


@dataclass(frozen=True)
class Item:
    """One position and time point of a scene, not read yet."""

    source: Scene
    axes: str
    at: dict[int, int]  # the index along each position and time axis
    scene: str | None
    time: int | None
    identity: Identity  # what the file itself says

    @property
    def sizes(self) -> dict[str, int]:
        pairs = zip(self.axes, self.source.values.shape, strict=True)
        return {axis: size for axis, size in pairs if axis not in (UNUSED, POSITION)}

    def read(self, channel: str | None = None, project: str | None = None) -> Image:
        sizes = self.sizes
        spatial = [axis for axis in "ZYX" if axis in sizes]
        if len(spatial) == 3 and sizes["Z"] == 1:
            spatial.remove("Z")
        # Samples past grey, or past red, green and blue, are alpha.
        samples = 3 if sizes.get("S", 1) >= 3 else 1
        channels = sizes.get("C", 1)
        pixels: Pixels = self._view(spatial, slice(0, channels), samples)
        limits.check_possible(pixels.shape)
        palette = self.source.palette if pixels.shape[-1] == 1 else None
        if palette is not None:
            pixels = map_pixels(pixels, lambda values: palette.take(values[..., 0], axis=0, mode="clip"))

        colour = channels == 1 and pixels.shape[-1] == 3
        names = RGB if colour else self.source.channel_names
        names = names if len(names) == pixels.shape[-1] and all(names) else ()
        has_more_channels = channel is not None and pixels.shape[-1] > 1
        if channel is not None:
            index = channel_index(channel, pixels.shape[-1], names)
            if samples == 1 and palette is None:  # the other channels are never read
                pixels = self._view(spatial, slice(index, index + 1), 1)
            else:
                pixels = map_pixels(pixels, lambda values: values[..., index : index + 1])
            colour, names = False, names[index : index + 1]
        if project and len(spatial) == 3:
            pixels, spatial = project_planes(pixels), spatial[1:]

        if (
            not self.source.in_parts
            or limits.byte_size(pixels.shape, pixels.dtype) <= limits.LAZY_ABOVE_BYTES
        ):
            limits.check_fits_in_memory(pixels.shape, pixels.dtype)
            pixels = np.asarray(pixels)
            if colour and _is_grey(pixels):
                pixels, colour, names = pixels[..., :1], False, ()
            pixels = np.ascontiguousarray(pixels)
        # In an XZ scan, Z runs down the picture.
        stored = sizes if "Y" in sizes else {axis.replace("Z", "Y"): size for axis, size in sizes.items()}
        return Image(
            pixels,
            self._spacing(spatial),
            colour,
            names,
            self.scene,
            self.time,
            stored,
            self.source.lossy,
            has_more_channels=has_more_channels,
            valid=self._valid(in_memory=isinstance(pixels, np.ndarray)),
        )

    def _view(self, spatial: list[str], channels: slice, samples: int) -> LazyArray:
        """(*spatial, channel), where each of the stored `channels` gives `samples` channels."""
        values, axes = self.source.values, self.axes
        if values.dtype.kind not in "buif":
            raise InputError(f"its pixels are of type {values.dtype}. Export it as integers or floats.")
        dtype = np.dtype(np.uint8) if values.dtype == bool else values.dtype.newbyteorder("=")
        front = [axes.index(axis) for axis in [*spatial, "C", "S"] if axis in axes]
        count = (channels.stop - channels.start) * samples

        def read(window: Window) -> np.ndarray:
            parts = dict(zip(spatial, window, strict=False)) | {"C": channels, "S": slice(0, samples)}
            starts = (self.at.get(place, 0) for place in range(len(axes)))
            index = tuple(parts.get(a, slice(at, at + 1)) for a, at in zip(axes, starts, strict=True))
            block = np.moveaxis(values[index], front, range(len(front)))
            return block.reshape(*block.shape[: len(spatial)], count)[..., window[-1]].astype(
                dtype, copy=False
            )

        return LazyArray((*(self.sizes[axis] for axis in spatial), count), dtype, read)

    def _valid(self, in_memory: bool) -> Pixels | None:
        valid = self.source.valid
        if in_memory and valid is not None:
            valid = np.asarray(valid)
            return None if valid.all() else valid
        return valid

    def _spacing(self, spatial: list[str]) -> tuple[float, ...] | None:
        spacing = tuple(abs(self.source.spacing_um.get(axis) or 0.0) for axis in spatial)
        is_real = all(0 < step < math.inf for step in spacing) and spacing[-1] < MAX_PIXEL_UM
        return spacing if is_real else None


def list_items(scenes: Sequence[Scene], axes: str | None) -> list[Item]:
    items: list[Item] = []
    names: list[str] = []
    for scene in scenes:
        own, shape = resolve_axes(scene.axes, scene.values.shape, axes), scene.values.shape
        if math.prod(n for a, n in zip(own, shape, strict=True) if a in "PT") > limits.MAX_ITEMS - len(items):
            raise InputError(f"it has over {limits.MAX_ITEMS:,} scenes and time points. Split the file.")
        for name, at, identity in _positions(scene, own):
            names.append(name)
            item = Item(scene, own, at, str(len(names)), None, identity)
            times = item.sizes.get("T", 1)
            first = scene.times_before + 1
            if times == 1:
                items.append(replace(item, time=first) if scene.times_before else item)
            else:
                items += [replace(item, at=at | {own.index("T"): t}, time=first + t) for t in range(times)]
    if not items:
        raise InputError("it holds no image. Export it again.")
    labels = _scene_labels(names)
    return [replace(item, scene=labels[item.scene]) for item in items]


def safe_name(scene: str) -> str:
    """A scene's name as part of a file name, on any system."""
    return re.sub(r"[^\w+#-]+", "-", scene)[:80]


def _positions(scene: Scene, axes: str) -> Iterator[tuple[str, dict[int, int], Identity]]:
    places = [place for place, axis in enumerate(axes) if axis == POSITION]
    indices = list(np.ndindex(*(scene.values.shape[place] for place in places)))
    named = len(scene.position_names) == len(indices)
    for number, index in enumerate(indices):
        position = "" if not places else scene.position_names[number] if named else str(number + 1)
        identity = scene.identities[number] if len(scene.identities) == len(indices) else {}
        if (
            len(scene.identities) == 1 < len(indices) and scene.identities[0]
        ):  # one place, taken in several ways
            identity = {**scene.identities[0], "acquisition": position}
        yield " ".join(filter(None, [scene.name, position])), dict(zip(places, index, strict=True)), identity


def _scene_labels(names: list[str]) -> dict[str | None, str | None]:
    """By scene number: the file's own names where they tell scenes apart, else with that number."""
    if len(names) == 1:
        return {"1": None}
    distinct = all(names) and len({safe_name(name).casefold() for name in names}) == len(names)
    return {str(n): name if distinct else f"{n} {name}".strip() for n, name in enumerate(names, 1)}


def _is_grey(pixels: np.ndarray) -> bool:
    def equal(part: np.ndarray) -> bool:
        return all(np.array_equal(part[..., 0], part[..., c], part.dtype.kind == "f") for c in (1, 2))

    # Colour shows in the sample at once. A blank field stays colour, like the other fields of its set.
    return equal(pixels[..., ::16, ::16, :]) and equal(pixels) and pixels.min() != pixels.max()
