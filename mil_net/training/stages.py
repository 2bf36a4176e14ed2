"""Training a grader: checks, folds, calibration, the final network. Both recipes take this one path."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cellcore.console import say
from cellcore.errors import InputError
from cellcore.model_folder import pack_weights
from cellcore.novelty import Familiar
from mil_net.card import FIELD_MARGIN, Card, Record, TrainingField
from mil_net.grader import Grader
from mil_net.labels.reading import Labelled
from mil_net.outlines.learnt import find_colonies, is_empty
from mil_net.recipes import Recipe, Scratch
from mil_net.resizing import resize
from mil_net.result import NO_COLONY
from mil_net.training.checks import check_masks, checked_folds, known_groups
from mil_net.training.duplicates import with_shared_fields, without_duplicates
from mil_net.training.evaluation import Evaluation
from mil_net.training.examples import Example, read_examples
from mil_net.training.scores import fit_sharpness
from mil_net.turning import points_turned_back

if TYPE_CHECKING:
    from mil_net.nn.pretrained import FrozenEncoder
    from mil_net.training.learners import Fitted, FrozenLearner, ScratchLearner

FAMILIAR_MARGIN = 1.25
LOGGED_PICTURES = 6


def train_grader(
    images: Iterable[Labelled],
    *,
    seed: int,
    recipe: Recipe,
    encoder: "Path | FrozenEncoder | None",
    log_dir: Path | None,
) -> tuple[Grader, Evaluation]:
    """A grader trained on all the images, and the grades that each got while it was held out."""
    examples = _in_common_channels(without_duplicates(read_examples(images, recipe)), recipe)
    if not (groups := known_groups(examples)):
        examples = with_shared_fields(examples)
    folds = checked_folds(examples, seed)
    check_masks(examples)
    masks = sum(example.mask is not None for example in examples)
    if isinstance(recipe.encoder, Scratch) and (masks or encoder):
        raise InputError(f"The {recipe.name} recipe takes neither --masks nor --encoder. Leave them out.")
    sizes = Counter(example.label for example in examples)
    classes = tuple(sorted(sizes))
    labels = np.array([classes.index(example.label) for example in examples])
    say(
        f"Training on {', '.join(f'{sizes[name]} {name}' for name in classes)}"
        + f", {masks} masks" * bool(masks)
    )

    from scipy.special import softmax
    from threadpoolctl import threadpool_limits

    from mil_net.nn.graph import (
        assemble,  # TensorFlow takes seconds to load, which a wrong label should not wait for
    )

    with threadpool_limits(1, "blas"):  # its threads spin on a busy machine, and the matrices are small
        learner = _learner(recipe, examples, labels, folds, seed, encoder, log_dir)
        logits = np.empty((len(examples), len(classes)))
        for number, fold in enumerate(np.unique(folds), 1):
            logits[folds == fold] = learner.held_out_logits(folds == fold, f"fold {number}")
        sharpness, network = fit_sharpness(logits, labels), learner.fitted()
        familiar = Familiar.fit(network.pooled, FAMILIAR_MARGIN)
    held_out = _held_out(examples, classes, labels, softmax(logits * sharpness, axis=1), network)
    fields = [size for example in examples if (size := example.sample.side_um)]
    largest = TrainingField(side_px=max(e.side_px for e in examples), side_um=max(fields, default=None))
    card = Card(
        classes=classes,
        channels=3 if examples[0].image.colour else 1,
        preprocessing=recipe.preprocessing,
        framing=recipe.framing,
        training_field=None if recipe.framing.square else largest,
        encoder=network.shape,
        pooling=network.pooling,
        outline=network.outline,
        clear_lead=recipe.clear_lead,
        field_um=(min(fields) / FIELD_MARGIN, max(fields) * FIELD_MARGIN) if fields else None,
        record=Record(
            recipe=asdict(recipe),
            seed=seed,
            images=len(examples),
            groups=groups,
            masks=masks,
            scores=held_out.scores,
        ),
        familiar=familiar,
        trained_on=tuple(sorted(example.digest for example in examples)),
    )
    linear = {
        "head": [part * sharpness for part in network.head],
        "cells": network.cells,
        "colony": network.colony,
    }
    say("Putting the model together.")
    graph, weights = assemble(network.encoder, network.encoder_graph, network.pooling, linear)
    grader = Grader(card, graph, pack_weights(weights))
    if log_dir:
        _log(log_dir, grader, held_out, folds)
    return grader, held_out


def _held_out(
    examples: Sequence[Example],
    classes: tuple[str, ...],
    labels: np.ndarray,
    chances: np.ndarray,
    network: "Fitted",
) -> Evaluation:
    notes, outlines = [], []
    for index, (example, colony) in enumerate(zip(examples, network.colony_maps, strict=True)):
        coverage, image = example.sample.coverage, example.image
        if empty := is_empty(coverage, image.spacing_um, network.outline):
            chances[index] = np.nan
        pieces = [] if empty else find_colonies(coverage, image.spacing_um, colony, network.outline, 1).pieces
        outlines.append(
            [points_turned_back(p.edge() - 0.5, image.shape, example.sample.view) for p in pieces]
        )
        notes.append(NO_COLONY.text * empty)
    return Evaluation(examples, classes, labels, chances, notes, outlines)


def _in_common_channels(examples: Sequence[Example], recipe: Recipe) -> list[Example]:
    grey = [example.name for example in examples if not example.image.colour]
    if recipe.colour and not grey:
        return list(examples)
    if recipe.colour and len(grey) < len(examples):
        say(f"{len(grey)} image(s) are grey, such as {grey[0]}, so the model will see all images in grey.")
    return [replace(example, sample=example.sample.in_channels(1)) for example in examples]


def _learner(
    recipe: Recipe,
    examples: Sequence[Example],
    labels: np.ndarray,
    folds: np.ndarray,
    seed: int,
    encoder: "Path | FrozenEncoder | None",
    log_dir: Path | None,
) -> "FrozenLearner | ScratchLearner":
    from mil_net.nn.pretrained import FrozenEncoder, load_encoder
    from mil_net.training.learners import FrozenLearner, ScratchLearner

    if isinstance(recipe.encoder, Scratch):
        return ScratchLearner(recipe.encoder, recipe.framing, examples, labels, seed, log_dir)
    if not isinstance(encoder, FrozenEncoder):
        encoder = load_encoder(examples[0].image.channels, encoder, recipe.encoder)
    return FrozenLearner(encoder, recipe.encoder, recipe.framing, examples, labels, folds, seed)


def _log(folder: Path, grader: Grader, held_out: Evaluation, folds: np.ndarray) -> None:
    """Each fold's loss and accuracy, and a few images beside their masks."""
    from cellcore.nn.training import Logs
    from cellcore.report import thumbnail

    logs = Logs(folder)
    chances = np.nan_to_num(held_out.probabilities[np.arange(len(folds)), held_out.true])
    right = np.array(held_out.grades) == [example.label for example in held_out.examples]
    for number, fold in enumerate(np.unique(folds), 1):
        loss = -np.log(chances[folds == fold].clip(1e-3)).mean()
        logs.write(number, {"held_out/loss": loss, "held_out/accuracy": right[folds == fold].mean()})
    for index in np.linspace(0, len(folds) - 1, LOGGED_PICTURES, dtype=int):
        example = held_out.examples[index]
        picture = thumbnail(example.image, 320) / 255
        mask = resize(grader.grade(example.image).mask, picture.shape[:2])[..., None].repeat(3, axis=-1)
        logs.write(0, {f"masks/{example.name}": np.hstack([picture, mask])[None]})
