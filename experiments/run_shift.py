"""What a VGG model does on other images, and whether its note fires. It takes some seconds.

    python experiments/run_shift.py --data_dir DATA --model runs/vgg-tuned-*/model-0

The model is that of `run_vgg.py --recipe tuned` for `--seed`, so its test images are unseen.
"""

import sys
from dataclasses import replace
from pathlib import Path

from absl import flags

DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder that holds vgg and mbm. Downloaded if left out.")
MODEL = flags.DEFINE_string("model", None, "A model trained on VGG.", required=True)


def main() -> None:
    import cv2
    import numpy as np

    import sau_net
    from cellcore.digest import digest
    from cellcore.images import as_image
    from experiments.counting import data
    from experiments.counting.benchmarks import MBM, VGG
    from experiments.measurements import record

    counter, rng = sau_net.load(MODEL.value), np.random.default_rng(0)
    vgg, mbm = (
        data.load(benchmark, Path(DATA_DIR.value) if DATA_DIR.value else None) for benchmark in (VGG, MBM)
    )
    unseen = [entry for entry in vgg if digest(entry.image) not in counter.card.trained_on]
    changes = {
        "dimmed to a tenth, with shot noise": lambda pixels: rng.poisson(pixels / 10).astype(np.uint8),
        "blurred by 1 px": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 1),
        "blurred by 2 px": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 2),
    }
    groups = {
        "unseen VGG": unseen,
        "unseen VGG, the sparsest quarter": sorted(unseen, key=lambda e: len(e.dots.points))[:34],
    }
    for name, change in changes.items():
        groups[f"VGG {name}"] = [
            replace(entry, image=as_image(change(entry.image.pixels))) for entry in unseen[:34]
        ]
    groups["MBM"] = mbm

    rows = {}
    for name, group in groups.items():
        before = sau_net.evaluate_annotated(counter, group)
        noted = np.mean([bool(result.note) for result in before.results])
        rows[name] = {"images": len(group), "noted": noted, "mae": before.mae}
    record("shift", {"rows": rows})


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from experiments.command import run_script

    run_script(main)
