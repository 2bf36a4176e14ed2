from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

import sau_net
from cellcore.digest import digest
from experiments.starter import data, optics
from experiments.starter.build import RECIPES
from experiments.starter.pieces import training_pieces
from sau_net.measure.notes import doubts
from sau_net.simulate import simulate_cells

EXAMPLES = Path(__file__).parents[2] / "examples"
FIELD = simulate_cells((500, 600), 120, diameter_px=24, seed=3)[0].astype(np.float32)


@pytest.fixture(scope="module")
def nuclei():
    return sau_net.load()


def drawn(draw, *where, value, **how):
    return FIELD + value * cv2.GaussianBlur(
        draw(np.zeros(FIELD.shape, "u1"), *where, **how) / 255, (0, 0), 0.7
    )


def test_the_examples_are_counted_inside_their_intervals(nuclei):
    scores = sau_net.evaluate(nuclei, EXAMPLES / "images", EXAMPLES / "dots")
    assert scores.predicted == pytest.approx(scores.true, rel=0.08)
    assert all(
        r.interval[0] <= true <= r.interval[1] for r, true in zip(scores.results, scores.true, strict=True)
    )


@pytest.mark.parametrize("diameter", [6, 12, 25, 60, 120, 200])
def test_the_size_of_nuclei_is_found_and_they_are_outlined(nuclei, diameter):
    result = nuclei.count(simulate_cells((10 * diameter,) * 2, 25, diameter_px=diameter)[0])
    assert (result.count, result.note) == (pytest.approx(25, rel=0.1), "")
    assert result.diameter_px == pytest.approx(diameter, rel=0.35)
    assert np.median(result.cells["diameter_px"]) == pytest.approx(diameter, rel=0.2)


def test_a_given_diameter_is_the_one_used_and_a_wrong_pixel_size_is_not(nuclei):
    assert nuclei.count(FIELD, 20).diameter_px == pytest.approx(20)
    assert nuclei.count(FIELD, spacing_um=0.02).count == nuclei.count(FIELD).count


def test_an_empty_field_takes_its_size_from_the_pixels_and_then_from_the_model(nuclei):
    empty = np.random.default_rng(0).poisson(300, (520, 696))
    results = nuclei.count(empty, spacing_um=0.25), nuclei.count(empty)
    assert [(r.count, r.diameter_px, r.note) for r in results] == [
        pytest.approx((0, d, ""), abs=0.05) for d in (44, 28)
    ]


@pytest.mark.parametrize(
    "spoilt",
    [
        drawn(cv2.line, (20, 30), (550, 400), 255, 6, value=50000),
        drawn(cv2.circle, (300, 250), 40, 255, -1, value=60000),
        drawn(cv2.putText, "t = 12:30", (20, 50), 0, 1.2, 255, 2, value=3000),
        np.where(np.arange(600) == 300, 65535, FIELD),
        200 + (FIELD - 200) * np.where(np.arange(600) < 300, 1, 0.15),
        np.pad(FIELD, 12, constant_values=900),
    ],
    ids=["fibre", "speck", "text", "stuck column", "dim half", "frame"],
)
def test_an_everyday_flaw_barely_changes_the_count(nuclei, spoilt):
    assert nuclei.count(spoilt).count == pytest.approx(nuclei.count(FIELD).count, rel=0.06)


def test_what_was_not_imaged_holds_no_cells(nuclei):
    valid = np.broadcast_to(np.arange(600) < 300, FIELD.shape)
    result = nuclei.count(sau_net.Image(FIELD[..., None], valid=valid))
    assert result.count == pytest.approx(nuclei.count(FIELD[:, :300]).count, rel=0.04)


def test_the_count_of_a_large_image_does_not_rest_on_the_tile_grid(nuclei):
    large = np.tile(FIELD, (3, 3))
    assert nuclei.changed(tile=200).count(large).count == pytest.approx(nuclei.count(large).count, rel=0.003)


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("blank", lambda field: 0 * field + 4095),
        ("out of focus", lambda field: cv2.GaussianBlur(field, (0, 0), 10) + FIELD[::-1] % 9),
        ("too noisy", lambda field: np.random.default_rng(0).normal(field, 2000)),
    ],
)
def test_a_note_names_its_cause_and_the_row_stays(nuclei, kind, spoil):
    result = nuclei.count(spoil(FIELD))
    assert ([note.kind for note in result.notes], result.interval) == ([kind], None)
    assert result.note.startswith(kind) and result.count >= 0


