"""Runs of several conditions that are truly alike, and one level for each run, as `--positive` has it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import sau_net
from cellcore.annotations import read_dots
from experiments.markers.stains import Dye, Nuclei, fluorescence, immunostain
from sau_net import Image, Result, choose_level, read_image

SHARES = (0, 0.03, 0.16, 0.5, 0.95)
BACKGROUNDS = (50, 200, 500, 1200)  # one for each condition
SETS = {"bbbc039": 12, "dsb2018/fluorescence": 24, "open/bitdepth_dapi": 16}  # and the fields of a run
DYES = {  # and whether it is measured in the ring
    "Nuclear, bright": (Dye(1000), False),
    "Nuclear, dim": (Dye(120), False),
    "Nuclear, every cell a little stained": (Dye(1000, negative=100), False),
    "Nuclear, widely varying": (Dye(400, negative=20, spread=0.9), False),
    "Cytoplasmic": (Dye(600, negative=30, over_nucleus=0.6), False),
    "Cytoplasmic, dark nucleus": (Dye(600, negative=30, over_nucleus=0.2), False),
    "Cytoplasmic, dark nucleus, `--ring`": (Dye(600, negative=30, over_nucleus=0.2), True),
}
DAB_DENSITIES = {"DAB, strong": 0.7, "DAB, weak": 0.3}
DAB_SET, DAB_FIELDS = "open/tnbc", 8


class Trial(NamedTuple):
    """One run. Field k is in condition k modulo their number."""

    marker: str
    share: float
    results: list[Result]
    positive: list[np.ndarray]  # the truth, for each field's true nuclei
    channel: str
    ring: bool


def trials(data_dir: Path, seed: int) -> Iterator[Trial]:
    counter, rng = sau_net.load(), np.random.default_rng(seed)
    for name, fields in SETS.items():
        counted = [(counter.count(image), nuclei) for image, nuclei in _fields(data_dir / name, fields, rng)]
        for marker, (dye, ring) in DYES.items():
            for share in SHARES:
                positive = [nuclei.choose(share, rng) for _, nuclei in counted]
                results = []
                for k, (result, nuclei) in enumerate(counted):
                    channel = fluorescence(nuclei, positive[k], dye, BACKGROUNDS[k % len(BACKGROUNDS)], rng)
                    results.append(replace(result, image=Image(channel[..., None])))
                yield Trial(marker, share, results, positive, "1", ring)
    sections = list(_fields(data_dir / DAB_SET, DAB_FIELDS, rng))
    for marker, density in DAB_DENSITIES.items():
        for share in SHARES:
            positive = [nuclei.choose(share, rng) for _, nuclei in sections]
            results = [
                counter.count(immunostain(np.asarray(image.pixels), nuclei, own, density, rng))
                for (image, nuclei), own in zip(sections, positive, strict=True)
            ]
            yield Trial(marker, share, results, positive, "DAB", False)


def errors(trial: Trial) -> list[float]:
    """For each condition, the percentage that was called positive, less the true one."""
    level = choose_level(trial.results, trial.channel, ring=trial.ring)
    assert level
    values = [result.intensities(trial.channel, ring=trial.ring) for result in trial.results]
    calls = [own[np.isfinite(own)] >= level.value for own in values]
    step = len(BACKGROUNDS)
    return [_percent(calls[k::step]) - _percent(trial.positive[k::step]) for k in range(step)]


def ki67(folder: Path) -> dict[str, Any]:
    """Real immunostains, against the classes that their authors gave. All images are one run."""
    counter, paths = sau_net.load(), sorted((folder / "images").iterdir())
    results = [counter.count(path) for path in paths]
    level = choose_level(results, "DAB")
    assert level
    images = {}
    for path, result in zip(paths, results, strict=True):
        dots, alone = (
            read_dots(folder / "dots" / f"{path.stem}.csv", result.image),
            choose_level([result], "DAB"),
        )
        assert alone
        images[path.stem] = {
            "true_cells": len(dots.points),
            "cells": len(result.points),
            "true": _percent([np.array(dots.classes) == "positive"]),
            "called": _percent([result.intensities("DAB") >= level.value]),
            "called_alone": _percent([result.intensities("DAB") >= alone.value]),
        }
    return {"level": level.value, "images": images}


def _fields(folder: Path, count: int, rng: np.random.Generator) -> Iterator[tuple[Image, Nuclei]]:
    paths = sorted((folder / "images").iterdir())
    for index in rng.choice(len(paths), count, replace=False):
        (mask,) = (folder / "masks").glob(f"{paths[index].stem}.*")
        yield read_image(paths[index]), Nuclei(np.asarray(read_image(mask).pixels)[..., 0])


def _percent(calls: Sequence[np.ndarray]) -> float:
    return 100 * float(np.concatenate(calls).mean())
