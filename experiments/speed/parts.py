"""The measurements. Each gives the figures that `tables.py` words."""

import json
import math
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import sau_net
from cellcore.console import say
from cellcore.errors import InputError
from experiments.speed import inputs
from experiments.speed.bench import HERE, MIL_NET, SAU_NET, Bench, Figures
from experiments.speed.variants import features, stacks, vendors

SAVES = ("masks", "outlines", "overlay")
HAS_AVX512 = "from numpy._core._multiarray_umath import __cpu_features__ as has; print(has['AVX512F'])"


def count(bench: Bench) -> Figures:
    folder, few = bench.fields(bench.sizes.fields), bench.sizes.few_fields
    return bench.about(bench.sizes.fields) | {
        "ours_s": bench.count(folder)["seconds"],
        "rivals": {
            "stardist": bench.peer("stardist", folder),
            "watershed": bench.rival(sys.executable, "watershed", folder),
            "paper": bench.rival(sys.executable, "paper", folder, few),
            "cellpose": bench.peer("cellpose", folder, few),
            "spotiflow": bench.peer("spotiflow", folder, few),
        },
    }


def avx2(bench: Bench) -> Figures:
    library = bench.scratch / "avx2_only.so"
    held = replace(bench, environment={"LD_PRELOAD": str(library)})
    try:
        bench.run("cc", "-shared", "-fPIC", "-o", library, HERE / "avx2_only.c")
        is_held = "False" in held.run(sys.executable, "-c", HAS_AVX512)["output"]
    except InputError:
        is_held = False
    if not is_held:
        return {"not_run": "it needs a C compiler, and Linux on an x86 processor that can trap CPUID"}
    folder = bench.fields(bench.sizes.fields)
    return bench.about(bench.sizes.fields) | {
        "ours_s": held.count(folder)["seconds"],
        "rivals": {"stardist": held.peer("stardist", folder, 3 * bench.sizes.few_fields)},
    }


def startup(bench: Bench) -> Figures:
    folder = inputs.write_small_files(bench.scratch / "one", 1)
    repeats = bench.sizes.repeats
    return {
        "repeats": repeats,
        "ours_s": bench.count(folder)["seconds"],
        "python_s": bench.script("count", folder)["seconds"],
        "tensorflow_s": bench.run(sys.executable, "-c", "import tensorflow", repeats=repeats)["seconds"],
    }


def grade(bench: Bench) -> Figures:
    grader = bench.grader or bench.scratch / "grader"
    if not bench.grader:
        say("Training a grader first")
        for label in ("good", "bad"):
            inputs.write_colonies(bench.scratch / "labelled" / label, 6, [label])
        bench.run(MIL_NET, "train", bench.scratch / "labelled", "--out", grader)
    folder = inputs.write_colonies(bench.scratch / "colonies", bench.sizes.colonies)
    command = MIL_NET, "grade", folder, "--model", grader, "--out", bench.out
    variants = {
        f"With `--save {','.join(SAVES)}`": bench.run(*command, "--save", ",".join(SAVES)),
        "From Python": replace(bench, model=grader).script("grade", folder, repeats=1),
    }
    return {
        "files": bench.sizes.colonies,
        "ours_s": bench.run(*command)["seconds"],
        "variants": {name: run["seconds"] for name, run in variants.items()},
        "rivals": {"transformers": bench.peer("transformers", folder)},
    }


def outline(bench: Bench) -> Figures:
    folder = inputs.write_colonies(bench.scratch / "colonies", bench.sizes.colonies)
    return {
        "files": bench.sizes.colonies,
        "ours_s": bench.run(MIL_NET, "outline", folder, "--out", bench.out, repeats=bench.sizes.repeats)[
            "seconds"
        ],
        "python_s": bench.script("colonies", folder, repeats=1)["seconds"],
        "count_s": bench.count(bench.fields(bench.sizes.colonies))["seconds"],
    }


def scale(bench: Bench) -> Figures:
    def measure(write: Callable[[Path, int], Path], suffix: str, sizes: tuple[int, int]) -> list[Figures]:
        """The usual size, also from Python, and ten times that."""
        paths = [write(bench.scratch / f"{size}{suffix}", size) for size in sizes]
        runs = [bench.count(path, repeats=1) for path in paths]
        usual, larger = (
            {"size": size, "seconds": run["seconds"], "peak_mb": run["peak_mb"]}
            for size, run in zip(sizes, runs, strict=True)
        )
        return [usual | {"python_s": bench.script("count", paths[0], repeats=1)["seconds"]}, larger]

    sides, many = (round(bench.sizes.slide_px / math.sqrt(10)), bench.sizes.slide_px), bench.sizes.small_files
    figures = {
        "model": bench.model_name,
        "slides": measure(inputs.write_slide, ".tif", sides),
        "zarrs": measure(inputs.write_zarr_slide, ".zarr", sides),
        "files": measure(inputs.write_small_files, " files", (many // 10, many)),
    }
    # Another tile size moves every seam, and leaves the image as it is.
    counter, slide = sau_net.load(bench.model), bench.scratch / f"{sides[0]}.tif"
    grids = [
        {"tile": tile, "count": round(counter.changed(tile=tile).count(slide).count, 1)}
        for tile in (counter.card.tile - less for less in (0, 40, 104))
    ]
    return figures | {"grids": grids}


def teach(bench: Bench) -> Figures:
    """About 100 dots in four boxes."""
    images, dots, boxes = inputs.write_boxes(bench.scratch)
    command = SAU_NET, "train", images, "--dots", dots, "--regions", boxes, "--out", bench.out
    updates = bench.run(sys.executable, "-m", "experiments.speed.updates", images, dots, boxes)["output"]
    return {
        "ours_s": bench.run(*command)["seconds"],
        "tensorflow_s": bench.run(sys.executable, "-c", "import tensorflow", repeats=bench.sizes.repeats)[
            "seconds"
        ],
        **json.loads(updates),
    }


def train(bench: Bench) -> Figures:
    folder = inputs.write_dotted(bench.scratch / "dotted", bench.sizes.training_images)
    run = bench.run(SAU_NET, "train", folder, "--dots", folder, "--out", bench.out)
    return {"files": bench.sizes.training_images, "ours_s": run["seconds"], "peak_mb": run["peak_mb"]}


PARTS: dict[str, Callable[[Bench], Figures]] = {
    part.__name__: part
    for part in (count, avx2, startup, grade, outline, scale, features, vendors, stacks, teach, train)
}
