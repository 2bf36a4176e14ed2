import json

import numpy as np
import pytest
from safetensors.numpy import save_file
from typer.testing import CliRunner

import mil_net
from cellcore.images import as_image, encode_png
from mil_net.cli import app
from mil_net.simulate import write_colonies

WIDTH, BLOCKS, PATCH_PX, GRID = 32, 2, 14, 5


@pytest.fixture(scope="session")
def encoder_folder(tmp_path_factory):
    """A tiny random encoder, laid out as DINOv2 is on the Hugging Face Hub."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("encoder")
    tensors = {
        "embeddings.cls_token": rng.normal(0, 0.02, (1, 1, WIDTH)),
        "embeddings.position_embeddings": rng.normal(0, 0.02, (1, 1 + GRID**2, WIDTH)),
    }

    def add(name, *shape):
        spread = np.prod(shape[1:]) ** -0.5
        tensors[f"{name}.weight"] = rng.normal(0, spread, shape) if len(shape) > 1 else np.ones(shape)
        tensors[f"{name}.bias"] = rng.normal(0, 0.3, shape[0])

    add("embeddings.patch_embeddings.projection", WIDTH, 3, PATCH_PX, PATCH_PX)
    patches = tensors["embeddings.patch_embeddings.projection.weight"]
    patches -= patches.mean(axis=(2, 3), keepdims=True)  # so that it sees texture,
    patches[:4] += 1 / patches[0].size  # and shading in only a few features
    add("layernorm", WIDTH)
    for block in (f"encoder.layer.{number}" for number in range(BLOCKS)):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            add(f"{block}.attention.{part}", WIDTH, WIDTH)
        add(f"{block}.mlp.fc1", 4 * WIDTH, WIDTH)
        add(f"{block}.mlp.fc2", WIDTH, 4 * WIDTH)
        for number in (1, 2):
            add(f"{block}.norm{number}", WIDTH)
            tensors[f"{block}.layer_scale{number}.lambda1"] = rng.uniform(0.1, 0.5, WIDTH)
    save_file(
        {name: values.astype(np.float32) for name, values in tensors.items()}, folder / "model.safetensors"
    )
    config = {"hidden_size": WIDTH, "num_hidden_layers": BLOCKS, "num_attention_heads": 2}
    config |= {"patch_size": PATCH_PX, "image_size": PATCH_PX * GRID}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="session")
def encoder(encoder_folder):
    from mil_net.nn.pretrained import load_encoder

    return load_encoder(1, encoder_folder)


@pytest.fixture(scope="session")
def run():
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="session")
def colonies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("colonies")
    write_colonies(folder, 16, seed=7)
    for path in (folder / "images" / "bad").iterdir():  # a random encoder needs an easier task
        image, mask = (as_image(file).pixels for file in (path, folder / "masks" / path.name))
        path.write_bytes(encode_png(np.where(mask, image * 0.7, image).astype(np.uint8)))
    return folder


@pytest.fixture(scope="session")
def training(run, colonies, encoder_folder, tmp_path_factory):
    """The model folder that `mil-net train` wrote, and what the command printed."""
    folder = tmp_path_factory.mktemp("trained") / "model"
    done = run("train", colonies / "images", "--out", folder, "--encoder", encoder_folder)
    assert done.exit_code == 0, done.output
    return folder, done.stdout


@pytest.fixture(scope="session")
def grader(training):
    return mil_net.load(training[0])
