"""The frozen encoder, loaded once and never run twice on the same pixels."""

import hashlib
from dataclasses import dataclass, field
from functools import cache

import numpy as np

import mil_net
from experiments.mil.data import Dataset
from mil_net.nn import FrozenEncoder, load_encoder


@dataclass(frozen=True)
class Remembering(FrozenEncoder):
    seen: dict[tuple, np.ndarray] = field(default_factory=dict)

    def features(self, pixels: np.ndarray) -> np.ndarray:
        key = pixels.shape, hashlib.sha256(pixels.tobytes()).digest()
        if key not in self.seen:
            self.seen[key] = super().features(pixels).astype(np.float16)  # as training keeps them
        return self.seen[key]


@cache
def encoder_for(channels: int) -> FrozenEncoder:
    return Remembering(**vars(load_encoder(channels)))


def train_tuned(
    data: Dataset, chosen: np.ndarray, seed: int, masked: np.ndarray | None = None
) -> mil_net.Grader:
    """The default recipe on the images `chosen`, with the true masks of those in `masked`."""
    return mil_net.train(
        [data.images[index] for index in chosen],
        [data.labels[index] for index in chosen],
        groups=None if data.groups is None else [data.groups[index] for index in chosen],
        masks=None
        if masked is None
        else [data.masks[index] if index in masked else None for index in chosen],
        seed=seed,
        encoder=encoder_for(min(image.channels for image in data.images)),
    )
