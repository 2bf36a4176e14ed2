"""Counting in 3D with the default recipe: simulated volumes, and two real embryos. About five minutes.

    python experiments/run_volumes.py --data_dir DATA

DATA holds embryo3d/images and embryo3d/masks.
"""

import sys
from pathlib import Path

from absl import flags

DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder that holds embryo3d.", required=True)


def main() -> None:
    import numpy as np

    import sau_net
    from cellcore.annotations import load_annotated
    from cellcore.images import ReadOptions
    from experiments.measurements import record
    from sau_net.simulate import simulate_cells

    made = [simulate_cells((24, 96, 96), 30 + 7 * (k % 10), z_step=2.5, seed=k) for k in range(20)]
    counter = sau_net.train(*zip(*made[::2], strict=True))
    scores = sau_net.evaluate(counter, *zip(*made[1::2], strict=True))
    errors = np.abs(scores.predicted / scores.true - 1)
    figures: dict = {
        "simulated": {"mean_error": errors.mean(), "worst_error": errors.max(), "point_f1": scores.point_f1}
    }
    folder = Path(DATA_DIR.value, "embryo3d")
    training, test = load_annotated(folder / "images", folder / "masks", ReadOptions("ZYX"), are_masks=True)
    scores = sau_net.evaluate_annotated(sau_net.train_annotated([training]), [test])
    figures["embryo"] = {
        "trained_on": len(training.dots.points),
        "true": int(scores.true[0]),
        "counted": scores.predicted[0],
        "point_f1": scores.point_f1,
    }
    record("volumes", figures)


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from experiments.command import run_script

    run_script(main)
