"""Dots from every tool land in the same place, and misplaced ones are refused."""

import io
import json
import zipfile

import numpy as np
import PIL.Image
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from roifile import ROI_TYPE, ImagejRoi

from cellcore.annotations import POINT_FORMATS, Dots, as_dots, encode_outlines, encode_points, read_dots
from cellcore.errors import InputError
from cellcore.images import Image, LazyArray

PLANE = Image(np.zeros((40, 60, 1), np.uint8))
STACK = Image(np.zeros((5, 40, 60, 1), np.uint8))


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content, image=PLANE, **settings):
        if isinstance(content, np.ndarray):
            PIL.Image.fromarray(content).save(tmp_path / name, quality=95)
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_dots(tmp_path / name, image, **settings)

    return write_and_read


def cell_counter(*kinds):
    marker = "<Marker><MarkerX>{}</MarkerX><MarkerY>{}</MarkerY><MarkerZ>{}</MarkerZ></Marker>"
    types = "".join(
        f"<Marker_Type><Type>{number}</Type>{name}{''.join(marker.format(*m) for m in markers)}</Marker_Type>"
        for number, (name, markers) in enumerate(kinds, 1)
    )
    return f"<CellCounter_Marker_File><Marker_Data>{types}</Marker_Data></CellCounter_Marker_File>"


def field_of_cells(shape=(200, 200), spacing_um=None):
    rng = np.random.default_rng(0)
    points = rng.uniform(0, 1, (30, 2)) * np.subtract(shape, 1)
    y, x = np.indices(shape)
    pixels = sum(100 * np.exp(-((y - py) ** 2 + (x - px) ** 2) / 18) for py, px in points)
    return Image((pixels + rng.normal(0, 5, shape))[..., None], spacing_um), points


@pytest.mark.parametrize(
    "table",
    [
        "x,y\n10.5,20\n3,4.25\n",
        "\ufeffY;X\r\n20;10,5\r\n\r\n;\r\n4,25;3\r\n",
        "x y positions, day 1\n\nx\ty\tnote\n10.5\t20\ta, b\n3\t4.25\n",
        'sep=,\n"X (px)", "Y (px)"\n"10,5",20\n3,"4,25",,\n',
        "x y\r1.05e1  20\r3 4.25",
        "index,axis-0,axis-1\n0,20,10.5\n1,4.25,3\n",
        " ,Label,Area,X (px),Y (px)\n1,a.tif,0,10.5,20\n2,a.tif,9,3.5,4.75\n3,Mean,4.5,7,12.4\n",
        "Centroid X µm,Centroid Y µm\n5.5,10.25\n1.75,2.375\n",
        "Centroid X px\tCentroid Y px\n11\t20.5\n3.5\t4.75\n",
        "Area,x (um),y (um)\n0.000,5.25,10\n2.25,1.75,2.375\n",
    ],
)
def test_tables_give_the_same_dots_however_they_are_saved(read, table):
    assert read("a.csv", table, Image(PLANE.pixels, (0.5, 0.5))).points.tolist() == [[20, 10.5], [4.25, 3]]


@pytest.mark.parametrize(("name", "content"), [("a.csv", ""), ("a.csv", "x,y\n"), ("a.geojson", "[]")])
def test_empty_file_means_no_cells(read, name, content):
    assert read(name, content, STACK).points.shape == (0, 3)


def test_rows_without_coordinates_are_reported_by_line(read, capsys):
    assert len(read("a.csv", "id,x,y\n1,1,2\n\n2,,5\n3,NaN,NaN\n").points) == 1
    assert "line(s) 4, 5" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "1,2\n3,4\n", "no header"),
        ("a.csv", "x,y\n1,5,2,5\n", "line 2 .*decimal commas"),
        ("a.csv", "x;y\n1,234;567\n", "line 2 .*thousands"),
        ("a.csv", "x,y\n1,2\n3,4o\n", "line 3 has '4o'"),
        ("a.csv", "x,y,x\n1,2,3\n", "two columns"),
        ("a.csv", "x,y,class\n1,2,live\n3,4,\n", "no class"),
        ("a.csv", "x,y,class\n1,2,dégât\n".encode("cp1252"), "UTF-8"),
        ("a.csv", "x (µm),y (µm)\n1,2\n".encode("cp1252"), "UTF-8"),
        ("a.txt", "id\tx\ty\n1\t1\t2\n".encode("utf-16"), "UTF-8"),
        ("a.csv", "file,x,y\na.tif,1,2\nb.tif,3,4\n", "one table for each image"),
        ("a.csv", "x (um),y (um)\n1,2\n", "no pixel size"),
        ("a.csv", "x,y\n10,55\n", "outside.*swapped"),
        ("a.csv", "x,y\n100,550\n", "outside.*another image"),
        ("a.xml", "<other/>", "not a Cell Counter"),
        ("a.xml", "<CellCounter_Marker_File><Marker_D", "truncated"),
        ("a.geojson", '{"x": 1}', "not GeoJSON"),
        ("a.roi", "text", "not an ImageJ ROI"),
    ],
)
def test_unclear_file_is_refused_with_its_name_and_the_cause(read, name, content, cause):
    with pytest.raises(InputError, match=f"^{name}: .*{cause}"):
        read(name, content)


