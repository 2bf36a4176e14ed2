"""What is wrong with a training set, found before training starts."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cellcore.errors import InputError
from mil_net.training.duplicates import MOST_NAMED
from mil_net.training.examples import Example
from mil_net.training.folds import assign_folds

FEWEST_IMAGES = 5  # in each class: one for each fold


def known_groups(examples: Sequence[Example]) -> int | None:
    """How many groups there are, or None if they were not given."""
    missing = [example.name for example in examples if not example.group]
    if 0 < len(missing) < len(examples):
        raise InputError(
            f"{len(missing)} image(s) have no group, such as {missing[0]}. Give all one, or none."
        )
    return None if missing else len({example.group for example in examples})


def units(examples: Sequence[Example]) -> list[str]:
    """What may not straddle folds: each image's group, or else its field of view."""
    return [example.group or example.field for example in examples]


def checked_folds(examples: Sequence[Example], seed: int) -> np.ndarray:
    sizes = Counter(example.label for example in examples)
    if len(sizes) < 2:
        raise InputError(
            f"Training needs two classes or more, and the labels are: {', '.join(sizes) or 'none'}. "
            "Give the folder that holds a subfolder for each class, or --labels."
        )
    if few := [f"'{label}' has {size}" for label, size in sizes.items() if size < FEWEST_IMAGES]:
        raise InputError(
            f"Too few images in a class: {', '.join(few[:MOST_NAMED])}. Each needs {FEWEST_IMAGES} or more. "
            "Add images, merge the class with another, or check its spelling."
        )
    labels, together = np.array([example.label for example in examples]), np.array(units(examples))
    folds = assign_folds(labels, list(together), seed) if len(set(together)) > 1 else np.zeros(len(labels))
    for label in sizes:
        if len(set(folds[labels == label])) < 2:
            own = ", ".join(np.unique(together[labels == label]))
            raise InputError(
                f"The images of '{label}' come from too few groups or fields ({own}) to test on one and "
                "learn from another. Add images of that class from others."
            )
    return folds


def check_masks(examples: Sequence[Example]) -> None:
    shares = [example.mask.mean() for example in examples if example.mask is not None]
    if shares and not 0.001 < np.mean(shares) < 0.999:
        raise InputError(
            "The masks must show both colony and background. Paint the colonies on a background of 0."
        )
