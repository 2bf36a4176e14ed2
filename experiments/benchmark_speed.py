"""Speed and memory, beside other tools on the same files. docs/performance.md is made from the results.

    python -m venv peers && peers/bin/pip install -r experiments/speed/peers.txt
    python experiments/benchmark_speed.py --peers_python peers/bin/python

On two CPU cores it takes about ten minutes. Run nothing else meanwhile. It needs Linux or macOS.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from absl import flags

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from cellcore.console import say
from cellcore.errors import InputError
from experiments.command import run_script
from experiments.machine import processor
from experiments.speed import tables
from experiments.speed.bench import FULL, QUICK, Bench
from experiments.speed.parts import PARTS
from sau_net import BUNDLED

ONLY = flags.DEFINE_list("only", list(PARTS), "The parts to run.")
MODEL = flags.DEFINE_string("model", BUNDLED[0], "The counting model.")
GRADER = flags.DEFINE_string(
    "grader", None, "A grey grading model of the default recipe. Else one is trained."
)
PEERS = flags.DEFINE_string("peers_python", None, "The Python of the environment with speed/peers.txt.")
DATA_DIR = flags.DEFINE_string("data_dir", None, "Holds bbbc039 and formats. Else fields are simulated.")
OUT_DIR = flags.DEFINE_string("out_dir", "runs/speed", "Where each part's JSON file goes.")
IS_QUICK = flags.DEFINE_bool("quick", False, "Tiny inputs, only to check that the benchmark runs.")


def main() -> None:
    if unknown := set(ONLY.value) - set(PARTS):
        raise InputError(f"There is no part '{min(unknown)}'. Choose among {', '.join(PARTS)}.")
    folder = Path(OUT_DIR.value)
    folder.mkdir(parents=True, exist_ok=True)
    for name in ONLY.value:
        say(f"Timing {name}")
        with TemporaryDirectory() as scratch:
            bench = Bench(
                scratch=Path(scratch),
                sizes=QUICK if IS_QUICK.value else FULL,
                model=MODEL.value if MODEL.value in BUNDLED else Path(MODEL.value).absolute(),
                grader=_absolute(GRADER.value),
                peers_python=_absolute(PEERS.value),
                data_dir=_absolute(DATA_DIR.value),
            )
            result = PARTS[name](bench) | {"processor": processor()}
        (folder / f"{name}.json").write_text(json.dumps(result, indent=1) + "\n", encoding="utf-8")
        print(tables.section(name, folder), flush=True)
    say(f"Results are in {folder}")


def _absolute(path: str | None) -> Path | None:
    return Path(path).absolute() if path else None  # resolving a link would leave the peers' environment


if __name__ == "__main__":
    run_script(main)
