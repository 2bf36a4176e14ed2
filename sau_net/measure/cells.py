"""The cells of one image, each part of their table measured when it is first asked for."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from cellcore.annotations import Dots, Regions
from cellcore.images import Image
from cellcore.tiling import Window, tiles
from sau_net.measure.blocks import Block, block_shape, blocks, paint
from sau_net.measure.channels import DAB, channel_names, marker_channel
from sau_net.measure.intensities import Intensities, measure_intensities
from sau_net.measure.shapes import Shapes, ends
from sau_net.measure.sizes import on_border, second_moments, size_columns

CHANNEL_COLUMNS = ("mean", "intensity", "ring", "background")


class Cells:
    """Every array has a value for each dot, in the dots' order."""

    def __init__(
        self,
        dots: Dots,
        polygons: np.ndarray | None,
        size_px: np.ndarray,
        image: Image,
        regions: Regions | None,
    ) -> None:
        self.dots, self._image, self._regions = dots, image, regions
        self.shapes = Shapes(dots.points, polygons, np.asarray(size_px, float), image.shape)
        self._intensities: dict[str, Intensities] = {}
        self._moments = np.full((4, len(self)), np.nan)

    def __len__(self) -> int:
        return len(self.shapes)

    @cached_property
    def on_border(self) -> np.ndarray:
        return on_border(self.shapes, self._image.valid)

    @cached_property
    def sizes(self) -> dict[str, np.ndarray]:
        if np.isnan(self._moments).any():
            self._measure([])
        return size_columns(self._moments, self.shapes, self._image.spacing_um)

    @cached_property
    def by_region(self) -> list[np.ndarray]:
        """For each region, the cells whose points lie in it."""
        assert self._regions
        shape, seeds = self._image.shape, self.shapes.seeds
        found = [[np.empty(0, np.intp)] for _ in self._regions.names]
        for tile in tiles(shape, block_shape(len(shape))):
            near = self.shapes.seeded_in(tile.core)
            for region, part, mask in self._regions.masks(tile.core) if near.size else ():
                places = seeds[near] - ends(tile.core)[0] - ends(part)[0]
                inside = ((places >= 0) & (places < mask.shape)).all(axis=1)
                found[region].append(near[inside][mask[tuple(places[inside].T)]])
        return [np.sort(np.concatenate(parts)) for parts in found]

    def intensities(self, channels: Sequence[str]) -> list[Intensities]:
        """In markers' channels. Those that are not measured yet share one pass over the image."""
        if new := [channel for channel in dict.fromkeys(channels) if channel not in self._intensities]:
            measured = self._measure([marker_channel(self._image, channel) for channel in new])
            self._intensities |= dict(zip(new, measured, strict=True))
        return [self._intensities[channel] for channel in channels]

    def labels_in(self, window: Window) -> np.ndarray:
        return np.maximum(paint(self.shapes, window, self._image.valid), 0)

    def table(self, rows: np.ndarray, *, dab: bool) -> np.ndarray:
        """A structured array of the cells in `rows`, which are numbered from 1."""
        image = self._image.all_channels()
        channels = dict(zip(channel_names(image), self._measure([image]), strict=True))
        if dab and image.colour:
            (channels[DAB],) = self.intensities([DAB])
        columns = dict(zip("xyz", self.dots.points.T[::-1], strict=False))
        if self.dots.classes is not None:
            columns["class"] = np.array(self.dots.classes, str)
        if self._regions:
            columns["region"] = self._region_names(self._regions.names)
        columns |= {name: values.astype(np.float32) for name, values in self.sizes.items()}
        columns["on_border"] = self.on_border
        for name, measured in channels.items():
            columns |= {f"{kind}_{name}": getattr(measured, kind) for kind in CHANNEL_COLUMNS}
        types = [("cell", np.int32), *((name, values.dtype) for name, values in columns.items())]
        table = np.empty(len(rows), types)
        table["cell"] = np.arange(1, len(rows) + 1)
        for name, values in columns.items():
            table[name] = values[rows]
        return table

    def _measure(self, images: Sequence[Image]) -> list[Intensities]:
        """In each channel of each image. The cells' moments come with the first pass."""
        channels = sum(image.channels for image in images)
        measured = np.empty((channels, len(Intensities._fields), len(self)), np.float32)
        for block in self._blocks():
            if np.isnan(self._moments[0, block.cells[0]]):
                self._moments[:, block.cells] = second_moments(block)
            planes = (one for image in images for one in np.moveaxis(image.pixels[block.window], -1, 0))
            for into, values in zip(measured, planes, strict=True):
                into[:, block.cells] = measure_intensities(block, values)
        return [Intensities(*rows) for rows in measured]

    def _region_names(self, names: Sequence[str]) -> np.ndarray:
        joined = np.full(len(self), "", object)
        for name, cells in zip(names, self.by_region, strict=True):
            joined[cells] = np.where(joined[cells] == "", name, joined[cells] + f"; {name}")
        return joined.astype(str)

    def _blocks(self) -> Iterable[Block]:
        """A small image is painted once. A slide is painted at each pass, to keep memory bounded."""
        is_small = np.prod(self._image.shape) <= np.prod(block_shape(len(self._image.shape)))
        return self._kept_blocks if is_small else blocks(self.shapes, self._image.valid)

    @cached_property
    def _kept_blocks(self) -> list[Block]:
        return list(blocks(self.shapes, self._image.valid))
