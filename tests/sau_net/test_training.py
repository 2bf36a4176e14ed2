from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sau_net
from cellcore.annotations import Dots, DottedImage, as_regions
from cellcore.digest import digest
from cellcore.errors import InputError
from cellcore.flaws import draw_flaw
from cellcore.images import Image, as_image
from sau_net.nn import for_this_device
from sau_net.predict.grid import ray_directions
from sau_net.recipes import PAPER, TUNED
from sau_net.simulate import simulate_cells
from sau_net.training import planning
from sau_net.training.augment import flipped_and_turned
from sau_net.training.crops import Crops
from sau_net.training.examples import Lessons, example_of, in_regions
from sau_net.training.inputs import as_dotted
from sau_net.training.start import inherited

PLAIN = replace(TUNED.augmentation, empty=0, flawed=0, blur_px=0)


def plan(dotted, recipe, starts=()):
    dotted = planning.alike(dotted)
    card = planning.plan(dotted, recipe, starts, 0).card
    return card, [example_of(entry, card) for entry in dotted]


def fields(count=4, first=0, **options):
    made = [simulate_cells(seed=seed, **options) for seed in range(first, first + count)]
    return [DottedImage(f"field {k}", as_image(image), Dots(dots)) for k, (image, dots) in enumerate(made)]


@pytest.mark.parametrize("diameter", [8, 24, 50])
def test_cell_size_comes_from_the_data(diameter):
    card, _ = plan(fields(2, shape=(8 * diameter,) * 2, cells=15, diameter_px=diameter), TUNED)
    assert card.scale.diameter_px / card.scale.zoom[0] == pytest.approx(diameter, rel=0.2)
    assert card.scale.diameter_px < 1.2 * TUNED.diameter_px


def test_training_images_of_two_magnifications_are_brought_to_one():
    mixed = [
        replace(entry, image=Image(entry.image.pixels, (12 / size,) * 2))
        for size in (20, 40)
        for entry in fields(1, shape=(8 * size,) * 2, cells=15, diameter_px=size)
    ]
    fine, coarse = (example.zoom for example in plan(mixed, TUNED)[1])
    assert fine == pytest.approx(2 * coarse)


def test_in_a_mix_of_unknown_magnifications_the_small_cells_stay_countable():
    mixed = [e for size in (12, 48, 48) for e in fields(1, shape=(8 * size,) * 2, cells=15, diameter_px=size)]
    assert 5 < 12 * plan(mixed, TUNED)[0].scale.zoom[0] < 8


def test_pixel_sizes_that_the_cells_contradict_are_not_used():
    sized = [
        replace(entry, image=Image(entry.image.pixels, (step, step)))
        for entry, step in zip(fields(3), (0.16, 1, 1), strict=True)
    ]
    assert len({example.zoom[0] for example in plan(sized, TUNED)[1]}) == 1


def test_dots_that_all_miss_the_regions_are_refused():
    with pytest.raises(InputError, match="No dot lies inside"):
        sau_net.train([np.zeros((128, 128))], [np.array([[90.0, 90]])], [[(0, 0, 20, 20)]])


def test_calibration_checks_before_training_that_enough_images_have_dots_in_their_regions():
    made = fields(10, first=500)
    boxes = [[(0, 0, 1, 1)] if k < 2 else None for k in range(10)]
    with pytest.raises(InputError, match="Dot 1 more"):
        sau_net.train([e.image for e in made], [e.dots for e in made], boxes, calibrate=True)


def test_images_that_the_starting_model_saw_never_calibrate(model_folder):
    made, first = fields(10, first=500), sau_net.load(model_folder)
    seen = first.changed(trained_on=tuple(digest(entry.image) for entry in made[:2]))
    with pytest.raises(InputError, match="Dot 1 more"):
        sau_net.train(made, start_from=seen, calibrate=True)


@pytest.mark.parametrize(
    "recipe", [replace(TUNED, augmentation=PLAIN), replace(PAPER, batch=4, crop=64)], ids=["tuned", "paper"]
)
def test_a_batch_depends_only_on_seed_and_step_and_keeps_density_on_its_cells(recipe):
    card, examples = plan(fields(cells=12, diameter_px=20), recipe)
    images, (targets,) = Crops(Lessons(examples), card, recipe, seed=1)(7)
    assert np.array_equal(images, Crops(Lessons(examples), card, recipe, seed=1)(7)[0], equal_nan=True)
    assert not np.array_equal(images, Crops(Lessons(examples), card, recipe, seed=2)(7)[0], equal_nan=True)
    stride, density = recipe.architecture.stride, targets[..., 0] * targets[..., 1]
    under_dots = images[:, ::stride, ::stride, 0][density > 0.7 * density.max()]
    assert np.nanquantile(under_dots, 0.1) > np.nanmedian(images) + 0.3 * examples[0].contrast


def test_only_regions_have_weight_in_the_loss():
    (entry,) = fields(1, shape=(600, 600), cells=40)
    pixels = entry.image.pixels.copy()
    pixels[46:174, 396:524] += 30000  # marks the region in the crops
    entry = replace(entry, image=Image(pixels), regions=as_regions([(50, 400, 170, 520)], entry.image))
    recipe = replace(TUNED, batch=32, diameter_px=None, augmentation=PLAIN)
    card, (example,) = plan([entry], recipe)
    example = replace(example, levels=np.float32([[0], [1000]]), contrast=1)
    images, (targets,) = Crops(Lessons([example]), card, recipe, 0)(0)
    assert targets[..., -1].mean() > 0.25
    assert images[:, ::2, ::2, 0][targets[..., -1] > 0].min() > 10


