import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tifffile
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from typer.testing import CliRunner

import sau_net
from cellcore.model_folder import unpack_weights
from sau_net.cli import app
from sau_net.simulate import simulate_cells

BRIEF = replace(sau_net.RECIPES["tuned"], steps=20, batch=2, crop=32, correct_bias=False)

OFFLINE = """
import pathlib, sys
from dataclasses import replace
used = []
outward = ("socket.connect", "socket.sendto", "socket.getaddrinfo")
sys.addaudithook(lambda event, _: event in outward and used.append(event))
import mil_net, sau_net
from sau_net.cli import app
images, dots, model, out = sys.argv[1:]
app(["count", images, "--out", out], standalone_mode=False)
assert not {"tensorflow", "keras", "sau_net.training"} & set(sys.modules), "counting imported training"
sau_net.RECIPES["tuned"] = replace(sau_net.RECIPES["tuned"], steps=20, batch=2, crop=32, correct_bias=False)
app(["train", images, "--dots", dots, "--out", model, "--seed", "3"], standalone_mode=False)
# Native code passes the audit hook by, but its sockets show among the open files.
used += [str(fd) for fd in pathlib.Path("/proc/self/fd").glob("*") if int(fd.name) > 2 and fd.is_socket()]
assert not used, used
"""


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    (folder / "images").mkdir()
    (folder / "dots").mkdir()
    for seed in range(9):
        image, dots = simulate_cells((64, 60 + 4 * (seed % 2)), 4 + seed, seed=seed)
        tifffile.imwrite(folder / "images" / f"{seed}.tif", image)
        np.savetxt(folder / "dots" / f"{seed}.csv", dots, "%.2f", ",", header="y,x", comments="")
    return folder


@pytest.fixture(scope="module")
def trained(folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sau_net.RECIPES, "tuned", BRIEF)
        result = run(
            "train", folder / "images", "--dots", folder / "dots", "--out", folder / "model", "--seed", 3
        )
    assert result.exit_code == 0, result.output
    return folder / "model"


def test_training_logs_for_tensorboard_beside_the_model(trained):
    logs = min(trained.with_name("model-logs").iterdir())
    tags = set(EventAccumulator(str(logs)).Reload().Tags()["tensors"])
    assert tags >= {"loss", "learning_rate", "count_error_per_crop", "density_true_and_predicted"}
    assert (logs / "report.html").exists()


def test_another_process_trains_the_same_model_and_opens_no_connection(folder, trained, tmp_path):
    command = [
        sys.executable,
        "-c",
        OFFLINE,
        folder / "images",
        folder / "dots",
        tmp_path / "again",
        tmp_path / "out",
    ]
    process = subprocess.run(command, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    first, second = (unpack_weights(sau_net.load(model).weights) for model in (trained, tmp_path / "again"))
    assert all(np.array_equal(first[name], second[name]) for name in first)


def test_a_failed_training_leaves_the_old_model_whole(folder, trained, monkeypatch):
    before = sau_net.load(trained).fingerprint
    monkeypatch.setattr(
        "sau_net.training.crops.Crops.__call__", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt)
    )
    arguments = ("train", folder / "images", "--dots", folder / "dots", "--out", trained)
    assert (run(*arguments).exit_code, run(*arguments, "--overwrite").exit_code) == (2, 130)
    assert sau_net.load(trained).fingerprint == before


def test_evaluate_scores_and_points_out_training_images(folder, trained):
    result = run("evaluate", folder / "images", "--dots", folder / "dots", "--model", trained)
    assert "true cells per image: 8.00" in result.stdout
    assert "trained on 9 of these" in result.stderr


def test_calibration_scores_each_image_with_a_model_that_has_not_seen_it(folder, model_folder, monkeypatch):
    good, sizes = sau_net.load(model_folder), []

    def fit(self, planned, lessons, *_, **__):
        sizes.append({len(example.cells.points) for example in lessons.examples})
        return good

    monkeypatch.setattr(sau_net.Learner, "_fit", fit)
    counter = sau_net.train(folder / "images", folder / "dots", calibrate=True)
    *folds, final = sizes
    assert sorted(count for fold in folds for count in final - fold) == list(range(4, 13))
    errors = sau_net.evaluate(counter, folder / "images", folder / "dots")
    assert counter.card.scores["cross_validated_mae"] == pytest.approx(errors.mae)
    familiar = [(r.interval, n) for r, n in zip(errors.results, errors.true, strict=True) if not r.note]
    assert len(familiar) > 4 and all(low - 1e-6 <= n <= high + 1e-6 for (low, high), n in familiar)


def test_adapt_takes_a_released_model_and_drops_its_calibration(folder, model_folder, tmp_path):
    calibration = sau_net.fit_calibration(np.arange(1.0, 11), np.arange(2, 12))
    sau_net.load(model_folder).changed(calibration=calibration).save(tmp_path / "model")
    assert (
        run("adapt", folder / "images", "--model", tmp_path / "model", "--out", tmp_path / "new").exit_code
        == 0
    )
    result = sau_net.load(tmp_path / "new").count(folder / "images" / "8.tif")
    assert (result.count, result.interval) == (pytest.approx(12, abs=3), None)
