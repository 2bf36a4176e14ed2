"""MIL-net beside its five baselines and the default recipe. The paper reports 95% on private images.

    python experiments/run_mil.py                                  # simulated colonies
    python experiments/run_mil.py --data glas --data_dir DIR
    python experiments/run_mil.py --task quality                   # the default recipe's outlines and notes
    python experiments/run_mil.py --task timing                    # its training time against the paper's

The whole comparison takes days on two CPU cores. --nofolds runs only the hold-out split, a sixth of the work,
and --epochs 60 gives every network that same smaller budget. --methods tuned,svm,v_cnn takes a few minutes.
A stopped run goes on from its last checkpoint.
"""

import json
import sys
from pathlib import Path
from typing import Any

from absl import flags

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cellcore.console import say
from cellcore.errors import InputError
from experiments.command import run_script
from experiments.machine import processor
from experiments.mil import data, tables

TASK = flags.DEFINE_enum("task", "compare", ["compare", "quality", "timing"], "What to measure.")
DATA = flags.DEFINE_enum("data", "simulated", ["simulated", "glas", "mamaeva"], "The data set.")
DATA_DIR = flags.DEFINE_string("data_dir", None, "Its folder, for glas and mamaeva.")
OUT_DIR = flags.DEFINE_string("out_dir", "runs/mil", "Where trials, scores, tables and figures go.")
METHODS = flags.DEFINE_list("methods", list(tables.TITLES), "Those to compare.")
EPOCHS = flags.DEFINE_integer(
    "epochs", 300, "The budget of each network trained from scratch.", lower_bound=1
)
MAX_STEPS = flags.DEFINE_integer("max_steps", None, "Stops the image networks early.", lower_bound=1)
FOLDS = flags.DEFINE_bool("folds", True, "With --nofolds, compare on the hold-out split alone.")
REAL = flags.DEFINE_list("real", [], "Folders of real images, which a grader of simulated ones should note.")
SEED = flags.DEFINE_integer("seed", 0, "Of the splits, the networks and the simulator.", lower_bound=0)


def main() -> None:
    if unknown := set(METHODS.value) - set(tables.TITLES):
        raise InputError(f"There is no method '{min(unknown)}'. Choose among {', '.join(tables.TITLES)}.")
    if DATA.value == "simulated":
        dataset = data.simulated(SEED.value)
    elif DATA_DIR.value:
        dataset = {"glas": data.glas, "mamaeva": data.mamaeva}[DATA.value](Path(DATA_DIR.value))
    else:
        raise InputError(f"--data {DATA.value} needs --data_dir.")
    if TASK.value == "quality" and not dataset.masks:
        raise InputError(f"--task quality needs true masks, and {dataset.name} has none.")
    folder = Path(OUT_DIR.value)
    folder.mkdir(parents=True, exist_ok=True)

    from cellcore.nn.training import device  # TensorFlow is slow to load, which --help should not wait for

    hardware = {"device": device(), "processor": processor()}
    say(f"Device: {device()} ({processor()})")
    result = _measure(dataset, folder) | hardware
    path = folder / f"{TASK.value}-{dataset.name}.json"
    path.write_text(json.dumps(result, indent=1) + "\n", encoding="utf-8")
    text = tables.WRITERS[TASK.value](result)
    path.with_suffix(".md").write_text(text, encoding="utf-8")
    print(text)
    say(f"Results are in {folder}")


def _measure(dataset: data.Dataset, folder: Path) -> dict[str, Any]:
    from experiments.mil import compare, methods, quality, timing

    if TASK.value == "timing":
        return timing.time_training(dataset, SEED.value)
    if TASK.value == "quality":
        about = {"data": dataset.name, "recipe": "tuned", "seed": SEED.value}
        if dataset.is_test:
            return about | quality.on_glas(dataset, SEED.value)
        return about | quality.on_simulated(dataset, SEED.value, [Path(name) for name in REAL.value])
    if not MAX_STEPS.value and set(METHODS.value) - {"tuned", "svm", "v_cnn"}:
        say("On a CPU, an image network needs hours for one fold. See --epochs and --nofolds.")
    budget = methods.Budget(EPOCHS.value, MAX_STEPS.value, SEED.value)
    return compare.compare(dataset, METHODS.value, budget, folder, folds=FOLDS.value)


if __name__ == "__main__":
    run_script(main)
