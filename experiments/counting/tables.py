"""Markdown tables from finished trials."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from experiments.counting.benchmarks import PUBLISHED_ABLATION, Benchmark
from experiments.markdown import mean_and_spread, table
from sau_net import RECIPES

Trials = Sequence[Mapping[str, Any]]


def data_table(summaries: Mapping[str, str], benchmarks: Sequence[Benchmark]) -> str:
    rows = [(b.name.upper(), b.train_images, b.summary, summaries.get(b.name, "not run")) for b in benchmarks]
    return table(("Data", "Training images", "Size, images, cells per image: paper", "As read here"), rows)


def error_table(benchmark: Benchmark, trials: Trials, expected: Sequence[str] = ()) -> str:
    """The published rows, then one for each way that was run, and "not run" for other `expected` recipes."""
    ways = grouped(trials, benchmark)
    rows: list[Sequence[Any]] = [
        (name, "", mae, "", "", "", "published") for name, mae in benchmark.published.items()
    ]
    missing = [name for name in expected if not any(trial["recipe"] == name for trial in trials)]
    rows += [(f"**This project**, `{name}`", "scratch", "not run", "", "", "", "") for name in missing]
    for way, own in ways.items():
        mae, bias, f1 = ([trial[key] for trial in own] for key in ("mae", "bias", "point_f1"))
        cells = (mean_and_spread(mae), f"{sum(bias) / len(own):+.1f}", f"{sum(f1) / len(own):.2f}")
        starts = Counter(trial.get("started_from") or "scratch" for trial in own)
        start = ", ".join(f"{name} ({n})" if len(starts) > 1 else name for name, n in starts.most_common())
        rows.append((f"**This project**, {way}", start, *cells, len(own), _hardware(own)))
    return table(
        (
            benchmark.name.upper(),
            "Starts from",
            "Mean absolute error",
            "Bias",
            "Point F1",
            "Trials",
            "Run on",
        ),
        rows,
    )


def ablation_table(trials: Trials) -> str:
    rows = [
        (
            name,
            published,
            mean_and_spread([trial["rows"][name]["mae"] for trial in trials]),
            f"{sum(trial['rows'][name]['bias'] for trial in trials) / len(trials):+.1f}",
        )
        for name, published in PUBLISHED_ABLATION.items()
    ]
    first = trials[0]
    method = (
        f"`{first['recipe']}` recipe, {first['steps']} steps, batch {first['batch']}, crop {first['crop']}; "
        f"trials: {len(trials)}; {_hardware(trials)}.\n"
    )
    return table(("VGG", "Paper", "This project", "Bias"), rows) + "\n" + method


def interval_table(trials: Trials) -> str:
    groups: dict[str, list[Mapping[str, Any]]] = {}
    for trial in trials:
        groups.setdefault(trial["data"].upper(), []).append(trial)
    rows = []
    for name, own in (groups | ({"Pooled": list(trials)} if len(groups) > 1 else {})).items():
        cases = [case for trial in own for case in zip(trial["true"], trial["intervals"], strict=True)]
        true, low, high = np.reshape([(true, *interval) for true, interval in cases if interval], (-1, 3)).T
        figures = f"{np.mean((low <= true) & (true <= high)):.1%}", f"{np.mean(high - low):.1f}"
        rows.append((name, len(own), f"{len(true)} of {len(cases)}", *figures))
    return table(
        ("Data", "Trials", "Images with an interval", "True count inside", "Mean width, cells"), rows
    )


def grouped(trials: Trials, benchmark: Benchmark) -> dict[str, list[Mapping[str, Any]]]:
    """Trials by a label that names the recipe, and each way in which the run left the protocol."""
    ways: dict[str, list[Mapping[str, Any]]] = {}
    for trial in trials:
        recipe = benchmark.paper if trial["recipe"] == "paper" else RECIPES[trial["recipe"]]
        parts = [f"`{recipe.name}`"]
        parts += [
            f"{key} {trial[key]}" for key in ("batch", "crop", "steps") if trial[key] != getattr(recipe, key)
        ]
        parts += [f"{trial['train_images']} training images"] * (
            trial["train_images"] != benchmark.train_images
        )
        parts += [f"`--from {trial['start']}`"] if trial.get("start") else []
        parts += ["sister crops together"] * trial["grouped"]
        parts += ["batch norm pooled with the test images"] * (recipe.name == "paper")
        ways.setdefault(", ".join(parts), []).append(trial)
    return ways


def _hardware(trials: Trials) -> str:
    return "; ".join(
        sorted(
            {
                f"{trial['hardware']}, {trial['backend']} backend"
                + ", bfloat16" * ("bfloat" in trial.get("precision", ""))
                for trial in trials
            }
        )
    )
