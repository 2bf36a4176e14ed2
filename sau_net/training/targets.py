"""A training crop with its cells, and what each of the network's heads should say of it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cellcore.tiling import Window
from sau_net.card import Card
from sau_net.training.density import density_map

OUTLINE_REACH = 0.85  # radii are asked for this far from a dot, in steps of their map


@dataclass(frozen=True)
class Cells:
    points: np.ndarray  # (n, axes)
    classes: np.ndarray  # (n,): indices
    radii: np.ndarray  # (n, rays): NaN where a cell's outline is not known

    def __getitem__(self, chosen: np.ndarray | slice) -> Self:
        return replace(
            self, points=self.points[chosen], classes=self.classes[chosen], radii=self.radii[chosen]
        )


@dataclass
class Crop:
    """At the model's scale. Points are relative to the crop's first pixel."""

    pixels: np.ndarray  # ([z,] y, x, channel) in units above the background; NaN past the image
    contrast: float  # of its cells, in those units
    cell_px: float  # their diameter
    cells: Cells
    weight: np.ndarray  # of each density value in the loss
    window: Window  # its place in an image of `image_shape`, whose borders hold each cell's density in
    image_shape: tuple[int, ...]


def targets_of(crop: Crop, card: Card) -> list[np.ndarray]:
    """The density and any radii. Each has the loss's weight as its last channel."""
    cells, stride = crop.cells, card.architecture.stride
    points = cells.points + [part.start for part in crop.window]
    densities = [
        density_map(
            points[cells.classes == k], crop.image_shape, card.sigma_px, window=crop.window, stride=stride
        )
        for k in range(len(card.cells_per_output))
    ]
    density = np.stack([*densities, crop.weight], axis=-1)
    return [density, _radii(crop, card)] if card.architecture.rays else [density]


def _radii(crop: Crop, card: Card) -> np.ndarray:
    """Each place near a dot tells that cell's radii, as logs of their share of a typical radius."""
    step, weight = 2 * card.architecture.stride, crop.weight[::2, ::2]
    target = np.zeros((*weight.shape, card.architecture.rays + 1), np.float32)
    cells = crop.cells[np.isfinite(crop.cells.radii[:, 0])]
    if len(cells.points):
        places = (cells.points + 0.5) / step - 0.5
        rows, columns = (
            (np.arange(size)[:, None] - places[:, k]) ** 2 for k, size in enumerate(weight.shape)
        )
        squares = rows[:, None] + columns
        target[..., :-1] = np.log(np.maximum(cells.radii / (card.scale.diameter_px / 2), 0.15))[
            squares.argmin(-1)
        ]
        target[..., -1] = (squares.min(axis=-1) < OUTLINE_REACH**2) * weight
    return target


def cell_contrast(pixels: np.ndarray) -> float:
    """How far cells stand out, roughly, in pixels that are in units above the background."""
    sizes = np.abs(pixels.ravel()[:: pixels.size // 20_000 + 1])
    return max(float(np.nanquantile(sizes, 0.98)), 1e-3)
