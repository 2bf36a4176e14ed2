"""Training batches. A batch is a pure function of the seed and the step."""

import math

import numpy as np

from cellcore.tiling import tiles
from sau_net.card import Card
from sau_net.predict.plain import round_up
from sau_net.predict.scaling import ScaledImage
from sau_net.recipes import Recipe
from sau_net.training.augment import flipped_and_turned, spoil, warped, within
from sau_net.training.examples import Example, Lessons, covered
from sau_net.training.targets import targets_of

BELIEVED_SHARE = 0.7  # of the crops come from the starting model's own cells, if it is fully trusted
SEEN_SHARE = 0.6  # of the crops should hold a dot of each class


class Crops:
    """`crops(step)` gives images in units above their background, and each head's targets."""

    def __init__(self, lessons: Lessons, card: Card, recipe: Recipe, seed: int) -> None:
        examples, self._believed = lessons.examples, lessons.believed
        self._believed_share = BELIEVED_SHARE * lessons.trust * bool(lessons.believed)
        self.examples, self.card, self.recipe, self.seed = examples, card, recipe, seed
        sizes = np.array([self._scaled(example, 1).shape for example in examples])
        self.shape = np.minimum(recipe.crop, round_up(sizes.max(axis=0), card.architecture.multiple))
        self.anchors = [_anchors(example) for example in examples]
        areas = np.array([share for _, share in self.anchors]) * sizes.prod(axis=1)
        self._chances = areas / areas.sum()

        # Random crops would rarely hold a rare cell or a rare class, so some are placed on one.
        self._dots = [
            [(e, point) for e in examples for point in e.cells.points[e.taught & (e.cells.classes == kind)]]
            for kind in range(len(card.cells_per_output))
        ]
        numbers = np.array([len(dots) for dots in self._dots])
        lacking = (
            np.exp(-numbers * self.shape.prod() / areas.sum()) * (numbers > 0) * bool(recipe.augmentation)
        )
        self._on_a_dot = SEEN_SHARE * lacking / max(lacking.sum(), 1)

    def __call__(self, step: int) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        rng = np.random.default_rng([self.seed, step])
        images, *targets = zip(*(self._crop(rng) for _ in range(self.recipe.batch)), strict=True)
        return np.stack(images), tuple(map(np.stack, targets))

    def _crop(self, rng: np.random.Generator) -> list[np.ndarray]:
        card, changes, margin = self.card, self.recipe.augmentation, self.recipe.crop_margin
        example, anchor = self._place(rng)
        # Half of the crops keep the scale that counting uses, and with it the exact texture.
        scaled = self._scaled(example, within(changes.zoom, rng) if changes and rng.random() < 0.5 else 1)
        start = self._start(anchor, scaled, rng)
        crop = example.crop(scaled, tuple(map(slice, start, start + self.shape)), card, margin)
        if changes:
            spoil(crop, card, changes, rng)
        arrays = flipped_and_turned([crop.pixels, *targets_of(crop, card)], rng, card.architecture.rays)
        if changes and rng.random() < changes.warped:
            return warped(arrays, margin // card.architecture.stride, rng)
        return arrays

    def _scaled(self, example: Example, factor: np.ndarray | float) -> ScaledImage:
        return ScaledImage(example.image, example.zoom * factor, self.card.preprocessing)

    def _place(self, rng: np.random.Generator) -> tuple[Example, np.ndarray | None]:
        """An example, and a point of it that the crop must hold, if any."""
        if rng.random() < self._believed_share:
            return self._believed[int(rng.integers(len(self._believed)))], None
        kind = int(np.searchsorted(self._on_a_dot.cumsum(), rng.random(), side="right"))
        if kind < len(self._dots):
            return self._dots[kind][rng.integers(len(self._dots[kind]))]
        index = int(rng.choice(len(self.examples), p=self._chances))
        anchors = self.anchors[index][0]
        return self.examples[index], None if anchors is None else anchors[rng.integers(len(anchors))]

    def _start(self, anchor: np.ndarray | None, scaled: ScaledImage, rng: np.random.Generator) -> np.ndarray:
        """The crop's first pixel. It overhangs the image as padding does in counting."""
        multiple, room = self.card.architecture.multiple, np.subtract(scaled.shape, self.shape)
        if anchor is None and not self.recipe.augmentation:  # the paper pads first, and crops then
            return rng.integers(0, np.maximum(round_up(scaled.shape, multiple) - self.shape, 0) + 1)
        if anchor is None:  # reaching past the ends makes borders as common in crops as in the image
            start = rng.integers(-self.shape // 3, np.maximum(room, 0) + self.shape // 3 + 1)
        else:
            start = (anchor * scaled.zoom).astype(int) - rng.integers(self.shape // 4, self.shape * 3 // 4)
        overhang = rng.integers(0, multiple, len(room)) * (rng.random() < 0.5)
        return np.clip(start, 0, np.maximum(room + overhang, 0))


def _anchors(example: Example) -> tuple[np.ndarray | None, float]:
    """Points spread evenly over the dotted regions, and the share of the image that those cover."""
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