@pytest.mark.parametrize(
    ("table", "name"),
    [
        ("index,axis-0,axis-1,class\n0.0,1.0,2.0,1.0", "1"),
        (" ,X,Y,Counter,Count\n1,1,2,0,1", "Counter 0"),
        ("Type\tSlice\tX\tY\tValue\n3\t1\t1\t2\t0", "Type 3"),
    ],
)
def test_numbered_class_has_one_name_in_all_files_of_a_tool(read, table, name):
    assert read("a.csv", table).classes == (name,)


def test_cell_counter_gives_classes_and_planes_of_a_hyperstack(read):
    image = Image(STACK.pixels, time=2, stored={"T": 2, "Z": 5, "C": 2, "Y": 40, "X": 60})
    xml = cell_counter(("<Name>live</Name>", [(1, 2, 4), (3, 4, 14)]), ("", []), ("", [(5, 6, 19)]))
    dots = read("a.xml", xml, image)
    assert dots.points.tolist() == [[1, 4, 3], [4, 6, 5]]
    assert dots.classes == ("live", "Type 3")


def test_slice_numbers_of_a_split_channel_are_not_guessed(read):
    image = Image(STACK.pixels, stored={"Z": 5, "C": 2, "Y": 40, "X": 60})
    with pytest.raises(InputError, match="one channel or the whole file"):
        read("a.xml", cell_counter(("", [(1, 2, 2), (3, 4, 5)])), image)


@pytest.mark.parametrize("table", ["x,y,z\n1,2,3", " ,X,Y,Slice\n1,1,2,4", "X,Y,Ch,Slice\n1,2,1,4"])
def test_z_counts_from_0_and_imagej_slices_from_1(read, table):
    assert read("a.csv", table, STACK).points.tolist() == [[3, 2, 1]]


def test_dots_without_z_are_refused_for_a_stack(read):
    with pytest.raises(InputError, match="no z"):
        read("a.csv", "x,y\n1,2", STACK)


def test_imagej_points_are_pixel_centres_and_counters_are_classes(read):
    roi = ImagejRoi.frompoints([[10.0, 20.0], [3.0, 4.0]])
    roi.roitype, roi.counters, roi.counter_positions = ROI_TYPE.POINT, np.array([0, 1]), np.array([1, 5])
    dots = read("a.roi", roi.tobytes(), STACK)
    assert dots.points.tolist() == [[0, 20, 10], [4, 4, 3]]
    assert dots.classes == ("Counter 0", "Counter 1")


def test_written_points_survive_an_update_in_imagej(read):
    _, content = encode_points(Dots(np.array([[3.0, 20, 10]]), ("dégât\\1",)), "imagej")
    archive = zipfile.ZipFile(io.BytesIO(content))
    roi = ImagejRoi.frombytes(archive.read(archive.namelist()[0]))
    # What ImageJ 1.53 does to them, with another slice in view.
    roi.position, roi.z_position = 2, 0
    roi.props = roi.props.encode().decode("latin-1").replace("\\", "")
    dots = read("a.roi", roi.tobytes(), STACK)
    assert (dots.points.tolist(), dots.classes) == ([[3, 20, 10]], ("dégât\\1",))


def test_qupath_points_lie_in_the_frame_that_was_counted():
    _, content = encode_points(Dots(np.array([[20.0, 10]])), "qupath", time=3)
    assert json.loads(content)["features"][0]["geometry"]["plane"] == {"c": -1, "z": 0, "t": 2}


