"""Telling when an image is unlike those that a model was trained on."""

from typing import Self

import numpy as np
from pydantic import BaseModel

DIRECTIONS = 8
FOLDS = 5


def unfamiliar_note(remedy: str) -> str:
    return f"unlike the training images: check it by eye, and {remedy}"


class Familiar(BaseModel, frozen=True):
    """Where the training images lie in a network's feature space.

    They may vary freely along their main directions, as with more or fewer cells. What is left of an
    image's features once those are removed is its distance.
    """

    mean: list[float]
    spread: list[float]
    directions: list[list[float]]
    limit: float

    @classmethod
    def fit(cls, features: np.ndarray, margin: float) -> Self:
        """`features`: (images, features). The limit is `margin` times a far held-out distance."""
        from threadpoolctl import threadpool_limits

        fold = np.arange(len(features)) % FOLDS
        with threadpool_limits(1):  # BLAS's threads spin for minutes on a busy machine
            held_out = [cls._around(features[fold != k]).distance(features[fold == k]) for k in set(fold)]
            return cls._around(features, margin * float(np.quantile(np.concatenate(held_out), 0.95)))

    @classmethod
    def _around(cls, features: np.ndarray, limit: float = 0) -> Self:
        mean, spread = features.mean(axis=0), features.std(axis=0)
        spread = spread + 0.1 * spread.mean() + 1e-6  # a feature that never moved must not rule the distance
        scaled = (features - mean) / spread
        directions = np.linalg.eigh(scaled.T @ scaled)[1].T[::-1]
        kept = directions[: min(DIRECTIONS, len(features) // 4)]
        return cls(mean=mean.tolist(), spread=spread.tolist(), directions=kept.tolist(), limit=limit)

    def distance(self, features: np.ndarray) -> np.ndarray:
        """`features`: (..., feature)."""
        offset = (features - self.mean) / self.spread
        directions = np.reshape(self.directions, (-1, len(self.mean)))
        return np.sqrt(np.mean((offset - offset @ directions.T @ directions) ** 2, axis=-1))

    def includes(self, features: np.ndarray) -> bool:
        return bool(self.distance(features) <= self.limit)
