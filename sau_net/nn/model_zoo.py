"""A counter as a package of the BioImage Model Zoo (bioimage.io): its ONNX graph, described."""

import hashlib
import io
import json
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import onnx

from cellcore.engine import Engine
from cellcore.errors import InputError
from cellcore.images.image import RGB
from cellcore.nn.export import OPSET
from sau_net.card import Card
from sau_net.simulate import simulate_cells

FORMAT_VERSION = "0.5.3"  # older than the newest, so that more programs read it
SMALLEST_PX = {"z": 8, "y": 64, "x": 64}
DOCUMENTATION = """\
# {name}

This model counts cells. Give it an image's raw pixel values: resizing and normalisation are part of it.
It returns a density map of the image's size, with one channel for each class of cell. The sum of the map
over any region is the number of cells there. Give it whole images where you can, since it judges the noise
and the cells' size from all that it is given.

It was exported from sau-mil-net, an implementation of SAU-Net under the MIT licence. Before you share a
model of your own, put your name and your licence in `rdf.yaml`.

## Validation

Compare its counts with your own on a few images. The test input is simulated, and shows only that the model
runs as it did when it was exported.
"""


def export_package(card: Card, name: str, export_onnx: Callable[[Path], None], out: Path) -> None:
    """`export_onnx` writes the graph from raw images to `count` and `density`."""
    if out.exists():
        raise InputError(f"{out} exists, and is left alone. Choose a new name.")
    if out.suffix != ".zip":
        raise InputError(f"{out}: a bioimage.io package needs a file name that ends in .zip.")
    name = re.sub(r"[^A-Za-z0-9_ -]", "_", f"SAU-Net {name}".strip())[:64]
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent, prefix=".") as scratch:  # a failure leaves nothing at `out`
        export_onnx(whole := Path(scratch, "model.onnx"))
        graph, images = _density_alone(onnx.load(whole)), _test_images(card)
        files = {
            "model.onnx": graph,
            "images.npy": _encoded(images),
            "density.npy": _encoded(Engine(graph)(images)[0]),
            "README.md": DOCUMENTATION.format(name=name).encode(),
        }
        files["rdf.yaml"] = json.dumps(_description(card, name, files), indent=1).encode()  # JSON is YAML
        with zipfile.ZipFile(package := Path(scratch, "package.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
            for file, content in files.items():
                archive.writestr(file, content)
        package.rename(out)


def _density_alone(model: onnx.ModelProto) -> bytes:
    """Programs that show images expect one image in and one out."""
    for entries, wanted in ((model.graph.input, "images"), (model.graph.output, "density")):
        for entry in [entry for entry in entries if entry.name != wanted]:
            entries.remove(entry)
    return model.SerializeToString()


def _test_images(card: Card) -> np.ndarray:
    diameter = card.scale.diameter_px / card.scale.zoom[-1]
    side = max(round(8 * diameter), SMALLEST_PX["x"])
    image, _ = simulate_cells((24, side, side)[-card.axes :], 10, diameter_px=diameter)
    return np.repeat(image[None, ..., None], card.channels, axis=-1).astype(np.float32)


def _encoded(array: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def _description(card: Card, name: str, files: dict[str, bytes]) -> dict[str, Any]:
    def source(file: str) -> dict[str, str]:
        return {"source": file, "sha256": hashlib.sha256(files[file]).hexdigest()}

    def tensor(id: str, words: str, size: Callable[[str], Any], channels: list[str]) -> dict[str, Any]:
        space = [{"type": "space", "id": axis, "size": size(axis)} for axis in "zyx"[-card.axes :]]
        return {
            "id": id,
            "description": words,
            "axes": [{"type": "batch"}, *space, {"type": "channel", "channel_names": channels}],
            "data": {"type": "float32"},
            "test_tensor": source(f"{id}.npy"),
        }

    channels = list(RGB) if card.colour else _identifiers("channel", card.channel_names, card.channels)
    classes = _identifiers("cells", card.classes, len(card.cells_per_output))
    return {
        "type": "model",
        "format_version": FORMAT_VERSION,
        "name": name,
        "description": "Counts cells: the sum of the density map over a region is the number of cells in it.",
        "authors": [{"name": "sau-mil-net"}],
        "cite": [{"text": "Guo et al. (2019). SAU-Net.", "doi": "10.1145/3307339.3342153"}],
        "license": "MIT",
        "documentation": "README.md",
        "tags": ["counting", "cells", f"{card.axes}d"],
        "inputs": [
            tensor("images", "Raw values.", lambda axis: {"min": SMALLEST_PX[axis], "step": 1}, channels)
        ],
        "outputs": [
            tensor(
                "density", "Cells per pixel.", lambda axis: {"tensor_id": "images", "axis_id": axis}, classes
            )
        ],
        "weights": {"onnx": source("model.onnx") | {"opset_version": OPSET}},
    }


def _identifiers(kind: str, names: tuple[str, ...], count: int) -> list[str]:
    """The format allows only names that could be variables, and all different."""
    words = [re.sub(r"[^A-Za-z0-9]+", "_", name) for name in names] or [""] * count
    return [f"{kind}{number}_{word}".rstrip("_") for number, word in enumerate(words, 1)]
