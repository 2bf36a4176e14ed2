from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile

import sau_net
from cellcore.errors import InputError
from cellcore.images import Image
from cellcore.model_folder import unpack_weights
from sau_net.card import Calibration
from sau_net.measure.intervals import fit_calibration, interval
from sau_net.simulate import simulate_cells
from sau_net.training.evaluation import matched_pairs

SCENE, DOTS = simulate_cells((203, 250), 100, seed=100)


@pytest.fixture(scope="module")
def counter(model_folder):
    return sau_net.load(model_folder)


@pytest.fixture(scope="module", params=["format 1", "nuclei"])
def either(request, counter):
    return counter if request.param == "format 1" else sau_net.load(request.param)


def with_pixels(value, dtype, count=12):
    image = SCENE.astype(dtype)
    image.flat[np.random.default_rng(0).choice(image.size, count)] = value
    return image


def test_count_density_and_points_agree_with_the_truth(counter):
    result = counter.count(SCENE)
    assert result.count == pytest.approx(100, abs=3)
    assert (result.density.shape, result.note, result.interval) == (SCENE.shape, "", None)
    assert result.density.sum() == pytest.approx(result.count, abs=0.01)
    assert len(result.points) == round(result.count)
    assert matched_pairs(result.points / 2, DOTS / 2) >= 95


@pytest.mark.parametrize(
    "image",
    [
        (SCENE // 16).astype(np.uint8),
        SCENE * 16,
        SCENE + 20000,
        SCENE / 4095e3,
        SCENE.astype(np.int32) - 3000,
        np.dstack([0 * SCENE, SCENE // 2, SCENE]),
        with_pixels(65535, np.uint16),
        with_pixels(np.nan, np.float32),
    ],
    ids=["8-bit", "16-bit", "offset", "float", "signed", "tinted", "hot pixels", "NaN"],
)
def test_one_scene_counts_the_same_however_it_is_stored(either, image):
    assert either.count(image).count == pytest.approx(either.count(SCENE).count, rel=0.02)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng, shape: np.zeros(shape, np.uint8),
        lambda rng, shape: np.full(shape, 0.37),
        lambda rng, shape: rng.normal(500, 12, shape).astype(np.uint16),
        lambda rng, shape: rng.poisson(0.05, shape).astype(np.uint8),
        lambda rng, shape: rng.poisson(np.linspace(200, 400, shape[1]), shape),
        lambda rng, shape: rng.poisson(np.linspace(20000, 40000, shape[1]), shape),
        lambda rng, shape: np.where(rng.random(shape) < 1e-4, 65535, rng.poisson(100, shape)),
    ],
    ids=["black", "flat", "read noise", "stray counts", "uneven light", "bright uneven light", "hot pixels"],
)
def test_an_empty_field_counts_zero(either, make):
    assert either.count(make(np.random.default_rng(0), (600, 700))).count < 0.05


def test_three_cells_on_a_large_noisy_field_count_three(counter):
    assert counter.count(simulate_cells((1400, 1400), 3, noise=0.12, seed=1)[0]).count == pytest.approx(
        3, abs=0.3
    )


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (9, 2)])
def test_an_image_smaller_than_a_cell_counts_zero(either, shape):
    assert either.count(np.full(shape, 7, np.uint8)).count < 0.05


def test_moving_the_tile_grid_barely_changes_the_count(counter):
    assert counter.changed(tile=128).count(SCENE).count == pytest.approx(
        counter.count(SCENE).count, rel=0.005
    )


def test_a_density_map_on_disk_gives_the_same_result(counter, monkeypatch):
    tiled = counter.changed(tile=128)
    expected = tiled.count(SCENE)
    monkeypatch.setattr("sau_net.predict.density.GRID_IN_MEMORY", 0)
    result = tiled.count(SCENE)
    assert not isinstance(result.grid.values, np.ndarray)
    assert np.array_equal(result.density, expected.density)
    assert np.array_equal(result.points, expected.points)


def test_another_magnification_is_matched_by_diameter_or_pixel_size(counter):
    large, scale = cv2.resize(SCENE, None, fx=3, fy=3), counter.card.scale
    by_diameter = counter.count(large, diameter=3 * scale.diameter_px / scale.zoom[-1])
    knowing = counter.changed(
        scale=scale.model_copy(update={"spacing_um": tuple(0.9 / np.array(scale.zoom))})
    )
    assert knowing.count(Image(large[..., None], (0.3, 0.3))).count == pytest.approx(by_diameter.count)
    assert by_diameter.count == pytest.approx(counter.count(SCENE).count, rel=0.02)
    assert matched_pairs(by_diameter.points / 6, (3 * DOTS + 1) / 6) >= 95


@pytest.mark.parametrize("diameter", [0, -4, 1e6, float("nan")])
def test_an_impossible_diameter_is_refused(counter, diameter):
    with pytest.raises(InputError, match="--diameter"):
        counter.count(SCENE, diameter=diameter)


def test_an_image_unlike_the_training_images_gets_a_note_and_no_interval(counter):
    calibrated = counter.changed(calibration=Calibration(width=0.1, largest=200, images=20))
    familiar, inverted = calibrated.count(SCENE), calibrated.count(4095 - SCENE)
    assert familiar.interval[0] < familiar.count < familiar.interval[1]
    assert inverted.interval is None
    assert "unlike the training images" in inverted.note


