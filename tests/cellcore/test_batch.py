import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

from cellcore.batch import run_batch, threads
from cellcore.batch.folder import open_results
from cellcore.batch.journal import Journal
from cellcore.errors import InputError
from mil_net.cli import app as grading
from tests.cellcore.fake_job import FAILS, AboveLevel, Bench, FirstPixel, read_table


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    for number in (1, 2, 10):
        bench.add(f"f{number}.tif", number)
    return bench


def unbroken_table(bench):
    other = Bench(bench.images.parent / "other")
    other.out.parent.mkdir()
    other.run(bench.images)
    return (other.out / "counts.csv").read_bytes()


def in_a_process(script, bench):
    call = [sys.executable, "-B", "-c", script, bench.images.parent]
    return subprocess.run(call, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_a_run_writes_a_sorted_table_a_report_and_its_record(bench):
    assert bench.run() == 0
    assert (bench.out / "counts.csv").read_text().splitlines() == [
        "file,count,status,note",
        "f1.tif,1.00,ok,",
        "f2.tif,2.00,ok,",
        "f10.tif,10.00,ok,",
    ]
    record = json.loads((bench.out / "run.json").read_text())
    assert (record["model"]["fingerprint"], record["options"]["scale"], record["finished"]) == ("m", 1, True)
    assert "f10.tif" in (bench.out / "report.html").read_text(encoding="utf-8")


def test_a_bad_file_and_a_bad_time_point_each_fail_alone_and_are_tried_again(bench):
    (bench.images / "broken.tif").write_bytes(b"II*\0 no image")
    bench.add("movie.tif", 5, FAILS, 7)
    assert bench.run() == 1
    rows = read_table(bench.out / "counts.csv")
    assert (rows[0]["file"], rows[0]["count"], rows[0]["status"]) == ("broken.tif", "", "failed")
    assert rows[0]["note"]
    assert [(row["time"], row["count"], row["note"]) for row in rows[-3:]] == [
        ("1", "5.00", ""),
        ("2", "", "too bright"),
        ("3", "7.00", ""),
    ]
    bench.worked_on()
    assert bench.run() == 1
    assert bench.worked_on() == ["movie.tif_t002"]
    assert read_table(bench.out / "counts.csv") == rows


def test_the_status_is_two_when_nothing_could_be_done(bench):
    assert bench.run(bench.add("bright.tif", FAILS)) == 2


def test_a_rerun_does_only_new_and_changed_files_and_those_whose_outputs_are_gone(bench):
    bench.run()
    bench.worked_on()
    bench.add("f3.tif", 3)
    os.utime(bench.add("f2.tif", 20), (1, 1))
    (bench.out / "points/f10.tif.csv").unlink()
    bench.run()
    assert bench.worked_on() == ["f10.tif", "f2.tif", "f3.tif"]
    assert bench.counts() == {"f1.tif": "1.00", "f2.tif": "20.00", "f3.tif": "3.00", "f10.tif": "10.00"}


@pytest.mark.parametrize("side", [8, 700])
def test_files_of_one_size_and_time_that_swap_their_names_are_done_again(bench, side):
    paths = [bench.images / name for name in ("a.tif", "b.tif")]
    for values in ((3, 4), (4, 3)):
        for path, value in zip(paths, values, strict=True):
            tifffile.imwrite(path, np.full((side, side), value, np.uint8))
            os.utime(path, (1, 1))
        bench.run(*paths)
    assert bench.counts() == {"a.tif": "4.00", "b.tif": "3.00"}


def test_an_image_is_done_again_when_a_companion_appears_changes_or_goes(bench, tmp_path, monkeypatch):
    monkeypatch.setattr(FirstPixel, "companions", lambda _, source: list(tmp_path.glob(f"{source.name}.*")))
    dots = tmp_path / "f2.tif.csv"
    bench.run()
    bench.worked_on()
    for change in (lambda: dots.write_text("a"), lambda: dots.write_text("b"), dots.unlink):
        change()
        bench.run()
        bench.run()
        assert bench.worked_on() == ["f2.tif"]


def test_a_deleted_image_loses_its_row_and_outputs_but_one_not_named_again_keeps_them(bench):
    bench.run()
    (bench.images / "f2.tif").unlink()
    bench.run(bench.add("f3.tif", 3))
    assert list(bench.counts()) == ["f1.tif", "f3.tif", "f10.tif"]
    assert not (bench.out / "points/f2.tif.csv").exists()


def test_another_folder_with_the_same_names_does_not_replace_the_results(bench, tmp_path):
    bench.run()
    day2 = Bench(tmp_path / "day2")
    for path in bench.images.iterdir():
        os.utime(day2.add(path.name, 99), ns=(1, path.stat().st_mtime_ns))
    with pytest.raises(InputError, match=r"other images.*--overwrite"):
        bench.run(day2.images)
    assert bench.counts()["f1.tif"] == "1.00"


def test_a_moved_folder_is_not_counted_again(bench, tmp_path):
    bench.run()
    bench.worked_on()
    assert bench.run(bench.images.rename(tmp_path / "moved")) == 0
    assert bench.worked_on() == []


@pytest.mark.parametrize(
    ("job", "cause"), [({"scale": 2}, "--scale 1 .now 2"), ({"model": "n"}, "another model")]
)
def test_other_settings_need_overwrite_and_leave_no_old_result(bench, job, cause):
    bench.run()
    with pytest.raises(InputError, match=f"{cause}.*--overwrite"):
        bench.run(job=job)
    bench.run(bench.images / "f1.tif", job=job, overwrite=True)
    assert list(bench.counts()) == ["f1.tif"]
    assert [path.name for path in (bench.out / "points").iterdir()] == ["f1.tif.csv"]


def test_saving_more_does_every_image_again_but_saving_less_is_refused(bench):
    bench.run(job={"save": ["a"]})
    bench.worked_on()
    bench.run(bench.images / "f1.tif", job={"save": ["a", "b"]})
    assert len(bench.worked_on()) == len(bench.counts()) == 3
    with pytest.raises(InputError, match="the same --save"):
        bench.run(job={"save": ["b"]})
    with pytest.raises(InputError, match="--overwrite"):
        bench.run(job={"save": ["a", "b", "c"], "scale": 2})


def test_overwrite_counts_a_finished_run_again(bench):
    bench.run()
    bench.worked_on()
    bench.run(overwrite=True)
    assert len(bench.worked_on()) == 3


def test_no_rerun_replaces_or_deletes_an_edited_or_foreign_file(bench):
    (bench.out / "points").mkdir(parents=True)
    foreign, edited = bench.out / "points/f1.tif.csv", bench.out / "points/f2.tif.csv"
    foreign.write_text("mine")
    bench.run()
    edited.write_text("corrected")
    bench.run(job={"scale": 2}, overwrite=True)
    assert (bench.out / "points/f10.tif.csv").read_text() == "x,y\n20.00,0\n"
    bench.run(bench.images / "f10.tif", overwrite=True)
    assert (foreign.read_text(), edited.read_text()) == ("mine", "corrected")


def test_someone_elses_table_stops_the_run_even_with_overwrite(bench):
    bench.out.mkdir()
    (bench.out / "counts.csv").write_text("mine")
    with pytest.raises(InputError, match="left alone"):
        bench.run(overwrite=True)
    assert (bench.out / "counts.csv").read_text() == "mine"


def test_an_edited_table_is_set_aside(bench):
    bench.run()
    (bench.out / "counts.csv").write_text("my notes")
    bench.run()
    bench.run()
    assert (bench.out / "counts.edited.csv").read_text() == "my notes"
    assert len(bench.counts()) == 3


def test_a_table_that_excel_holds_open_loses_no_rows(bench, monkeypatch):
    bench.run()
    bench.add("f3.tif", 3)
    replace = Path.replace

    def locked(self, target):
        if target.name == "counts.csv":
            raise PermissionError(errno.EACCES, "in use")
        return replace(self, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", locked)
        assert bench.run() == 1
    assert len(bench.counts("counts.new.csv")) == 4
    bench.worked_on()
    assert bench.run() == 0
    assert (len(bench.counts()), bench.worked_on()) == (4, [])
    assert not (bench.out / "counts.new.csv").exists()


def test_a_second_run_into_a_busy_folder_is_refused(bench):
    with open_results(bench.out), pytest.raises(InputError, match="in use by another run"):
        bench.run()
    assert bench.run() == 0


@pytest.mark.parametrize("refusal", [OSError(errno.ENOLCK, "No locks available"), NotImplementedError()])
def test_a_file_system_without_locks_still_keeps_two_runs_apart(bench, monkeypatch, refusal):
    monkeypatch.setattr(
        "cellcore.batch.folder.FileLock", Mock(**{"return_value.acquire.side_effect": refusal})
    )
    with open_results(bench.out), pytest.raises(InputError, match=r"in use by another run.*delete"):
        bench.run()
    assert bench.run() == 0


def test_a_program_sees_the_progress_and_can_stop_the_run(bench):
    def cancel(now):
        if now == ("Files", 1, 3):
            raise RuntimeError("cancelled")

    with pytest.raises(RuntimeError, match="cancelled"):
        bench.run(progress=cancel)
    seen = []
    assert bench.run(progress=seen.append) == 0
    assert ("Files", 2, 2) in seen
    assert (bench.out / "counts.csv").read_bytes() == unbroken_table(bench)


def test_results_may_lie_in_the_input_folder(bench):
    bench.out = bench.images
    bench.run()
    bench.add("points/not-an-input.tif", 1)
    bench.run()
    assert len(bench.counts()) == 3


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_killed_run_goes_on_to_the_same_table(bench, overwrite):
    for number in range(40):
        bench.add(f"g{number:02}.tif", number)
    script = (
        "import sys; from tests.cellcore.fake_job import Bench; from cellcore.batch import run;"
        "run.cores = lambda: 0; Bench(sys.argv[1]).run(job={'fatal': 'g39.tif'})"
    )
    assert in_a_process(script, bench).returncode == 9
    bench.worked_on()
    assert bench.run(overwrite=overwrite) == 0
    assert "f1.tif" not in bench.worked_on()
    assert (bench.out / "counts.csv").read_bytes() == unbroken_table(bench)


def test_ctrl_c_leaves_the_rows_so_far_in_the_table(bench, monkeypatch):
    put = Journal.put

    def interrupted(self, *keys, value):
        put(self, *keys, value=value)
        if keys[-1] == "complete":
            signal.raise_signal(signal.SIGINT)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Journal, "put", interrupted)
        bench.run()
    assert bench.counts()
    assert not json.loads((bench.out / "run.json").read_text())["finished"]
    bench.run()
    assert (bench.out / "counts.csv").read_bytes() == unbroken_table(bench)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a process's file size")
@pytest.mark.parametrize(("limit", "job"), [(100, {}), (15_000, {}), (50_000, {"array_bytes": 60_000})])
def test_a_write_that_fails_midway_stops_the_run_and_fails_no_image(bench, limit, job):
    """In the journal's first line, in a later one, and in an image's output."""
    for number in range(40):
        bench.add(f"g{number:02}.tif", number)
    script = (
        "import resource, sys; from tests.cellcore.fake_job import Bench;"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit})); Bench(sys.argv[1]).run(job={job})"
    )
    assert "If the disk is full" in in_a_process(script, bench).stderr
    assert not any(path.read_text().count("failed") for path in bench.out.glob("counts.csv"))
    assert bench.run(job=job) == 0
    assert (bench.out / "counts.csv").read_bytes() == unbroken_table(bench)
    assert not list(bench.out.glob("*.edited.*"))


