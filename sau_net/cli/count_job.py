"""What `sau-net count` does with one image: rows by region and class, and the files asked for."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cellcore.annotations import POINT_FORMATS, Companions, Regions, encode_points, read_regions
from cellcore.batch import Job, Layout, Outcome
from cellcore.errors import InputError
from cellcore.images import Image, Source, find_images
from cellcore.images.finding import input_root
from cellcore.report import Chart, Overlay, encode_overlay
from cellcore.tables import Row
from cellcore.tiling import Window, tiles
from sau_net.cli.count_outputs import WHOLE_PIXELS, detail, region_outlines, whole, write_density
from sau_net.counter import load
from sau_net.measure.markers import Marker, block_shape, measure, within
from sau_net.result import Result

POINT_SAVES = {"points" if format == "csv" else format: format for format in POINT_FORMATS}
SAVES = (*POINT_SAVES, "density", "overlay")


@dataclass(frozen=True, kw_only=True)
class CountOptions:
    """Paths are absolute, so that a cluster's workers find them."""

    model: str
    paths: Sequence[Path]
    save: Sequence[str] = ()
    diameter: float | None = None
    regions: Path | None = None
    marker: Marker | None = None


class CountJob(Job):
    def __init__(self, options: CountOptions, threads: int) -> None:
        self._options, marker = options, options.marker
        self._counter = load(options.model, threads=threads)
        self._regions = _region_files(options.regions, options.paths) if options.regions else None
        self._root = input_root(options.paths) if options.regions else None
        self.model, self.fingerprint = options.model, self._counter.fingerprint
        self.options = {
            "save": list(options.save),
            "diameter": options.diameter,
            "regions": options.regions and str(options.regions),
            "positive": marker and f"{marker.channel}:{marker.level:.15g}",
        }
        parts = ("region",) * bool(options.regions) + ("class",) * bool(self._counter.classes)
        rates = ("percent_positive",) * bool(marker)
        self.layout = Layout(
            table="counts.csv",
            columns=(*parts, "count", "count_low", "count_high", "cells_per_mm2", *rates),
            measure="count",
            adds_up=True,
            rates=rates,
            parts=parts,
            optional=("cells_per_mm2",),
        )

    def __call__(self, image: Image, name: str) -> Outcome:
        options, marker = self._options, self._options.marker
        # What is cheap and may fail comes before the count.
        regions_file = self._regions.find(name, self._root and self._root / name) if self._regions else None
        if self._regions and not regions_file:
            raise InputError(
                f"{options.regions} has no regions for it. Save them under the image's name and subfolder."
            )
        regions = read_regions(regions_file, image) if regions_file else None
        stain = image.with_channel(marker.channel) if marker else None

        result = self._counter.count(image, options.diameter)
        diameter_px = self._counter.diameter_px(image, options.diameter)
        counted = Counted(image, result, regions, marker, stain, diameter_px)
        return Outcome(
            rows=list(counted.rows()),
            note=result.note,
            doubtful=bool(result.note),
            files=dict(counted.files(name, options.save)),
            overlay=counted.picture,
            tally=marker.tally(counted.intensities) if marker else (),
            rests_on=[regions_file] if regions_file else (),
        )

    def inputs_among(self, sources: list[Source]) -> list[Source]:
        if not self._regions:
            return sources
        labels = {path.resolve() for source in sources for path in self._regions.related(source.name)}
        if images := [source for source in sources if source.path.resolve() not in labels]:
            return images
        raise InputError(
            f"--regions {self._options.regions} is the only image given. Name the image to count."
        )

    def charts(self, tally: Sequence[int]) -> Sequence[Chart]:
        return [self._options.marker.chart(tally)] if self._options.marker and any(tally) else []


def _region_files(regions: Path, paths: Sequence[Path]) -> Companions:
    """Where regions lie beside the images, an image must not pass for its own label image."""
    beside = [path for path in paths if path.resolve().is_relative_to(regions)]
    images = [source.path for source in find_images(beside)] if beside else []
    return Companions(regions, images=images)


class RegionCount(NamedTuple):
    """What lies in one region, or in the whole image."""

    region: str | None
    counts: np.ndarray  # for each class
    pixels: int
    cells: np.ndarray  # indices of its dots; found only where a marker needs them


