import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import sau_net
from cellcore.engine import Engine
from sau_net.simulate import simulate_cells


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    path = tmp_path_factory.mktemp("zoo") / "nuclei.zip"
    sau_net.load("nuclei").export(path, "bioimageio")
    return path


@pytest.mark.bioimageio
def test_the_package_gives_the_commands_density(package):
    image = simulate_cells((150, 201), 40, diameter_px=16, seed=3)[0]
    with zipfile.ZipFile(package) as files:
        graph = files.read(json.loads(files.read("rdf.yaml"))["weights"]["onnx"]["source"])
    counter = sau_net.load("nuclei")
    (density,) = Engine(graph)(np.repeat(image[None, ..., None], counter.card.channels, -1).astype("f4"))
    expected = counter.count(image)
    assert density.sum() == pytest.approx(
        expected.count, rel=0.01
    )  # counting runs in 8 bits, and exports in 32
    assert np.abs(density[0, ..., 0] - expected.density).sum() < 0.05 * expected.count


@pytest.mark.bioimageio
def test_the_package_passes_the_zoos_own_test(package, tmp_path):
    command = [sys.executable, "-m", "bioimageio.core", "test", package]
    ran = subprocess.run(
        command,
        cwd=tmp_path,
        env=os.environ | {"BIOIMAGEIO_CACHE_PATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0 and "passed" in ran.stdout, ran.stdout + ran.stderr


def test_a_package_replaces_nothing_and_needs_its_suffix(tmp_path):
    (tmp_path / "nuclei.zip").touch()
    for name, cause in (("nuclei.zip", "left alone"), ("nuclei", "ends in .zip")):
        with pytest.raises(sau_net.InputError, match=cause):
            sau_net.load("nuclei").export(tmp_path / name, "bioimageio")
