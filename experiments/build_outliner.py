"""Rebuild and score the network of `mil-net outline`, in about a quarter of an hour of one core.

    python experiments/build_outliner.py --data_dir DATA

DATA holds open/, which is trained on, and check/, which is only measured. docs/colonies.md names the sets.
A stopped run goes on from what it has left in --work_dir.
"""

import sys
from pathlib import Path

from absl import flags

ROOT = Path(__file__).resolve().parents[1]
DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder that holds open/ and check/.", required=True)
WORK_DIR = flags.DEFINE_string("work_dir", "runs/outliner", "For the simulated fields and the checkpoint.")
FIELDS = flags.DEFINE_integer("fields", 12_000, "To simulate; each takes 110 kB.", lower_bound=1)
STEPS = flags.DEFINE_integer("steps", 20_000, "To train for.", lower_bound=50)
TRAIN = flags.DEFINE_bool("train", True, "With --notrain, only score the network that is there.")


def main() -> None:
    from mil_net.parts import BUNDLED

    data, work = Path(DATA_DIR.value), Path(WORK_DIR.value)
    if TRAIN.value:
        from experiments.outliner.fields import stored_fields
        from experiments.outliner.network import train
        from experiments.outliner.real import SOURCES, RealCells

        fields = stored_fields(work, range(FIELDS.value), RealCells(data / "open", list(SOURCES)))
        checkpoint = work / f"{FIELDS.value}-fields-{STEPS.value}-steps.npz"
        BUNDLED.write_bytes(train(fields, STEPS.value, checkpoint))

    from experiments.measurements import record
    from experiments.outliner.scores import score

    record("outliner", score(data))


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    from experiments.command import run_script

    run_script(main)
