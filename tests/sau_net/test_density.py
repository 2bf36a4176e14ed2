import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellcore.images import Image
from sau_net.card import Preprocessing
from sau_net.predict.grid import DensityGrid
from sau_net.predict.points import find_points
from sau_net.predict.scaling import ScaledImage
from sau_net.training.density import density_map

SHAPES = st.lists(st.integers(1, 24), min_size=2, max_size=3).map(tuple)
SEEDS = st.integers(0, 2**16)


def random_dots(shape, seed, count=7):
    """Half of the coordinates lie right on a border."""
    return np.random.default_rng(seed).uniform(-0.5, 1.5, (count, len(shape))).clip(0, 1) * shape - 0.5


@given(SHAPES, SEEDS, st.floats(0.3, 8), st.sampled_from([1, 2]))
def test_density_sums_to_the_count_when_dots_touch_the_border(shape, seed, sigma, stride):
    assert density_map(random_dots(shape, seed), shape, sigma, stride=stride).sum() == pytest.approx(
        7, abs=1e-4
    )


@given(SHAPES, SEEDS, st.floats(0.2, 3))
def test_density_sums_to_the_count_after_resizing(shape, seed, zoom):
    scaled = ScaledImage(Image(np.zeros((*shape, 1))), [zoom] * len(shape), Preprocessing(contrast="local"))
    moved = scaled.place(random_dots(shape, seed), tuple(slice(0, size) for size in scaled.shape))
    assert density_map(moved, scaled.shape, 2).sum() == pytest.approx(7, abs=1e-4)


def test_a_dot_becomes_a_gaussian_on_an_exactly_zero_background():
    density = density_map(np.array([[20.0, 30.0]]), (41, 61), 3)
    y, x = np.mgrid[:41, :61]
    assert density == pytest.approx(np.exp(-((y - 20) ** 2 + (x - 30) ** 2) / 18) / (18 * np.pi), abs=3e-4)
    assert not density[:, :18].any()


def test_a_window_is_that_part_of_the_whole_map():
    dots, window = random_dots((60, 60), 0, 40), (slice(8, 30), slice(20, 60))
    assert density_map(dots, (60, 60), 2, window=window) == pytest.approx(
        density_map(dots, (60, 60), 2)[window]
    )


@given(SHAPES, SEEDS, st.floats(0.3, 5), st.floats(0, 1))
def test_full_size_density_keeps_its_sum_however_it_is_cut(shape, seed, step, cut):
    values = np.random.default_rng(seed).random(
        (*np.ceil(np.divide(shape, step) - 1e-9).astype(int), 2), np.float32
    )
    grid = DensityGrid(values, np.full(len(shape), step), shape, 1)
    rest, row = (slice(None),) * (len(shape) - 1), int(cut * shape[0])
    whole = grid.at_full_size((slice(None), *rest))
    assert whole.shape == (*shape, 2)
    assert whole.sum() == pytest.approx(values.sum(), rel=1e-4)
    assert grid.at_full_size((slice(row, None), *rest)) == pytest.approx(whole[row:], abs=1e-5)


@given(SHAPES, SEEDS, st.integers(0, 12))
def test_there_are_as_many_points_as_asked_for(shape, seed, count):
    density = density_map(random_dots(shape, seed), shape, 1)[..., None]
    assert find_points(density, 0, count, 1).shape == (count, len(shape))


def test_points_return_to_their_dots_in_a_clump_and_across_blocks():
    dots = np.array([[10.2, 10.7], [30, 499.2], [30, 500.8], [20.4, 1023.6], [7, 1080]])
    points = find_points(density_map(dots, (40, 1100), 1)[..., None], 0, 5, 1)
    assert points[np.argsort(points[:, 1])] == pytest.approx(dots, abs=0.15)
