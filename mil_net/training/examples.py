"""What training and evaluation keep of each labelled image."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cellcore.digest import digest
from cellcore.images import Image
from mil_net.labels.reading import Labelled, naming
from mil_net.labels.spelling import spelt_alike
from mil_net.outlines.coverage import bundled
from mil_net.recipes import Recipe
from mil_net.resizing import resize
from mil_net.sample import Sample, take_in
from mil_net.turning import turn


@dataclass(frozen=True, eq=False)
class Example:
    name: str
    sample: Sample  # its working copy
    side_px: float  # of the image itself
    label: str
    group: str  # "" where it is not known
    field: str  # of view: the time points of one scene share it
    digest: str
    mask: np.ndarray | None  # (y, x) from 0 to 1, turned and sized as the working copy is

    @property
    def image(self) -> Image:
        return self.sample.image

    @property
    def pixels(self) -> np.ndarray:
        return np.asarray(self.sample.image.pixels)


def read_examples(images: Iterable[Labelled], recipe: Recipe) -> list[Example]:
    examples = []
    for one in images:
        with naming(one.name):
            sample = take_in(one.image, 3 if one.image.colour else 1, recipe.preprocessing, bundled())
            examples.append(as_example(one, sample, recipe.framing.working_px))
    return in_one_spelling(examples)


def as_example(one: Labelled, sample: Sample, working_px: int) -> Example:
    small = sample.working_copy(working_px)
    mask = None if one.mask is None else resize(turn(one.mask, sample.view), small.image.shape)
    return Example(one.name, small, sample.side_px, one.label, one.group, one.field, digest(one.image), mask)


def in_one_spelling(examples: Sequence[Example]) -> list[Example]:
    """`Good` and `good` are one class, under the commoner spelling; groups likewise."""
    labels, groups = spelt_alike([e.label for e in examples]), spelt_alike([e.group for e in examples])
    return [
        replace(e, label=label, group=group) for e, label, group in zip(examples, labels, groups, strict=True)
    ]
