"""Scoring a counter against dots."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cellcore.annotations import DottedImage, Regions
from cellcore.console import progress
from cellcore.digest import digest
from cellcore.errors import InputError
from cellcore.tiling import tiles
from sau_net.counter import Counter
from sau_net.result import Result
from sau_net.training.examples import covered, in_regions


@dataclass(frozen=True)
class Evaluation:
    """One entry an image. Where an image has regions, only they are scored."""

    names: list[str]
    results: list[Result]
    true: np.ndarray
    predicted: np.ndarray
    trained_on: np.ndarray  # whether the model has seen the image
    matches: np.ndarray  # (images, 3): matched pairs, predicted points, true dots
    class_errors: np.ndarray  # (images, classes): predicted less true; no columns if either lacks classes
    class_true: np.ndarray  # in the same shape

    @property
    def mae(self) -> float:
        return float(np.abs(self.predicted - self.true).mean())

    @property
    def bias(self) -> float:
        return float((self.predicted - self.true).mean())

    @property
    def point_f1(self) -> float:
        pairs, points, dots = self.matches.sum(axis=0)
        return float(2 * pairs / (points + dots)) if points + dots else 1.0


def evaluate_annotated(
    counter: Counter,
    annotated: Sequence[DottedImage],
    radius_px: float | None = None,
    diameter: float | None = None,
) -> Evaluation:
    """A point matches a dot within `radius_px` of it; by default, within 0.6 of a cell's diameter."""
    labelled = {name for entry in annotated for name in entry.dots.classes or ()}
    classes = counter.classes if labelled else ()
    if classes and (unknown := labelled - set(classes)):
        raise InputError(
            f"The dots have the class '{min(unknown)}', and the model knows {', '.join(classes)}."
        )
    rows = []
    with progress("Evaluating", len(annotated)) as advance:
        for entry in annotated:
            try:
                result = counter.count(entry.image, diameter)
            except InputError as error:
                raise InputError(f"{entry.name}: {error}") from error
            scored = in_regions(entry.dots.points, entry.regions)
            radii = radius_px or 0.6 * result.cell_size_px
            dots, points = entry.dots.points[scored], result.points[in_regions(result.points, entry.regions)]
            matches = (matched_pairs(points / radii, dots / radii), len(points), len(dots))
            counts, labels = _counts(result, entry.regions), np.array(entry.dots.classes or (), str)
            class_true = np.array([np.sum(labels[scored] == name) for name in classes], int)
            class_errors = counts[: len(classes)] - class_true
            seen = digest(counter.read(entry.image)[0]) in counter.card.trained_on
            rows.append((len(dots), counts.sum(), seen, matches, class_errors, class_true, result))
            advance()
    *columns, results = zip(*rows, strict=True)
    return Evaluation([entry.name for entry in annotated], list(results), *map(np.array, columns))


def matched_pairs(points: np.ndarray, dots: np.ndarray) -> int:
    """The most pairs at most 1 apart in which no point and no dot is used twice."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching
    from scipy.spatial import KDTree

    near = KDTree(points).sparse_distance_matrix(KDTree(dots), 1, output_type="ndarray")
    edges = (near["i"].astype(np.int32), near["j"].astype(np.int32))
    graph = csr_array((np.ones(len(near)), edges), shape=(len(points), len(dots)))
    return int((maximum_bipartite_matching(graph) >= 0).sum())


def _counts(result: Result, regions: Regions | None) -> np.ndarray:
    """For each class, or one for all."""
    if regions is None:
        return np.array(result.counts)
    shape = result.grid.image_shape
    blocks = ((block.core, covered(regions, block.core)) for block in tiles(shape, [1024] * len(shape)))
    return np.sum(
        [result.density_in(window)[mask].sum(axis=0) for window, mask in blocks if mask.any()],
        axis=0,
        dtype=float,
    )
