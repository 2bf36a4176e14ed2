import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tifffile

import mil_net
from cellcore.annotations import read_regions
from cellcore.images import as_image, encode_png
from mil_net.simulate import simulate_field


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def plate(tmp_path):
    folder = tmp_path / "plate"
    folder.mkdir()
    (folder / "a.png").write_bytes(encode_png(simulate_field("good", 11, colonies=3).image))
    (folder / "empty.png").write_bytes(encode_png(simulate_field("good", 1, colonies=0).image))
    return folder


def test_training_prints_its_scores_and_leaves_logs_and_a_page(training):
    folder, printed = training
    for line in (
        "accuracy: ",
        "AUC: ",
        "recall of bad: ",
        "recall of good: ",
        "95% interval",
        "were not known",
    ):
        assert line in printed
    (logs,) = folder.with_name("model-logs").glob("*/events*")
    assert (logs.parent / "report.html").exists()
    assert json.loads((folder / "model.json").read_text())["record"]["recipe"]["name"] == "tuned"


def test_grading_writes_tables_masks_and_outlines_that_agree(run, training, plate, tmp_path):
    (plate / "broken.png").write_bytes(b"")
    out = tmp_path / "out"
    done = run("grade", plate, "--model", training[0], "--out", out, "--save", "masks,outlines,overlay")
    assert done.exit_code == 1
    graded, broken, empty = rows(out / "grades.csv")
    assert list(graded) == [
        "file",
        "grade",
        "p_bad",
        "p_good",
        "area_px",
        "colonies",
        "percent_bad",
        "percent_good",
        "status",
        "note",
    ]
    assert float(graded[f"p_{graded['grade']}"]) >= 0.5
    assert (broken["status"], broken["grade"], broken["area_px"]) == ("failed", "", "")
    assert list(empty.values())[1:] == ["", "", "", "0", "0", "", "", "ok", "no colony"]

    colonies, mask = rows(out / "colonies.csv"), as_image(out / "masks" / "a.png.png")
    assert {colony["file"] for colony in colonies} == {"a.png"}
    assert sum(int(c["area_px"]) for c in colonies) == int(graded["area_px"]) == np.count_nonzero(mask.pixels)
    assert all(float(colony[f"p_{colony['grade']}"]) >= 0.5 for colony in colonies)
    good = sum(int(colony["area_px"]) for colony in colonies if colony["grade"] == "good")
    assert float(graded["percent_good"]) == pytest.approx(100 * good / int(graded["area_px"]), abs=0.1)
    for suffix in (".geojson", ".zip"):
        regions = read_regions(out / "outlines" / f"a.png{suffix}", mask)
        areas = [part.sum() for _, _, part in regions.masks((slice(None), slice(None)))]
        assert areas == pytest.approx([int(colony["area_px"]) for colony in colonies], rel=0.02)
    assert (out / "overlay" / "a.png.png").exists()
    assert (out / "report.html").exists()


def test_time_points_become_rows_and_no_grade_depends_on_the_others(run, training, plate, tmp_path):
    frames = np.stack([as_image(plate / name).pixels[..., 0] for name in ("empty.png", "a.png")])
    tifffile.imwrite(tmp_path / "film.tif", frames, imagej=True, metadata={"axes": "TYX"})
    run("grade", tmp_path / "film.tif", "--model", training[0], "--out", tmp_path / "film")
    run("grade", plate / "a.png", "--model", training[0], "--out", tmp_path / "alone")
    (first, second), (alone,) = (rows(tmp_path / name / "grades.csv") for name in ("film", "alone"))
    assert (first["time"], first["note"], second["time"]) == ("1", "no colony", "2")
    assert (second["p_good"], second["area_px"]) == (alone["p_good"], alone["area_px"])


def test_grading_loads_no_heavy_library(training, plate, tmp_path):
    heavy = {"tensorflow", "keras", "sklearn", "scipy", "huggingface_hub"}
    code = f"import sys, mil_net.cli as c; c.app(standalone_mode=False); print({heavy} & set(sys.modules))"
    arguments = ["grade", plate, "--model", training[0], "--out", tmp_path / "out"]
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == "set()"


def test_evaluation_points_out_training_images_under_any_name(run, training, colonies, plate, tmp_path):
    shutil.copy(min((colonies / "images" / "bad").iterdir()), plate / "renamed_bad.png")
    (plate / "a.png").rename(plate / "a_good.png")
    (plate / "empty.png").rename(plate / "empty_good.png")
    model = shutil.copytree(training[0], tmp_path / "model")
    done = run("evaluate", plate, "--model", model)
    assert "trained on 1 of these images, such as renamed_bad.png" in done.stderr
    assert "no colony, counted as errors: 1" in done.stdout


def test_the_saved_model_runs_in_plain_tensorflow_on_raw_images(run, training, grader, tmp_path):
    import tensorflow as tf

    assert run("export", training[0], "--out", tmp_path / "saved").exit_code == 0
    fields = [mil_net.read_image(simulate_field("bad", seed, shape=(266, 392)).image) for seed in (0, 1)]
    images = np.stack([grader.take_in(field).image.pixels[..., 0] for field in fields])  # turned upright
    model = tf.saved_model.load(tmp_path / "saved")
    outputs = model.serve(images[..., None].astype(np.float32))
    expected = [list(grader.grade(image).probabilities.values()) for image in images]
    np.testing.assert_allclose(outputs["probabilities"], expected, atol=0.02)
    assert outputs["colony"].shape == outputs["specimen"].shape == (2, 19, 28)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--recipe", "best"], "tuned, paper"),
        (["--epochs", "3"], "has no epochs"),
        (["--pattern", "(?P<well>A)"], "named group or label"),
        (["--pattern", "(?P<group>dish)"], "does not match"),
    ],
)
def test_a_wrong_call_stops_before_training(run, colonies, tmp_path, options, message):
    done = run("train", colonies / "images", "--out", tmp_path / "model", *options)
    assert done.exit_code == 2
    assert message in done.stderr
    assert not any(tmp_path.iterdir())
