"""The table of cells, labels and filters, from shapes that are known exactly."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellcore.annotations import Dots, polygons
from cellcore.errors import InputError
from cellcore.images import LazyArray
from cellcore.notes import Note
from sau_net.measure import blocks
from sau_net.measure.shapes import Shapes
from tests.sau_net.drawn import distances, drawn

SHAPE = (60, 80)
seeds = st.integers(0, 10_000)


def scattered(seed, shape=SHAPE, cells=25):
    rng = np.random.default_rng(seed)
    return rng.uniform(0, np.subtract(shape, 1), (cells, len(shape))), rng.uniform(0.2, 9, (cells, 2))


def test_an_ellipse_has_its_size_and_shape_in_pixels_and_micrometres():
    (cell,) = drawn([(30.3, 40.4)], radii=[(10, 20)], spacing_um=(0.5, 0.5)).cells
    assert (cell["cell"], cell["x"], cell["y"], cell["on_border"]) == (1, 40.4, 30.3, False)
    expected = {"area_px": 628, "diameter_px": 28.3, "length_px": 40, "width_px": 20, "eccentricity": 0.866}
    expected |= {"area_um2": 157, "diameter_um": 14.1, "length_um": 20, "width_um": 10}
    assert {name: cell[name] for name in expected} == pytest.approx(expected, rel=0.02)


def test_without_outlines_a_cell_is_a_disc_or_ball_and_has_no_shape():
    flat = drawn([(30, 40)], diameter=20)
    assert not flat.has_outlines
    assert flat.cells["diameter_px"] == pytest.approx([20], rel=0.02)
    assert "eccentricity" not in flat.cells.dtype.names
    (cell,) = drawn([(10, 30.2, 40.2)], (21, *SHAPE), diameter=(10, 20, 20), spacing_um=(2, 1, 1)).cells
    assert (cell["z"], cell["volume_um3"], cell["diameter_um"]) == pytest.approx((10, 4189, 20), rel=0.03)


@given(seeds)
def test_each_pixel_goes_to_the_nearest_point_whose_polygon_covers_it(seed):
    rng = np.random.default_rng(seed)
    points, angles = scattered(seed)[0], np.arange(16) * np.pi / 8
    spiky = np.stack([np.sin(angles), np.cos(angles)], -1) * rng.uniform(1, 12, (len(points), 16, 1))
    shapes, whole = Shapes(points, points[:, None] + spiky, np.full(2, 12), SHAPE), np.s_[0:60, 0:80]
    covered = np.array([polygons.fill([corners], whole) for corners in shapes.polygons])
    expected = (np.where(covered, distances(SHAPE, points), np.inf).argmin(axis=0) + 1) * covered.any(axis=0)
    expected[tuple(shapes.seeds.T)] = np.arange(len(points)) + 1
    np.testing.assert_array_equal(blocks.paint(shapes, whole, None), expected)


@given(seeds, st.sampled_from([SHAPE, (9, 30, 40)]))
def test_every_row_owns_its_label_even_where_points_coincide(seed, shape):
    points, radii = scattered(seed, shape)
    points[:4] = points[4]
    result = drawn(points, shape, radii=radii if len(shape) == 2 else None)
    sizes = np.bincount(result.labels.ravel())[1:]
    assert sizes.all()
    np.testing.assert_array_equal(sizes, result.cells["area_px" if len(shape) == 2 else "volume_px"])


@pytest.mark.parametrize(
    ("shape", "outlined"), [((150, 170), True), ((150, 170), False), ((30, 70, 80), False)]
)
def test_a_lazy_image_in_blocks_gives_the_same_table(monkeypatch, shape, outlined):
    points, radii = scattered(1, shape, 120)
    pixels = np.random.default_rng(1).normal(100, 10, (*shape, 2)).astype(np.float32)
    settings = {"radii": radii if outlined else None, "diameter": 6, "regions": [(5, 5, 40, 50)]}
    whole = drawn(points, pixels, **settings)
    expected, labels = whole.cells, whole.labels
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 20 ** len(shape))
    sizes = []

    def read(window):
        sizes.append(pixels[window].size)
        return pixels[window]

    parts = drawn(points, LazyArray(pixels.shape, pixels.dtype, read), **settings)
    for name in expected.dtype.names:
        assert parts.cells[name].tolist() == pytest.approx(expected[name].tolist(), abs=1e-3, nan_ok=True)
    assert max(sizes) < pixels.size / 2
    window = tuple(slice(size // 3, size // 2) for size in shape)
    np.testing.assert_array_equal(parts.labels_in(window), labels[window])


def test_no_cells_give_an_empty_table_with_the_same_columns():
    empty = drawn([], radii=5).filtered(border="none", min_diameter=3)
    assert (len(empty.cells), empty.count, empty.labels.max(), len(empty.outlines)) == (0, 0, 0, 0)
    assert empty.cells.dtype == drawn([(9, 9)], radii=5).cells.dtype


def test_intensities_are_above_a_background_that_slopes_and_has_bright_debris():
    (away,) = distances(SHAPE, [(30, 40)])
    marker = 500 + 2.0 * np.indices(SHAPE)[1] + np.select([away < 6, away < 11], [300, 80])
    marker[5:12, 35:45] = 60000
    marker[30, 40] = np.nan
    pixels = np.stack([np.full(SHAPE, 7.0), marker], axis=-1)
    result = drawn([(30, 40)], pixels, radii=6, channel_names=("DAPI", "GFP"))
    (cell,) = result.cells
    measured = [cell[f"{kind}_GFP"] for kind in ("mean", "intensity", "ring", "background")]
    assert measured == pytest.approx([880, 300, 80, 580], abs=8)
    assert (cell["mean_DAPI"], cell["intensity_DAPI"]) == (7, 0)
    assert (result.intensities(2), result.intensities("gfp", ring=True)) == tuple(measured[1:3])


def test_the_table_has_the_channels_that_were_not_counted():
    image = drawn([], np.full((*SHAPE, 2), (3, 9), np.uint8)).image.with_channel(1)
    assert drawn([(30, 40)], image).cells[["mean_1", "mean_2"]].tolist() == [(3, 9)]


def test_a_bright_neighbour_does_not_light_a_dark_cell():
    points = [(30, 34), (30, 46)]
    pixels = 100 + 5000.0 * (distances(SHAPE, points)[0] < 7.4)
    assert drawn(points, pixels[..., None], radii=6).intensities(1) == pytest.approx([5000, 0], abs=1)


def test_outlines_end_at_the_border_whose_cells_are_marked():
    result = drawn([(2, 40), (30, 40), (30, 78)], radii=6)
    assert result.cells["on_border"].tolist() == [True, False, True]
    assert (result.outlines.min(), result.outlines.max()) == (-0.5, 79.5)


def test_an_outline_that_ends_just_short_of_the_border_is_cut():
    assert drawn([(16.5, 20), (18, 60)], radii=15, diameter=30).cells["on_border"].tolist() == [True, False]


def test_a_gap_in_a_mosaic_is_a_border_and_neither_cell_nor_background_nor_area():
    valid = np.indices(SHAPE)[1] < 40
    result = drawn([(30, 15), (30, 37)], 200 * valid[..., None], radii=6, valid=valid, spacing_um=(10, 10))
    assert result.cells[["on_border", "background_1"]].tolist() == [(False, 200), (True, 200)]
    assert not result.labels[~valid].any()
    assert result.subtotals[0].cells_per_mm2 == pytest.approx(1.5 / 0.24)


def test_the_top_and_bottom_of_a_stack_are_a_border_unless_it_holds_one_layer():
    assert [drawn([(2, 30, 40)], (depth, *SHAPE)).cells["on_border"][0] for depth in (10, 40)] == [
        False,
        True,
    ]


def test_cells_per_mm2_does_not_depend_on_how_a_field_is_cut():
    centres = np.random.default_rng(0).uniform(-10, 410, (1500, 2))

    def per_mm2(corner, side):
        own = centres - corner
        seen = own[((own > -5.5) & (own < side + 4.5)).all(axis=1)].clip(0, side - 1)
        return drawn(seen, (side, side), radii=4.5, spacing_um=(1, 1)).subtotals[0].cells_per_mm2

    pieces = [per_mm2((y, x), 100) for y in range(0, 400, 100) for x in range(0, 400, 100)]
    assert np.mean(pieces) == pytest.approx(per_mm2((0, 0), 400), rel=0.02)


MIXED = {"points": [(2, 20), (30, 20), (30, 40), (30, 60)], "radii": [[5], [2], [5], [9]]}


@pytest.mark.parametrize(
    ("options", "count", "kept", "per_mm2"),
    [
        ({"border": "half"}, 3.5, [0, 1, 2, 3], 3.5),
        ({"border": "none"}, 3, [1, 2, 3], 3.5),
        ({"min_diameter": 6}, 3, [0, 2, 3], 2.5),
        ({"min_diameter": 6, "max_diameter": 15, "border": "none"}, 1, [2], 1.5),
    ],
)
def test_a_filter_acts_alike_on_count_table_points_and_labels(options, count, kept, per_mm2):
    whole = drawn(**MIXED, spacing_um=(10, 10))
    result = whole.filtered(**options)
    assert (result.count, result.subtotals[0].count, result.interval) == (count, count, None)
    assert result.subtotals[0].cells_per_mm2 == pytest.approx(per_mm2 / 0.48)
    np.testing.assert_array_equal(result.points, whole.points[kept])
    np.testing.assert_array_equal(result.cells["area_px"], whole.cells["area_px"][kept])
    np.testing.assert_array_equal(np.bincount(result.labels.ravel())[1:], result.cells["area_px"])
    assert result.cells["cell"].tolist() == (result.subtotals[0].rows + 1).tolist()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"border": "some"}, "--border some"),
        ({"min_diameter": float("nan")}, "not a size"),
        ({"min_diameter": 9, "max_diameter": 5}, "leaves no cell"),
        ({"min_diameter": 5}, "draws no outlines"),
    ],
)
def test_a_filter_that_cannot_work_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        drawn([(9, 9)]).filtered(**options)


def test_regions_may_overlap_and_cells_outside_them_keep_their_rows():
    cells = {"live": [(20, 10), (20, 30), (50, 70)], "dead": [(20, 50)]}
    result = drawn(cells, regions={"left": (0, 0, 40, 40), "middle": (0, 20, 40, 60)})
    assert result.region_counts == {"left": 2, "middle": 2}
    assert result.cells[["class", "region"]].tolist() == [
        ("live", "left"),
        ("live", "left; middle"),
        ("live", ""),
        ("dead", "middle"),
    ]
    assert [part.rows.tolist() for part in result.subtotals] == [[0, 1], [], [1], [3]]


def test_corrected_dots_replace_the_cells_and_the_doubt():
    result = drawn({"live": [(20, 10)], "dead": []}, radii=4, regions={"top": (0, 0, 30, 80)})
    result = replace(result, notes=(Note("blank", "doubt"),))
    fixed = result.corrected(Dots(np.array([(20.0, 30), (50, 30), (10, 60)]), ("dead", "dead", "live")))
    assert (fixed.count, fixed.class_counts, fixed.region_counts) == (3, {"live": 1, "dead": 2}, {"top": 2})
    assert (fixed.interval, fixed.doubtful, fixed.labels[50, 30], fixed.labels[20, 10]) == (None, False, 2, 0)
    assert result.corrected(Dots(np.empty((0, 2)))).class_counts == {"live": 0, "dead": 0}
    with pytest.raises(InputError, match="live, dead"):
        result.corrected(Dots(np.array([(20.0, 30)])))


def test_pandas_takes_the_table_as_it_is():
    frame = pytest.importorskip("pandas").DataFrame(drawn({"a": [(9, 9)], "b": [(30, 30)]}).cells)
    assert (frame["class"].tolist(), frame["on_border"].dtype) == (["a", "b"], bool)
