"""Error by the number of dots that a model is taught with, on other images of the same experiment.

    python experiments/run_teaching.py --data_dir DATA

DATA holds check/, mbm and adi. A draw splits a set's images in half, and places four boxes in one half.
Results are kept as they come, so a stopped run goes on. It takes about twenty minutes on two cores.
"""

import sys
from pathlib import Path

from absl import flags

DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder that holds the data sets.", required=True)
OUT_DIR = flags.DEFINE_string("out_dir", "runs/teaching", "Where each result is kept.")
DRAWS = flags.DEFINE_integer("draws", 3, "Splits of each set.", lower_bound=1)
SETS = flags.DEFINE_list("sets", None, "Only these sets.")


def main() -> None:
    import sau_net
    from experiments.measurements import record
    from experiments.teaching import trials

    data_dir, learner, rows = Path(str(DATA_DIR.value)), sau_net.Learner(), []
    for name in SETS.value or trials.SETS:
        dotted = trials.load(data_dir, name)
        rows += [trials.kept(learner, Path(OUT_DIR.value), name, dotted, draw) for draw in range(DRAWS.value)]
    if not SETS.value:
        record("teaching", {"rows": rows})


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from experiments.command import run_script

    run_script(main)
