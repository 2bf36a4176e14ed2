import json
import subprocess
import sys

import keras
import numpy as np
import pytest

import sau_net
from cellcore.engine import Engine
from cellcore.errors import InputError
from cellcore.images import Image
from sau_net.nn.resize import Resize
from sau_net.predict.scaling import ScaledImage
from sau_net.simulate import simulate_cells

IMAGES = np.stack([simulate_cells((101, 130), cells, seed=200)[0] for cells in (0, 20, 45)])
IMAGES[2] = IMAGES[2] * 5 + 1000

PLAIN_TENSORFLOW = """
import json, sys
import numpy as np, tensorflow as tf
model, images = tf.saved_model.load(sys.argv[1]), np.load(sys.argv[2])
resized = model.resize(images)
by_tile = model.tile(resized, model.levels(resized))["density"].numpy().sum(axis=(1, 2, 3))
assert "sau_net" not in sys.modules
whole = model.signatures["serving_default"](images=images)["count"].numpy()
print(json.dumps([whole.tolist(), by_tile.tolist()]))
"""


@pytest.fixture(scope="module")
def counter():
    """One that resizes its images."""
    counter = sau_net.load()
    assert counter.card.scale.zoom != (1, 1)
    return counter


@pytest.fixture(scope="module")
def counts(counter):
    return pytest.approx([counter.count(image).count for image in IMAGES], abs=0.01)


def test_savedmodel_counts_raw_images_without_this_package(counter, counts, tmp_path):
    counter.export(tmp_path / "saved")
    np.save(tmp_path / "images.npy", IMAGES[..., None].astype(np.float32))
    command = [sys.executable, "-c", PLAIN_TENSORFLOW, tmp_path / "saved", tmp_path / "images.npy"]
    assert json.loads(subprocess.run(command, capture_output=True, check=True).stdout) == [counts, counts]


def test_onnx_counts_raw_images(counter, counts, tmp_path):
    counter.export(tmp_path / "model.onnx", "onnx")
    count, _ = Engine((tmp_path / "model.onnx").read_bytes())(IMAGES[..., None].astype(np.float32))
    assert count == counts


def test_keras_file_counts_raw_images(counter, counts, tmp_path):
    counter.export(tmp_path / "model.keras", "keras")
    model = keras.models.load_model(tmp_path / "model.keras")
    assert model(IMAGES[..., None].astype(np.float32))["count"].numpy() == counts


@pytest.mark.parametrize("zoom", [(1, 1), (0.6, 0.6), (0.13, 0.13), (0.5, 0.5), (1.7, 1, 1), (2.2, 0.4, 0.4)])
def test_the_graph_resizes_as_counting_does(zoom):
    pixels = np.random.default_rng(0).uniform(-50, 50, (7, 45, 62, 2)[-len(zoom) - 1 :]).astype(np.float32)
    expected = ScaledImage(Image(pixels), zoom).sample()
    assert np.asarray(Resize(zoom)(pixels[None])[0]) == pytest.approx(expected, abs=0.01)


def test_export_replaces_nothing(counter, tmp_path):
    with pytest.raises(InputError, match="left alone"):
        counter.export(tmp_path)