def test_the_likeliest_fault_is_the_one_named(nuclei):
    seen, surveyed = nuclei.predict(nuclei.read(FIELD)[0])
    conditions = {"fine": 0.3, "blurred": 0.2, "noisy": 0.1, "saturated": 0.4}
    assert [note.kind for note in doubts(nuclei.card, seen, replace(surveyed, conditions=conditions))] == [
        "saturated"
    ]


@pytest.mark.parametrize(("side", "noise", "padding"), [(1400, 0.12, 0), (256, 0.05, 400)])
def test_the_row_of_a_nearly_empty_noisy_field_is_honest(nuclei, side, noise, padding):
    result = nuclei.count(np.pad(simulate_cells((side, side), 3, noise=noise, seed=1)[0], padding))
    assert result.doubtful or result.interval[0] <= 3 <= result.interval[1]


def test_nuclei_in_one_colour_count_as_in_grey(nuclei):
    blue = np.dstack([0 * FIELD, 0 * FIELD, FIELD])
    assert (nuclei.count(blue).count, nuclei.count(blue).note) == (
        pytest.approx(nuclei.count(FIELD).count, abs=0.1),
        "",
    )


def test_scattered_missing_pixels_do_not_grow_into_gaps(nuclei):
    holed = np.where(np.random.default_rng(0).random(FIELD.shape) < 0.15, np.nan, FIELD)
    assert nuclei.count(holed).count == pytest.approx(nuclei.count(FIELD).count, rel=0.03)


def test_unstained_cells_are_counted_by_cells_and_nuclei_points_to_it(nuclei):
    fields = [
        f for f in optics.simulated_fields("cells", 8, seed=99) if f.set.look == "light" and f.count > 20
    ]
    counts = np.array([(sau_net.load("cells").count(field.image).count, field.count) for field in fields])
    assert np.median(counts[:, 0] / counts[:, 1]) == pytest.approx(1, abs=0.15)
    assert np.mean(["--model cells" in nuclei.count(field.image).note for field in fields]) > 0.7


@pytest.mark.parametrize("name", sau_net.BUNDLED)
def test_a_bundled_model_is_small_takes_grey_and_colour_and_is_saved_whole(name, tmp_path):
    sau_net.load(name).save(tmp_path / "copy")
    copy = sau_net.load(tmp_path / "copy")
    assert sum(file.stat().st_size for file in (tmp_path / "copy").iterdir()) < 5e6
    assert copy.count(np.dstack([FIELD] * 3)).count == pytest.approx(
        sau_net.load(name).count(FIELD).count, rel=1e-3
    )


def test_adapt_refuses_a_model_that_it_would_harm(nuclei):
    with pytest.raises(sau_net.InputError, match="paper recipe"):
        nuclei.adapt([FIELD])


@pytest.mark.parametrize("part", RECIPES)
def test_training_pieces_fit_their_crop_and_have_their_dots_on_cells(part):
    fields = optics.simulated_fields("nuclei", 2, 0) + optics.simulated_fields("cells", 3, 0)
    pieces = training_pieces(fields, part, RECIPES[part], 12, 30, 0)
    assert all(
        max(p.covered.shape) <= RECIPES[part].crop and p.pixels.shape[:2] == p.covered.shape for p in pieces
    )
    if part != "surveyor":
        under = np.concatenate([p.covered[tuple(np.rint(p.points.clip(0)).astype(int).T)] for p in pieces])
        assert np.mean(under > 127) > 0.95


@pytest.mark.data
def test_the_test_fields_were_never_trained_on_and_are_counted_well(nuclei, cell_data):
    training, test = data.split(data.load_set(cell_data, next(s for s in data.SETS if s.folder == "bbbc039")))
    seen = [
        {digest(field.image) for field in part} & set(nuclei.card.trained_on) for part in (training, test)
    ]
    assert [len(part) for part in seen] == [20, 0]
    assert np.mean([abs(nuclei.count(field.image).count - field.count) for field in test]) < 4