@dataclass(frozen=True)
class Counted:
    image: Image
    result: Result
    regions: Regions | None
    marker: Marker | None
    stain: Image | None  # the marker's channel
    diameter_px: np.ndarray  # of a cell, along each axis

    @cached_property
    def intensities(self) -> np.ndarray:
        assert self.stain
        return measure(self.stain, self.result.points, self.diameter_px)

    def rows(self) -> Iterator[Row]:
        result, spacing = self.result, self.image.spacing_um
        # The interval was calibrated on totals, so it says nothing of a region or a class.
        is_total = not self.regions and len(result.counts) == 1
        low, high = result.interval if result.interval and is_total else (None, None)
        pixel_mm2 = math.prod(spacing) / 1e6 if spacing and len(spacing) == 2 else 0
        labels = np.asarray(result.dots.classes or (), str) if self.marker else np.empty(0)
        for share in self._by_region(self.regions) if self.regions else [self._in_all()]:
            area_mm2 = share.pixels * pixel_mm2
            for label, count in zip(result.class_counts or [None], share.counts, strict=True):
                cells = share.cells[labels[share.cells] == label] if label and self.marker else share.cells
                yield {
                    "region": share.region,
                    "class": label,
                    "count": _decimals(count),
                    "count_low": _decimals(low),
                    "count_high": _decimals(high),
                    "cells_per_mm2": _decimals(count / area_mm2 if area_mm2 else None),
                    "percent_positive": _decimals(self._percent_positive(cells)),
                }

    def files(self, name: str, save: Sequence[str]) -> Iterator[tuple[str, bytes | Callable[[Path], None]]]:
        for word in filter(POINT_SAVES.get, save):
            columns = {}
            if self.marker:
                positive = self.marker.is_positive(self.intensities).astype(int)
                columns = {"intensity": self.intensities.tolist(), "positive": positive.tolist()}
            suffix, content = encode_points(self.result.dots, POINT_SAVES[word], columns, self.image.time)
            yield f"points/{name}{suffix}", content
        if "density" in save:
            yield f"density/{name}.tif", partial(write_density, self.result, self.image)
        if "overlay" in save:
            yield f"overlay/{name}.png", encode_overlay(self._whole_overlay())

    def picture(self) -> Overlay:
        """For the report. Of a slide, only a part: no cell would show at the size of a picture."""
        if math.prod(self.image.shape[-2:]) <= WHOLE_PIXELS:
            return self._whole_overlay()
        window, points, labels = detail(self.result, self.image)
        overlay = self._overlay(window, points, labels)
        return replace(
            overlay,
            image=replace(self.image, pixels=self.image.pixels[window]),
            points=points - [part.start for part in window],
            caption=f"detail from x {window[-1].start}, y {window[-2].start}",
        )

    def _whole_overlay(self) -> Overlay:
        return self._overlay(whole(self.image), self.result.points, self.result.dots.classes)

    def _overlay(self, window: Window, points: np.ndarray, labels: Sequence[str] | None) -> Overlay:
        classes = tuple(self.result.class_counts)
        if self.marker and self.stain:
            classes = ("positive", "negative")
            positive = self.marker.is_positive(measure(self.stain, points, self.diameter_px))
            labels = np.where(positive, *classes).tolist()
        fits = math.prod(part.stop - part.start for part in window[-2:]) <= WHOLE_PIXELS
        outlines = region_outlines(self.regions, window) if self.regions and fits else []
        return Overlay(self.image, points=points, labels=labels, classes=classes, outlines=outlines)

    def _in_all(self) -> RegionCount:
        cells = np.arange(len(self.result.points) if self.marker else 0)
        return RegionCount(None, np.array(self.result.counts), math.prod(self.image.shape), cells)

    def _by_region(self, regions: Regions) -> list[RegionCount]:
        shape, size = self.image.shape, len(regions.names)
        counts, pixels = np.zeros((size, len(self.result.counts))), [0] * size
        cells: list[list[int]] = [[] for _ in range(size)]
        centres = np.rint(self.result.points if self.marker else np.empty((0, len(shape)))).astype(int)
        for tile in tiles(shape, block_shape(len(shape))):
            density = None
            near, places = within(centres, tile.core)
            for index, part, mask in regions.masks(tile.core):
                density = self.result.density_in(tile.core) if density is None else density
                counts[index] += density[part][mask].sum(axis=0, dtype=np.float64)
                pixels[index] += int(np.count_nonzero(mask))
                inside, at = within(places, part)
                cells[index] += near[inside[mask[tuple(at.T)]]].tolist()
        indices = (np.array(found, int) for found in cells)
        return list(map(RegionCount, regions.names, counts, pixels, indices))

    def _percent_positive(self, cells: np.ndarray) -> float | None:
        if not self.marker:
            return None
        measured = self.intensities[cells][np.isfinite(self.intensities[cells])]
        return 100 * float(self.marker.is_positive(measured).mean()) if measured.size else None


def _decimals(value: float | None) -> str | None:
    return None if value is None else f"{value:.2f}"
