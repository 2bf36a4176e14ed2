"""The counting sections of docs/results.md."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from experiments.counting import tables
from experiments.counting.benchmarks import BENCHMARKS
from experiments.markdown import table
from experiments.measurements import RESULTS, recorded

TRIALS = RESULTS / "counting"
Trials = list[dict[str, Any]]


def take_in(runs: Path) -> None:
    TRIALS.mkdir(exist_ok=True)
    for path in sorted(runs.rglob("trial-*.json"), key=lambda path: path.stat().st_mtime):
        trial = json.loads(path.read_bytes())
        parts = ["ablation" * ("rows" in trial), trial["data"], trial["recipe"], f"n{trial['train_images']}"]
        parts += [
            "grouped" * trial["grouped"],
            trial.get("start"),
            "calibrated" * bool(trial.get("intervals")),
            *(f"{key}{trial[key]}" for key in ("batch", "crop", "steps") if trial[key]),
            f"seed{trial['seed']}",
        ]
        (TRIALS / f"{'-'.join(filter(None, parts))}.json").write_bytes(path.read_bytes())


def section() -> str:
    return "\n".join(_parts([json.loads(path.read_bytes()) for path in sorted(TRIALS.glob("*.json"))]))


def _parts(everything: Trials) -> Iterator[str]:
    ablations = [trial for trial in everything if "rows" in trial]
    trials = [trial for trial in everything if "rows" not in trial]
    yield (
        "## Counting benchmarks\n\n"
        "Errors are in cells per test image, as mean ± standard deviation over random splits with\n"
        "seeds from 0. The default recipe, `tuned`, was chosen on splits with seeds from 100, which draw\n"
        "on the same images. It starts from a bundled model, which has seen other cells but none of\n"
        "these; the published rows of SAU-Net do not. Point F1 matches points within 6.25 px, or\n"
        "12.5 px on MBM.\n"
    )
    yield "### Data (Table 1)\n"
    yield tables.data_table({trial["data"]: trial["summary"] for trial in trials}, BENCHMARKS)
    yield (
        "ADI's dot images are JPEG files, thresholded here at half range. Their noise adds about 8 cells an\n"
        "image if they are summed, so the published ADI errors may rest on slightly different counts.\n"
    )
    for benchmark in BENCHMARKS:
        own = [
            t for t in trials if t["data"] == benchmark.name and t["train_images"] == benchmark.train_images
        ]
        yield f"### {benchmark.name.upper()} (Table {benchmark.table})\n"
        yield tables.error_table(
            benchmark, [t for t in own if not t["intervals"]], expected=("paper", "tuned")
        )
    if ablations:
        yield "### Ablation, reduced (Table 2)\n"
        yield tables.ablation_table(ablations)
        yield (
            "The paper uses batches of 75 crops of 224 px, and ten trials. One smaller trial cannot\n"
            "rank the last two rows. The first row's error is nearly all bias. Its moving averages have a\n"
            "momentum of 0.99, and so hold 3% of their initial values after 350 steps: the likely cause.\n"
        )
    yield from _intervals([trial for trial in trials if trial["intervals"]])
    yield from _shift(recorded("shift"))
    yield from _volumes(recorded("volumes"))


def _intervals(trials: Trials) -> Iterator[str]:
    yield "### Intervals\n"
    yield "The 90% intervals of `--recipe tuned --calibrate` on test images. A noted image has none.\n"
    yield tables.interval_table(trials) if trials else "Not run.\n"


def _shift(result: dict[str, Any]) -> Iterator[str]:
    if result:
        yield "### Unfamiliar images\n"
        yield "The default VGG model of one split, on other images (`experiments/run_shift.py`).\n"
        rows = [
            (name, row["images"], f"{row['noted']:.0%}", f"{row['mae']:.1f}")
            for name, row in result["rows"].items()
        ]
        yield table(("Images", "Number", "Noted as unlike", "Mean absolute error"), rows)


def _volumes(result: dict[str, Any]) -> Iterator[str]:
    if result:
        simulated, embryo = result["simulated"], result["embryo"]
        yield "### Volumes\n"
        yield (
            "From `experiments/run_volumes.py`, with the default recipe.\n\n"
            "- Simulated stacks of 24×96×96 with a z step of 2.5 pixels, ten to train on and ten to test:\n"
            f"  the count is off by {simulated['mean_error']:.1%} on average and "
            f"{simulated['worst_error']:.1%} at worst (point F1 {simulated['point_f1']:.2f}).\n"
            f"- Mouse embryos (QCANet, MIT licence): trained on one of {embryo['trained_on']} nuclei,\n"
            f"  it counts {embryo['counted']:.1f} in the other, which has {embryo['true']} "
            f"(point F1 {embryo['point_f1']:.2f}).\n"
        )
