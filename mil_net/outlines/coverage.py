"""Running the bundled network over an image: where the cells are, and where the well's floor is."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from cellcore.console import progress
from cellcore.engine import Engine
from cellcore.errors import InputError
from cellcore.images import Image, Pixels, fit_channels
from cellcore.tiling import Window, tiles
from mil_net.outlines.contrast import contrasts, light_level
from mil_net.outlines.texture import settled
from mil_net.resizing import binned, padded, resize, shrink

BUNDLED = Path(__file__).parents[1] / "models" / "outliner" / "model.onnx"
SMALLEST_PX = 32
STRIDE = 16  # of the network's deepest level
TILE_PX, MARGIN_PX = 1024, 96
OVERVIEW_PX = 192  # the floor is found in the whole image at about this size, as in training
MOST_MAP_PX = 4096**2  # maps of larger images are coarser than the image, which bounds the memory
WIDEST_CELL_PX = 44  # the network does best below this, so wider cells are looked at again at half the size
WIDER_VIEW, WIDER_WEIGHT = 3, 0.5  # a smaller copy shows the network more of a large colony at once
SIZE_OFFSET = 4  # the network gives log2 of the cells' width, less this
SURE_FLOOR = 1.5  # log odds; a doubtful stretch of wall must not let the floor leak out
FLOOR_EDGE_PX = 10  # how far a sure floor reaches into a likely one, at three times the overview's size
OFF_FLOOR = -10  # log odds


@dataclass(frozen=True, eq=False)
class Coverage:
    """Maps (y, x) of an image. They are `step` times coarser than it, which is 1 unless it is huge."""

    shape: tuple[int, ...]  # the image's
    step: int
    log_odds: np.ndarray  # of cells
    floor: np.ndarray  # bool: imaged, and inside the well
    covered_px: int  # in the image's pixels, counted before the maps were made coarser
    cell_px: float  # a rough width of the cells, in the image's pixels; 0 without any

    @property
    def floor_px(self) -> int:
        return self.area_px(self.floor)

    def area_px(self, mask: np.ndarray, window: Window = np.s_[0:, 0:]) -> int:
        """How many of the image's pixels lie in `mask`, a map or a `window` of one."""
        if self.step == 1:
            return int(np.count_nonzero(mask))
        heights, widths = (
            np.minimum(self.step, side - np.arange(0, side, self.step))[part]
            for side, part in zip(self.shape, window, strict=True)
        )
        return int(np.einsum("yx,y,x", mask, heights, widths))

    def resized(self, shape: tuple[int, ...]) -> "Coverage":
        """For a smaller copy of the image."""
        zoom = math.prod(shape) / math.prod(self.shape)
        maps = resize(self.log_odds, shape), resize(self.floor, shape) > 0.5
        return Coverage(shape, 1, *maps, round(self.covered_px * zoom), self.cell_px * zoom**0.5)


class _Exposure(NamedTuple):
    black: float
    light: float


