"""What a bundled model is told of itself once it is trained: what is familiar, and how far off it may be."""

from collections.abc import Sequence

import numpy as np

import sau_net
from cellcore.digest import digest
from cellcore.novelty import Familiar
from experiments.starter.build import PIECE_CELL_PX, RECIPES
from experiments.starter.data import Field
from experiments.starter.optics import simulated_fields
from experiments.starter.pieces import training_pieces

FAMILIAR_MARGIN = 1.1
MOST_OF_A_SET = 40


def calibrated(
    counter: sau_net.Counter, training: Sequence[Field], held_out: Sequence[Field]
) -> sau_net.Counter:
    """`training` and `held_out` hold the fields of both models. No test field of bbbc039 is used."""
    own = [field for field in training if field.set.model == counter.card.kind_of_cell]
    features = [counter.predict(counter.read(field.image)[0])[0].features for field in _few_of_each(own)]
    # It also knows what training made of them, and empty fields.
    kind, rng = str(counter.card.kind_of_cell), np.random.default_rng(0)
    pieces = training_pieces(
        [*own, *simulated_fields(kind, 15, 0)], kind, RECIPES[kind], PIECE_CELL_PX[kind], len(features), 0
    )
    empty = [rng.normal(100, 3, (96, 96, 1)).astype(np.float32) for _ in range(10)] + [
        np.zeros((96, 96, 1), np.float32)
    ] * 5
    for pixels in [piece.pixels for piece in pieces] + empty:
        features.append(counter.predict_at(sau_net.read_image(pixels), np.ones(2)).features)
    counter = counter.changed(
        familiar=Familiar.fit(np.array(features), FAMILIAR_MARGIN),
        trained_on=tuple(digest(counter.read(field.image)[0]) for field in own),
    )
    fields = _few_of_each(
        [f for f in held_out if f.set.model == counter.card.kind_of_cell and f.set.folder != "bbbc039"]
    )
    # A count with a note gets no interval. Real crowded cells are too few, so simulated ones join them.
    fields += simulated_fields(kind, 20, 1000) if kind == "cells" else []
    fields = [field for field in fields if not counter.count(field.image).doubtful]
    seen = [counter.predict(counter.read(field.image)[0])[0] for field in fields]
    predicted, smear = np.transpose([(prediction.counts.sum(), prediction.smear) for prediction in seen])
    true = np.array([field.count for field in fields])
    return counter.changed(calibration=sau_net.fit_calibration(predicted, true, smear))


def _few_of_each(fields: Sequence[Field]) -> list[Field]:
    sets: dict[str, list[Field]] = {}
    for field in fields:
        sets.setdefault(field.set.folder, []).append(field)
    return [field for own in sets.values() for field in own[:: -(-len(own) // MOST_OF_A_SET)]]
