"""The training loop: batches from a pure function, a progress bar and TensorBoard logs."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np

from cellcore.console import progress, say
from cellcore.errors import InputError

Batch = tuple[np.ndarray, ...]

LOG_POINTS = 200  # along each TensorBoard curve


def seed_everything(seed: int) -> None:
    keras.utils.set_random_seed(seed)


def backend() -> str:
    return keras.backend.backend()


def device() -> str:
    """`CPU` or `GPU`: where training runs."""
    return "GPU" if keras.distribution.list_devices()[0].lower().startswith("gpu") else "CPU"


def batches(batch_at: Callable[[int], Batch], steps: int) -> Iterable[Batch]:
    """The batches of `steps` steps, made ahead of the network by tf.data."""
    if backend() != "tensorflow":
        return map(batch_at, range(steps))
    import tensorflow as tf

    like = batch_at(0)

    def load(step: tf.Tensor) -> tuple[tf.Tensor, ...]:
        arrays = tf.numpy_function(lambda at: batch_at(int(at)), [step], [part.dtype for part in like])
        return tuple(tf.ensure_shape(array, part.shape) for array, part in zip(arrays, like, strict=True))

    return tf.data.Dataset.range(steps).map(load).prefetch(2)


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
    batches: Iterable[Batch],
    steps: int,
    *,
    logs: Logs | None = None,
    after_step: Callable[[int], None] | None = None,
    label: str = "Training",
) -> None:
    """Train a compiled model on `steps` batches. `after_step` gets the number of steps done."""
    with progress(label, steps) as advance:
        for step, batch in enumerate(batches, start=1):
            model.reset_metrics()
            values = model.train_on_batch(*batch, return_dict=True)
            if not np.isfinite(values["loss"]):
                raise InputError(
                    f"Training broke down at step {step}: the loss is not a number. Try another --seed."
                )
            if logs and step % max(steps // LOG_POINTS, 1) == 0:
                logs.write(step, values | {"learning_rate": float(model.optimizer.learning_rate)})
            if after_step:
                after_step(step)
            advance()