class Outliner:
    """The network that tells cells from all else. It may be called from several threads at once."""

    def __init__(self, graph: bytes, threads: int = 0) -> None:
        self._engine, self.fingerprint = Engine(graph, threads), hashlib.sha256(graph).hexdigest()[:16]

    def __call__(self, image: Image) -> Coverage:
        """`image` is grey or colour, and 2D."""
        if min(image.shape) < SMALLEST_PX:
            raise InputError(
                f"the image is {image.shape[1]}×{image.shape[0]} pixels, and needs {SMALLEST_PX} a side. "
                "Give the whole field."
            )
        image = fit_channels(replace(image, colour=image.channels == 3), 1, False, 2)[0]
        overview = shrink(image, round(OVERVIEW_PX * (max(image.shape) / min(image.shape)) ** 0.5))
        black = min(0, 2 * float(overview.min()))  # below 0 only where a background was subtracted
        overview = _lifted(overview, black)
        exposure = _Exposure(black, light_level(overview))
        step = 2 ** max(0, math.ceil(math.log(math.prod(image.shape) / MOST_MAP_PX, 4)))
        floor = self._floor(overview, exposure.light, [math.ceil(side / step) for side in image.shape])
        if image.valid is not None:
            floor &= _sampled(image.valid, step)
        binning = 1
        while True:
            coverage = self._cells(image, exposure, floor, step, binning)
            if coverage.cell_px <= WIDEST_CELL_PX * binning or min(image.shape) < 4 * SMALLEST_PX * binning:
                return coverage
            binning *= 2

    def _maps(self, grey: np.ndarray, light: float) -> np.ndarray:
        return self._engine(contrasts(padded(grey, STRIDE), light)[None])[0][0]

    def _tile(self, grey: np.ndarray, light: float) -> tuple[np.ndarray, np.ndarray]:
        """The log odds of cells at half the size of `grey`, and the network's sizes where there are cells."""
        grey = padded(grey, STRIDE)
        maps, small = self._maps(grey, light), resize(grey, [side // WIDER_VIEW for side in grey.shape])
        log_odds = _unpacked(maps)
        wider = _unpacked(self._maps(small, light))[: (len(small) + 1) // 2, : (small.shape[1] + 1) // 2]
        log_odds += WIDER_WEIGHT * cv2.resize(wider, log_odds.shape[::-1])
        sample = maps[::2, ::2]
        return settled(log_odds, resize(grey, log_odds.shape)), sample[..., 5][sample[..., 0] > 0]

    def _floor(self, overview: np.ndarray, light: float, shape: list[int]) -> np.ndarray:
        log_odds = cv2.resize(self._maps(overview, light)[..., 4], None, fx=4, fy=4)
        log_odds = log_odds[: overview.shape[0], : overview.shape[1]]
        if not 0 < np.mean(log_odds > SURE_FLOOR) < 1:
            return np.ones(shape, bool)
        floor = _wells(cv2.resize(log_odds, None, fx=3, fy=3))
        return cv2.resize(floor, shape[::-1]) > 127

    def _cells(
        self, image: Image, exposure: _Exposure, floor: np.ndarray, step: int, binning: int
    ) -> Coverage:
        log_odds, covered, sizes = np.empty(floor.shape, np.float32), 0.0, []
        fine = min(step, binning)  # the image's pixels to one in which cells are counted
        parts = list(tiles(image.shape, [TILE_PX * binning] * 2, [MARGIN_PX * binning] * 2))
        with progress("Outlining", len(parts)) as advance:
            for tile in parts:
                core = coarser(tile.core, step)
                halves, widths = self._tile(
                    _lifted(binned(image, tile.read, binning), exposure.black), exposure.light
                )
                zoom = 2 * binning / fine
                own = cv2.resize(halves, None, fx=zoom, fy=zoom)[coarser(tile.keep, fine)]
                share = own > 0
                if step > fine:
                    own, share = (resize(part, floor[core].shape) for part in (own, share))
                log_odds[core] = own
                covered += float(np.sum(share * floor[core]))
                sizes.append(widths[:: len(parts)])  # a sample, to bound the memory
                advance()
        log_odds[~floor] = OFF_FLOOR
        size = np.concatenate(sizes)
        cell_px = binning * 2 ** (SIZE_OFFSET + float(np.median(size))) if size.size else 0
        covered_px = round(covered * math.prod(image.shape) / floor.size)
        return Coverage(image.shape, step, log_odds, floor, covered_px, cell_px)


@cache
def bundled(threads: int = 0) -> Outliner:
    """`threads` work on each image; 0 means all cores."""
    return Outliner(BUNDLED.read_bytes(), threads)


def _lifted(pixels: np.ndarray, black: float) -> np.ndarray:
    return np.maximum(pixels[..., 0] - np.float32(black), 0)


def _unpacked(maps: np.ndarray) -> np.ndarray:
    """The log odds of cells, which the network gives for 2×2 places at each of its pixels."""
    return maps[..., :4].reshape(*maps.shape[:2], 2, 2).swapaxes(1, 2).reshape(2 * len(maps), -1)


def _wells(log_odds: np.ndarray) -> np.ndarray:
    """255 on the floor of the well, or of each of several wells.

    The plastic beyond a wall can look just like a floor, but has no room for a circle nearly as large. And a
    floor is convex, so whatever seems to make a hole or a bay in it lies on it.
    """
    sure = (log_odds > SURE_FLOOR).astype(np.uint8)
    pieces, floor = cv2.connectedComponents(sure)[1], np.zeros_like(sure)
    room = cv2.distanceTransform(np.pad(sure, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    for piece in np.unique(pieces[room >= room.max() / 2]):
        near = cv2.distanceTransform((pieces != piece).view(np.uint8), cv2.DIST_L2, 3) < FLOOR_EDGE_PX
        edges = cv2.findContours(
            (near & (log_odds > 0)).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        cv2.fillConvexPoly(floor, cv2.convexHull(np.concatenate(edges[0])), 255)
    return floor


def coarser(window: Window, step: int) -> Window:
    return tuple(slice(part.start // step, math.ceil(part.stop / step)) for part in window)


def _sampled(valid: Pixels, step: int) -> np.ndarray:
    """Every `step`th pixel, read in blocks."""
    sample = np.empty([math.ceil(side / step) for side in valid.shape], bool)
    for tile in tiles(valid.shape, [4 * TILE_PX] * 2):
        sample[coarser(tile.core, step)] = valid[tile.core][::step, ::step]
    return sample