@pytest.mark.parametrize("key", ["objectType", "object_type"])
def test_qupath_children_are_read_and_lie_in_the_first_plane_by_default(read, key):
    point = {"type": "Point", "coordinates": [10.5, 20.5]}
    child = {"type": "Feature", "geometry": point, "properties": {key: "detection"}}
    root = {"type": "Feature", "geometry": {}, "properties": {key: "root", "childObjects": [child]}}
    assert read("a.geojson", json.dumps(root), STACK).points.tolist() == [[0, 20, 10]]


def test_qupath_points_count_from_the_pixel_corner(read):
    geometry = {"type": "Point", "coordinates": [10.5, 20.5], "plane": {"c": -1, "z": 2, "t": 0}}
    properties = {"classification": {"names": ["Tumor", "Positive"]}}
    dots = read(
        "a.geojson", json.dumps({"type": "Feature", "geometry": geometry, "properties": properties}), STACK
    )
    assert (dots.points.tolist(), dots.classes) == ([[2, 20, 10]], ("Tumor: Positive",))


@pytest.mark.parametrize("format", ["imagej", "qupath"])
def test_outlines_are_dots_only_on_request(read, format):
    suffix, content = encode_outlines(
        [np.array([[1.5, 1.5], [1.5, 6.5], [4.5, 6.5], [4.5, 1.5]])], ["a"], format
    )
    with pytest.raises(InputError, match="--dots-are-masks"):
        read(f"a{suffix}", content)
    assert read(f"a{suffix}", content, are_masks=True).points.tolist() == [[3, 4]]


@pytest.mark.parametrize("format", POINT_FORMATS)
@given(
    axes=st.sampled_from([2, 3]),
    count=st.integers(0, 7),
    names=st.sampled_from([None, ("live", "dead, é"), ("=1+1", "01")]),
    seed=st.integers(0, 99),
)
def test_written_points_read_back_in_place(tmp_path_factory, format, axes, count, names, seed):
    shape, rng = (9, 90_000, 70_000)[-axes:], np.random.default_rng(seed)
    image = Image(LazyArray((*shape, 1), np.dtype("u1"), np.zeros))
    points = rng.uniform(-0.49, np.subtract(shape, 0.51), (count, axes))
    dots = Dots(points, names and tuple(rng.choice(names, count).tolist()))
    suffix, content = encode_points(dots, format, {"intensity": rng.random(count, np.float32)})
    (path := tmp_path_factory.getbasetemp() / f"a.tif{suffix}").write_bytes(content)
    back = read_dots(path, image)
    before, after = (np.argsort(d.points[:, -1]) for d in (dots, back))
    assert (np.abs(points[before] - back.points[after]) <= [0.5, 0.02, 0.02][-axes:]).all()
    assert (back.classes is None) == (not names or not count)
    if back.classes:
        assert [dots.classes[i] for i in before] == [back.classes[i] for i in after]


@given(
    name=st.sampled_from(["a.csv", "a.xml", "a.geojson", "a.zip"]),
    at=st.floats(0, 1),
    junk=st.binary(max_size=3),
)
def test_damaged_dots_file_gives_dots_or_a_message(tmp_path_factory, name, at, junk):
    files = dict(encode_points(Dots(np.array([[1.0, 2], [30, 40]])), format) for format in POINT_FORMATS)
    content = (files | {".xml": cell_counter(("", [(1, 2, 1)])).encode()})[name[1:]]
    cut = int(at * len(content))
    (path := tmp_path_factory.getbasetemp() / name).write_bytes(content[:cut] + junk + content[cut + 2 :])
    try:
        assert (read_dots(path, PLANE).points < PLANE.shape).all()
    except InputError as error:
        assert str(error).startswith(f"{name}: ")


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_each_lit_pixel_is_a_cell_even_where_dots_touch(read, name):
    lit = np.zeros((40, 60, 3), np.uint8)
    points = [[0, 0], [5, 5], [5, 6], [6, 5], [20, 9], [20, 30], [30, 30], [39, 59]]
    lit[tuple(np.transpose(points))] = 255 if name == "a.jpg" else (1, 0, 0)
    assert read(name, lit).points.tolist() == points


@pytest.mark.parametrize("samples", [2, 4])
def test_black_dots_on_a_clear_layer_are_dots(read, samples):
    layer = np.zeros((40, 60, samples), np.uint8)
    layer[20, 10, -1] = 255
    assert read("a.png", layer).points.tolist() == [[20, 10]]
    layer[..., -1] = 255
    assert not len(read("a.png", layer).points)


