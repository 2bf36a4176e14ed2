"""A Keras model as plain arrays, ONNX, SavedModel or a `.keras` file."""

import logging
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import keras
import numpy as np

from cellcore.errors import InputError

FORMATS = ("savedmodel", "keras", "onnx")
OPSET = 18


class Endpoint(NamedTuple):
    """A function to export. `optional` are its further arguments, which are numbers, with their defaults."""

    function: Callable
    inputs: Sequence[keras.KerasTensor]
    optional: Mapping[str, float] = {}


def weights_of(model: keras.Model) -> dict[str, np.ndarray]:
    """The weights by their paths. Name every layer, or the paths depend on what was built before."""
    weights = {weight.path: keras.ops.convert_to_numpy(weight) for weight in model.weights}
    assert len(weights) == len(model.weights), "two layers share a name"
    return weights


def load_weights(model: keras.Model, weights: Mapping[str, np.ndarray]) -> None:
    for weight in model.weights:
        weight.assign(weights[weight.path])


def to_onnx(model: keras.Model | Endpoint) -> bytes:
    """Inputs keep their names; outputs keep their order, or their keys if the model returns a dict."""
    import onnx

    graph = _convert(*_traceable(model))
    for name, value in _endpoint(model).optional.items():  # an input with a value of its own may be left out
        graph.graph.initializer.append(onnx.numpy_helper.from_array(np.array(value, np.float32), name))
    return graph.SerializeToString()


class OnnxTemplate:
    """Converts a model once, which takes seconds, and then gives its graph with new weights at once."""

    def __init__(self, model: keras.Model) -> None:
        import tensorflow as tf

        self._model, (call, inputs) = model, _traceable(model)
        weights = [
            tf.TensorSpec(weight.shape, weight.dtype, f"weight{k}") for k, weight in enumerate(model.weights)
        ]

        def function(*values: tf.Tensor) -> tf.Tensor:
            with keras.StatelessScope(list(zip(model.weights, values[len(inputs) :], strict=True))):
                return call(*values[: len(inputs)])

        self._graph = _convert(function, inputs + weights)
        del self._graph.graph.input[len(inputs) :]

    def with_weights(self) -> bytes:
        """The graph, with the weights that the model has now."""
        import onnx

        graph = onnx.ModelProto()
        graph.CopyFrom(self._graph)
        for k, weight in enumerate(self._model.weights):
            graph.graph.initializer.append(onnx.numpy_helper.from_array(weight.numpy(), f"weight{k}"))
        return graph.SerializeToString()


def export(
    model: keras.Model, format: str, out: Path, endpoints: Mapping[str, keras.Model | Endpoint] = {}
) -> None:
    """Write one of `FORMATS`. ONNX has `serve`, by default `model`; a SavedModel has all `endpoints`."""
    if format not in FORMATS:
        raise InputError(f"There is no format '{format}'. Choose one of: {', '.join(FORMATS)}.")
    if out.exists():
        raise InputError(f"{out} exists, and is left alone. Choose a new name.")
    if format == "keras" and out.suffix != ".keras":
        raise InputError(f"{out}: Keras needs a file name that ends in .keras.")
    endpoints = {"serve": model, **endpoints}
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent, prefix=".") as scratch:  # a failure leaves nothing at `out`
        path = Path(scratch, out.name)
        if format == "onnx":
            path.write_bytes(to_onnx(endpoints["serve"]))
        elif format == "keras":
            model.save(path)
        else:
            _write_savedmodel(model, endpoints, path)
        path.rename(out)


def _write_savedmodel(
    model: keras.Model, endpoints: Mapping[str, keras.Model | Endpoint], path: Path
) -> None:
    import tensorflow as tf

    saved = tf.Module()
    models = [model, *(part for part in endpoints.values() if isinstance(part, keras.Model))]
    saved.weights = [variable.value for part in models for variable in part.variables]
    for name, part in endpoints.items():
        function, signature = _traceable(part)
        setattr(saved, name, tf.function(function, signature, autograph=False))
    inputs = _traceable(endpoints["serve"])[1][: len(_endpoint(endpoints["serve"]).inputs)]
    default = tf.function(lambda *given: saved.serve(*given), inputs, autograph=False)
    tf.saved_model.save(saved, str(path), {"serving_default": default, "serve": default})


def _endpoint(model: keras.Model | Endpoint) -> Endpoint:
    if isinstance(model, Endpoint):
        return model
    return Endpoint(
        lambda *inputs: model(list(inputs) if inputs[1:] else inputs[0], training=False), model.inputs
    )


def _traceable(model: keras.Model | Endpoint) -> tuple[Callable, list]:
    import tensorflow as tf

    function, inputs, optional = _endpoint(model)
    signature = [tf.TensorSpec(entry.shape, entry.dtype, entry.name) for entry in inputs]
    return function, signature + [tf.TensorSpec((), "float32", name) for name in optional]


def _convert(function: Callable, signature: list) -> Any:
    import tensorflow as tf
    import tf2onnx

    with tf2onnx.verbose_logging.set_scope_level(
        logging.ERROR, logging.getLogger("tf2onnx")
    ):  # it reports each rewrite that it skips
        return tf2onnx.convert.from_function(tf.function(function, autograph=False), signature, opset=OPSET)[
            0
        ]
