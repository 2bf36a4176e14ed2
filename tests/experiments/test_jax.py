"""The route to a GPU: the papers' scripts train and score on Keras's JAX backend, with no TensorFlow."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cellcore.images import encode_png
from sau_net.simulate import simulate_cells

pytestmark = pytest.mark.jax

EXPERIMENTS = Path(__file__).parents[2] / "experiments"
WITHOUT_TENSORFLOW = """
import runpy, sys
sys.modules.update(tensorflow=None, tf2onnx=None)  # None marks a module as missing
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def run(folder, script, *flags):
    path = os.pathsep.join([str(Path(sys.prefix, "jax")), str(EXPERIMENTS.parent)])
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW, EXPERIMENTS / script, *flags]
    environment = os.environ | {"KERAS_BACKEND": "jax", "PYTHONPATH": path}
    process = subprocess.run(command, cwd=folder, env=environment, capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stderr[-3000:]
    return process.stdout


def test_sau_net_trains_and_scores(tmp_path):
    (tmp_path / "vgg").mkdir()
    for seed in range(66):
        image, points = simulate_cells((24, 24), 2, seed=seed)
        lit = np.zeros(image.shape, np.uint8)
        lit[tuple(np.rint(points).astype(int).T)] = 255
        for name, pixels in (("cell", (image // 16).astype(np.uint8)), ("dots", lit)):
            (tmp_path / "vgg" / f"{seed:03}{name}.png").write_bytes(encode_png(pixels))
    run(tmp_path, "run_vgg.py", "--data_dir=.", "--trials=1", "--steps=2", "--batch=2", "--crop=16")
    trial = json.loads(next(tmp_path.glob("runs/*/trial-0.json")).read_bytes())
    assert (trial["backend"], len(trial["predicted"])) == ("jax", 2) and np.isfinite(trial["mae"])


def test_mil_net_trains_and_scores(tmp_path):
    table = run(tmp_path, "run_mil.py", "--methods=mil_net", "--nofolds", "--max_steps=2")
    assert "| MIL-net | **undertrained**: 2 steps" in table
