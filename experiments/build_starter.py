"""Rebuild and score the starter model `nuclei`, in about twenty minutes on a CPU.

    python experiments/build_starter.py --data_dir DATA

DATA holds dsb2018/{fluorescence,histology,brightfield} and bbbc039, each with images/ and masks/.
"""

import sys
from pathlib import Path

from absl import flags

ROOT = Path(__file__).resolve().parents[1]
DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder that holds both data sets.", required=True)
MODEL = flags.DEFINE_string("model", str(ROOT / "sau_net/models/nuclei"), "The model folder to write.")
TRAIN = flags.DEFINE_bool("train", True, "With --notrain, only calibrate and score the model that is there.")


def main() -> None:
    import sau_net
    from experiments.measurements import record
    from experiments.starter.build import RECIPE, calibrate, score, train
    from experiments.starter.data import load_fields

    uses = load_fields(Path(DATA_DIR.value))
    counter = train(uses, RECIPE, seed=0) if TRAIN.value else sau_net.load(MODEL.value)
    calibrate(counter, uses).save(MODEL.value, overwrite=True)
    counter = sau_net.load(MODEL.value)
    record(
        "starter",
        score(counter, uses) | {"training_fields": len(uses["training"]), "model": counter.fingerprint},
    )


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    from experiments.command import run_script

    run_script(main)
