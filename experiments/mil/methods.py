"""MIL-net and its baselines, each as a function from a split to the test images' probabilities."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import keras
import numpy as np
from scipy.special import softmax
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from cellcore.nn.training import quickest_precision, seeded
from experiments.mil import networks
from experiments.mil.data import Dataset
from experiments.mil.encoders import train_tuned
from experiments.mil.features import describe
from mil_net.nn import Trainer, build_mil_net, count_steps
from mil_net.parts import PAPER, PAPER_ENCODER, Scratch, Unet, framed, resize, shrink


@dataclass(frozen=True)
class Budget:
    epochs: int  # the same for every network that is trained from scratch
    max_steps: int | None  # stops those that take images early, to check that the code runs
    seed: int


@dataclass(frozen=True)
class Trial:
    scores: np.ndarray  # for each test image: above 0.5 means the positive class, and NaN no grade
    training: dict[str, Any] = field(default_factory=dict)
    maps: np.ndarray | None = None  # (n, y, x), for a few test images: what their masks are made from


Method = Callable[[Dataset, np.ndarray, np.ndarray, Path], Trial]  # training and test indices; a checkpoint
PICTURED = 4


def grey_squares(data: Dataset, chosen: np.ndarray) -> np.ndarray:
    """(n, 256, 256, 1): what the paper recipe sees."""
    copies = (shrink(data.images[index], PAPER.framing.working_px) for index in chosen)
    return np.stack([framed(copy.mean(axis=-1, keepdims=True), PAPER.framing) for copy in copies])


class Network:
    """A network on whole images, trained as the paper trains MIL-net."""

    def __init__(self, build: Callable[[], keras.Model], budget: Budget, **changes: Any) -> None:
        keras.config.set_dtype_policy(quickest_precision())
        with seeded(budget.seed):
            model = build()
        keras.config.set_dtype_policy("float32")
        self.settings: Scratch = replace(PAPER_ENCODER, epochs=budget.epochs, **changes)
        self.budget, self.trainer = budget, Trainer(model, self.settings)

    def instances(self, pixels: np.ndarray) -> np.ndarray:
        """(image, instance, y, x, 1). An image's probability is the mean of its instances'."""
        return pixels[:, None]

    def __call__(self, data: Dataset, train: np.ndarray, test: np.ndarray, checkpoint: Path) -> Trial:
        seen, unseen = (self.instances(grey_squares(data, part)) for part in (train, test))
        pixels, labels = np.concatenate(seen), data.targets[train].repeat(seen.shape[1])
        steps = count_steps(self.settings, len(pixels))
        steps = min(steps, self.budget.max_steps or steps)
        self.trainer.fit(pixels, labels, steps, self.budget.seed, checkpoint=checkpoint)
        positive = softmax(self.trainer.logits(np.concatenate(unseen)), axis=1)[:, 1]
        training = {
            "steps": steps,
            "stopped_early": steps < count_steps(self.settings, len(pixels)),
            "precision": quickest_precision(),
            "batch": self.settings.batch,
            "epochs": round(steps * self.settings.batch / len(pixels), 2),
            "weights": sum(int(np.prod(part.shape)) for part in self.trainer.model.trainable_weights),
        }
        return Trial(positive.reshape(len(test), -1).mean(axis=1), training)


class MilNet(Network):
    def __init__(self, budget: Budget) -> None:
        super().__init__(lambda: build_mil_net(PAPER_ENCODER, 2), budget)

    def __call__(self, data: Dataset, train: np.ndarray, test: np.ndarray, checkpoint: Path) -> Trial:
        trial = super().__call__(data, train, test, checkpoint)
        features = self.trainer.model.get_layer("encoder")(grey_squares(data, test[:PICTURED]))
        return replace(trial, maps=np.asarray(features, np.float32).mean(axis=-1))


class PatchNet(Network):
    """Three convolutions down and three up, on the 5×5 patches of an image. Each takes the image's label."""

    def __init__(self, budget: Budget) -> None:
        shallow = replace(PAPER_ENCODER, network=Unet(widths=PAPER_ENCODER.network.widths[:3]))
        super().__init__(lambda: build_mil_net(shallow, 2), budget, batch=32)

    def instances(self, pixels: np.ndarray) -> np.ndarray:
        side = networks.PATCH_PX
        starts = range(networks.SIDE_PX % side // 2, networks.SIDE_PX - side + 1, side)
        return np.stack([pixels[:, y : y + side, x : x + side] for y in starts for x in starts], axis=1)


def _described(data: Dataset, chosen: np.ndarray) -> np.ndarray:
    return np.stack([describe(pixels[..., 0]) for pixels in grey_squares(data, chosen)])


def svm(budget: Budget) -> Method:
    def run(data: Dataset, train: np.ndarray, test: np.ndarray, checkpoint: Path) -> Trial:
        model = make_pipeline(StandardScaler(), SVC()).fit(_described(data, train), data.targets[train])
        return Trial(1 / (1 + np.exp(-model.decision_function(_described(data, test)))))

    return run


def v_cnn(budget: Budget) -> Method:
    def run(data: Dataset, train: np.ndarray, test: np.ndarray, checkpoint: Path) -> Trial:
        scaler = StandardScaler()
        seen, unseen = scaler.fit_transform(_described(data, train)), scaler.transform(_described(data, test))
        with seeded(budget.seed):
            model, batch = networks.v_cnn(seen.shape[1]), 32
        optimizer = keras.optimizers.Adam(PAPER_ENCODER.learning_rate, PAPER_ENCODER.beta_1)
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        model.compile(optimizer, loss, jit_compile=False)
        order = np.random.default_rng(budget.seed)
        for _ in range(budget.epochs):
            for part in np.array_split(order.permutation(len(seen)), -(-len(seen) // batch)):
                model.train_on_batch(seen[part], data.targets[train][part])
        training = {"epochs": budget.epochs, "batch": batch, "weights": model.count_params()}
        return Trial(softmax(np.asarray(model(unseen)), axis=1)[:, 1], training)

    return run


def tuned(budget: Budget) -> Method:
    def run(data: Dataset, train: np.ndarray, test: np.ndarray, checkpoint: Path) -> Trial:
        grader = train_tuned(data, train, budget.seed)
        results = [grader.grade(data.images[index]) for index in test]
        scores = np.array([result.probabilities.get(data.positive, np.nan) for result in results])
        masks = [resize(result.mask, [networks.SIDE_PX] * 2) for result in results[:PICTURED]]
        return Trial(scores, maps=np.stack(masks))

    return run


METHODS: dict[str, Callable[[Budget], Method]] = {
    "tuned": tuned,
    "svm": svm,
    "v_cnn": v_cnn,
    "mil_net": MilNet,
    "dense_unet": lambda budget: Network(networks.dense_unet, budget, learning_rate=1e-3),
    "patch_net": PatchNet,
    "resnet50": lambda budget: Network(networks.resnet50, budget),
}