def test_a_journal_cut_anywhere_keeps_its_whole_lines(tmp_path):
    path = tmp_path / "journal"
    journal = Journal(path)
    journal.save()
    start = path.stat().st_size
    for name in "ab":
        journal.put("written", name, value=[name])
    content = path.read_bytes()
    found = []
    for length in range(start, len(content) + 1):
        path.write_bytes(content[:length])
        found.append("".join(Journal(path).written))
    assert list(dict.fromkeys(found)) == ["", "a", "ab"]


def test_rows_reach_the_table_while_a_slow_image_is_still_running(bench, monkeypatch):
    call, seen = FirstPixel.__call__, []

    def slow(self, image, name):
        for _ in range(300 * (name == "f2.tif")):
            if seen.extend(bench.counts()) or seen:
                break
            threading.Event().wait(0.05)
        return call(self, image, name)

    monkeypatch.setattr(FirstPixel, "__call__", slow)
    monkeypatch.setattr("cellcore.batch.run.REFRESH_S", 0)
    bench.run()
    assert seen


def test_the_engine_gets_all_cores_only_when_files_cannot_fill_them(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 4)
    assert [threads.engine_threads(sizes) for sizes in ([9], [1] * 50, [1] * 50 + [900])] == [0, 1, 0]


@pytest.fixture(scope="module")
def cluster():
    """The address of a scheduler with two worker processes."""
    with pytest.importorskip("distributed").LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
    ) as local:
        yield local.scheduler_address


