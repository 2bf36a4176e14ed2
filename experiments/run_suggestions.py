"""Error against clicks, for boxes at random cells and for boxes where the model is least sure.

    python experiments/run_suggestions.py --data_dir DATA

DATA holds check/. It takes about five minutes on one core.
"""

import sys
from pathlib import Path

from absl import flags

DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder that holds the data sets.", required=True)
DRAWS = flags.DEFINE_integer("draws", 2, "Splits of each set.", lower_bound=1)


def main() -> None:
    import sau_net
    from experiments.measurements import record
    from experiments.starter.scores import check_set
    from experiments.teaching.suggestions import SETS, STEPS, trial

    learner, rows = sau_net.Learner(steps=STEPS), []
    for draw in range(DRAWS.value):
        for name in SETS:
            curves = trial(learner, check_set(Path(str(DATA_DIR.value)), name), draw)
            rows.append({"set": name, "draw": draw, "curves": curves})
            record("suggestions", {"rows": rows})  # so that a stopped run leaves what it has


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from experiments.command import run_script

    run_script(main)
