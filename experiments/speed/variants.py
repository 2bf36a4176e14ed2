"""The parts that vary a plain count: its options, the files' format, and stacks."""

import shutil
from dataclasses import replace

import numpy as np

import sau_net
from cellcore.images import open_images
from experiments.speed import inputs
from experiments.speed.bench import Bench, Figures

VENDOR_FILES = {"ND2": "example-multichannel.nd2", "CZI": "s_1_t_1_c_1_z_1.czi", "LIF": "xz-example.lif"}
SAVES = ("points", "imagej", "qupath", "napari", "density", "overlay", "cells", "masks", "outlines")
STEPS_3D = 60  # weights do not change the network's time


def features(bench: Bench) -> Figures:
    files, images = bench.sizes.feature_fields, inputs.fields(bench.data_dir)
    plain = bench.fields(files)
    stained = inputs.write_files(bench.scratch / "stained", images, files, write=inputs.two_channels)
    quarters = inputs.write_quarters(bench.scratch / "quarters.json")
    plain_s = bench.count(plain)["seconds"]
    runs = {f"`--save {name}`": bench.count(plain, "--save", name) for name in SAVES}
    runs["`--regions`, four"] = bench.count(plain, "--regions", quarters)
    runs["`--positive`, two channels"] = bench.count(stained, "--channel", "1", "--positive", "2")
    runs["`--border half --min-diameter 10`"] = bench.count(plain, "--border", "half", "--min-diameter", "10")
    runs["`--pictures 0`"] = bench.count(plain, "--pictures", "0")
    plate, layout = inputs.write_plate(bench.scratch / "plate", images, files)
    runs["A plate with a file for each of two channels, and `--layout`"] = bench.count(
        plate, "--channel", "1", "--layout", layout
    )
    runs["`--model cells`"] = replace(bench, model="cells").count(plain)
    scripts = {"Plain count": bench.script("count", plain)}
    scripts |= {f"`--save {name}`": bench.script(name, plain) for name in ("points", "density", "cells")}
    for name, kind in inputs.FORMATS.items():
        folder = inputs.write_files(bench.scratch / name, images, files, *kind)
        runs[name], scripts[name] = bench.count(folder), bench.script("count", folder)
    return bench.about(files) | {
        "plain_s": plain_s,
        "seconds": {name: run["seconds"] for name, run in runs.items()},
        "python_s": {name: run["seconds"] for name, run in scripts.items()},
    }


def vendors(bench: Bench) -> Figures:
    samples = {
        name: (bench.data_dir or bench.scratch) / "formats" / file for name, file in VENDOR_FILES.items()
    }
    if not all(sample.exists() for sample in samples.values()):
        return {"not_run": f"it needs `--data_dir`, with {', '.join(VENDOR_FILES.values())} in `formats`"}
    files, options, runs = bench.sizes.vendor_files, ("--channel", "1", "--project", "max"), {}
    for name, sample in samples.items():
        with open_images(sample) as opened:
            images = list(opened)
        own = inputs.write_files(
            bench.scratch / name, [sample], files, sample.suffix, lambda to, file: shutil.copyfile(file, to)
        )
        twins = inputs.write_files(
            bench.scratch / f"{name} as TIFF", images, files * len(images), write=inputs.hyperstack
        )
        runs[name] = {
            "images": len(images),
            "shape": images[0].shape,
            "seconds": bench.count(own, *options)["seconds"],
            "tiff_s": bench.count(twins, *options)["seconds"],
            "python_s": bench.script("count", own, *options)["seconds"],
        }
    return bench.about(files) | {"formats": runs}


def stacks(bench: Bench) -> Figures:
    volume, dots = inputs.simulated_stack()
    recipe = replace(sau_net.RECIPES["tuned"], steps=STEPS_3D)
    sau_net.train([volume], [dots], recipe=recipe).save(bench.scratch / "model")
    in_3d, runs = replace(bench, model=bench.scratch / "model"), []
    for files, tiling in ((bench.sizes.stacks, 1), (1, bench.sizes.stack_tiling)):
        pixels = np.tile(volume, (1, tiling, tiling))
        folder = inputs.write_files(bench.scratch / str(tiling), [pixels], files, write=inputs.z_stack)
        for how, its, options in (("project", bench, ("--project", "max")), ("3d", in_3d, ())):
            run = its.count(folder, *options, repeats=1)
            runs.append(
                {
                    "files": files,
                    "shape": pixels.shape,
                    "how": how,
                    "seconds": run["seconds"],
                    "peak_mb": run["peak_mb"],
                    "python_s": its.script("count", folder, *options, repeats=1)["seconds"],
                }
            )
    return {"model": bench.model_name, "steps": STEPS_3D, "runs": runs}
