"""Training a grader: checks, folds, calibration, the final network. Both recipes take this one path."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import fit_channels
from cellcore.model_folder import pack_weights
from cellcore.novelty import Familiar
from mil_net.card import Card, Record
from mil_net.checks import check_masks, checked_folds, known_groups
from mil_net.duplicates import with_shared_fields, without_duplicates
from mil_net.evaluation import Evaluation
from mil_net.examples import Example
from mil_net.grader import Grader
from mil_net.recipes import Recipe, Scratch
from mil_net.resizing import field_um, resize
from mil_net.result import NO_COLONY
from mil_net.scores import fit_sharpness

if TYPE_CHECKING:
    from mil_net.nn.learners import FrozenLearner, ScratchLearner
    from mil_net.nn.pretrained import FrozenEncoder

FAMILIAR_MARGIN = 1.25
FIELD_MARGIN = 1.25  # objectives differ by more
LOGGED_PICTURES = 6


def train_examples(
    examples: Sequence[Example],
    *,
    seed: int,
    recipe: Recipe,
    encoder: "Path | FrozenEncoder | None",
    log_dir: Path | None,
) -> tuple[Grader, Evaluation]:
    """A grader trained on all the examples, and the grades that each got while it was held out."""
    examples = _in_common_channels(without_duplicates(examples), recipe)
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

    learner = _learner(recipe, examples, labels, seed, encoder, log_dir)
    logits = np.empty((len(examples), len(classes)))
    for number, fold in enumerate(np.unique(folds), 1):
        logits[folds == fold] = learner.held_out_logits(folds == fold, f"fold {number}")
    sharpness, network = fit_sharpness(logits, labels), learner.network()

    from scipy.special import softmax

    from mil_net.nn.graph import assemble

    probabilities = softmax(logits * sharpness, axis=1)
    probabilities[network.empty] = np.nan
    held_out = Evaluation(
        examples, classes, labels, probabilities, [NO_COLONY * empty for empty in network.empty]
    )
    fields = [size for example in examples if (size := field_um(example.image))]
    card = Card(
        classes=classes,
        channels=3 if examples[0].image.colour else 1,
        framing=recipe.framing,
        encoder=network.shape,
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
        familiar=Familiar.fit(network.pooled, FAMILIAR_MARGIN),
        trained_on=tuple(sorted(example.digest for example in examples)),
    )
    head = network.head._replace(kernel=network.head.kernel * sharpness, bias=network.head.bias * sharpness)
    say("Putting the model together.")
    graph, weights = assemble(network.encoder, network.encoder_graph, head, network.cells, network.colony)
    grader = Grader(card, graph, pack_weights(weights))
    if log_dir:
        _log(log_dir, grader, held_out, folds)
    return grader, held_out


def _in_common_channels(examples: Sequence[Example], recipe: Recipe) -> list[Example]:
    grey = [example.name for example in examples if not example.image.colour]
    if recipe.colour and not grey:
        return list(examples)
    if recipe.colour and len(grey) < len(examples):
        say(f"{len(grey)} image(s) are grey, such as {grey[0]}, so the model will see all images in grey.")
    return [replace(example, image=fit_channels(example.image, 1, False, 2)[0]) for example in examples]


def _learner(
    recipe: Recipe,
    examples: Sequence[Example],
    labels: np.ndarray,
    seed: int,
    encoder: "Path | FrozenEncoder | None",
    log_dir: Path | None,
) -> "FrozenLearner | ScratchLearner":
    # TensorFlow takes seconds to load, which a mistake in the labels should not wait for.
    from mil_net.nn.learners import FrozenLearner, ScratchLearner
    from mil_net.nn.pretrained import FrozenEncoder, load_encoder

    if isinstance(recipe.encoder, Scratch):
        return ScratchLearner(recipe.encoder, recipe.framing, examples, labels, seed, log_dir)
    if not isinstance(encoder, FrozenEncoder):
        encoder = load_encoder(examples[0].image.channels, encoder, recipe.encoder)
    return FrozenLearner(encoder, recipe.encoder, recipe.framing, examples, labels, seed)


def _log(folder: Path, grader: Grader, held_out: Evaluation, folds: np.ndarray) -> None:
    """Each fold's loss and accuracy, and a few images beside their masks."""
    from cellcore.images import thumbnail
    from cellcore.nn.training import Logs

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
