"""Rebuild and score the bundled models `nuclei` and `cells`, in about an hour of one core.

    python experiments/build_starter.py --data_dir DATA

DATA holds dsb2018, bbbc039 and open/ to train on, and check/ and mbm to score on. A stopped run goes on from
--work_dir. To use several cores, first run --only nuclei, --only cells and --only surveyor side by side.
"""

import sys
from pathlib import Path

from absl import flags

ROOT = Path(__file__).resolve().parents[1]
DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder that holds the data sets.", required=True)
WORK_DIR = flags.DEFINE_string("work_dir", "runs/starter", "Where checkpoints go.")
OUT_DIR = flags.DEFINE_string("out_dir", str(ROOT / "sau_net/models"), "Where the two model folders go.")
ONLY = flags.DEFINE_enum("only", None, ["nuclei", "cells", "surveyor"], "Only train this network.")
STEPS = flags.DEFINE_integer("steps", None, "In place of each recipe's, for a trial.", lower_bound=1)
LEAVE_OUT = flags.DEFINE_list(
    "leave_out", [], "Sets to hold out whole, such as open/tnbc, to compare settings."
)
TRAIN = flags.DEFINE_bool("train", True, "With --notrain, only calibrate and score the models in --out_dir.")
RELEASED = flags.DEFINE_string("released", None, "An earlier release's model folder, to score beside these.")


def main() -> None:
    import sau_net
    from experiments.measurements import record
    from experiments.starter import build, data
    from experiments.starter.calibrate import calibrated
    from experiments.starter.scores import score

    data_dir, work, out = (Path(str(flag.value)) for flag in (DATA_DIR, WORK_DIR, OUT_DIR))
    training, held_out = list[data.Field](), list[data.Field]()
    for described in data.SETS:
        fields = data.load_set(data_dir, described)
        used, unused = ([], fields) if described.folder in LEAVE_OUT.value else data.split(fields)
        training, held_out = training + used, held_out + unused
    parts = [ONLY.value] if ONLY.value else list(build.RECIPES) * TRAIN.value
    trained = {part: build.train(part, training, work, STEPS.value) for part in parts}
    if ONLY.value:
        return
    for name in sau_net.BUNDLED:
        counter = (
            sau_net.assemble(
                trained[name],
                trained["surveyor"],
                name,
                [f.image for f in training if f.set.model == name][::20],
            )
            if trained
            else sau_net.load(out / name)
        )
        calibrated(counter, training, held_out).save(out / name, overwrite=True)
    counters = {name: sau_net.load(out / name) for name in sau_net.BUNDLED}
    record(
        "starter",
        score(counters, sau_net.load(RELEASED.value) if RELEASED.value else None, held_out, data_dir),
    )


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))
    from experiments.command import run_script

    run_script(main)