def test_a_rare_class_is_in_many_crops():
    (entry,) = fields(1, shape=(900, 900), cells=900)
    entry = replace(entry, dots=Dots(entry.dots.points, ("rare",) * 2 + ("common",) * 898))
    recipe = replace(TUNED, batch=100, augmentation=PLAIN)
    card, examples = plan([entry], recipe)
    (targets,) = Crops(Lessons(examples), card, recipe, 0)(0)[1]
    assert np.mean(targets[..., card.classes.index("rare")].sum(axis=(1, 2)) > 0.5) > 0.3


@given(st.integers(0, 99))
def test_radii_turn_with_the_image(seed):
    rays, pixels, radii = 16, np.zeros((41, 41, 1)), np.zeros((1, 1, 17))
    pixels[tuple(np.rint(20 + 18 * ray_directions(rays)[seed % rays]).astype(int))] = radii[
        ..., seed % rays
    ] = 1
    pixels, radii = flipped_and_turned([pixels, radii], np.random.default_rng(seed), rays)
    assert np.argwhere(pixels)[0, :2] == pytest.approx(
        20 + 18 * ray_directions(rays)[radii.argmax()], abs=0.51
    )


@given(st.integers(0, 10**6), st.sampled_from([(32, 32, 1), (17, 60, 3), (4, 24, 24, 2)]), st.floats(1.5, 50))
def test_a_drawn_flaw_leaves_finite_pixels_of_any_shape(seed, shape, cell_px):
    pixels = np.zeros(shape, np.float32)
    assert draw_flaw(pixels, np.random.default_rng(seed), cell_px, 20).shape == shape[-3:-1]
    assert np.isfinite(pixels).all()


@given(st.integers(0, 999))
def test_points_are_in_a_box_when_their_pixel_is(seed):
    points = np.random.default_rng(seed).uniform(-0.49, 1199.49, (50, 2))
    found = in_regions(
        points, as_regions([(300, 500, 900, 1100)], Image(np.zeros((1200, 1200, 1), np.uint8)))
    )
    assert found.tolist() == ((points > (299.5, 499.5)) & (points < (899.5, 1099.5))).all(axis=1).tolist()


def test_fine_tuning_matches_classes_and_channels_by_name_and_starts_the_rest_afresh(model_folder):
    def card(classes, channels):
        named = {"classes": classes, "cells_per_output": (1,) * len(classes), "channel_names": channels}
        return sau_net.load(model_folder).card.model_copy(update=named | {"channels": len(channels)})

    old = {
        "head/kernel": np.float32([[1, 2]]),
        "head/bias": np.float32([3, 4]),
        "stem/kernel": np.float32([[5], [6]]),
    }
    new = inherited(
        old, card(("dead", "live"), ("DAPI", "GFP")), card(("dividing", "live"), ("GFP", "Cy5", "DAPI"))
    )
    assert [new[name].ravel().tolist() for name in old] == [[0, 2], [0, 4], [6, 0, 5]]


def test_a_bright_channel_does_not_set_the_unit_of_a_dim_one():
    (entry,) = fields(1)
    loud = np.random.default_rng(0).normal(30000, 3000, entry.image.pixels.shape)
    (alone,), (both,) = (
        plan([replace(entry, image=Image(np.dstack([entry.image.pixels, *more])))], TUNED)[1]
        for more in ([], [loud])
    )
    assert both.levels[1, 0] == pytest.approx(alone.levels[1, 0], rel=0.3)


def test_a_fourth_channel_is_kept():
    image = np.random.default_rng(0).integers(0, 255, (20, 20, 4), np.uint8)
    assert as_dotted([image], [np.array([[5.0, 5]])])[0].image.channels == 4


def test_a_crop_or_tile_set_by_hand_survives_in_3d():
    recipe = replace(TUNED, crop=24, tile=96).for_axes(3)
    assert (recipe.crop, recipe.tile, recipe.batch) == (24, 96, TUNED.for_axes(3).batch)


@pytest.mark.parametrize(("precision", "batches"), [("float32", (43, 6)), ("mixed_bfloat16", (75, 13))])
def test_the_papers_batch_shrinks_on_a_cpu_and_says_so(capsys, monkeypatch, precision, batches):
    monkeypatch.setattr("sau_net.nn.trainer.device", lambda: "CPU")
    monkeypatch.setattr("sau_net.nn.trainer.quickest_precision", lambda: precision)
    assert (
        for_this_device(PAPER).batch,
        for_this_device(replace(PAPER, batch=15, crop=576)).batch,
    ) == batches
    assert f"{batches[1]} crops in place of 15" in capsys.readouterr().err


def test_volumes_with_unequal_spacing_train_on_the_same_code():
    def volume(seed):
        return simulate_cells((12, 40, 40), 8, diameter_px=9, z_step=2, seed=seed)

    images, dots = zip(*map(volume, range(6)), strict=True)
    counter = sau_net.train(images, dots, steps=200)
    assert counter.card.scale.zoom[0] > counter.card.scale.zoom[1]
    result = counter.count(volume(50)[0])
    assert result.count == pytest.approx(8, abs=1.5)
    assert (result.density.shape, result.points.shape[1]) == ((12, 40, 40), 3)


@pytest.mark.parametrize(
    ("dots", "options", "message"),
    [
        ([np.empty((0, 2))], {}, "no dots"),
        ([], {}, "one entry for each image"),
        ([np.array([[5, 500]])], {}, "image 0"),
        ([np.array([[5, 5]])], {"recipe": "best"}, "tuned"),
        ([np.array([[5, 5]])], {"calibrate": True}, "Dot 8 more"),
    ],
)
def test_a_wrong_call_is_explained(dots, options, message):
    with pytest.raises(InputError, match=message):
        sau_net.train([np.zeros((32, 32))], dots, **options)
