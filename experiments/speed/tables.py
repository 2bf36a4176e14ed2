"""docs/performance.md, from the JSON files of the benchmark."""

import json
import textwrap
from pathlib import Path
from typing import Any

from experiments.markdown import table

RESULTS = Path(__file__).resolve().parents[1] / "results" / "speed"

Figures = dict[str, Any]

INTRODUCTION = """\
# Performance

Times are for whole processes on a CPU, from start to exit, with the input files in the disk cache. To measure
them on Linux or macOS, with nothing else running:

```
python -m venv peers && peers/bin/pip install -r experiments/speed/peers.txt
python experiments/benchmark_speed.py --peers_python peers/bin/python --data_dir DATA
```

`make bench` runs the same script. `DATA` holds `bbbc039/images`, and microscope files in `formats`; without
it, the fields are simulated and those files are left out. `--only` picks parts, and results go to
`runs/speed`. This page is made from those in `experiments/results/speed`.

"From Python" is a script that loads the model and takes the images one after another. It writes no table,
report or other file.

Other tools' networks are timed alone, once, with random weights. They read each file and run on it, but find
no objects and write nothing, which favours them. Our commands also write their table and report, with a
picture for each row. The page
says nothing of accuracy.
"""

NAMES = {
    "stardist": "StarDist {}, 2D network on a grid of 2",
    "watershed": "Threshold and watershed",
    "paper": "The paper recipe's network in Keras, random weights",
    "cellpose": "Cellpose {}, the U-Net (version 4's transformer is not timed)",
    "spotiflow": "Spotiflow {}, default network",
    "transformers": "DINOv2-small in `transformers` {}, float32, one image at a time",
}
SCALED = {
    "slides": "One tiled TIFF of {0:,}×{0:,}",
    "zarrs": "One OME-Zarr of {0:,}×{0:,}",
    "files": "{0:,} files of 128×128",
}
STACKS = {"project": "`--project max`", "3d": "3D model"}
PYTHON = "From Python, seconds"


def page(folder: Path = RESULTS) -> str:
    return "\n".join([INTRODUCTION, *(section(name, folder) for name in SECTIONS)])


def section(name: str, folder: Path = RESULTS) -> str:
    (title, write), path = SECTIONS[name], folder / f"{name}.json"
    if not path.exists():
        return f"## {title}\n\nNot run (`--only {name}`).\n"
    result = json.loads(path.read_bytes())
    body = f"Not run: {result['not_run']}.\n" if "not_run" in result else write(result)
    blocks = f"## {title}\n\n{body}\n`--only {name}`, on {result['processor']}.".split("\n\n")
    fill = textwrap.TextWrapper(110, break_on_hyphens=False).fill
    return "\n\n".join(block if block.startswith("|") else fill(block) for block in blocks) + "\n"


def _time(seconds: float | None, decimals: int = 2) -> str:
    return "" if seconds is None else f"{seconds:.{decimals}f}"


def _size(shape: list[int]) -> str:
    return "×".join(map(str, shape))


def _fields(result: Figures) -> str:
    return (
        f"{result['files']} uncompressed 16-bit TIFF fields of 520×696 ({result['data']}, repeated), "
        f"with the model `{result['model']}`. Our times are medians of {result['repeats']} runs."
    )


def _against_rivals(command: str, result: Figures) -> str:
    rows, ours_s, scaled = [[f"`{command}`", f"{result['ours_s']:.2f}", "1"]], result["ours_s"], False
    for name, seconds in result.get("variants", {}).items():
        rows.append([name, f"{seconds:.2f}", f"{seconds / ours_s:.1f}"])
    for name, rival in result["rivals"].items():
        if rival is None:
            rows.append([NAMES[name].replace(" {}", ""), "not run", ""])
            continue
        seconds = f"{rival['seconds']:.1f}"
        if rival["files_run"] < result["files"]:
            seconds, scaled = f"{rival['seconds']:.0f}, scaled from {rival['files_run']} files", True
        rows.append([NAMES[name].format(rival["version"]), seconds, f"{rival['seconds'] / ours_s:.1f}"])
    note = "\nA scaled time is that of a short run, plus its quickest file's time for each file left out.\n"
    return table(["Process", "Seconds", "Times as long"], rows) + note * scaled


def _count(result: Figures) -> str:
    return f"{_fields(result)}\n\n{_against_rivals('sau-net count', result)}"


def _avx2(result: Figures) -> str:
    return (
        "Many CPUs lack AVX-512. Here `experiments/speed/avx2_only.c` hides it and AVX-VNNI from both "
        f"processes, so each library picks the code that it would there.\n\n{_count(result)}"
    )


def _startup(result: Figures) -> str:
    ours_s, theirs_s = result["ours_s"], result["tensorflow_s"]
    return (
        f"One image of 128×128 takes {ours_s:.2f} s from command to table. That is "
        f"{ours_s / theirs_s:.0%} of the {theirs_s:.2f} s that `import tensorflow` takes. "
        f"From Python it takes {result['python_s']:.2f} s. All are medians of {result['repeats']} runs.\n"
    )


def _grade(result: Figures) -> str:
    return (
        f"{result['files']} grey PNG images of 522×775 (simulated colonies, repeated), which both "
        f"encoders see at 266×392. Each process ran once.\n\n{_against_rivals('mil-net grade', result)}"
    )


