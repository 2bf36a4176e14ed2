import socket

import cv2
import numpy as np
import pytest

import mil_net
from cellcore.errors import InputError
from cellcore.images import Image
from mil_net.result import BORDERLINE, MAGNIFIED, UNFAMILIAR
from mil_net.simulate import simulate_colonies, simulate_field, simulate_mixed

FIELD = simulate_field("good", 11, colonies=3)


def dice(ours, true):
    return 2 * (ours & true).sum() / (ours.sum() + true.sum())


def test_good_and_bad_colonies_are_outlined_from_labels_alone(grader):
    assert (
        np.mean([dice(grader.grade(field.image).mask, field.mask) for field in simulate_colonies(6, 8)]) > 0.9
    )


def test_new_fields_get_the_grade_that_was_taught(grader):
    good, bad = simulate_colonies(2, 8)
    assert grader.card.record.scores["accuracy"].low > 0.5
    assert grader.grade(good.image).grade == "good"
    assert grader.grade(np.where(bad.mask, bad.image * 0.7, bad.image)).grade == "bad"


def test_each_colony_has_its_area_outline_and_share_at_the_images_size(grader):
    result = grader.grade(cv2.resize(FIELD.image, (1300, 975)))
    assert len(result.colonies) == cv2.connectedComponents(FIELD.mask.astype(np.uint8))[0] - 1 > 1
    assert result.mask.shape == result.soft_mask.shape == (975, 1300)
    assert result.area_px == result.mask.sum()
    assert sum(colony.evidence_share for colony in result.colonies) == pytest.approx(1)
    for colony in result.colonies:
        moments = cv2.moments(colony.outline.astype(np.float32))
        assert moments["m00"] == pytest.approx(colony.area_px, rel=0.03)
        assert (moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]) == pytest.approx(
            colony.centre, abs=1
        )


@pytest.mark.parametrize(
    "empty", [simulate_field("good", 1, colonies=0).image, np.zeros((99, 99)), np.ones((99, 99))]
)
def test_an_empty_field_gets_no_grade(grader, empty):
    result = grader.grade(empty)
    assert (result.grade, result.probabilities, result.note, result.area_px) == (None, {}, "no colony", 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.astype(np.uint16) * 16 + 100,
        lambda image: image / 255,
        lambda image: np.dstack([image] * 3),
        lambda image: np.where(np.arange(image.size).reshape(image.shape) % 20_000, image, np.nan),
    ],
)
def test_a_scene_grades_the_same_however_it_is_stored(grader, change):
    plain, changed = grader.grade(FIELD.image), grader.grade(change(FIELD.image))
    assert changed.probabilities == pytest.approx(plain.probabilities, abs=0.02)
    assert dice(changed.mask, plain.mask) > 0.98


def test_a_scale_bar_is_no_colony_and_changes_no_grade(grader):
    def with_bar(image):
        image = image.copy()
        image[-24:-12, -130:-20] = 255
        return cv2.putText(image, "200 um", (397, 354), cv2.FONT_HERSHEY_SIMPLEX, 0.55, 255, 2, cv2.LINE_AA)

    empty = with_bar(simulate_field("good", 1, colonies=0).image)
    assert grader.grade(empty).note == "no colony"
    plain, barred = grader.grade(FIELD.image), grader.grade(with_bar(FIELD.image))
    assert barred.grade == plain.grade
    assert dice(barred.mask, plain.mask) > 0.98


def darkened(image, masks, labels):
    """As the bad colonies of the training set are."""
    bad = np.any([mask & (label == "bad") for mask, label in zip(masks, labels, strict=True)], axis=0)
    return np.where(bad, image * 0.7, image).astype(np.uint8)


def mixed_field(seed, labels=("good", "bad")):
    image, masks = simulate_mixed(labels, seed)
    return darkened(image, masks, labels), masks


def grades_of(result, masks):
    return [result.colonies[np.bincount(result.labels[mask])[1:].argmax()].grade for mask in masks]


def test_turning_an_image_changes_neither_its_grade_nor_its_areas(grader):
    plain = grader.grade(FIELD.image)
    for view in (np.rot90, np.flipud, np.transpose):
        turned = grader.grade(view(FIELD.image))
        assert turned.probabilities == plain.probabilities
        assert np.array_equal(turned.labels, view(plain.labels))


@pytest.mark.parametrize("label", ["good", "bad"])
def test_more_bare_dish_leaves_the_grade_as_it_was(grader, label):
    image = simulate_field(label, 5, colonies=2)
    image = darkened(image.image, [image.mask], [label])
    dish = np.random.default_rng(0).normal(np.median(image), 2, (len(image), 340))
    assert grader.grade(np.hstack([image, dish])).grade == grader.grade(image).grade == label


