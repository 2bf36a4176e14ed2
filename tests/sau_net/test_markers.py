import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.color import rgb_from_hdx

from cellcore.errors import InputError
from sau_net.measure.markers import Marker, Readings, call, parse_markers, percent_columns, phenotypes
from sau_net.result import choose_level
from tests.sau_net.drawn import distances, drawn

NOISE = 10


def population(share, cells=2000, *, positive=400, negative=0, spread=0.5, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 3, cells) + negative * rng.lognormal(0, 0.25, cells)
    values += (np.arange(cells) < share * cells) * positive * rng.lognormal(0, spread, cells)
    return Readings(values, np.full(cells, NOISE))


def percent(readings, level):
    return 100 * call(readings.intensities, level).mean()


@pytest.mark.parametrize("share", [0, 0.01, 0.16, 0.5, 0.95, 1])
@pytest.mark.parametrize(("cells", "negative"), [(2000, 0), (2000, 30), (100, 0)])
def test_the_level_is_right_from_no_positive_cells_to_all(share, cells, negative):
    readings = population(share, cells, negative=negative)
    level = Marker("2").choose_level([readings])
    assert percent(readings, level) == pytest.approx(100 * share, abs=1.5)
    if share in (0, 0.16, 0.5, 1):
        assert level.two_groups == (0 < share < 1)


def test_positive_cells_that_trail_off_from_the_negative_ones_are_found_without_a_valley():
    readings = population(0.16, positive=60, negative=25, spread=0.6)
    level = Marker("2").choose_level([readings])
    assert (level.two_groups, percent(readings, level)) == (False, pytest.approx(16, abs=3))


def test_a_few_very_bright_specks_are_not_the_positive_group():
    readings = population(0.16, positive=80, negative=10)
    readings.intensities[-10:] = 60000
    assert percent(readings, Marker("2").choose_level([readings])) == pytest.approx(16, abs=2)


def test_fields_with_a_rough_background_give_no_false_positives():
    rough = Readings(np.random.default_rng(1).normal(0, 15, 600), np.full(600, 3 * NOISE))
    assert percent(rough, Marker("2").choose_level([population(0), rough])) < 3


@given(st.integers(0, 1000), st.floats(0, 1), st.integers(1, 300), st.sampled_from([2**-16, 16]))
def test_the_calls_depend_on_neither_the_unit_nor_the_order_of_images(seed, share, cells, gain):
    images = [population(share, cells, seed=seed), population(0.2, 9, seed=seed + 1)]
    scaled = [Readings(values * gain, noise * gain) for values, noise in images[::-1]]
    level = Marker("2").choose_level(images)
    assert level.value > 0
    assert Marker("2").choose_level(scaled).value == pytest.approx(level.value * gain, rel=0.011)


def test_no_cells_have_no_level_unless_one_is_given():
    assert Marker("2").choose_level([]) is None
    assert Marker("2", 5).choose_level([]).value == 5


def test_a_blank_channel_has_no_positive_cells():
    blank = Readings(np.zeros(30), np.zeros(30))
    assert percent(blank, Marker("2").choose_level([blank])) == 0


@pytest.mark.parametrize("diameter", [8, 24, 60])
@pytest.mark.parametrize("ring", [False, True])
def test_nuclei_of_any_size_are_called_alike(diameter, ring):
    points = (np.indices((2, 5)).reshape(2, -1).T + 0.5) * 3 * diameter
    away = distances((6 * diameter, 15 * diameter), points[:9]).min(axis=0) / (diameter / 2)
    stained = (away > 1) & (away < 2) if ring else away <= 1
    pixels = np.random.default_rng(0).poisson(300 + 500 * stained)[..., None]
    result = drawn(points, pixels, radii=diameter / 2, diameter=diameter)
    values = result.intensities(1, ring=ring)
    assert values == pytest.approx([500] * 9 + [0], abs=20)
    assert (values >= choose_level([result], 1, ring=ring).value).sum() == 9


@pytest.mark.parametrize(("dtype", "white"), [("u1", 235), ("u2", 4000), ("f4", 0.9), ("f4", 235)])
def test_dab_is_told_from_haematoxylin_however_dark_that_is(dtype, white):
    points = [(30, x) for x in range(20, 180, 40)]
    inside = distances((60, 180), points) <= 8
    blue, brown = (np.tensordot(own, inside, 1) for own in ([0.3, 1.2, 0.3, 0.1], [0, 0, 0.3, 0.9]))
    light = white * 10 ** -(blue[..., None] * rgb_from_hdx[0] + (brown[..., None] + 0.05) * rgb_from_hdx[1])
    result = drawn(points, light.astype(dtype), radii=8, diameter=16, colour=True)
    assert result.intensities("dab") == pytest.approx([0, 0, 0.3, 0.9], abs=0.03)
    assert 0.05 < choose_level([result], "DAB").value < 0.25
    np.testing.assert_array_equal(result.cells_with_dab["intensity_DAB"], result.intensities("DAB"))


def test_dab_needs_colour():
    with pytest.raises(InputError, match="not a colour image"):
        drawn([(9, 9)]).intensities("DAB")


def test_ring_moves_a_marker_or_adds_one():
    assert parse_markers(["EdU", "gfp:20"], ["GFP", "3:0.5"]) == (
        Marker("EdU"),
        Marker("gfp", 20, ring=True),
        Marker("3", 0.5, ring=True),
    )


@pytest.mark.parametrize(("positive", "ring"), [(["2", "2:5"], []), (["2:5"], ["2:6"]), ([], ["2", "2"])])
def test_a_marker_named_twice_is_refused(positive, ring):
    with pytest.raises(InputError, match="names 2 again"):
        parse_markers(positive, ring)


@pytest.mark.parametrize("text", ["", ":5", "2:", "2:0,5", "2:nan", "2:-1"])
def test_a_bad_marker_shows_the_right_form(text):
    with pytest.raises(InputError, match="CHANNEL:LEVEL"):
        Marker.parse(text)


def test_many_markers_have_no_combinations():
    assert [len(percent_columns(list("abcdef"[:n]))) for n in (0, 1, 2, 5, 6)] == [0, 1, 6, 37, 6]


def test_a_cell_that_was_not_measured_is_neither_positive_nor_negative():
    assert phenotypes({"a": np.array([0, np.nan])}) == (
        ["negative", "not measured"],
        ["positive", "negative", "not measured"],
    )
