"""The outline network and its training."""

from pathlib import Path
from typing import Any

import numpy as np

from cellcore.console import progress
from cellcore.nn import keras
from cellcore.nn.export import to_onnx
from cellcore.nn.muon import KernelMuon
from cellcore.nn.training import Checkpoint, quickest_precision, seeded
from experiments.outliner.drawing import SIDE
from experiments.outliner.fields import FULL, UNKNOWN
from mil_net.parts import SIZE_OFFSET, contrasts, light_level

layers, ops = keras.layers, keras.ops

WIDTHS = (16, 32, 48, 64)  # at 1/2, 1/4, 1/8 and 1/16 of the image's size
LEARNING_RATE = 0.014


def build(dtype: str = "float32") -> keras.Model:
    """`contrasts` (batch, y, x, 3), with sides that 16 divides, to maps (batch, y / 4, x / 4, 6).

    The maps are the log odds of cells at each of 2×2 places, those of the well's floor, and log2 of the
    cells' width. Nearly all the work is at a quarter of the size or less, which makes the network quick.
    """

    def conv(features: Any, width: int, name: str, size: int = 3, stride: int = 1) -> Any:
        features = layers.Conv2D(width, size, stride, "same", use_bias=False, name=name, dtype=dtype)(
            features
        )
        features = layers.BatchNormalization(momentum=0.95, name=f"{name}_norm", dtype=dtype)(features)
        return layers.ReLU(dtype=dtype)(features)

    def add(*parts: Any) -> Any:
        return layers.Add(dtype=dtype)(list(parts))

    images = keras.Input((None, None, 3), name="contrasts")
    features, skips = conv(images, WIDTHS[0], "stem", 4, 2), []
    for level, width in enumerate(WIDTHS[1:]):
        features = conv(features, width, f"down{level}", 3, 2)
        features = add(features, conv(features, width, f"across{level}"))
        skips.append(features)
    features = add(features, conv(conv(features, WIDTHS[-1], "wide0"), WIDTHS[-1], "wide1"))
    for level, skip in enumerate(skips[-2::-1]):
        features = conv(features, skip.shape[-1], f"narrow{level}", 1)
        features = add(skip, layers.UpSampling2D(dtype=dtype)(features))
        features = conv(features, skip.shape[-1], f"up{level}")
    return keras.Model(images, layers.Conv2D(6, 1, name="maps", dtype="float32")(features))


def batch_at(fields: np.ndarray, step: int, crop_px: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Turned crops and their true maps, which are negative where they are not known."""
    rng, inputs, targets = np.random.default_rng(step), [], []
    for index in rng.integers(len(fields), size=size):
        image, covered, floor, cell_px = fields[index]
        top, left = rng.integers(SIDE - crop_px + 1, size=2)
        crop = np.stack(
            [part[top : top + crop_px, left : left + crop_px] for part in (image, covered, floor)]
        )
        crop = np.rot90(crop[:, :: rng.choice([-1, 1])], int(rng.integers(4)), (1, 2)).astype(
            np.float32, order="C"
        )
        light = light_level(image[::4, ::4]) * rng.lognormal(0.03, 0.08)
        inputs.append(contrasts(crop[0], light))
        maps = np.where(crop[1:] == UNKNOWN, np.nan, crop[1:] / FULL)
        maps = np.mean(_quarters(maps), axis=0)
        places = _quarters(maps)
        cells, floor = np.mean(places, axis=0)
        width = np.where(cells > 0.5, np.log2(cell_px), np.nan)
        targets.append(np.dstack([*(place[0] for place in places), floor, width]))
    return np.stack(inputs), np.nan_to_num(np.stack(targets), nan=-1).astype(np.float32)


def _quarters(maps: np.ndarray) -> list[np.ndarray]:
    """Each of the four places in the 2×2 squares of (map, y, x)."""
    return [maps[:, y::2, x::2] for y in (0, 1) for x in (0, 1)]


def loss(truth: Any, maps: Any) -> Any:
    known = ops.cast(truth >= 0, "float32")
    entropy = known[..., :5] * ops.binary_crossentropy(truth[..., :5], maps[..., :5], from_logits=True)
    size_error = known[..., 5] * ops.abs(truth[..., 5] - maps[..., 5] - SIZE_OFFSET)
    return ops.mean(entropy[..., :4]) + 0.4 * ops.mean(entropy[..., 4]) + 0.08 * ops.mean(size_error)


def train(fields: np.ndarray, steps: int, checkpoint: Path) -> bytes:
    """The graph of the trained network. Training goes on from `checkpoint`."""
    with seeded(0):
        model = build(quickest_precision())
    rate = keras.optimizers.schedules.CosineDecay(
        0.0, steps - steps // 50, 0.005, warmup_target=LEARNING_RATE, warmup_steps=steps // 50
    )
    model.compile(KernelMuon(rate, weight_decay=0.02), loss, jit_compile=False)
    saved = Checkpoint(checkpoint, model)
    with progress("Training", steps, first := saved.restore()) as advance:
        for step in range(first, steps):  # not by `fit`, whose batches all have one shape
            # Small crops vary more, but only large ones have pixels far from any edge, as real images do.
            crop_px, size = (96, 12) if step < 0.4 * steps else [(128, 8), (SIDE, 4)][step % 2]
            model.train_on_batch(*batch_at(fields, step, crop_px, size))
            saved.save(step + 1, last=step + 1 == steps)
            advance()
    plain = build()
    plain.set_weights(model.get_weights())
    return to_onnx(plain)
