"""Does a user get further by checking where the model is least sure than by checking anywhere?"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import sau_net
from cellcore.annotations import as_regions
from experiments.markdown import table
from experiments.measurements import recorded
from experiments.teaching.trials import Dotted, error, halves
from sau_net.viewer.doubt import SIDE, doubt, rule_out
from sau_net.viewer.marks import Box

SETS = ("deepcell_phase", "c2c12", "vicar_labelfree", "tcell_tissue")
IMAGES = 6  # at most, in each half
ROUNDS, BOXES, STEPS = 3, 2, 100  # the boxes and training steps of each round
CLICKS_FOR_A_BOX = 2

Appeal = Callable[[sau_net.Counter, sau_net.DottedImage, int], np.ndarray]  # of a box round each pixel


def trial(learner: sau_net.Learner, dotted: Dotted, draw: int) -> dict[str, Any]:
    """For each way of choosing boxes, the clicks so far and the error after each round."""
    pool, test = (half[:IMAGES] for half in halves(dotted, draw))
    start = min(map(sau_net.load, sau_net.BUNDLED), key=lambda counter: error(counter, pool))
    diameter = float(np.median([start.count(entry.image).diameter_px for entry in pool]))
    curves = {}
    for name in ("random", "least sure"):
        learner.reset()
        anywhere, counter, clicks = _at_random(np.random.default_rng(draw)), start, 0
        boxes: list[list[Box]] = [[] for _ in pool]
        curves[name] = [(0, error(start, test))]
        for done in range(ROUNDS):
            appeal = _doubt if done and name != "random" else anywhere  # both start with the same boxes
            for index, box in _choose(appeal, counter, pool, boxes, round(SIDE * diameter)):
                clicks += _clicks(counter, pool[index], box, diameter / 2)
            counter = learner.update([_boxed(e, own) for e, own in zip(pool, boxes, strict=True) if own])
            curves[name].append((clicks, error(counter, test)))
    return curves


def _choose(
    appeal: Appeal, counter: sau_net.Counter, pool: Dotted, boxes: list[list[Box]], side: int
) -> list[tuple[int, Box]]:
    """Add a round's boxes to `boxes`, and return them with their images' numbers. None overlaps another."""
    maps, chosen = [appeal(counter, entry, side) for entry in pool], []
    for _ in range(BOXES):
        for scores, own in zip(maps, boxes, strict=True):
            rule_out(scores, own, side)
        index = int(np.argmax([scores.max() for scores in maps]))
        centre, shape = np.array(np.unravel_index(maps[index].argmax(), maps[index].shape)), maps[index].shape
        box = (*np.maximum(centre - side // 2, 0).tolist(), *np.minimum(centre + side // 2, shape).tolist())
        boxes[index].append(box)
        chosen.append((index, box))
    return chosen


def _at_random(rng: np.random.Generator) -> Appeal:
    """Round a random cell, since nobody would box bare ground by chance."""

    def appeal(counter: sau_net.Counter, entry: sau_net.DottedImage, side: int) -> np.ndarray:
        scores = np.zeros(entry.image.shape)
        scores[tuple(entry.dots.points.astype(int).T)] = rng.random(len(entry.dots.points))
        return scores

    return appeal


def _doubt(counter: sau_net.Counter, entry: sau_net.DottedImage, side: int) -> np.ndarray:
    return doubt(counter, entry.image, side)


def _clicks(counter: sau_net.Counter, entry: sau_net.DottedImage, box: Box, reach: float) -> int:
    """To draw the box, add the dots that are missing, and remove the wrong ones."""
    found, true = (
        points[_inside(points, [box])] for points in (counter.count(entry.image).points, entry.dots.points)
    )
    near = cdist(found, true) <= reach
    right = int(near[linear_sum_assignment(near, maximize=True)].sum())
    return CLICKS_FOR_A_BOX + len(found) + len(true) - 2 * right


def _boxed(entry: sau_net.DottedImage, boxes: list[Box]) -> sau_net.DottedImage:
    points = entry.dots.points
    return replace(
        entry, dots=sau_net.Dots(points[_inside(points, boxes)]), regions=as_regions(boxes, entry.image)
    )


def _inside(points: np.ndarray, boxes: list[Box]) -> np.ndarray:
    return np.any([((points >= box[:2]) & (points < box[2:])).all(axis=1) for box in boxes], axis=0)


def section() -> str:
    """For docs/results.md."""
    rows = []
    for row in recorded("suggestions").get("rows", ()):
        curves = row["curves"].values()
        clicks = min(curve[-1][0] for curve in curves)
        errors = (f"{np.interp(clicks, *np.transpose(curve)):.1%}" for curve in curves)
        rows.append(
            (f"`{row['set']}`", row["draw"] + 1, f"{row['curves']['random'][0][1]:.1%}", clicks, *errors)
        )
    return "\n".join(
        [
            "## Where to draw the next box\n",
            f"`experiments/run_suggestions.py` simulates a user of the window. In each of {ROUNDS} rounds\n"
            f"she corrects {BOXES} boxes, {SIDE} cells wide, and teaches for {STEPS} steps. After the first\n"
            "round, the boxes lie either round random cells or where the model is least sure: where its\n"
            "density changes most when the image is turned upside down. A box costs two clicks, and each\n"
            f"dot that is added or removed costs one. The error is on up to {IMAGES} other images, and is\n"
            "interpolated at the most clicks that both ways reached.\n",
            table(("Set", "Draw", "Untaught", "Clicks", "Random boxes", "Least sure boxes"), rows),
        ]
    )
