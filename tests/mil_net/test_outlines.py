import cv2
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from cellcore.images import as_image
from mil_net.outline_fit import Bag, fit_maps
from mil_net.outlines import find_colonies, weak_mask
from mil_net.recipes import OUTLINE, WORKING_PX
from mil_net.resizing import shrink, turn
from mil_net.simulate import simulate_colonies, simulate_field

SEES_NOTHING = np.full((2, 2), -0.4, np.float32)


def by_texture(image):
    return find_colonies(shrink(as_image(image), WORKING_PX), SEES_NOTHING, SEES_NOTHING, OUTLINE)


def test_the_papers_mask_is_the_largest_object_that_survives_the_opening():
    activation = np.zeros((120, 120), np.float32)
    activation[10:50, 10:50] = activation[25:40, 50:120] = activation[80:105, 80:105] = 1
    expected = np.zeros((120, 120), bool)
    expected[10:50, 10:50] = True
    assert np.array_equal(weak_mask(activation, 20), expected)


def test_an_even_field_of_cells_is_not_empty_even_if_the_network_misses_them():
    field = simulate_field("good", 3, colonies=1, shape=(900, 900))
    room = cv2.distanceTransform(np.pad(field.mask, 1).astype(np.uint8), cv2.DIST_C, 3)
    y, x = np.unravel_index(room.argmax(), room.shape)
    assert (by_texture(field.image[y - 90 : y + 90, x - 90 : x + 90]).numbers > 0).mean() > 0.95


@pytest.mark.parametrize("noise", [0, 2, 30])
def test_camera_noise_is_empty(noise):
    assert by_texture(np.random.default_rng(0).normal(100, noise, (200, 300))).empty


def test_dark_and_bright_colonies_get_the_same_outline():
    image = simulate_field("bad", 0).image
    assert np.mean(by_texture(image).numbers == by_texture(255 - image).numbers) > 0.99


@pytest.mark.parametrize("colony_sign", [-1, 1])
@pytest.mark.parametrize("classes_differ_all_over", [False, True])
def test_without_a_dish_the_colony_is_the_part_that_carries_the_class(colony_sign, classes_differ_all_over):
    rng, inside = np.random.default_rng(0), np.arange(100).reshape(10, 10) < 30
    tissue = rng.uniform(50, 200, (60, 60, 1)).astype(np.float32)
    bags = []
    for label in [0, 1] * 10:
        features = rng.normal(0, 0.3, (10, 10, 12))
        features[..., :6] += colony_sign * inside[..., None]
        features[..., 6] += (2 * label - 1) * (inside | classes_differ_all_over)
        features[..., 7] += 3
        bags.append(Bag(features.astype(np.float32), tissue, label))
    blank = rng.normal(0, 0.3, (10, 10, 12)).astype(np.float32)
    _, colony, _ = fit_maps(bags, [], [blank], OUTLINE)
    assert np.mean((colony(bags[0].features) > 0) == (inside | classes_differ_all_over)) > 0.95


@pytest.mark.parametrize("smooth_island_carries_the_class", [False, True])
def test_the_smooth_part_is_the_dish_unless_it_is_an_island_that_carries_the_class(
    smooth_island_carries_the_class,
):
    rng, island = np.random.default_rng(0), np.pad(np.ones((6, 6), bool), 2)
    texture = np.kron(~island, np.ones((12, 12))) * rng.normal(0, 20, (120, 120))
    pixels, expected = (
        (100 + texture[..., None]).astype(np.float32),
        island == smooth_island_carries_the_class,
    )
    bags = []
    for label in [0, 1] * 10:
        features = rng.normal(0, 0.3, (10, 10, 12)) + 3 * np.eye(12)[7]
        features[..., :6] += island[..., None]
        features[..., 6] += (2 * label - 1) * expected
        bags.append(Bag(features.astype(np.float32), pixels, label))
    _, colony, _ = fit_maps(bags, [], [rng.normal(0, 0.3, (10, 10, 12)).astype(np.float32)], OUTLINE)
    assert np.mean((colony(bags[0].features) > 0) == expected) > 0.95


def test_a_large_image_shrinks_in_blocks_as_it_would_whole():
    image = cv2.resize(np.random.default_rng(0).random((9, 9), np.float32), (4201, 2503))
    small = shrink(as_image(image), WORKING_PX)[..., 0]
    assert np.abs(small - cv2.resize(image, small.shape[::-1], interpolation=cv2.INTER_AREA)).max() < 0.03


def test_the_eight_views_differ():
    assert len({turn(np.arange(4).reshape(2, 2), view).tobytes() for view in range(8)}) == 8


def test_simulated_classes_cannot_be_told_by_size_or_brightness():
    pairs = [simulate_field(label, seed, shape=(96, 128)) for seed in range(40) for label in ("good", "bad")]
    good = [field.label == "good" for field in pairs]
    assert roc_auc_score(good, [field.mask.sum() for field in pairs]) == pytest.approx(0.5, abs=0.15)
    assert roc_auc_score(good, [f.image[f.mask].mean() for f in pairs]) == pytest.approx(0.5, abs=0.15)
    assert np.array_equal(simulate_colonies(1, 5)[0].image, simulate_colonies(2, 5)[0].image)


@pytest.mark.data
def test_real_ipsc_tiles_have_many_colonies_on_a_bare_dish(cell_data):
    tiles = [by_texture(path).numbers for path in sorted((cell_data / "hipsc").glob("*_1um.tiff"))]
    assert len(tiles) == 4
    assert all(numbers.max() >= 8 and 0.08 < (numbers > 0).mean() < 0.4 for numbers in tiles)
