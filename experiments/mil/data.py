"""The labelled image sets that the grading experiments use."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mil_net import Image, read_image
from mil_net.parts import from_folder
from mil_net.simulate import simulate_colonies

PAPER_IMAGES = 94


@dataclass(frozen=True)
class Dataset:
    name: str
    images: list[Image]
    labels: list[str]
    positive: str  # the class that precision, recall and F1 are about
    groups: list[str] | None = None
    masks: Sequence[np.ndarray] = ()
    is_test: Sequence[bool] = ()  # the official split

    @property
    def targets(self) -> np.ndarray:
        return np.array([label == self.positive for label in self.labels], int)


def simulated(seed: int, images: int = PAPER_IMAGES) -> Dataset:
    fields = simulate_colonies(images, seed)
    return Dataset(
        "simulated",
        [read_image(field.image) for field in fields],
        [field.label for field in fields],
        positive="good",
        masks=[field.mask for field in fields],
    )


def glas(folder: Path) -> Dataset:
    """`images/`, `masks/`, and `labels.csv` with image, label, patient and split."""
    with (folder / "labels.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    masks = [read_image((folder / "masks" / row["image"]).with_suffix(".png")) for row in rows]
    return Dataset(
        "glas",
        [read_image(folder / "images" / row["image"]) for row in rows],
        [row["label"] for row in rows],
        positive="malignant",
        groups=[row["patient"] for row in rows],
        masks=[np.asarray(mask.pixels, bool).max(axis=-1) for mask in masks],
        is_test=[row["split"] == "test" for row in rows],
    )


def mamaeva(folder: Path) -> Dataset:
    """The images of Zenodo record 7316404, with names such as `100Ax40_bad.png`."""
    examples = list(from_folder(folder, classes=("good", "bad")))
    return Dataset(
        "mamaeva",
        [example.image for example in examples],
        [example.label for example in examples],
        positive="good",
        groups=[example.group or example.field for example in examples],
    )