def test_a_cluster_that_loses_a_worker_gives_the_local_table(bench, cluster):
    for number in range(12):
        bench.add(f"g{number}.tif", number, FAILS)
    assert bench.run(job={"fatal": "g5.tif_t001"}, cluster=cluster) == 1
    assert bench.worked_on().count("g5.tif_t001") == 2
    assert (bench.out / "counts.csv").read_bytes() == unbroken_table(bench)
    assert (bench.out / "points/g5.tif_t001.csv").read_text() == "x,y\n5.00,0\n"


def test_a_level_chosen_from_a_clusters_images_is_the_local_one(bench, cluster):
    job = partial(AboveLevel, bench.log)
    outs = [bench.out / "here", bench.out / "there"]
    for out, where in zip(outs, (None, cluster), strict=True):
        assert run_batch([bench.images], job, out, cluster=where, pattern=r"(?P<well>f\d+)") == 0
    for name in ("counts.csv", "cells.csv", "wells.csv", "calls/f10.tif"):
        assert (outs[0] / name).read_bytes() == (outs[1] / name).read_bytes()


def test_a_worker_with_another_version_stops_the_run(bench, cluster, monkeypatch):
    monkeypatch.setattr("cellcore.batch.run.version", lambda _: "99")
    with pytest.raises(InputError, match="Install the same on all nodes"):
        bench.run(cluster=cluster)


def test_grading_on_a_cluster_writes_the_same_files(cluster, tmp_path):
    fixture = Path(__file__).parents[1] / "fixtures" / "grading-v1"
    images = [shutil.copy(fixture / "field.png", tmp_path / name) for name in ("a.png", "b.png", "c.png")]
    written = []
    for out, where in ((tmp_path / "here", []), (tmp_path / "there", ["--cluster", cluster])):
        call = ["grade", *images, "--model", fixture / "tuned", "--out", out, "--save", "masks", *where]
        assert CliRunner().invoke(grading, list(map(str, call)), catch_exceptions=False).exit_code == 0
        written.append({path.name: path.read_bytes() for path in (*out.glob("*.csv"), *out.glob("masks/*"))})
    assert len(written[0]) == 5
    assert written[0] == written[1]
