"""Giving a counter's convolutions 8-bit arithmetic, which takes a quarter off the network's time."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx

from cellcore.engine import onnxruntime

QUANTISED = ("down", "pool", "up0_0", "up1_0", "up2_0")  # the stem and the heads need finer values


def quantise(graph: bytes, tiles: Iterable[tuple[np.ndarray, np.ndarray]]) -> bytes:
    """`tiles` are typical images with their levels, from which the range of each layer's values is taken."""
    from onnxruntime import quantization

    class Tiles(quantization.CalibrationDataReader):
        inputs = ({"images": images, "levels": levels} for images, levels in tiles)

        def get_next(self) -> dict | None:
            return next(self.inputs, None)

    with TemporaryDirectory() as scratch:
        folded, out = Path(scratch, "folded.onnx"), Path(scratch, "out.onnx")
        options = onnxruntime.SessionOptions()  # folds batch norm into the kernels
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(folded)
        onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        nodes = [
            node.name
            for node in onnx.load(folded).graph.node
            if node.op_type in ("Conv", "Relu", "MaxPool")
            and any(f"/{name}" in node.name + node.output[0] for name in QUANTISED)
        ]
        quantization.quantize_static(
            folded,
            out,
            Tiles(),
            nodes_to_quantize=nodes,
            per_channel=True,
            reduce_range=True,  # full 8-bit weights overflow on x86 processors without VNNI
            activation_type=quantization.QuantType.QUInt8,
        )
        return out.read_bytes()
