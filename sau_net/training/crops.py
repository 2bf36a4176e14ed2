"""Training batches. A batch is a pure function of the seed and the step."""

import math
from collections.abc import Sequence

import numpy as np

from cellcore.tiling import tiles
from sau_net.predict.scaling import ScaledImage
from sau_net.recipes import Recipe
from sau_net.training.augment import empty_field, flip_and_turn, relight, warp, within
from sau_net.training.examples import Example, covered, pad_to, round_up


class Crops:
    """`crops(step)` gives normalised images, and targets as `density_loss` takes them."""

    def __init__(self, examples: Sequence[Example], recipe: Recipe, seed: int) -> None:
        self.examples, self.recipe, self.seed = examples, recipe, seed
        sizes = np.array([ScaledImage(example.image, example.zoom).shape for example in examples])
        self.shape = np.minimum(recipe.crop, round_up(sizes.max(axis=0), recipe.architecture.multiple))
        self.anchors = [_anchors(example) for example in examples]
        areas = np.array([area for _, area in self.anchors]) * sizes.prod(axis=1)
        self.chances = areas / areas.sum()
        # Random crops of sparse images would rarely hold a cell, so some are placed on one.
        dots_per_crop = sum(len(example.points) for example in examples) * self.shape.prod() / areas.sum()
        self.on_a_dot = 0.6 * max(1 - dots_per_crop, 0) if recipe.augmentation else 0

    def __call__(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([self.seed, step])
        images, targets = zip(
            *(flip_and_turn(self._crop(rng), rng) for _ in range(self.recipe.batch)), strict=True
        )
        return np.stack(images), np.stack(targets)

    def _crop(self, rng: np.random.Generator) -> list[np.ndarray]:
        changes = self.recipe.augmentation
        index = rng.choice(len(self.examples), p=self.chances)
        example = self.examples[index]
        # Half of the crops keep the scale that counting uses, and with it the exact texture.
        zoom = example.zoom * (within(changes.zoom, rng) if changes and rng.random() < 0.5 else 1)
        scaled = ScaledImage(example.image, zoom)
        start = self._start(index, scaled, rng)
        window = tuple(map(slice, start, start + self.shape))
        pixels, target = example.pixels(scaled, window), example.target(scaled, window, self.recipe)
        if changes and rng.random() < changes.empty:
            pixels = empty_field(pixels.shape, rng)
            target[..., :-1] = 0
        image = pad_to(relight(pixels, changes, rng) if changes else pixels, self.shape)
        if changes and rng.random() < changes.warped:
            return warp(image, target, self.recipe.crop_margin // self.recipe.architecture.stride, rng)
        return [image, target]

    def _start(self, index: int, scaled: ScaledImage, rng: np.random.Generator) -> np.ndarray:
        """The crop's first pixel. It overhangs the image as padding does in counting."""
        room = np.subtract(scaled.shape, self.shape)
        points, anchors = self.examples[index].points, self.anchors[index][0]
        if anchors is None and not self.recipe.augmentation:
            return rng.integers(0, np.maximum(room, 0) + 1)
        if len(points) and rng.random() < self.on_a_dot:
            anchors = points
        if anchors is None:  # reaching past the ends makes borders as common in crops as in the image
            start = rng.integers(-self.shape // 3, np.maximum(room, 0) + self.shape // 3 + 1)
        else:
            start = (rng.choice(anchors) * scaled.zoom).astype(int) - rng.integers(
                self.shape // 8, self.shape * 7 // 8
            )
        overhang = rng.integers(0, self.recipe.architecture.multiple, len(room)) * (rng.random() < 0.5)
        return np.clip(start, 0, np.maximum(room + overhang, 0))


def _anchors(example: Example) -> tuple[np.ndarray | None, float]:
    """Points spread evenly over the annotated regions, and the share of the image that those cover."""
    if example.regions is None:
        return None, 1.0
    shape = example.image.shape
    points, area = [], 0
    for tile in tiles(shape, [2048] * len(shape)):
        inside = np.flatnonzero(mask := covered(example.regions, tile.core))
        points.append(
            np.transpose(np.unravel_index(inside[::101], mask.shape)) + [part.start for part in tile.core]
        )
        area += len(inside)
    return np.concatenate(points), area / math.prod(shape)
