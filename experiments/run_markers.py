"""Percent positive with no level given: simulated markers on real nuclei, and real Ki67. About a minute.

    python experiments/run_markers.py --data_dir DATA

DATA holds bbbc039, dsb2018, open/bitdepth_dapi, open/tnbc and check/deepliif_ki67.
"""

import sys
from pathlib import Path

from absl import flags

DATA_DIR = flags.DEFINE_string("data_dir", None, "The folder that holds the data sets.", required=True)
SEED = 1  # the settings were chosen on the fields and markers of seed 0


def main() -> None:
    from experiments.markers.trials import errors, ki67, trials
    from experiments.measurements import record

    data_dir = Path(DATA_DIR.value)
    simulated: dict[str, dict[str, list[list[float]]]] = {}
    for trial in trials(data_dir, SEED):
        runs = simulated.setdefault(trial.marker, {}).setdefault(f"{trial.share:.0%}", [])
        runs.append([round(error, 1) for error in errors(trial)])
    record("markers", {"simulated": simulated, "ki67": ki67(data_dir / "check/deepliif_ki67")})


if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
    from experiments.command import run_script

    run_script(main)