def _scale(result: Figures) -> str:
    rows = []
    for kind, wording in SCALED.items():
        for run in result[kind]:
            name, growth = wording.format(run["size"]), run["seconds"] / result[kind][0]["seconds"]
            rows.append(
                [
                    name,
                    _time(run["seconds"], 1),
                    f"{growth:.1f}",
                    run["peak_mb"],
                    _time(run.get("python_s"), 1),
                ]
            )
    usual, *moved = result["grids"]
    change = max(abs(grid["count"] / usual["count"] - 1) for grid in moved)
    return (
        f"One run each of `sau-net count` with the model `{result['model']}`, on 16-bit simulated nuclei. "
        "The tiled files are Deflate-compressed and have cells throughout.\n\n"
        + table(["Input", "Seconds", "Times the smaller input's", "Peak memory, MB", PYTHON], rows)
        + f"\nMoving the tile grid changes the smaller tiled file's count of {usual['count']:,.0f} by "
        f"at most {change:.3%} (tiles of {' and '.join(str(grid['tile']) for grid in moved)} pixels "
        f"in place of {usual['tile']}).\n"
    )


def _features(result: Figures) -> str:
    plain_s, python_s = result["plain_s"], result["python_s"]
    rows = [
        [
            name,
            _time(seconds),
            f"{1000 * (seconds - plain_s) / result['files']:+.1f}",
            _time(python_s.get(name)),
        ]
        for name, seconds in ({"Plain count": plain_s} | result["seconds"]).items()
    ]
    return (
        f"{_fields(result)} Each row changes one thing: an option, or the files' format.\n\n"
        + table(["Run", "Seconds", "Extra ms a file", PYTHON], rows)
        + "\nFrom Python, `.points`, `.density` and `.cells` stand for those `--save` options.\n"
    )


def _vendors(result: Figures) -> str:
    rows = [
        [
            name,
            run["images"],
            _size(run["shape"]),
            *(_time(run[key]) for key in ("seconds", "tiff_s", "python_s")),
        ]
        for name, run in result["formats"].items()
    ]
    return (
        f"{result['files']} copies of one small file from a microscope, counted with "
        f"`--channel 1 --project max` and the model `{result['model']}`. Beside them are the same pixels as "
        f"uncompressed TIFF, a file for each image. Times are medians of {result['repeats']} runs, and "
        "include importing the format's library.\n\n"
        + table(["Format", "Images a file", "First image", "Seconds", "As TIFF, seconds", PYTHON], rows)
    )


def _stacks(result: Figures) -> str:
    rows = [
        [
            f"{run['files']} of {_size(run['shape'])}",
            STACKS[run["how"]],
            _time(run["seconds"]),
            run["peak_mb"],
            _time(run["python_s"]),
        ]
        for run in result["runs"]
    ]
    return (
        "One run each, on uncompressed 16-bit TIFF stacks of simulated nuclei. Projections are counted by "
        f"the model `{result['model']}`. The 3D model has the default recipe's network and only "
        f"{result['steps']} training steps, which is enough for timing and not for counting.\n\n"
        + table(["Stacks", "Counted by", "Seconds", "Peak memory, MB", PYTHON], rows)
    )


def _outline(result: Figures) -> str:
    ours, counting = (
        result["files"] * pixels / 1e6 / result[key]
        for pixels, key in ((522 * 775, "ours_s"), (520 * 696, "count_s"))
    )
    return (
        f"`mil-net outline` takes {result['ours_s']:.2f} s for {result['files']} simulated PNG images of "
        f"522×775, and a script {result['python_s']:.2f} s. The command does {ours:.0f} million pixels a "
        "second, which is "
        f"{ours / counting:.2f} of what `sau-net count` does on as many fields.\n"
    )


def _teach(result: Figures) -> str:
    rows = [
        ["The whole `sau-net train` command", _time(result["ours_s"], 1)],
        ["`import tensorflow`, for comparison", _time(result["tensorflow_s"], 1)],
        ["A `Learner`'s first `update`, with that import", _time(result["first_s"], 1)],
        ["A further `update`", _time(result["further_s"], 1)],
    ]
    return f"{result['dots']} dots in four boxes of four simulated fields of 520×696.\n\n" + table(
        ["Step", "Seconds"], rows
    )


def _train(result: Figures) -> str:
    return (
        f"`sau-net train` takes {result['ours_s']:.0f} s and {result['peak_mb']:,} MB for {result['files']} "
        "simulated grey images like VGG's in size and count: 256×256, with 174 cells each. Training from "
        "Python runs the "
        "same function. [results.md](results.md) has the time to train a grader.\n"
    )


SECTIONS = {
    "count": ("Counting", _count),
    "avx2": ("Counting with only AVX2", _avx2),
    "startup": ("Start-up", _startup),
    "grade": ("Grading", _grade),
    "outline": ("Outlining colonies", _outline),
    "scale": ("Whole slides and many files", _scale),
    "features": ("Options and formats", _features),
    "vendors": ("ND2, CZI and LIF", _vendors),
    "stacks": ("Z-stacks", _stacks),
    "teach": ("Teaching from a hundred dots", _teach),
    "train": ("Training on a full set", _train),
}
