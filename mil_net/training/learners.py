"""The part of training that depends on the encoder. Both kinds give logits for a fold, and then a network."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from cellcore.console import progress, say
from cellcore.nn.export import to_onnx
from cellcore.nn.training import Logs, device, seeded
from mil_net.card import Framing, Outline, Unet, Vit
from mil_net.nn.graph import specimen_weights
from mil_net.nn.pretrained import FrozenEncoder
from mil_net.nn.scratch import Trainer, build_mil_net, count_steps
from mil_net.recipes import Pretrained, Scratch
from mil_net.resizing import resize
from mil_net.sample import framed
from mil_net.training import views
from mil_net.training.examples import Example
from mil_net.training.folds import FOLDS
from mil_net.training.maps import (
    Bag,
    Linear,
    MaskedBag,
    bare_parts_are_colonies,
    fit_cells,
    fit_to_labels,
    fit_to_masks,
)
from mil_net.turning import turn

MAP_BAGS = 120  # the most pictures that a map is learnt from
LEAST_SPECIMEN = 0.02  # of a picture: a half with less teaches nothing


class Fitted(NamedTuple):
    shape: Vit | Unet
    encoder: Any  # the Keras model
    encoder_graph: bytes
    pooling: Literal["all", "specimen"]
    head: Linear
    cells: Linear
    colony: Linear
    outline: Outline
    pooled: np.ndarray  # (image, feature) of the training images
    colony_maps: Sequence[np.ndarray]  # (row, column) for each of them


class FrozenLearner:
    def __init__(
        self,
        encoder: FrozenEncoder,
        settings: Pretrained,
        framing: Framing,
        examples: Sequence[Example],
        labels: np.ndarray,
        folds: np.ndarray,
        seed: int,
    ) -> None:
        self._encoder, self._settings, self._framing = encoder, settings, framing
        self._labels, self._chosen = labels, np.random.default_rng(seed).permutation(len(examples))[:MAP_BAGS]
        self._bags, on_dish, mixed = [], [], []
        with progress("Encoding", 2 * len(examples)) as advance:
            for example in examples:
                self._bags.append(self._bag(views.plain(example)))
                advance()
            if bare_parts_are_colonies([self._bags[index] for index in self._chosen], labels[self._chosen]):
                examples = [replace(example, sample=example.sample.all_covered()) for example in examples]
                self._bags = [Bag(bag.features, np.ones_like(bag.covered)) for bag in self._bags]
            for index, example in enumerate(examples):
                rng = np.random.default_rng([seed, int(example.digest, 16)])
                other = _partner(index, labels, folds, rng)
                on_dish.append(self._bag(views.beside_dish(example, rng)))
                mixed.append((self._bag(views.beside_other(example, examples[other], rng)), index, other))
                advance()
        self._examples = examples
        shape, channels = examples[0].image.shape, examples[0].image.channels
        empty = views.blanks(framing.size(shape), channels, seed)
        self._blanks = [self._bag(views.View(pixels, np.zeros((1, 1), bool))) for pixels in empty]
        # It learns from no label, so it may see every fold.
        self._cells = fit_cells(
            [bags[index] for index in self._chosen[: MAP_BAGS // 2] for bags in (self._bags, on_dish)],
            self._blanks,
        )
        self._pooled = np.array([self._pool(bag)[0] for bag in self._bags])
        rows = [*enumerate(self._pooled), *((index, self._pool(bag)[0]) for index, bag in enumerate(on_dish))]
        rows += [row for bag, *owners in mixed for row in self._halves(bag, owners)]
        self._owners, self._rows = map(np.array, zip(*rows, strict=True))

    def held_out_logits(self, held_out: np.ndarray, name: str) -> np.ndarray:
        return self._fit_head(~held_out)(self._pooled[held_out])

    def fitted(self) -> Fitted:
        say("Learning the outlines.")
        outline: Outline
        if masked := list(self._masked_bags()):
            colony, outline = fit_to_masks(masked, self._settings.outline)
        else:
            bags, labels = [self._bags[index] for index in self._chosen], self._labels[self._chosen]
            colony, outline = fit_to_labels(bags, labels, self._blanks, self._cells, self._settings.outline)
        return Fitted(
            shape=self._encoder.vit,
            encoder=self._encoder.model,
            encoder_graph=self._encoder.engine.graph,
            pooling="specimen",
            head=self._fit_head(np.ones(len(self._labels), bool)),
            cells=self._cells,
            colony=colony,
            outline=outline,
            pooled=self._pooled,
            colony_maps=[colony(bag.features) for bag in self._bags],
        )

    def _bag(self, view: views.View) -> Bag:
        features = self._encoder.features(framed(view.pixels, self._framing))
        return Bag(features.astype(np.float16), resize(view.covered, features.shape[:2]).clip(0, 1))

    def _pool(self, bag: Bag, columns: slice = slice(None)) -> tuple[np.ndarray, float]:
        """The mean features of the specimen, and the share of the whole bag that it takes up."""
        features = bag.features[:, columns].astype(np.float32)
        weights = specimen_weights(self._cells(features))
        return np.tensordot(weights, features) / weights.sum(), weights.sum() / bag.covered.size

    def _halves(self, bag: Bag, owners: Sequence[int]) -> Iterator[tuple[int, np.ndarray]]:
        half = bag.covered.shape[1] // 2
        for owner, columns in zip(owners, (slice(half), slice(-half, None)), strict=True):
            pooled, share = self._pool(bag, columns)
            if share > LEAST_SPECIMEN:
                yield owner, pooled

    def _masked_bags(self) -> Iterator[MaskedBag]:
        masked = [(e, e.mask, view) for view in range(8) for e in self._examples if e.mask is not None][
            :MAP_BAGS
        ]
        with progress("Learning from masks", len(masked)) as advance:
            for example, mask, view in masked:
                features = self._bag(views.plain(example, view)).features
                yield MaskedBag(features, turn(example.sample.coverage.log_odds, view), turn(mask, view))
                advance()

    def _fit_head(self, chosen: np.ndarray) -> Linear:
        rows, owners = self._rows[chosen[self._owners]].astype(float), self._owners[chosen[self._owners]]
        mean, spread = rows.mean(axis=0), rows.std(axis=0) + 1e-6
        regression = LogisticRegression(C=1 / self._settings.penalty, max_iter=2000)
        # Each image weighs the same, however many of the rows are its own.
        regression.fit((rows - mean) / spread, self._labels[owners], 1 / np.bincount(owners)[owners])
        kernel = regression.coef_.T / spread[:, None]
        bias = regression.intercept_ - mean @ kernel
        if kernel.shape[1] == 1:  # for two classes, scikit-learn gives the difference of their logits
            kernel, bias = kernel * [-0.5, 0.5], bias * [-0.5, 0.5]
        return Linear(kernel, bias)


def _partner(index: int, labels: np.ndarray, folds: np.ndarray, rng: np.random.Generator) -> int:
    """An image of the same fold, so that none is seen while held out, and if possible of another class."""
    mates = np.flatnonzero(folds == folds[index])
    others = mates[labels[mates] != labels[index]]
    return int(rng.choice(others if others.size else mates))


class ScratchLearner:
    def __init__(
        self,
        settings: Scratch,
        framing: Framing,
        examples: Sequence[Example],
        labels: np.ndarray,
        seed: int,
        log_dir: Path | None,
    ) -> None:
        self._settings, self._labels, self._seed, self._log_dir = settings, labels, seed, log_dir
        self._pixels = np.stack([framed(example.pixels, framing) for example in examples])
        if device() == "CPU":
            say(
                f"Training the U-Net {FOLDS + 1} times, for {settings.epochs} epochs each. On a CPU, "
                "300 epochs of 100 images take many hours; the default recipe takes minutes."
            )
        with seeded(seed):
            model = build_mil_net(settings, labels.max() + 1, self._pixels.shape[-1])
        self._trainer = Trainer(model, settings)

    def held_out_logits(self, held_out: np.ndarray, name: str) -> np.ndarray:
        self._fit(~held_out, name)
        return self._trainer.logits(self._pixels[held_out])

    def fitted(self) -> Fitted:
        self._fit(np.ones(len(self._labels), bool), "all images")
        encoder, head = (self._trainer.model.get_layer(name) for name in ("encoder", "head"))
        features = (np.asarray(encoder(pixels[None]))[0] for pixels in self._pixels)
        pooled, maps = zip(*((own.mean(axis=(0, 1)), own.mean(axis=-1)) for own in features), strict=True)
        mean = Linear(np.full(len(pooled[0]), 1 / len(pooled[0])), np.zeros(()))
        return Fitted(
            shape=self._settings.network,
            encoder=encoder,
            encoder_graph=to_onnx(encoder),
            pooling="all",
            head=Linear(*head.get_weights()),
            cells=mean,
            colony=mean,
            outline=self._settings.outline,
            pooled=np.array(pooled),
            colony_maps=maps,
        )

    def _fit(self, chosen: np.ndarray, name: str) -> None:
        steps, logs = count_steps(self._settings, chosen.sum()), Logs(self._log_dir and self._log_dir / name)
        self._trainer.fit(
            self._pixels[chosen],
            self._labels[chosen],
            steps,
            self._seed,
            logs=logs,
            label=f"Training, {name}",
        )
