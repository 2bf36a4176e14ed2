"""Regions cover the pixels that their tools show, and neighbours share none."""

import json

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from roifile import ROI_OPTIONS, ROI_TYPE, ImagejRoi
from scipy.spatial import Delaunay

from cellcore.annotations import OUTLINE_FORMATS, as_regions, encode_outlines, read_regions
from cellcore.errors import InputError
from cellcore.images import Image
from cellcore.tiling import tiles

PLANE = Image(np.zeros((40, 60, 1), np.uint8))
STACK = Image(np.zeros((3, 40, 60, 1), np.uint8))


def painted(path, image, core=16):
    """(region, *shape): how often each region claims each pixel, tile by tile."""
    regions = as_regions(path, image)
    claims = np.zeros((len(regions.names), *image.shape), int)
    for tile in tiles(image.shape, [core] * len(image.shape)):
        for index, part, mask in regions.masks(tile.core):
            claims[index][tile.core][part] += mask
    return claims


@pytest.mark.parametrize("format", OUTLINE_FORMATS)
@given(
    inner=st.lists(st.tuples(st.integers(0, 78), st.integers(0, 118)), max_size=6), core=st.integers(9, 70)
)
def test_regions_that_tile_an_image_claim_each_pixel_once(tmp_path_factory, format, inner, core):
    # On a half-pixel grid, so that edges and corners often fall exactly on pixel centres.
    corners = np.array([(-1, -1), (-1, 119), (79, -1), (79, 119), *inner]) / 2
    triangles = list(corners[Delaunay(corners).simplices])
    suffix, content = encode_outlines(triangles, ["part"] * len(triangles), format)
    (path := tmp_path_factory.getbasetemp() / f"regions{suffix}").write_bytes(content)
    assert (painted(path, PLANE, core).sum(axis=0) == 1).all()
    assert len(set(read_regions(path, PLANE).names)) == len(triangles)


def test_imagej_rectangle_covers_its_pixels_in_every_plane(tmp_path):
    ImagejRoi(roitype=ROI_TYPE.RECT, top=2, left=3, bottom=12, right=23, name="box").tofile(
        tmp_path / "a.roi"
    )
    expected = np.zeros(STACK.shape, int)
    expected[:, 2:12, 3:23] = 1
    assert np.array_equal(painted(tmp_path / "a.roi", STACK, core=2)[0], expected)
    assert read_regions(tmp_path / "a.roi", STACK).names == ("box",)


def test_imagej_oval_covers_the_pixel_centres_inside_it(tmp_path):
    ImagejRoi(roitype=ROI_TYPE.OVAL, top=0, left=0, bottom=40, right=60).tofile(tmp_path / "a.roi")
    y, x = np.indices(PLANE.shape) + 0.5
    assert np.array_equal(painted(tmp_path / "a.roi", PLANE)[0], (y / 20 - 1) ** 2 + (x / 30 - 1) ** 2 < 1)


def test_imagej_curves_cover_as_many_pixels_as_in_imagej(tmp_path):
    rounded = ImagejRoi(roitype=ROI_TYPE.RECT, top=2, left=3, bottom=32, right=43, rounded_rect_arc_size=20)
    spline = ImagejRoi.frompoints([[10, 8], [50, 9], [45, 32], [12, 30]])
    spline.roitype, spline.options = ROI_TYPE.POLYGON, ROI_OPTIONS.SPLINE_FIT
    for roi in (rounded, spline):
        roi.tofile(tmp_path / "a.zip")
    filled_by_imagej = [1116, 1271]
    assert painted(tmp_path / "a.zip", PLANE).sum(axis=(1, 2)) == pytest.approx(filled_by_imagej, abs=3)


def test_geojson_holes_are_left_out_and_detected_cells_are_not_regions(tmp_path):
    def feature(kind, *squares):
        rings = [[[a, a], [b, a], [b, b], [a, b], [a, a]] for a, b in squares]
        geometry = {"type": "Polygon", "coordinates": rings}
        return {"type": "Feature", "geometry": geometry, "properties": {"objectType": kind}}

    (tmp_path / "a.geojson").write_text(
        json.dumps([feature("annotation", (0, 10), (2, 5)), feature("cell", (6, 8))])
    )
    assert painted(tmp_path / "a.geojson", PLANE).sum(axis=(1, 2)).tolist() == [100 - 9]


@pytest.mark.parametrize("image", [PLANE, STACK])
def test_label_image_gives_a_region_for_each_value(tmp_path, image):
    labels = np.zeros(PLANE.shape, np.uint32)
    labels[:10], labels[30:, :5] = 4_000_000_000, 7
    tifffile.imwrite(tmp_path / "a.tif", labels)
    assert read_regions(tmp_path / "a.tif", image).names == ("7", "4000000000")
    assert (painted(tmp_path / "a.tif", image)[0] == (labels == 7)).all()


@pytest.mark.parametrize(
    ("kind", "cause"), [(ROI_TYPE.RECT, "outside the image"), (ROI_TYPE.LINE, "no regions")]
)
def test_unusable_regions_are_refused(tmp_path, kind, cause):
    ImagejRoi(roitype=kind, top=100, left=100, bottom=120, right=120).tofile(tmp_path / "a.roi")
    with pytest.raises(InputError, match=cause):
        read_regions(tmp_path / "a.roi", PLANE)


BOX = np.zeros((40, 60), bool)
BOX[5:20, 10:40] = True
CORNERS = np.array([(5, 10), (5, 40), (20, 40), (20, 10)]) - 0.5


@pytest.mark.parametrize("image", [PLANE, STACK])
@pytest.mark.parametrize(
    "value",
    [
        (5, 10, 20, 40),
        [(5, 10, 20, 40)],
        np.array([[5, 10, 20, 40]]),
        CORNERS,
        [CORNERS.tolist()],
        BOX,
        BOX * 7.0,
    ],
)
def test_regions_come_from_boxes_polygons_and_masks(value, image):
    assert np.array_equal(painted(value, image), np.broadcast_to(BOX, (1, *image.shape)))


def test_shapes_in_a_dict_have_its_names():
    assert as_regions({"wound": CORNERS, "edge": (0, 0, 5, 5)}, PLANE).names == ("wound", "edge")


@pytest.mark.parametrize(
    "value",
    [[], 5, [None], [(20, 10, 5, 40)], [(50, 0, 60, 9)], [[(1, 2), (3,)]], BOX.T, BOX * 0.5, BOX & False],
)
def test_values_that_are_not_regions_are_refused(value):
    with pytest.raises(InputError, match=r"^regions: "):
        as_regions(value, PLANE)
