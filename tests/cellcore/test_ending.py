import json
import shutil
import tracemalloc
from functools import partial

import numpy as np
import pytest

from cellcore.batch import run_batch
from tests.cellcore.fake_job import FAILS, AboveLevel, Bench, read_table

WELL = r"(?P<well>[A-P]\d+)"


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    for number, value in enumerate((10, 20, 60), 1):
        bench.add(f"A{number}.tif", value)
    return bench


def run(bench, job=None, **options):
    return run_batch([bench.images], partial(AboveLevel, bench.log, **job or {}), bench.out, **options)


def calls(bench):
    return [row["positive"] for row in read_table(bench.out / "counts.csv")]


def written(out):
    return {path.name: path.read_bytes() for path in (*out.glob("*.csv"), *out.glob("calls/*"))}


def test_rows_big_tables_and_files_follow_from_all_images_together(bench):
    bench.add("A4.tif", FAILS)
    assert run(bench, pattern=WELL) == 1
    assert calls(bench) == ["0", "0", "2", ""]
    cells = (bench.out / "cells.csv").read_text().split()
    assert (cells[0], cells[1], cells[-1], len(cells)) == (
        "file,well,value,call",
        "A1.tif,A1,10,0",
        "A3.tif,A3,60,1",
        7,
    )
    assert (bench.out / "calls/A3.tif").read_text() == "60 2"
    assert json.loads((bench.out / "run.json").read_text())["level"] == 30


def test_an_extended_run_equals_an_unbroken_one_and_counts_only_the_new(bench):
    run(bench)
    bench.worked_on()
    bench.add("A4.tif", 250)
    (bench.images / "A1.tif").unlink()
    run(bench)
    assert (bench.worked_on(), calls(bench)) == (["A4.tif"], ["0", "0", "2"])
    assert len(list(bench.out.glob(".run/arrays/*"))) == 3
    extended, bench.out = written(bench.out), bench.out.with_name("unbroken")
    run(bench)
    assert extended == written(bench.out)


def test_a_new_level_or_new_controls_count_nothing_again(bench, tmp_path):
    run(bench)
    bench.worked_on()
    run(bench, {"level": 5})
    assert calls(bench) == ["2", "2", "2"]
    assert json.loads((bench.out / "run.json").read_text())["options"]["level"] == 5
    (tmp_path / "layout.csv").write_text("well,condition,control\nA1,a,negative\nA2,b,\nA3,b,")
    run(bench, pattern=WELL, layout=tmp_path / "layout.csv")
    assert (bench.worked_on(), calls(bench)) == ([], ["0", "2", "2"])


def test_an_edited_file_from_the_end_of_a_run_is_kept(bench):
    run(bench)
    (bench.out / "calls/A1.tif").write_text("mine")
    run(bench, {"level": 5}, overwrite=True)
    assert [(bench.out / f"calls/A{n}.tif").read_text() for n in (1, 2)] == ["mine", "20 2"]


def test_an_image_whose_arrays_are_lost_is_done_again(bench):
    run(bench)
    before = written(bench.out)
    shutil.rmtree(bench.out / ".run/arrays")
    assert (run(bench), written(bench.out)) == (0, before)
    next(bench.out.glob(".run/arrays/*")).write_bytes(b"")  # as a power cut may leave it
    bench.worked_on()
    assert (run(bench), written(bench.out), len(bench.worked_on())) == (0, before, 1)


def test_an_image_that_fails_at_the_end_fails_alone_and_is_tried_again(bench, monkeypatch):
    final = AboveLevel.final
    with monkeypatch.context() as patch:
        patch.setattr(
            AboveLevel, "final", lambda level, done: final(level, done if done.name != "A1.tif" else None)
        )
        assert run(bench) == 1
    assert calls(bench) == ["", "0", "2"]
    bench.worked_on()
    assert (run(bench), bench.worked_on()) == (0, ["A1.tif"])


def test_memory_does_not_grow_with_the_cells_of_a_run(bench):
    for number in range(4, 41):
        bench.add(f"A{number}.tif", number)
    run(bench)  # imports what a run needs
    tracemalloc.start()
    run(bench, {"cells": 5000}, overwrite=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len((bench.out / "cells.csv").read_bytes().split()) == 1 + 40 * 5000
    assert peak < 40 * 5000 * np.dtype(float).itemsize
