"""The command line that the scripts for Tables 2 to 6 share."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

import sau_net
from cellcore.console import say
from cellcore.errors import InputError
from experiments.command import run_script
from experiments.counting import data, tables
from experiments.counting.benchmarks import VGG, Benchmark
from experiments.machine import processor

TRIALS = flags.DEFINE_integer("trials", 10, "Random splits to train and score.", lower_bound=1)
SEED = flags.DEFINE_integer("seed", 0, "Seed of the first trial; each later one adds 1.", lower_bound=0)
RECIPE = flags.DEFINE_enum("recipe", "paper", list(sau_net.RECIPES), "How to train.")
DATA_DIR = flags.DEFINE_string("data_dir", None, "The data's folder or HDF5 file. Downloaded if left out.")
OUT_DIR = flags.DEFINE_string("out_dir", "runs", "Where trials, models, logs, table and figures go.")
TRAIN_IMAGES = flags.DEFINE_integer("train_images", None, "In place of the paper's number.", lower_bound=1)
GROUPED = flags.DEFINE_bool("grouped", False, "Keep crops of one source image on one side (MBM).")
CALIBRATE = flags.DEFINE_bool("calibrate", False, "Also score the 90% intervals.")
START = flags.DEFINE_string(
    "start_from", None, "nuclei, cells, a model folder or scratch. The tuned recipe chooses by itself."
)
REDUCED = {
    name: flags.DEFINE_integer(
        name, None, f"In place of the recipe's {name}, for a reduced run.", lower_bound=1
    )
    for name in ("batch", "crop", "steps")
}


def run_table(benchmark: Benchmark) -> None:
    run_script(partial(_run, benchmark, ablation=False))


def run_ablation() -> None:
    run_script(partial(_run, VGG, ablation=True))


def _run(benchmark: Benchmark, ablation: bool) -> None:
    # TensorFlow takes seconds to import, which --help should not wait for.
    from experiments.counting import trials
    from experiments.counting.ablation import run_ablation_trial
    from sau_net.nn import for_this_device

    if RECIPE.value == "paper" and CALIBRATE.value:
        raise InputError("The paper's pooling with test images voids a calibration. Add --recipe tuned.")
    annotated = data.load(benchmark, Path(DATA_DIR.value) if DATA_DIR.value else None)
    recipe = benchmark.paper if RECIPE.value == "paper" else sau_net.RECIPES[RECIPE.value]
    reduced: dict[str, Any] = {name: flag.value for name, flag in REDUCED.items() if flag.value}
    recipe = for_this_device(replace(recipe, **reduced))
    protocol = trials.Protocol(
        benchmark,
        recipe,
        TRAIN_IMAGES.value or benchmark.train_images,
        GROUPED.value,
        CALIBRATE.value,
        START.value,
    )
    folder = protocol.folder(Path(OUT_DIR.value, "ablation" if ablation else ""), annotated)
    seeds = range(SEED.value, SEED.value + TRIALS.value)
    left = sum(not trials.trial_path(folder, seed).exists() for seed in seeds)
    if left:
        _announce(
            recipe,
            round(np.mean([len(e.dots.points) for e in annotated]) * protocol.train_images),
            left * (2 if ablation else 1) * (4 if CALIBRATE.value else 1),
        )

    run, finished = run_ablation_trial if ablation else trials.run_trial, []
    for seed in seeds:
        trial = trials.kept(folder, seed, partial(run, protocol, annotated, seed, folder))
        finished.append(trial)
        say(f"Trial {len(finished)} of {len(seeds)} (seed {seed}): mean absolute error {trial['mae']:.2f}")
    table = tables.ablation_table(finished) if ablation else tables.error_table(benchmark, finished)
    if CALIBRATE.value and not ablation:
        table += "\n" + tables.interval_table(finished)
    text = f"{tables.data_table({benchmark.name: data.summary(annotated)}, [benchmark])}\n{table}"
    (folder / "table.md").write_text(text, encoding="utf-8")
    print(text)
    say(f"Trials, table and figures are in {folder}")


def _announce(recipe: sau_net.Recipe, dots: int, trainings: int) -> None:
    from cellcore.nn.training import device
    from experiments.counting.timing import step_seconds

    on_cpu = device() == "CPU"
    say(f"Device: {device()}" + (f" ({processor()})" if on_cpu else ""))
    steps = recipe.steps_for(dots, from_scratch=START.value == "scratch")
    minutes = step_seconds(recipe, min(recipe.batch, 8) if on_cpu else recipe.batch) * steps / 60
    say(f"Expected time: about {trainings * minutes:.0f} minutes of steps ({minutes:.1f} a training).")
    if on_cpu and recipe.name == "paper":
        say("On a CPU, online batch norm adds minutes to each, and --recipe tuned is many times quicker.")
