"""A released model opens whole in every later release. Never regenerate these fixtures: add a migration."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mil_net
from cellcore.images import as_image
from mil_net.sample import framed

FIXTURE = Path(__file__).parents[1] / "fixtures" / "grading-v1"
RECIPES = ("tuned", "paper")


def images():
    """One for each way through the outlines."""
    field = as_image(FIXTURE / "field.png").pixels[..., 0]
    barred = field.copy()
    barred[350:362, 30:140] = 255
    return {
        "plain": field,
        "large": field.repeat(3, axis=0).repeat(3, axis=1),
        "black border": np.pad(field, 60),
        "full of cells": field[275:380, 335:460],
        "bare dish": field[:190, 270:],
        "scale bar": barred,
    }


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_model_of_format_1_gives_the_results_that_it_always_gave(recipe):
    grader, results = mil_net.load(FIXTURE / recipe), json.loads((FIXTURE / "expected.json").read_bytes())
    for name, image in images().items():
        result, expected = grader.grade(image), results[recipe][name]
        assert (result.grade, result.needs_review) == (expected["grade"], expected["needs_review"]), name
        # 8-bit arithmetic rounds differently from one processor to another.
        assert result.probabilities == pytest.approx(expected["probabilities"], abs=0.01), name
        # The default recipe's outlines now come from the outline network.
        areas = pytest.approx(expected["areas_px"], rel={"paper": 0.02, "tuned": 0.15}[recipe])
        assert [colony.area_px for colony in result.colonies] == areas, name


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_weights_of_format_1_still_fit_the_network(recipe, tmp_path):
    import keras

    grader, field = mil_net.load(FIXTURE / recipe), images()["plain"]
    grader.export(tmp_path / "model.keras", "keras")
    outputs = keras.saving.load_model(tmp_path / "model.keras")(
        framed(field[..., None], grader.card.framing)[None]
    )
    expected = list(grader.grade(field).probabilities.values())
    np.testing.assert_allclose(outputs["probabilities"][0], expected, atol=0.02)


def test_learnt_outlines_of_format_1_still_follow_their_own_map(tmp_path):
    path = shutil.copytree(FIXTURE / "tuned", tmp_path / "model") / "model.json"
    card = json.loads(path.read_bytes())
    card["outline"]["colony"] = {"network_weight": -4, "texture_weight": 0, "texture_offset": 0}
    path.write_text(json.dumps(card | {"clear_lead": 1}))
    result, plain = (mil_net.load(at).grade(images()["plain"]) for at in (path.parent, FIXTURE / "tuned"))
    assert np.mean(result.mask != plain.mask) > 0.7
    assert "borderline" in result.note


def test_a_model_of_format_1_is_saved_as_one_that_grades_the_same(tmp_path):
    old, barred = mil_net.load(FIXTURE / "tuned"), images()["scale bar"]
    old.save(tmp_path / "model")
    assert json.loads((tmp_path / "model" / "model.json").read_bytes())["format_version"] == 2
    assert mil_net.load(tmp_path / "model").grade(barred).probabilities == old.grade(barred).probabilities


@pytest.mark.parametrize("border", [0, 255])
def test_a_blank_border_round_a_noisy_field_leaves_its_colonies_as_they_are(border):
    grader, field = mil_net.load(FIXTURE / "tuned"), images()["plain"]
    noisy = (field + np.random.default_rng(0).normal(0, 3, field.shape)).clip(1, 254).astype(np.uint8)
    plain, bordered = (
        [colony.area_px for colony in grader.grade(image).colonies]
        for image in (noisy, np.pad(noisy, 40, constant_values=border))
    )
    assert len(plain) == 2 and bordered == pytest.approx(plain, rel=0.08)
