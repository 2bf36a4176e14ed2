from dataclasses import replace

import numpy as np
import pytest

import sau_net
from cellcore.annotations import Dots, DottedImage, read_regions
from cellcore.errors import InputError
from cellcore.images import Image, as_image, encode_png
from sau_net.nn.fitting import for_this_device
from sau_net.recipes import PAPER, TUNED
from sau_net.simulate import simulate_cells
from sau_net.training.crops import Crops
from sau_net.training.planning import plan


def fields(count=4, first=0, **options):
    made = [simulate_cells(seed=seed, **options) for seed in range(first, first + count)]
    return [DottedImage(f"field {k}", as_image(image), Dots(dots)) for k, (image, dots) in enumerate(made)]


@pytest.mark.parametrize("diameter", [8, 24, 50])
def test_cell_size_comes_from_the_data(diameter):
    card, _ = plan(fields(2, shape=(8 * diameter,) * 2, cells=15, diameter_px=diameter), TUNED, 0)
    assert card.scale.diameter_px / card.scale.zoom[0] == pytest.approx(diameter, rel=0.2)
    assert card.scale.diameter_px < 1.2 * TUNED.diameter_px


def test_training_images_of_two_magnifications_are_brought_to_one():
    mixed = [
        replace(entry, image=Image(entry.image.pixels, (12 / size,) * 2))
        for size in (20, 40)
        for entry in fields(1, shape=(8 * size,) * 2, cells=15, diameter_px=size)
    ]
    fine, coarse = (example.zoom for example in plan(mixed, TUNED, 0)[1])
    assert fine == pytest.approx(2 * coarse)


def test_in_a_mix_of_unknown_magnifications_the_small_cells_stay_countable():
    mixed = [e for size in (12, 48, 48) for e in fields(1, shape=(8 * size,) * 2, cells=15, diameter_px=size)]
    assert 5 < 12 * plan(mixed, TUNED, 0)[0].scale.zoom[0] < 8


def test_pixel_sizes_that_the_cells_contradict_are_not_used():
    sized = [
        replace(entry, image=Image(entry.image.pixels, (step, step)))
        for entry, step in zip(fields(3), (0.16, 1, 1), strict=True)
    ]
    assert len({example.zoom[0] for example in plan(sized, TUNED, 0)[1]}) == 1


def test_dots_that_all_miss_the_regions_are_refused(tmp_path):
    (entry,) = fields(1)
    (tmp_path / "region.png").write_bytes(encode_png(np.pad(np.ones((20, 20), np.uint8), (0, 108))))
    regions = read_regions(tmp_path / "region.png", entry.image)
    with pytest.raises(InputError, match="No dot lies inside"):
        plan([replace(entry, dots=Dots(np.array([[90.0, 90]])), regions=regions)], TUNED, 0)


def test_images_that_the_starting_model_saw_are_remembered_and_never_calibrate(model_folder):
    made, brief = fields(10, first=500), replace(TUNED, steps=2, batch=1, crop=32, correct_bias=False)
    first = sau_net.load(model_folder)
    second = sau_net.train_annotated(made[:2], recipe=brief, start_from=first)
    assert set(first.card.trained_on) < set(second.card.trained_on)
    with pytest.raises(InputError, match="Dot 1 more"):
        sau_net.train_annotated(made, recipe=brief, start_from=second, calibrate=True)


@pytest.mark.parametrize("recipe", [TUNED, replace(PAPER, batch=4, crop=64)], ids=["tuned", "paper"])
def test_a_batch_depends_only_on_seed_and_step_and_keeps_density_on_its_cells(recipe):
    examples = plan(fields(cells=12, diameter_px=20), recipe, 0)[1]
    images, targets = Crops(examples, recipe, seed=1)(7)
    assert np.array_equal(images, Crops(examples, recipe, seed=1)(7)[0])
    assert not np.array_equal(images, Crops(examples, recipe, seed=2)(7)[0])
    stride, density = recipe.architecture.stride, targets[..., 0] * targets[..., 1]
    under_dots = images[:, ::stride, ::stride, 0][density > 0.7 * density.max()]
    assert np.quantile(under_dots, 0.02) > np.median(images) + 0.2