def test_each_colony_of_a_mixed_field_has_its_own_grade(grader):
    image, masks = mixed_field(2)
    result = grader.grade(image)
    assert grades_of(result, masks) == ["good", "bad"]
    assert all(colony.probabilities[colony.grade] > 0.5 for colony in result.colonies)
    good = 100 * masks[0].sum() / np.sum(masks)
    assert result.percent_by_grade == pytest.approx({"good": good, "bad": 100 - good}, abs=4)


def test_a_whole_well_is_graded_colony_by_colony_at_the_scale_of_training(colonies, encoder):
    grader, steps = mil_net.train(colonies / "images", spacing_um=1, encoder=encoder), []
    image, _ = mixed_field(2)
    alone, well = (
        grader.grade(x, spacing_um=1, progress=steps.append) for x in (image, np.tile(image, (3, 3)))
    )
    assert not well.needs_review or well.notes == (BORDERLINE,)
    assert sorted(c.grade for c in well.colonies) == ["bad"] * 9 + ["good"] * 9
    assert well.area_um2 == pytest.approx(9 * alone.area_px, rel=0.03)
    assert steps[-1].stage == "Grading fields" and steps[-1].done == steps[-1].total > 4


def test_an_empty_well_gets_no_grade(grader):
    y, x = np.indices((384, 512))
    inside = np.hypot(y - 192, x - 256) < 230
    for seed in range(3):
        image = simulate_field("good", seed, colonies=0).image
        assert grader.grade(np.where(inside, image, image // 8)).note == "no colony"


def test_another_magnification_asks_for_review_and_another_binning_does_not(encoder):
    def seen(pixels, pixel_um):
        return Image(pixels[..., None], (pixel_um, pixel_um))

    fields = [simulate_field("good", seed, shape=(150, 200)).image for seed in range(10)]
    grader = mil_net.train([seen(field, 2) for field in fields], list("ab" * 5), encoder=encoder)
    finer = cv2.resize(fields[0], (800, 600))
    images = [seen(fields[0], 1), seen(fields[0], 4), seen(finer, 0.5), fields[0]]
    assert [MAGNIFIED in grader.grade(image).notes for image in images] == [True, True, False, False]
    notes = mil_net.evaluate(grader, images, list("abab")).notes
    assert [MAGNIFIED.text in note for note in notes] == [True, True, False, False]


def test_a_strange_image_asks_for_review(grader):
    stripes = FIELD.image + FIELD.mask * 30 * np.sin(np.arange(512) / 1.5)
    assert UNFAMILIAR in grader.grade(stripes).notes
    assert grader.grade(stripes).needs_review
    assert UNFAMILIAR not in grader.grade(FIELD.image).notes


def test_labels_that_mean_nothing_give_borderline_grades(encoder):
    images = [simulate_field("good", seed, shape=(150, 200)).image for seed in range(24)]
    grader = mil_net.train(images, list("abc" * 8), encoder=encoder)
    assert grader.card.record.scores["accuracy"].low < 1 / 3
    assert BORDERLINE in grader.grade(FIELD.image).notes
    assert sum(grader.grade(FIELD.image).probabilities.values()) == pytest.approx(1)


def test_training_is_repeatable_and_offline_and_masks_decide_the_outline(encoder, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was opened"))
    fields = simulate_colonies(10, 9)
    images, labels = [field.image for field in fields], [field.label for field in fields]
    dishes = [~field.mask for field in fields[:2]] + [None] * 8
    first, second = (mil_net.train(images, labels, masks=dishes, encoder=encoder, seed=3) for _ in range(2))
    assert first.card == second.card
    assert first.grade(FIELD.image).probabilities == second.grade(FIELD.image).probabilities
    assert dice(first.grade(FIELD.image).mask, ~FIELD.mask) > 0.9


def test_a_stack_or_a_speck_is_refused_with_its_cause(grader):
    with pytest.raises(InputError, match="32 a side"):
        grader.grade(np.ones((8, 800)))
    with pytest.raises(InputError, match="--axes"):
        grader.grade(np.ones((5, 80, 80)))


@pytest.mark.data
@pytest.mark.download
def test_the_real_encoder_grades_simulated_colonies_and_outlines_real_ones(cell_data):
    seen, unseen = simulate_colonies(30, 20), simulate_colonies(20, 21)
    grader = mil_net.train([field.image for field in seen], [field.label for field in seen])
    scores = mil_net.evaluate(
        grader, [field.image for field in unseen], [field.label for field in unseen]
    ).scores
    assert scores["accuracy"].value >= 0.9
    for tile in (cell_data / "hipsc").glob("*_1um.tiff"):
        result = grader.grade(tile)
        assert len(result.colonies) >= 8
        assert UNFAMILIAR in result.notes
