import json
import os
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from typer.testing import CliRunner

from cellcore.annotations import read_dots
from cellcore.images import as_image
from sau_net.cli import app
from sau_net.simulate import simulate_cells
from tests.cellcore.fake_job import read_table

HALVES = np.repeat([[1, 2]], 64, axis=1).repeat(128, axis=0).astype(np.uint8)


@pytest.fixture
def images(tmp_path):
    (tmp_path / "images").mkdir()
    for name, cells in (("a", 10), ("b", 20)):
        tifffile.imwrite(tmp_path / f"images/{name}.tif", simulate_cells(cells=cells, seed=cells)[0])
    return tmp_path / "images"


@pytest.fixture
def count(model_folder, tmp_path):
    def run(*arguments, out="out", status=0):
        call = ["count", *arguments, "--model", model_folder, "--out", tmp_path / out]
        result = CliRunner().invoke(app, list(map(str, call)), catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        return result.stderr if status == 2 else read_table(tmp_path / out / "counts.csv")

    return run


def test_every_saved_file_agrees_with_the_count(count, images, tmp_path):
    rows = count(images, "--save", "points,density,overlay,imagej,qupath,napari")
    assert list(rows[0]) == ["file", "count", "count_low", "count_high", "diameter_px", "status", "note"]
    assert [float(row["count"]) for row in rows] == pytest.approx([10, 20], abs=2)
    total, image = float(rows[1]["count"]), as_image(images / "b.tif")
    assert tifffile.imread(tmp_path / "out/density/b.tif.tif").sum() == pytest.approx(total, abs=0.01)
    assert [len(read_dots(path, image).points) for path in tmp_path.glob("out/points/b.*")] == [
        round(total)
    ] * 4
    assert as_image(tmp_path / "out/overlay/b.tif.png").shape == (512, 512)


@pytest.mark.parametrize(
    ("files", "given"), [(["all.tif"], "all.tif"), (["a_regions.tif", "b_regions.tif"], ".")]
)
def test_regions_beside_the_images_add_up_and_are_not_counted_as_images(count, images, files, given):
    totals = [float(row["count"]) for row in count(images, out="whole")]
    for name in files:
        tifffile.imwrite(images / name, HALVES)
    rows = count(images, "--regions", images / given)
    assert [row["file"] + row["region"] for row in rows] == ["a.tif1", "a.tif2", "b.tif1", "b.tif2"]
    assert np.reshape([float(row["count"]) for row in rows], (2, 2)).sum(axis=1) == pytest.approx(
        totals, abs=0.02
    )


def test_missing_regions_fail_the_image_and_changed_ones_count_it_again(count, images, tmp_path):
    (regions := tmp_path / "regions").mkdir()
    tifffile.imwrite(regions / "a.tif", HALVES)
    assert "has no regions" in count(images, "--regions", regions, status=1)[-1]["note"]
    for name in "ab":
        tifffile.imwrite(regions / f"{name}.tif", HALVES * 0 + 7)
        os.utime(regions / f"{name}.tif", (1, 1))
    assert [row["region"] for row in count(images, "--regions", regions)] == ["7", "7"]


def test_regions_never_come_from_a_namesake_in_another_folder(count, images, tmp_path):
    day1 = images.rename(tmp_path / "day1")
    for label, name in enumerate(["day1/a.tif", "day2/a.tif", "day2/b.tif"], 1):
        (path := tmp_path / "regions" / name).parent.mkdir(parents=True, exist_ok=True)
        tifffile.imwrite(path, HALVES * 0 + label)
    rows = count(day1, "--regions", tmp_path / "regions", status=1)
    assert [(row["region"], row["status"]) for row in rows] == [("1", "ok"), ("", "failed")]


def test_a_marker_is_measured_in_another_channel_than_the_one_counted(count, tmp_path):
    nuclei, dots = simulate_cells(cells=20, seed=3)
    channels = np.stack([np.where((HALVES == 1) & (nuclei > 500), 900, 100).astype(np.uint16), nuclei])
    path = tmp_path / "A1.ome.tif"
    tifffile.imwrite(path, channels, metadata={"axes": "CYX", "Channel": {"Name": ["EdU", "DAPI"]}})
    (row,) = count(path, "--channel", "2", "--positive", "EdU:500", "--pattern", r"(?P<well>A\d)")
    assert float(row["percent_positive"]) == pytest.approx(100 * np.mean(dots[:, 1] < 63.5), abs=8)
    assert read_table(tmp_path / "out/wells.csv")[0]["percent_positive"] == row["percent_positive"]
    assert json.loads((tmp_path / "out/run.json").read_text())["channels_read"] == ["DAPI"]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "The line is the level, 500" in page


def test_the_help_shows_no_python_types():
    assert "<" not in CliRunner().invoke(app, ["count", "--help"]).stdout


@pytest.mark.parametrize(
    "option", [("--save", "dots"), ("--diameter", "0"), ("--positive", "2:"), ("--pattern", "(")]
)
def test_a_wrong_option_is_named_before_anything_is_written(count, images, tmp_path, option):
    assert option[0] in count(images, *option, status=2)
    assert not (tmp_path / "out").exists()


def test_counting_imports_no_slow_library(images, model_folder, tmp_path):
    script = "import sys; from sau_net.cli import app; app(standalone_mode=False); print(*sys.modules)"
    call = [sys.executable, "-c", script, "count", images, "--model", model_folder, "--out", tmp_path / "out"]
    loaded = set(subprocess.run(call, capture_output=True, text=True, check=True).stdout.split())
    assert "onnxruntime" in loaded
    assert not loaded & {
        "tensorflow",
        "keras",
        "scipy",
        "sklearn",
        "matplotlib",
        "zarr",
        "dask",
        "distributed",
        "cellcore.batch.cluster",
        "roifile",
    }
