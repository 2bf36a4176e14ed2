"""Timing `mil-net train`: the default recipe's whole process, and step time × steps for the paper's."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cellcore.images import encode_png
from cellcore.tables import encode_table
from experiments.mil.data import Dataset
from experiments.mil.methods import grey_squares
from mil_net.nn import Trainer, build_mil_net, count_steps, download
from mil_net.parts import DINOV2_SMALL, FOLDS, PAPER_ENCODER

TIMED_STEPS = 5


def time_training(data: Dataset, seed: int) -> dict[str, Any]:
    tuned_s, step_s = _tuned_seconds(data, seed), _paper_step_seconds(data)
    # Five folds on four fifths of the images, and the final model on all: five times the images in all.
    steps = count_steps(PAPER_ENCODER, FOLDS * len(data.images))
    return {
        "data": data.name,
        "images": len(data.images),
        "tuned_s": round(tuned_s, 1),
        "paper_step_s": round(step_s, 3),
        "paper_steps": steps,
        "paper_epochs": PAPER_ENCODER.epochs,
    }


def _tuned_seconds(data: Dataset, seed: int) -> float:
    download(DINOV2_SMALL)
    with TemporaryDirectory() as scratch:
        folder, rows = Path(scratch), []
        for index, image in enumerate(data.images):
            (folder / f"{index}.png").write_bytes(encode_png(np.asarray(image.pixels)))
            group = data.groups[index] if data.groups else None
            rows.append({"image": f"{index}.png", "label": data.labels[index], "group": group})
        (folder / "labels.csv").write_bytes(encode_table(list(rows[0]), rows))
        command = [sys.executable, "-c", "from mil_net.parts import app; app()", "train", scratch]
        options = [f"--labels={folder / 'labels.csv'}", f"--out={folder / 'model'}", f"--seed={seed}"]
        started = time.perf_counter()
        subprocess.run(command + options, check=True, stdout=sys.stderr)
        return time.perf_counter() - started


def _paper_step_seconds(data: Dataset) -> float:
    model, batch = (
        Trainer(build_mil_net(PAPER_ENCODER, 2), PAPER_ENCODER).model,
        np.arange(PAPER_ENCODER.batch),
    )
    pixels, times = grey_squares(data, batch), []
    for _ in range(1 + TIMED_STEPS):  # the first step builds the graph
        started = time.perf_counter()
        model.train_on_batch(pixels, data.targets[batch])
        times.append(time.perf_counter() - started)
    return min(times)
