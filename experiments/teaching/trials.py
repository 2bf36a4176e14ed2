"""A simulated user who dots four boxes."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import sau_net
from cellcore.annotations import as_regions
from experiments.counting import data
from experiments.counting.benchmarks import ADI, MBM
from experiments.starter.scores import CHECK, check_set

SETS = (*CHECK, "mbm", "adi")
DOTS = (25, 100, 400, None)  # None is all
BOXES = 4

Dotted = Sequence[sau_net.DottedImage]


def load(data_dir: Path, name: str) -> Dotted:
    benchmark = {"mbm": MBM, "adi": ADI}.get(name)
    return data.load(benchmark, data_dir) if benchmark else check_set(data_dir, name)


def kept(learner: sau_net.Learner, folder: Path, name: str, dotted: Dotted, draw: int) -> dict[str, Any]:
    path = folder / f"{name.replace('/', '-')}-{draw}.json"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"set": name, "draw": draw, **trial(learner, dotted, draw)}))
    return json.loads(path.read_text())


def trial(learner: sau_net.Learner, dotted: Dotted, draw: int) -> dict[str, Any]:
    training, test = halves(dotted, draw)
    errors, starts = {name: error(sau_net.load(name), test) for name in sau_net.BUNDLED}, {}
    for dots in DOTS:
        given = in_boxes(training, dots, np.random.default_rng([draw, dots])) if dots else training
        learner.reset()
        counter = learner.update(given)
        errors[key := str(dots or "all")], starts[key] = error(counter, test), counter.card.started_from
    return {"errors": errors, "starts": starts, "all_dots": sum(len(entry.dots.points) for entry in training)}


def halves(dotted: Dotted, draw: int) -> tuple[Dotted, Dotted]:
    order = np.random.default_rng(draw).permutation(len(dotted))
    return [dotted[k] for k in order[::2]], [dotted[k] for k in order[1::2]]


def error(counter: sau_net.Counter, test: Dotted) -> float:
    """The mean absolute error over the mean count."""
    found, true = np.transpose([(counter.count(entry.image).count, len(entry.dots.points)) for entry in test])
    return float(np.abs(found - true).sum() / true.sum())


def in_boxes(dotted: Dotted, dots: int, rng: np.random.Generator) -> Dotted:
    """Square boxes, each round a random cell and grown until it holds its share of the dots.

    They lie in different images if there are enough. Where images have too few cells, there are more boxes.
    """
    boxes: dict[int, list] = {}
    with_cells = rng.permutation([k for k, entry in enumerate(dotted) if len(entry.dots.points)])
    inside = {k: np.zeros(len(dotted[k].dots.points), bool) for k in with_cells}
    for k in np.resize(with_cells, 10 * BOXES):
        points, left = dotted[k].dots.points, dots - sum(own.sum() for own in inside.values())
        if left <= dots // 10 or inside[k].all():
            continue
        centre = rng.choice(points[~inside[k]])
        apart = np.abs(points - centre).max(axis=1)
        share = min(left, -(-dots // BOXES))
        reach = np.sort(np.append(apart[~inside[k]], [max(dotted[k].image.shape)] * 2))
        half = reach[share - 1 : share + 1].mean() if share < len(reach) else reach[-1]
        boxes.setdefault(k, []).append(
            (*np.maximum(centre - half, 0), *np.minimum(centre + half, dotted[k].image.shape))
        )
        inside[k] |= apart < half
    return [
        replace(
            dotted[k],
            dots=sau_net.Dots(dotted[k].dots.points[inside[k]]),
            regions=as_regions(own, dotted[k].image),
        )
        for k, own in boxes.items()
    ]
