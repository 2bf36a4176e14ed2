import json
import subprocess
import sys

import keras
import numpy as np
import pytest

import sau_net
from cellcore.engine import onnxruntime
from cellcore.errors import InputError
from cellcore.images import Image
from sau_net.card import Preprocessing
from sau_net.nn.resize import resize
from sau_net.predict.scaling import ScaledImage
from sau_net.simulate import simulate_cells

IMAGES = np.stack([simulate_cells((101, 130), cells, seed=200)[0] for cells in (0, 20, 45)])
IMAGES[2] = IMAGES[2] * 5 + 1000
RAW = IMAGES[..., None].astype(np.float32)

PLAIN_TENSORFLOW = """
import json, sys
import numpy as np, tensorflow as tf
model, images = tf.saved_model.load(sys.argv[1]), np.load(sys.argv[2])
resized = [model.resize(image[None]) for image in images]
by_tile = [float(model.tile(part, model.levels(part))["density"].numpy().sum()) for part in resized]
assert "sau_net" not in sys.modules
whole = model.signatures["serving_default"](images=images)["count"].numpy()
told = model.serve(np.tile(images, 3), diameter=20.0)["count"].numpy()
print(json.dumps([whole.tolist(), by_tile, told.tolist()]))
"""


@pytest.fixture(scope="module")
def counter():
    return sau_net.load()


def counts(counter, diameter=None):
    return pytest.approx([counter.count(image, diameter).count for image in IMAGES], rel=0.01, abs=0.05)


def test_savedmodel_counts_raw_images_without_this_package(counter, tmp_path):
    counter.export(tmp_path / "saved")
    np.save(tmp_path / "images.npy", RAW)
    command = [sys.executable, "-c", PLAIN_TENSORFLOW, tmp_path / "saved", tmp_path / "images.npy"]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert found == [counts(counter), counts(counter), counts(counter, 20)]


def test_onnx_gives_the_commands_density_and_takes_a_diameter(counter, tmp_path):
    counter.export(tmp_path / "model.onnx", "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    count, density = session.run(None, {"images": RAW})
    assert count == counts(counter)
    density_of_command = counter.count(IMAGES[1]).density  # from 8-bit integers, where exports keep floats
    assert np.abs(density[1, ..., 0] - density_of_command).max() < 0.08 * density_of_command.max()
    assert session.run(["count"], {"images": RAW, "diameter": np.array(20, np.float32)})[0] == counts(
        counter, 20
    )


def test_a_keras_file_of_a_format_1_model_counts_raw_images(model_folder, tmp_path):
    counter = sau_net.load(model_folder)
    counter.export(tmp_path / "model.keras", "keras")
    model = keras.models.load_model(tmp_path / "model.keras")
    assert model(RAW)["count"].numpy() == counts(counter)
    assert model(RAW, diameter=14.0)["count"].numpy() == counts(counter, 14)


@pytest.mark.parametrize("retouch", [False, True])
@pytest.mark.parametrize("zoom", [(1, 1), (0.6, 0.6), (0.13, 0.13), (1.6, 1.6), (1.7, 1, 1), (2.2, 0.4, 0.4)])
def test_the_graph_resizes_as_counting_does(zoom, retouch):
    pixels = np.random.default_rng(0).uniform(-50, 50, (7, 45, 62, 2)[-len(zoom) - 1 :]).astype(np.float32)
    expected = ScaledImage(Image(pixels), zoom, Preprocessing(contrast="image", retouch=retouch)).sample()
    assert np.asarray(resize(pixels[None], np.array(zoom), retouch)[0]) == pytest.approx(expected, abs=0.01)


def test_export_replaces_nothing(counter, tmp_path):
    with pytest.raises(InputError, match="left alone"):
        counter.export(tmp_path)
