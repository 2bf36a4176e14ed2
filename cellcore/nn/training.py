"""The training loop: batches from a pure function, checkpoints, progress and TensorBoard logs."""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np

from cellcore.console import progress, say
from cellcore.errors import InputError

Batch = tuple[Any, ...]  # inputs and targets: arrays, or lists of them

CHECKPOINT_S = 60
LOG_POINTS = 50  # along each TensorBoard curve


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Layers made inside get their seeds from `seed`, through `random`, whose state is then put back."""
    state = random.getstate()
    random.seed(seed)
    try:
        yield
    finally:
        random.setstate(state)


def quickest_precision() -> str:
    """The Keras dtype for large networks: bfloat16 products where the hardware has them."""
    info = Path("/proc/cpuinfo")
    has_bfloat16 = backend() == "tensorflow" and info.exists() and "avx512_bf16" in info.read_text()
    return "mixed_bfloat16" if has_bfloat16 and device() == "CPU" else "float32"


def backend() -> str:
    return keras.backend.backend()


def device() -> str:
    """`CPU` or `GPU`: where training runs."""
    return "GPU" if keras.distribution.list_devices()[0].lower().startswith("gpu") else "CPU"


def _batches(batch_at: Callable[[int], Batch], steps: int, first: int) -> Iterable[Batch]:
    """The batches from step `first` up to `steps`, made ahead of the network by tf.data."""
    if backend() != "tensorflow":
        return map(batch_at, range(first, steps))
    import tensorflow as tf

    like = batch_at(first)
    parts = tf.nest.flatten(like)

    def load(step: tf.Tensor) -> Any:
        arrays = tf.numpy_function(
            lambda at: tf.nest.flatten(batch_at(int(at))), [step], [p.dtype for p in parts]
        )
        return tf.nest.pack_sequence_as(like, list(map(tf.ensure_shape, arrays, (p.shape for p in parts))))

    return tf.data.Dataset.range(first, steps).map(load).prefetch(2)


class Checkpoint:
    """All that a compiled model needs to go on as if unbroken: weights, optimiser and random states."""

    def __init__(self, path: Path, model: keras.Model) -> None:
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        self._path, self._due = path, time.monotonic() + CHECKPOINT_S
        self._variables = [
            *model.trainable_variables,
            *model.non_trainable_variables,
            *model.optimizer.variables,
        ]

    def restore(self) -> int:
        """The number of steps done."""
        if not self._path.exists():
            return 0
        with np.load(self._path) as saved:
            for k, variable in enumerate(self._variables):
                variable.assign(saved[f"arr_{k}"])
            return int(saved["step"])

    def save(self, step: int, *, last: bool) -> None:
        if last or time.monotonic() >= self._due:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            partial = self._path.with_suffix(".partial.npz")
            np.savez(partial, *(variable.numpy() for variable in self._variables), step=step)
            partial.replace(self._path)
            self._due = time.monotonic() + CHECKPOINT_S


class Logs:
    """TensorBoard logs in `folder`. Without a folder nothing is written."""

    def __init__(self, folder: Path | None) -> None:
        self.enabled = folder is not None
        if folder is not None:
            import tensorflow as tf

            folder.mkdir(parents=True, exist_ok=True)  # fails more clearly than TensorFlow would
            try:
                self._summary, self._writer = tf.summary, tf.summary.create_file_writer(str(folder))
            except tf.errors.OpError:  # reported on Windows for paths with accents
                say(f"TensorFlow cannot write to {folder}, so there will be no TensorBoard logs.")
                self.enabled = False

    def write(self, step: int, values: Mapping[str, Any]) -> None:
        """Each value is a number, or pictures as (n, y, x, channel) between 0 and 1."""
        if not self.enabled:
            return
        with self._writer.as_default(step):
            for name, value in values.items():
                (self._summary.image if np.ndim(value) else self._summary.scalar)(name, value)
        self._writer.flush()


def fit(
    model: keras.Model,
    batch_at: Callable[[int], Batch],
    steps: int,
    *,
    first: int = 0,
    rate_at: Callable[[int], float] | None = None,
    checkpoint: Path | None = None,
    logs: Logs | None = None,
    after_step: Callable[[int], None] | None = None,
    label: str = "Training",
) -> None:
    """Train a compiled model from step `first` up to `steps`, or on from a `checkpoint` file that it wrote.

    `rate_at` gives the learning rate of each step, and `after_step` gets the number of steps done.
    """
    saved = Checkpoint(checkpoint, model) if checkpoint else None
    first = max(first, saved.restore() if saved else 0)
    with progress(label, steps, first) as advance:
        for step, batch in enumerate(_batches(batch_at, steps, first), first + 1):
            if rate_at:
                model.optimizer.learning_rate = rate_at(step - 1)
            values = model.train_on_batch(*batch, return_dict=True)
            if not np.isfinite(values["loss"]):
                raise InputError(
                    f"Training broke down at step {step}: the loss is not a number. Try another --seed."
                )
            if logs and logs.enabled and step % max(steps // LOG_POINTS, 1) == 0:
                logs.write(step, values | {"learning_rate": float(model.optimizer.learning_rate)})
            if after_step:
                after_step(step)
            if saved:
                saved.save(step, last=step == steps)
            advance()
