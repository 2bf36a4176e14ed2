"""The part of training that depends on the encoder. Both kinds give logits for a fold, and then a network."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
from sklearn.linear_model import LogisticRegression

from cellcore.console import progress, say
from cellcore.nn.export import to_onnx
from cellcore.nn.training import Logs, device, seed_everything
from mil_net.architecture import Framing, Unet, Vit
from mil_net.card import ActivationOutline, LearntOutline
from mil_net.examples import Example
from mil_net.folds import FOLDS
from mil_net.nn.pretrained import FrozenEncoder
from mil_net.nn.scratch import Trainer, build_mil_net, count_steps
from mil_net.outline_fit import Bag, Linear, fit_maps
from mil_net.outlines import find_colonies
from mil_net.recipes import Pretrained, Scratch
from mil_net.resizing import framed, turn
from mil_net.simulate import blank_fields

OUTLINE_BAGS = 120  # the most images, or views of masked ones, that outlines are learnt from


class Network(NamedTuple):
    shape: Vit | Unet
    encoder: keras.Model
    encoder_graph: bytes
    head: Linear
    cells: Linear
    colony: Linear
    outline: LearntOutline | ActivationOutline
    pooled: np.ndarray  # (image, feature) of the training images
    empty: list[bool]  # for each of them, whether grading would find no colony


class FrozenLearner:
    def __init__(
        self,
        encoder: FrozenEncoder,
        settings: Pretrained,
        framing: Framing,
        examples: Sequence[Example],
        labels: np.ndarray,
        seed: int,
    ) -> None:
        self._encoder, self._settings, self._framing = encoder, settings, framing
        self._examples, self._labels, self._seed = examples, labels, seed
        self._bags, pooled = [], []
        with progress("Encoding", len(examples)) as advance:
            for index in range(len(examples)):
                views = [self._bag(index, view) for view in range(settings.views)]
                pooled.append([bag.features.mean(axis=(0, 1)) for bag in views])
                self._bags.append(views[0])
                advance()
        self._pooled = np.array(pooled)  # (image, view, feature)

    def held_out_logits(self, held_out: np.ndarray, name: str) -> np.ndarray:
        return self._fit_head(~held_out)(self._pooled[held_out, 0])

    def network(self) -> Network:
        head = self._fit_head(np.ones(len(self._labels), bool))
        pixels = self._bags[0].pixels
        blanks = blank_fields(self._framing.size(pixels.shape), pixels.shape[-1], self._seed)
        masked = [index for index, example in enumerate(self._examples) if example.mask is not None]
        views = [(index, view) for view in range(8) for index in masked][:OUTLINE_BAGS]
        masked_bags = []
        with progress("Learning from masks", len(views)) as advance:
            for index, view in views:
                masked_bags.append(self._bag(index, view))
                advance()
        encoder, sample = self._encoder, np.random.default_rng(self._seed).permutation(len(self._bags))
        say("Learning the outlines.")
        cells, colony, blend = fit_maps(
            [self._bags[index] for index in sample[:OUTLINE_BAGS]],
            masked_bags,
            [encoder.features(blank) for blank in blanks],
            self._settings.outline,
        )
        outline = self._settings.outline.model_copy(update={"colony": blend})
        empty = [
            find_colonies(bag.pixels, cells(bag.features), colony(bag.features), outline).empty
            for bag in self._bags
        ]
        graph, pooled = encoder.engine.graph, self._pooled[:, 0]
        return Network(encoder.vit, encoder.model, graph, head, cells, colony, outline, pooled, empty)

    def _bag(self, index: int, view: int) -> Bag:
        example = self._examples[index]
        pixels = turn(np.asarray(example.image.pixels), view)
        features = self._encoder.features(framed(pixels, self._framing))
        return Bag(
            features, pixels, self._labels[index], None if example.mask is None else turn(example.mask, view)
        )

    def _fit_head(self, chosen: np.ndarray) -> Linear:
        pooled, views = np.concatenate(self._pooled[chosen], dtype=float), self._settings.views
        mean, spread = pooled.mean(axis=0), pooled.std(axis=0) + 1e-6
        regression = LogisticRegression(C=1 / (self._settings.penalty * views), max_iter=2000)
        regression.fit((pooled - mean) / spread, self._labels[chosen].repeat(views))
        kernel = regression.coef_.T / spread[:, None]
        bias = regression.intercept_ - mean @ kernel
        if kernel.shape[1] == 1:  # for two classes, scikit-learn gives the difference of their logits
            kernel, bias = kernel * [-0.5, 0.5], bias * [-0.5, 0.5]
        return Linear(kernel, bias)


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
        self._pixels = np.stack([framed(np.asarray(example.image.pixels), framing) for example in examples])
        if device() == "CPU":
            say(
                f"Training the U-Net {FOLDS + 1} times, for {settings.epochs} epochs each. On a CPU, "
                "300 epochs of 100 images take many hours; the default recipe takes minutes."
            )
        seed_everything(seed)
        self._trainer = Trainer(build_mil_net(settings, labels.max() + 1, self._pixels.shape[-1]), settings)

    def held_out_logits(self, held_out: np.ndarray, name: str) -> np.ndarray:
        self._fit(~held_out, name)
        return self._trainer.logits(self._pixels[held_out])

    def network(self) -> Network:
        self._fit(np.ones(len(self._labels), bool), "all images")
        encoder, head = (self._trainer.model.get_layer(name) for name in ("encoder", "head"))
        pooled = np.concatenate([np.mean(encoder(pixels[None]), axis=(1, 2)) for pixels in self._pixels])
        mean = Linear(np.full(pooled.shape[1], 1 / pooled.shape[1]), np.zeros(()))
        fitted, graph, empty = Linear(*head.get_weights()), to_onnx(encoder), [False] * len(pooled)
        shape, outline = self._settings.network, self._settings.outline
        return Network(shape, encoder, graph, fitted, mean, mean, outline, pooled, empty)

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
