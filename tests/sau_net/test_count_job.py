"""Rows and files from a density map that is known exactly."""

import io
import json

import numpy as np
import pytest
import tifffile

from cellcore.annotations import read_regions
from cellcore.errors import InputError
from cellcore.images import Image
from sau_net.cli import count_job, count_outputs
from sau_net.cli.count_job import Counted
from sau_net.measure import markers
from sau_net.measure.markers import Marker, measure
from sau_net.result import DensityGrid, Result

SHAPE = (40, 60)
CELLS = {"live": [(10, 10), (30, 20), (10, 50)], "dead": [(30, 40)]}


def counted(*, classes=False, regions=None, stain=None, depth=()):
    shape = (*depth, *SHAPE)
    values = np.zeros((*shape, 2), np.float32)
    for k, cells in enumerate(CELLS.values()):
        values[(*[0] * len(depth), *np.transpose(cells), k)] = 1
    grid = DensityGrid(
        values if classes else values.sum(axis=-1, keepdims=True), np.ones(len(shape)), shape, 1
    )
    image = Image(np.zeros((*shape, 1), np.uint8), spacing_um=(10,) * len(shape))
    result = Result(
        4, (3, 5), (), {"live": 3, "dead": 1} if classes else {}, grid, image, np.full(len(shape), 8)
    )
    marker = stain and Marker("2", 100)
    return Counted(
        image, result, regions and read_regions(regions, image), marker, stain, np.full(len(shape), 8)
    )


def columns(counted, *names):
    return [tuple(row[name] for name in names) for row in counted.rows()]


@pytest.fixture
def halves(tmp_path, monkeypatch):
    monkeypatch.setattr(markers, "BLOCK_VALUES", 16**2)
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[x, 0], [x + 30, 0], [x + 30, 40], [x, 40], [x, 0]]],
            },
        }
        for name, x in (("left", 0), ("right", 30))
    ]
    path = tmp_path / "halves.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.fixture
def stain():
    pixels = np.full((*SHAPE, 1), 10, np.uint16)
    pixels[:20, :30] = 500
    return Image(pixels)


def test_a_whole_image_has_an_interval_and_cells_per_mm2():
    assert columns(counted(), "count", "count_low", "count_high", "cells_per_mm2") == [
        ("4.00", "3.00", "5.00", "16.67")
    ]


def test_each_region_and_class_has_a_row_without_an_interval(halves):
    assert columns(
        counted(classes=True, regions=halves), "region", "class", "count", "count_low", "cells_per_mm2"
    ) == [
        ("left", "live", "2.00", None, "16.67"),
        ("left", "dead", "0.00", None, "0.00"),
        ("right", "live", "1.00", None, "8.33"),
        ("right", "dead", "1.00", None, "8.33"),
    ]


def test_regions_cover_every_plane_of_a_stack_which_has_no_area(halves):
    assert columns(counted(regions=halves, depth=(3,)), "count", "cells_per_mm2") == [("2.00", None)] * 2


def test_percent_positive_is_among_the_cells_of_each_row(halves, stain):
    assert columns(counted(stain=stain), "percent_positive") == [("25.00",)]
    split = counted(stain=stain, regions=halves, classes=True)
    assert columns(split, "percent_positive") == [("50.00",), (None,), ("0.00",), ("0.00",)]


def test_the_points_file_carries_each_cells_intensity(stain):
    lines = dict(counted(stain=stain).files("a.tif", ["points"]))["points/a.tif.csv"].decode().splitlines()
    assert lines[:2] == ["x,y,intensity,positive", "10.00,10.00,500,1"]


def test_intensity_ignores_blocks_borders_and_nans(monkeypatch):
    rng = np.random.default_rng(0)
    pixels, points = rng.random((*SHAPE, 1)), rng.integers(0, SHAPE, (50, 2))
    pixels[::7, ::5] = np.nan
    y, x = np.indices(SHAPE)
    expected = [np.nanmean(pixels[np.hypot(y - at[0], x - at[1]) <= 3]) for at in points]
    monkeypatch.setattr(markers, "BLOCK_VALUES", 11**2)
    np.testing.assert_allclose(measure(Image(pixels), points, np.array([12, 12])), expected)


def test_the_histogram_splits_at_the_level():
    marker = Marker.parse("Ki67:500")
    assert "50.0% of 4 cells" in marker.chart(marker.tally(np.array([-3, 499.9, 500, 1e9, np.nan]))).caption


@pytest.mark.parametrize("text", ["2", ":5", "2:", "2:0,5", "2:nan", "2:-1"])
def test_a_bad_marker_shows_the_right_form(text):
    with pytest.raises(InputError, match="CHANNEL:LEVEL"):
        Marker.parse(text)


@pytest.mark.parametrize("huge", [False, True])
@pytest.mark.parametrize(
    ("classes", "depth", "axes"), [(False, (), "YX"), (True, (), "CYX"), (True, (3,), "ZCYX")]
)
def test_the_density_file_is_the_density_map(tmp_path, monkeypatch, huge, classes, depth, axes):
    if huge:
        monkeypatch.setattr(count_outputs, "WHOLE_PIXELS", 0)
        monkeypatch.setattr(count_outputs, "TIFF_TILE", 16)
    one = counted(classes=classes, depth=depth)
    dict(one.files("a", ["density"]))["density/a.tif"](tmp_path / "a.tif")
    with tifffile.TiffFile(io.BytesIO((tmp_path / "a.tif").read_bytes())) as tiff:
        assert (tiff.series[0].axes, tiff.pages[0].is_tiled) == (axes, huge)
        expected = np.moveaxis(one.result.density, -1, -3) if classes else one.result.density
        np.testing.assert_array_equal(tiff.asarray(), expected)


def test_a_huge_image_is_pictured_by_a_part_that_has_cells(monkeypatch):
    monkeypatch.setattr(count_job, "WHOLE_PIXELS", 0)
    monkeypatch.setattr(count_outputs, "DETAIL_PX", 16)
    overlay = counted().picture()
    assert (overlay.image.shape, overlay.points.tolist()) == ((16, 16), [[10, 10]])
