"""Training the three networks behind the bundled models."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import sau_net
from experiments.starter.data import Field
from experiments.starter.optics import simulated_fields
from experiments.starter.pieces import training_pieces

TUNED = sau_net.RECIPES["tuned"]
assert TUNED.augmentation
COUNTER = replace(
    TUNED,
    name="general",
    architecture=replace(TUNED.architecture, widths=(16, 48, 96), rays=16),
    crop=96,
    batch=6,
    crop_margin=0,
    least_peak=0.1,
    window_weight=1,
    warm_up=0.04,
    steps=46_000,
    learning_rate=0.01,
    online_at=0.05,
    augmentation=replace(
        TUNED.augmentation,
        zoom=1,
        gain=2,
        offset=0.35,
        noise=0.03,
        blur_px=0.5,
        warped=0,
        empty=0.08,
        flawed=0.4,
    ),
)
SURVEYOR = replace(
    COUNTER,
    name="surveyor",
    architecture=replace(
        TUNED.architecture, widths=(16, 32, 64, 80), depths=(0, 1, 2, 2), decoder_depths=(), surveys=True
    ),
    batch=12,
    steps=38_000,
)
CELLS = replace(
    COUNTER, least_peak=0.2, steps=17_000, learning_rate=0.005, online_at=0
)  # it goes on from `nuclei`
RECIPES = {"nuclei": COUNTER, "cells": CELLS, "surveyor": SURVEYOR}
# A typical nucleus is 11 µm across and a cell 18 µm, and either about 28 pixels.
SCALES = {
    "nuclei": sau_net.Scale(zoom=(13.3 / 28,) * 2, spacing_um=(11 / 13.3,) * 2, diameter_px=13.3),
    "cells": sau_net.Scale(zoom=(13 / 28,) * 2, spacing_um=(18 / 13,) * 2, diameter_px=13),
}
# Nuclei are counted a little larger than the middle of what is trained: too small, they merge.
PIECE_CELL_PX = {"nuclei": 12, "cells": 13}
LAYOUTS = {
    "nuclei": {"nuclei": 600},
    "cells": {"cells": 1200, "nuclei": 40},
    "surveyor": {"cells": 900, "nuclei": 350},
}
USES = 7  # of each piece, on average, with other flips, light and flaws


def train(part: str, fields: list[Field], checkpoints: Path, steps: int | None = None, seed: int = 0) -> Any:
    """One of `RECIPES`, for `sau_net.assemble`."""
    recipe, scale = RECIPES[part], SCALES.get(part, SCALES["nuclei"])
    real, asked, steps = fields, steps, steps or recipe.steps
    assert steps and recipe.steps
    for model, layouts in LAYOUTS[part].items():
        fields = fields + simulated_fields(model, max(layouts * steps // recipe.steps, 2), seed)
    pieces = training_pieces(
        fields, part, recipe, PIECE_CELL_PX.get(part, 0), steps * recipe.batch // USES, seed
    )
    start = train("nuclei", real, checkpoints, asked, seed) if part == "cells" else None
    return sau_net.train_general(
        pieces,
        replace(recipe, steps=steps),
        scale,
        start=start,
        least_grain=1.5 * (part != "cells"),
        seed=seed,
        checkpoints=checkpoints / part,
    )