@pytest.mark.parametrize("size", [2, 3, 30])
def test_blobs_in_a_dot_image_name_the_option(read, size):
    mask = np.zeros((40, 60), np.uint8)
    mask[5 : 5 + size, 5 : 5 + size] = 255
    with pytest.raises(InputError, match="--dots-are-masks"):
        read("a.png", mask)


def test_label_mask_gives_one_dot_inside_each_object(read):
    labels = np.zeros((40, 60), np.uint16)
    labels[10:30, 10:30] = 700  # a ring around another object
    labels[13:27, 13:27] = 3
    labels[0, :4] = labels[0, 8:12] = 9  # cut in two by the border
    points = read("a.png", labels, are_masks=True).points
    assert sorted(labels[tuple(np.rint(points).astype(int).T)]) == [3, 9, 700]
    assert len(read("a.png", (labels > 0).astype(np.uint8), are_masks=True).points) == 3


@pytest.mark.parametrize("storage", ["1-bit", "palette", "black last", "colours"])
def test_mask_storage_does_not_swap_objects_and_background(tmp_path, storage):
    mask, path = np.zeros(PLANE.shape, bool), tmp_path / ("a.tif" if storage == "1-bit" else "a.png")
    mask[1:4, 2:5] = mask[11:14, 2:5] = True
    if storage == "1-bit":
        tifffile.imwrite(path, mask)
    else:
        picture = PIL.Image.fromarray((~mask if storage == "black last" else mask).astype(np.uint8))
        picture.putpalette([9, 0, 200, 0, 0, 0] if storage == "black last" else [0, 0, 0, 9, 0, 200])
        picture.convert("RGB" if storage == "colours" else "P").save(path)
    assert read_dots(path, PLANE, are_masks=True).points.tolist() == [[2, 3], [12, 3]]


@pytest.mark.parametrize(("background", "cells"), [(255, 0), (1, 2)])
def test_background_that_is_not_0_is_not_taken_for_a_cell(read, background, cells):
    mask = np.full(PLANE.shape, background, np.uint8)
    mask[5:15, 5:15] = mask[20:30, 40:50] = cells
    with pytest.raises(InputError, match=rf"a\.png: its background seems to be {background},"):
        read("a.png", mask, are_masks=True)


def test_mask_stack_takes_its_axes_from_the_image(tmp_path):
    mask = np.zeros(STACK.shape, np.uint8)
    mask[1:4, 2:5, 3:6] = 1
    tifffile.imwrite(tmp_path / "a.tif", mask)
    assert read_dots(tmp_path / "a.tif", STACK, are_masks=True).points.tolist() == [[2, 3, 4]]


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.zeros((60, 40), np.uint8), "turned"),
        (np.full((40, 60), 0.5, np.float32), "fractions"),
        (np.random.default_rng(0).integers(0, 99, (40, 60), np.uint8), "photograph"),
    ],
)
def test_picture_that_is_no_mask_of_the_image_is_refused(tmp_path, mask, cause):
    tifffile.imwrite(tmp_path / "a.tif", mask)
    with pytest.raises(InputError, match=cause):
        read_dots(tmp_path / "a.tif", PLANE, are_masks=True)


def test_swapped_dots_are_caught_in_a_square_image():
    image, points = field_of_cells()
    assert np.allclose(as_dots(points, image).points, points)
    with pytest.raises(InputError, match="swapped"):
        as_dots(points[:, ::-1], image)


@pytest.mark.parametrize(("size", "known"), [(0.3, False), (0.65, False), (0.9, True), (1.6, True)])
def test_micrometres_are_caught(size, known):
    image, points = field_of_cells(spacing_um=(size, size) if known else None)
    with pytest.raises(InputError, match="look like micrometres"):
        as_dots(points * size, image)


def test_imagej_results_of_a_scaled_image_are_pixels_only_if_they_mark_its_cells(read):
    def results(points):
        return " ,Area,X,Y\n" + "".join(f"1,0,{x:.2f},{y:.2f}\n" for y, x in points)

    image, points = field_of_cells(spacing_um=(1.1, 1.1))
    assert np.allclose(read("a.csv", results(points), image).points, points, atol=0.01)
    few = results(points[points.max(axis=1) < 180][:3] * 1.1)
    with pytest.raises(InputError, match="may be micrometres or pixels"):
        read("a.csv", few, image)
    assert len(read("a.csv", few, Image(image.pixels)).points) == 3


def test_a_dotted_corner_is_not_taken_for_micrometres():
    corner, points = field_of_cells()
    image = Image(np.tile(corner.pixels, (3, 3, 1)), (0.33, 0.33))
    assert len(as_dots(points, image).points) == len(points)


