"""Training, calibrating and scoring the starter model."""

from dataclasses import replace
from typing import Any

import numpy as np

import sau_net
from cellcore.digest import digest
from experiments.starter.data import Field, magnified
from experiments.starter.pieces import training_pieces
from experiments.watershed import count_by_watershed
from sau_net.card import Scale
from sau_net.measure.intervals import Calibration
from sau_net.nn.graph import restore_network, tile_engine
from sau_net.recipes import TUNED, Augmentation

ZOOM = 0.6  # nuclei of 8 to 60 pixels become 5 to 36, and counting takes a third of the time
PIECES = 6000
# Where a size is known, a nucleus is brought to the middle of that range. A typical one is 11 µm across.
SCALE = Scale(zoom=(ZOOM, ZOOM), spacing_um=(11 / 14, 11 / 14), diameter_px=14)

RECIPE = replace(
    TUNED,
    name="starter",
    architecture=replace(
        TUNED.architecture, widths=(16, 32, 64, 80), depths=(1, 2, 2, 2), decoder_depths=(1, 1, 1)
    ),
    diameter_px=None,
    tile_margin=32,
    crop=112,
    batch=5,
    crop_margin=8,
    sigma_px=2.5,
    density_scale=15,
    window_weight=1,
    steps=36000,
    learning_rate=0.006,
    online_at=0.1,
    correct_bias=False,
    augmentation=Augmentation(
        zoom=1, gain=1.8, colour=1, offset=0.3, noise=0.15, blur_px=1.3, warped=0.1, empty=0.08
    ),
)


def train(uses: dict[str, list[Field]], recipe: sau_net.Recipe, seed: int) -> sau_net.Counter:
    pieces = training_pieces(uses["training"], ZOOM, PIECES, seed)
    counter = sau_net.train_annotated(pieces, recipe=recipe, seed=seed)
    return counter.changed(scale=SCALE, trained_on=tuple(digest(field.image) for field in uses["training"]))


def calibrate(counter: sau_net.Counter, uses: dict[str, list[Field]]) -> sau_net.Counter:
    """Set bias, sharpness and intervals on whole fields: training pieces are blurred, noisy or resized."""
    bright = [field for field in uses["calibration"] if field.is_fluorescent]
    factor = sum(field.count for field in bright) / sum(counter.count(field.image).count for field in bright)
    card = counter.card.model_copy(update={"cells_per_output": (counter.card.cells_per_output[0] * factor,)})
    counter = sau_net.Counter(
        card, counter.weights, tile_engine(restore_network(card, counter.weights), card)
    )

    fields = uses["calibration"] + uses["unseen"]
    results = [(counter.count(field.image), field.count) for field in fields]
    predicted, true = np.transpose([(result.count, count) for result, count in results if not result.note])
    return counter.changed(calibration=Calibration.fit(predicted, true))


def score(counter: sau_net.Counter, uses: dict[str, list[Field]]) -> dict[str, Any]:
    groups = {"bbbc039, test": uses["test"]}
    for field in uses["calibration"]:
        groups.setdefault(f"{field.kind}, calibration", []).append(field)
    for field in uses["unseen"]:
        height, width = field.image.shape
        groups.setdefault(f"unseen kind, {height}×{width}", []).append(field)
    groups["all unseen kinds"] = uses["unseen"]
    return {
        "groups": {name: _errors(counter, fields) for name, fields in groups.items()},
        "magnified": {factor: _magnified(counter, uses["test"], factor) for factor in (0.3, 0.5, 2, 4)},
    }


def _errors(counter: sau_net.Counter, fields: list[Field]) -> dict[str, float | None]:
    true, results = (
        np.array([field.count for field in fields]),
        [counter.count(field.image) for field in fields],
    )
    errors = np.array([result.count for result in results]) - true
    held = [
        r.interval[0] <= count <= r.interval[1] for r, count in zip(results, true, strict=True) if r.interval
    ]
    baseline = [
        abs(count_by_watershed(np.asarray(f.image.pixels)) - f.count) for f in fields if f.is_fluorescent
    ]
    return {
        "fields": len(fields),
        "nuclei": float(true.mean()),
        "diameter_px": float(np.median([field.diameter_px for field in fields])),
        "mae": float(np.abs(errors).mean()),
        "bias": float(errors.mean()),
        "watershed_mae": float(np.mean(baseline)) if baseline else None,
        "noted": float(np.mean([bool(result.note) for result in results])),
        "held": float(np.mean(held)) if held else None,
    }


def _magnified(counter: sau_net.Counter, fields: list[Field], factor: float) -> dict[str, float]:
    """How far counts move when the same fields are resized, with and without being told the diameter."""
    fields = [field for field in fields if field.count]
    images = [magnified(field.image, factor) for field in fields]
    usual = np.array([counter.count(field.image).count for field in fields])
    results = [counter.count(image) for image in images]
    told = [
        counter.count(image, f.diameter_px * factor).count for image, f in zip(images, fields, strict=True)
    ]
    change = np.abs([result.count for result in results] / usual - 1)
    return {
        "diameter_px": float(np.median([field.diameter_px for field in fields]) * factor),
        "mean_change": float(change.mean()),
        "worst_change": float(change.max()),
        "noted": float(np.mean([bool(result.note) for result in results])),
        "mean_change_with_diameter": float(np.abs(told / usual - 1).mean()),
    }
