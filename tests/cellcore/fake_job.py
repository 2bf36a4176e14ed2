"""A job whose count is an image's first pixel, and helpers to run it."""

import csv
import os
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

from cellcore.batch import Ending, Final, Job, Outcome, Tables, run_batch
from cellcore.errors import InputError
from cellcore.report import Overlay

FAILS, DOUBTFUL = 255, 254


class FirstPixel(Job):
    """Logs each image to `log`. The first process to meet the image `fatal` dies on the spot."""

    def __init__(self, log, threads, *, model="m", scale=1, fatal=None, classes=(), save=(), array_bytes=0):
        self.model = self.fingerprint = model
        self.options = {"scale": scale, "save": list(save)}
        parts = ("class",) * bool(classes)
        self.tables = Tables(
            table="counts.csv", columns=(*parts, "count"), measure="count", adds_up=True, parts=parts
        )
        self.log, self.fatal, self.classes, self.array_bytes = log, fatal, classes, array_bytes

    def __call__(self, image, name):
        first_time = name not in done(self.log)
        with self.log.open("a", encoding="utf-8") as log:
            log.write(f"{name}\n")
        if name == self.fatal and first_time:
            os._exit(9)
        value = int(image.pixels[0, 0, 0])
        if value == FAILS:
            raise InputError("too bright")
        count = f"{value * self.options['scale']:.2f}"
        arrays = {f"arrays/{name}": np.zeros(self.array_bytes, np.uint8).tofile} if self.array_bytes else {}
        return Outcome(
            rows=[{"class": label, "count": count} for label in self.classes or [None]],
            doubtful=value == DOUBTFUL,
            note="odd" * (value == DOUBTFUL),
            files={f"points/{name}.csv": f"x,y\n{count},0\n".encode(), **arrays},
            overlay=lambda: Overlay(image, points=np.array([[2.0, 5.0]])),
        )


class AboveLevel(FirstPixel):
    """Every cell is as bright as the first pixel. The level is the mean of the controls, or of all."""

    def __init__(self, log, threads, *, level=None, cells=2, **options):
        super().__init__(log, threads, **options)
        self.tables = replace(self.tables, columns=("count", "positive"), big_tables=("cells.csv",))
        self.final_options, self.cells = {"level": level}, cells

    def __call__(self, image, name):
        values = np.full(self.cells, image.pixels[0, 0, 0], float)
        return replace(super().__call__(image, name), arrays={"values": values})

    def finish(self, images):
        controls = [image for image in images if image.negative_control] or images
        level = self.final_options["level"] or np.mean([one.arrays()["values"][0] for one in controls])
        return Ending(
            final=partial(AboveLevel.final, level),
            big_columns={"cells.csv": ["value", "call"]},
            facts={"level": level},
        )

    @staticmethod
    def final(level, image):
        values = image.arrays()["values"]
        positive = int((values > level).sum())
        return Final(
            rows=[{**image.rows[0], "positive": positive}],
            big_rows={"cells.csv": {"value": values, "call": values > level}},
            files={f"calls/{image.name}": f"{image.image().pixels[0, 0, 0]} {positive}".encode()},
        )


def done(log):
    return log.read_text(encoding="utf-8").splitlines() if log.exists() else []


def read_table(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class Bench:
    """A folder of images and a results folder beside it."""

    def __init__(self, folder):
        self.images, self.out, self.log = (Path(folder) / name for name in ("images", "out", "log"))

    def add(self, name, *values):
        """Several values are time points."""
        path = self.images / name
        path.parent.mkdir(parents=True, exist_ok=True)
        frames = np.array(values, np.uint8)[:, None, None] * np.ones((8, 8), np.uint8)
        tifffile.imwrite(path, frames, imagej=True, metadata={"axes": "TYX"})
        return path

    def run(self, *paths, job=None, **options):
        return run_batch(
            paths or [self.images], partial(FirstPixel, self.log, **job or {}), self.out, **options
        )

    def counts(self, table="counts.csv"):
        return {row["file"]: row["count"] for row in read_table(self.out / table)}

    def worked_on(self):
        """The images since the last call."""
        names = sorted(done(self.log))
        self.log.unlink(missing_ok=True)
        return names