def test_arrays_of_the_wrong_shape_are_refused():
    with pytest.raises(InputError, match=r"\(n, 3\) as \(z, y, x\)"):
        as_dots(np.ones((4, 2)), STACK)


@pytest.mark.parametrize("time", [1, 2, 3])
def test_column_t_counts_frames_from_0(read, time):
    frame = Image(PLANE.pixels, time=time, stored={"T": 3, "Y": 40, "X": 60})
    assert read("a.tsv", "x\ty\tt\t\n1\t1\t0\n2\t2\t1\n3\t3\t2\n", frame).points.tolist() == [[time, time]]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("ImageNumber,Location_Center_X,Location_Center_Y\n1,5,5\n2,9,9", "images 1 and 2"),
        ("Image\tCentroid X px\tCentroid Y px\na.czi - Scene #1\t5\t5\nb.svs\t9\t9", "for each image"),
        ("Object type\tROI\tCentroid X px\tCentroid Y px\nAnnotation\tPoints\t5\t5", "set of points"),
        ("QUALITY,POSITION_X,POSITION_Y\n(quality),(mm),(mm)\n5,1,1", r"are in \(mm\)"),
    ],
)
def test_tables_whose_rows_are_not_this_images_cells_are_refused(read, table, cause):
    with pytest.raises(InputError, match=cause):
        read("a.csv", table)


def test_qupath_measurements_leave_out_the_region_round_the_cells(read):
    table = "Object type,ROI,Centroid X px,Centroid Y px\nAnnotation,Polygon,30,20\nCell,Polygon,5.5,6.5"
    assert read("a.csv", table).points.tolist() == [[6, 5]]


@pytest.mark.parametrize(("unit", "point"), [("micron", [30, 40]), ("pixel", [15, 20])])
def test_trackmate_gives_its_unit_and_counts_frames_from_0(read, capsys, unit, point):
    table = (
        "LABEL,ID,QUALITY,POSITION_X,POSITION_Y,POSITION_Z,POSITION_T,FRAME\n"
        + "Label,Spot ID,Quality,X,Y,Z,T,Frame\n" * 2
        + f",,(quality),({unit}),({unit}),({unit}),(sec),\nID1,1,5,10,10,0,0,0\nID2,2,5,20,15,0,60,1\n"
    )
    dots = read("a.csv", table, Image(PLANE.pixels, (0.5, 0.5), time=2, stored={"T": 2, "Y": 40, "X": 60}))
    assert (dots.points.tolist(), dots.classes, capsys.readouterr().err) == ([point], None, "")


@pytest.mark.parametrize(
    ("header", "labels", "are_classes"),
    [
        ("index,axis-0,axis-1,label", "live dead debris", True),
        ("n,y,x,Label", "live live dead", True),
        ("n,y,x,label", "1 2 1", True),
        ("n,centroid-0,centroid-1,label", "1 2 3", False),
        ("n,y,x,label", "cell1 cell2 cell3", False),
        ("frame,y,x,label", "1 2 1", False),
        (" ,Y,X,Label", "title title title", False),
    ],
)
def test_column_label_gives_classes_unless_it_numbers_or_titles(read, header, labels, are_classes):
    rows = "".join(f"\n1,{n},{n},{label}" for n, label in enumerate(labels.split()))
    assert read("a.csv", header + rows).classes == (tuple(labels.split()) if are_classes else None)


def test_old_qupath_cells_are_told_from_the_outline_round_them(read):
    features = [
        {
            "type": "Feature",
            "id": kind,
            "geometry": {"type": "Polygon", "coordinates": [[[a, a], [b, a], [b, b], [a, b]]]},
        }
        for kind, a, b in (("PathAnnotationObject", 0, 40), ("PathCellObject", 5, 9))
    ]
    assert read("a.geojson", json.dumps(features), are_masks=True).points.tolist() == [[6.5, 6.5]]


@pytest.mark.parametrize("format", ["imagej", "qupath"])
def test_outlines_of_cells_keep_their_classes(read, format):
    square = np.array([(0, 0), (0, 3), (3, 3), (3, 0)]) + 4.5
    suffix, content = encode_outlines(
        [square, square + 9], ["1", "2"], format, classes=["é", "b"], cells=True
    )
    dots = read(f"a{suffix}", content, are_masks=True)
    assert (dots.points.tolist(), dots.classes) == ([[6, 6], [15, 15]], ("é", "b"))