def test_only_regions_have_weight_in_the_loss(tmp_path):
    (entry,) = fields(1, shape=(600, 600), cells=40)
    pixels, region = entry.image.pixels.copy(), np.zeros((600, 600), np.uint8)
    region[50:170, 400:520] = 1
    pixels[46:174, 396:524] += 8000  # marks the region in the crops
    (tmp_path / "region.png").write_bytes(encode_png(region))
    entry = replace(entry, image=Image(pixels), regions=read_regions(tmp_path / "region.png", entry.image))
    recipe = replace(TUNED, batch=32, augmentation=replace(TUNED.augmentation, empty=0, blur_px=0))
    example = replace(
        plan([entry], replace(recipe, diameter_px=None), 0)[1][0], levels=np.float32([[0], [4000]])
    )
    images, targets = Crops([example], recipe, 0)(0)
    weight = targets[..., -1]
    assert weight.mean() > 0.25
    assert images[:, ::2, ::2, 0][weight > 0].min() > 0.5


def test_on_a_light_ground_the_background_is_the_glass_however_much_tissue_there_is():
    def section(share):
        (entry,) = fields(1, cells=40)
        tissue = np.arange(128)[:, None, None] < 128 * share
        return replace(entry, image=Image(4000.0 - 800 * tissue - entry.image.pixels))

    card, examples = plan([section(0.2), section(0.7)], TUNED, 0)
    assert card.light_ground and not plan(fields(), TUNED, 0)[0].light_ground
    assert [example.levels[0, 0] for example in examples] == pytest.approx([3800, 3800], abs=60)


def test_a_network_that_finds_no_cells_is_not_handed_over(monkeypatch):
    def dead_head(network, *_):
        network.get_layer("head").bias.assign([-1e4])

    monkeypatch.setattr("sau_net.nn.fitting.fit_network", dead_head)
    with pytest.raises(InputError, match="Training failed"):
        sau_net.train_annotated(fields(1))


def test_the_papers_batch_shrinks_on_a_cpu_and_says_so(capsys, monkeypatch):
    monkeypatch.setattr("sau_net.nn.fitting.device", lambda: "CPU")
    assert for_this_device(PAPER).batch == 43
    assert "43 crops in place of 75" in capsys.readouterr().err


def test_classes_are_counted_apart_after_fine_tuning(model_folder):
    def live_and_dead(seed):
        image, dots = simulate_cells((96, 96), 16, seed=seed)
        dead = np.arange(16) < 5
        stain = np.full_like(image, 200)
        for y, x in np.rint(dots[dead]).astype(int):
            near = np.s_[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4]
            stain[near] = image[near]
        return Image(np.dstack([image, stain])), Dots(dots, tuple(np.where(dead, "dead", "live")))

    images, dots = zip(*map(live_and_dead, range(8)), strict=True)
    recipe = replace(TUNED, steps=700, batch=4, crop=64)
    counter = sau_net.train(images, dots, recipe=recipe, start_from=sau_net.load(model_folder))
    result = counter.count(live_and_dead(50)[0])
    assert result.class_counts == pytest.approx({"dead": 5, "live": 11}, abs=1)
    assert result.dots.classes.count("dead") == round(result.class_counts["dead"])
    assert result.density.shape == (96, 96, 2)
    image, true = live_and_dead(50)
    assert counter.count(image.pixels).class_counts == result.class_counts
    swapped = Dots(true.points, tuple({"live": "dead", "dead": "live"}[name] for name in true.classes))
    assert sau_net.evaluate(counter, [image], [swapped]).class_errors[0] == pytest.approx([-6, 6], abs=1)


def test_volumes_with_unequal_spacing_train_on_the_same_code():
    def volume(seed):
        return simulate_cells((12, 40, 40), 8, diameter_px=9, z_step=2, seed=seed)

    images, dots = zip(*map(volume, range(6)), strict=True)
    counter = sau_net.train(images, dots, recipe=replace(TUNED, steps=150))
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
