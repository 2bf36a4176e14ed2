"""The images behind the bundled models, with what is known of their cells."""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

import sau_net
from cellcore.annotations import read_dots, read_labels

DEBRIS_PX = 50  # in bbbc039, smaller objects are not nuclei
DEBRIS_SHARE = 0.08  # the same elsewhere, as a share of the median area
ROD_WIDTHS = 1.7  # a long, thin cell's size is this many times its width


@dataclass(frozen=True)
class Set:
    folder: str
    model: str
    look: str  # fluorescent, stained or light: how its appearance may be varied
    share: float  # of a model's training pieces
    diameter_px: float | dict[str, float] | None = None  # for sets without masks; None measures each image


SETS = (
    Set("dsb2018/fluorescence", "nuclei", "fluorescent", 0.20),
    Set("bbbc039", "nuclei", "fluorescent", 0.14),
    Set("open/bitdepth_dapi", "nuclei", "fluorescent", 0.12),
    Set("open/deepflash_neurons", "nuclei", "fluorescent", 0.02),
    Set("dsb2018/histology", "nuclei", "stained", 0.14),
    Set("open/tnbc", "nuclei", "stained", 0.14),
    Set("dsb2018/brightfield", "nuclei", "light", 0.02),
    Set("open/usiigaci", "cells", "light", 0.22),
    Set("open/omnipose_rods", "cells", "light", 0.05),
    Set("open/ecoli_fluor", "cells", "fluorescent", 0.025),
    Set("open/baby_yeast", "cells", "light", 0.015),
    Set("open/hemocytometer", "cells", "light", 0.04, 20),
    Set("open/livedead_chamber", "cells", "light", 0.025, 20),
    Set("open/chula_rbc", "cells", "stained", 0.02, 35),
    Set("open/txl_pbc", "cells", "stained", 0.04, {"bccd": 50, "pbc": 31, "raabin": 58}),
    Set("open/agar_tiles", "cells", "light", 0.015),
)
UNSEEN_SHAPES = {(512, 640), (260, 347), (1040, 1388)}  # in dsb2018, each is an experiment of its own


@dataclass(frozen=True, eq=False)
class Field:
    set: Set
    name: str
    group: str
    pixels: np.ndarray  # (y, x, 1 or 3)
    labels: np.ndarray  # (y, x): each cell has its own value. Discs, where there are only dots.
    dots: np.ndarray | None = None  # (n, 2), where the set has them
    outlined: bool = True

    @property
    def image(self) -> sau_net.Image:
        return sau_net.read_image(self.pixels)

    @property
    def count(self) -> int:
        if self.dots is not None:
            return len(self.dots)
        areas = self.areas[self.areas > 0]
        least = (
            0
            if self.set.folder in ("bbbc039", "simulated") or not len(areas)
            else DEBRIS_SHARE * np.median(areas)
        )
        return int(np.sum(areas > least))

    @cached_property
    def areas(self) -> np.ndarray:
        """By label, with 0 for the background."""
        return np.bincount(self.labels.ravel(), self.labels.ravel() > 0)

    @cached_property
    def depth(self) -> np.ndarray:
        return depth_of(self.labels)

    @cached_property
    def diameter_px(self) -> float:
        there = self.areas > 0
        if not there.any():
            return 24.0
        sizes = np.minimum(
            2 * np.sqrt(self.areas / np.pi), ROD_WIDTHS * 2 * most_by_label(self.depth, self.labels)
        )
        return float(np.quantile(sizes[there], 0.6))  # above the median, since the border cuts some


def depth_of(labels: np.ndarray) -> np.ndarray:
    """(y, x): each pixel's distance from the edge of its cell."""
    values, cross = labels.astype(np.float32), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    inner = (cv2.erode(values, cross) == cv2.dilate(values, cross)) & (labels > 0)
    return np.minimum(cv2.distanceTransform(inner.view(np.uint8), cv2.DIST_L2, 5) + 0.5, 500) * (labels > 0)


def most_by_label(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    most = np.zeros(int(labels.max()) + 1, np.float32)
    np.maximum.at(most, labels.ravel(), values.ravel())
    return most


def load_set(data_dir: Path, described: Set) -> list[Field]:
    folder, groups = data_dir / described.folder, {}
    if (folder / "groups.csv").exists():
        groups = {
            row["stem"]: row["group"]
            for row in csv.DictReader((folder / "groups.csv").read_text().splitlines())
        }
    return [
        _read(described, folder, path, groups.get(path.stem, path.stem))
        for path in sorted(folder.glob("images/*"))
    ]


def is_held_out(field: Field, index: int, groups: list[str]) -> bool:
    """Every second bbbc039 field, three experiments of dsb2018, and every eighth group of the other sets."""
    if field.set.folder == "bbbc039":
        return index % 2 == 1
    if field.set.folder == "dsb2018/fluorescence" and field.labels.shape in UNSEEN_SHAPES:
        return True
    return groups.index(field.group) % 8 == 7


def split(fields: list[Field]) -> tuple[list[Field], list[Field]]:
    """Those to train on, and those held out."""
    groups = sorted({field.group for field in fields})
    held = [is_held_out(field, index, groups) for index, field in enumerate(fields)]
    training, other = (
        [f for f, out in zip(fields, held, strict=True) if out == side] for side in (False, True)
    )
    return training, other


def _read(described: Set, folder: Path, path: Path, group: str) -> Field:
    image, dots = sau_net.read_image(path), None
    pixels = np.asarray(image.pixels)
    pixels = pixels[..., :1] if (pixels == pixels[..., :1]).all() else pixels
    if (file := folder / "dots" / f"{path.stem}.csv").exists():
        read = read_dots(file, image)
        names = read.classes or [""] * len(read.points)
        dots = read.points[np.array([not name.lower().startswith("platelet") for name in names], bool)]
    if masks := list(folder.glob(f"masks/{path.stem}.*")):
        labels = np.asarray(read_labels(masks[0], image))[..., 0].astype(np.int32)
        if described.folder == "bbbc039":
            labels[np.bincount(labels.ravel())[labels] < DEBRIS_PX] = 0
        return Field(described, path.name, group, pixels, labels, dots)
    assert dots is not None
    diameter = described.diameter_px
    diameter = diameter[group] if isinstance(diameter, dict) else diameter
    diameter = diameter or (min(sau_net.measure_diameter(image, dots), 30) if len(dots) else 10)
    return Field(
        described, path.name, group, pixels, _discs(dots, pixels.shape[:2], diameter), dots, outlined=False
    )


def _discs(dots: np.ndarray, shape: tuple[int, ...], diameter: float) -> np.ndarray:
    seeds = np.ones(shape, np.uint8)
    seeds[tuple(np.clip(np.rint(dots).astype(int), 0, np.subtract(shape, 1)).T)] = 0
    distance, nearest = cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    return (nearest * (distance < diameter / 2)).astype(np.int32)
