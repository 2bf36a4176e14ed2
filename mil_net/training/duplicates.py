"""Copies among the training images. One in another fold than its original would flatter the scores."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from cellcore.console import say
from cellcore.errors import InputError
from mil_net.resizing import resize
from mil_net.training.examples import Example
from mil_net.turning import turn

MOST_NAMED = 5
LIKENESS = 0.7  # the correlation of two sketches: about 0.9 for a JPEG copy, and under 0.3 for other fields


def without_duplicates(examples: Sequence[Example]) -> list[Example]:
    """Keep one of the images that have the very same pixels."""
    kept: dict[str, Example] = {}
    copies, conflicts = [], []
    for example in examples:
        first = kept.setdefault(example.digest, example)
        if first.label != example.label:
            conflicts.append(f"{first.name} ({first.label}) and {example.name} ({example.label})")
        elif first is not example:
            copies.append(f"{example.name} repeats {first.name}")
            if first.mask is None:
                kept[example.digest] = replace(first, mask=example.mask)
    if conflicts:
        raise InputError(
            f"{len(conflicts)} duplicate image(s) have conflicting labels: "
            f"{'; '.join(conflicts[:MOST_NAMED])}. Keep one copy of each."
        )
    if copies:
        say(f"Left out {len(copies)} duplicate image(s): {'; '.join(copies[:MOST_NAMED])}.")
    return list(kept.values())


def with_shared_fields(examples: Sequence[Example]) -> list[Example]:
    """Give one `field` to images that show the same one: saved as JPEG, resized, turned or taken twice."""
    from scipy.sparse.csgraph import connected_components

    sketches = np.stack([_sketch(example) for example in examples], axis=-1)
    views = [turn(sketches, view).reshape(-1, len(examples)) for view in range(8)]
    fields = np.array([example.field for example in examples])
    together = fields[:, None] == fields
    alike = np.any([views[0].T @ view > LIKENESS for view in views], axis=0) & ~together
    if alike.any():
        one, other = (examples[index].name for index in np.argwhere(alike)[0])
        say(
            f"{alike.any(axis=0).sum()} images show the same field as another, such as {one} and {other}. "
            "Each stays in one fold with its like."
        )
    parts = connected_components(alike | together)[1]
    firsts = np.unique(parts, return_index=True)[1][parts]
    return [replace(e, field=examples[first].field) for e, first in zip(examples, firsts, strict=True)]


def _sketch(example: Example) -> np.ndarray:
    """The detail in the middle of an image. Different fields may share a well's rim and uneven light."""
    small = resize(example.pixels.mean(axis=-1), (64, 64))
    detail = (small - cv2.GaussianBlur(small, (0, 0), 1.5))[16:48, 16:48]
    detail = np.sign(detail) * np.sqrt(np.abs(detail))  # so that a speck of dust weighs little
    detail -= detail.mean()
    return detail / (np.linalg.norm(detail) + 1e-20)