def test_intervals_hold_the_truth_nine_times_in_ten():
    rng, held = np.random.default_rng(0), []
    for _ in range(2000):
        predicted = rng.uniform(5, 300, 20)
        true = predicted + rng.normal(0, np.sqrt(predicted))
        low, high = interval(fit_calibration(predicted[1:], true[1:]), predicted[0])
        held.append(low <= true[0] <= high)
    assert np.mean(held) == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("padding", [0, np.nan])
def test_padding_round_a_sparse_field_adds_no_cells(counter, padding):
    image = simulate_cells((256, 256), 3, noise=0.05, seed=2)[0].astype(np.float32)
    assert counter.count(
        np.pad(image, ((0, 300), (400, 400)), constant_values=padding)
    ).count == pytest.approx(3, abs=0.3)


def test_the_released_model_format_gives_its_recorded_count(counter):
    image = tifffile.imread(Path(__file__).parents[2] / "examples/images/B01.tif")
    result, barred = counter.count(image, diameter=14), image.copy()
    barred[-14:-10, 20:90] = 4095
    assert (result.count, result.note) == (pytest.approx(54.753, abs=0.01), "")
    assert result.points.mean(axis=0) == pytest.approx([109.16, 129.07], abs=0.05)
    assert counter.count(barred, diameter=14).count == pytest.approx(54.769, abs=0.01)
    assert counter.count(np.pad(image, 20), diameter=14).count == pytest.approx(54.985, abs=0.02)


def test_the_weights_of_the_released_format_still_fit_the_network(counter):
    from sau_net.nn.graph import Runner

    graph = Runner(counter.card)(counter.card, unpack_weights(counter.weights))
    rebuilt = sau_net.Counter(counter.card, counter.weights, graph).count(SCENE)
    assert (rebuilt.count, rebuilt.note) == (pytest.approx(counter.count(SCENE).count, abs=0.01), "")


@pytest.mark.parametrize("cells", [0, 3])
def test_an_empty_or_sparse_field_is_familiar(counter, cells):
    assert counter.count(simulate_cells((512, 512), cells, seed=3)[0]).note == ""


@pytest.mark.parametrize(("noise", "quality"), [(4, 75), (4, 85), (8, 75), (2, 95)])
def test_an_empty_field_saved_as_jpeg_counts_zero(counter, tmp_path, noise, quality):
    blue = np.random.default_rng(0).normal(20, noise, (400, 400)).clip(0).astype(np.uint8)
    cv2.imwrite(
        tmp_path / "a.jpg", np.dstack([blue, 0 * blue, 0 * blue]), [cv2.IMWRITE_JPEG_QUALITY, quality]
    )
    assert counter.count(tmp_path / "a.jpg").count < 0.5
    assert sau_net.load().count(tmp_path / "a.jpg").count < 0.5


def test_a_bright_speck_leaves_distant_cells_counted(counter):
    image = simulate_cells((400, 400), 250, seed=5)[0]
    specked = cv2.circle(image.copy(), (60, 60), 12, 40000, cv2.FILLED)
    far = np.s_[200:]
    for model in (counter, sau_net.load()):
        assert model.count(specked).density[far].sum() == pytest.approx(
            model.count(image).density[far].sum(), rel=0.04
        )


@pytest.mark.parametrize(
    "fields",
    [
        {"tile": 50},
        {"tile_margin": -8},
        {"tiles": 256},
        {"channels": 3},
        {"classes": ("a", "b")},
        {"scale": 2},
    ],
    ids=str,
)
def test_a_change_that_would_break_a_counter_is_refused(counter, fields):
    with pytest.raises(InputError, match=next(iter(fields))):
        counter.changed(**fields)


def test_reading_options_and_regions_are_taken_by_count(counter):
    stack = np.stack([0 * SCENE, SCENE])
    result = counter.count(stack, axes="CYX", channel=2, spacing_um=0.5, regions=[(0, 0, 203, 125)])
    assert (result.count, result.image.spacing_um) == (counter.count(SCENE).count, (0.5, 0.5))
    assert list(result.region_counts.values()) == pytest.approx([(DOTS[:, 1] < 124.5).sum()], abs=2)


def test_progress_goes_to_the_callback_and_nothing_to_the_terminal(model_folder, capfd):
    seen = []
    sau_net.load(model_folder, threads=2).changed(tile=128).count(SCENE, progress=seen.append)
    assert [step.done for step in seen] == list(range(seen[0].total + 1)) and seen[0].total > 1
    assert capfd.readouterr() == ("", "")


def test_empty_fields_do_not_narrow_an_interval():
    true = np.arange(50.0, 62)
    predicted = true + np.linspace(-6, 6, 12)
    with_empty = fit_calibration(*(np.pad(counts, (0, 200)) for counts in (predicted, true)))
    assert with_empty == fit_calibration(predicted, true)


def test_past_the_calibrated_counts_an_interval_keeps_its_relative_width():
    calibration = Calibration(width=0.3, largest=100, images=20)
    assert interval(calibration, 100_000)[1] / 100_000 == pytest.approx(
        interval(calibration, 100)[1] / 100, rel=0.002
    )


def test_named_channels_are_taken_in_the_models_order_and_other_names_are_refused(counter):
    card = counter.card.model_copy(update={"channels": 2, "channel_names": ("DAPI", "GFP")})
    two, pixels = sau_net.Counter(card, b"", None), np.dstack([0 * SCENE, SCENE])
    assert np.array_equal(two.read(Image(pixels, channel_names=("GFP", "DAPI")))[0].pixels[..., 0], SCENE)
    with pytest.raises(InputError, match="Cy5"):
        two.read(Image(pixels, channel_names=("Cy5", "DAPI")))
