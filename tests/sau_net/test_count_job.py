"""What a run writes, with a stand-in for the network that finds each drawn cell exactly."""

import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import tifffile

from cellcore.annotations import read_dots
from cellcore.annotations.formats import read_drawing
from cellcore.errors import InputError
from cellcore.images import read_image
from sau_net.cli import count_job, count_outputs
from sau_net.cli.count_folder import count_folder
from tests.cellcore.fake_job import read_table
from tests.sau_net.drawn import distances, drawn

SHAPE = (120, 150)
PLACES = np.array([(y, x) for y in range(15, 120, 30) for x in range(15, 150, 30)])  # 20, in reading order


class Finder:
    """Classes are told by brightness."""

    fingerprint, draws_outlines, classes = "exact", True, ()
    card, takes_channels = SimpleNamespace(axes=2), False

    def __init__(self):
        self.counted = []

    def count(self, image, diameter=None):
        self.counted.append(image.source.name)
        pixels = np.asarray(image.pixels)[..., 0]
        _, _, stats, centres = cv2.connectedComponentsWithStats((pixels > 500).astype(np.uint8))
        points = centres[1:, ::-1]
        if self.classes:
            dim = pixels[tuple(points.astype(int).T)] < 1500
            return drawn({"dim": points[dim], "bright": points[~dim]}, image, radii=6)
        return drawn(points, image, radii=np.sqrt(stats[1:, 4:] / np.pi))


@pytest.fixture(autouse=True)
def finder(monkeypatch):
    monkeypatch.setattr(count_job, "load", lambda *_, **__: one)
    return (one := Finder())


@pytest.fixture
def field(tmp_path):
    def write(name, *, places=PLACES, radii=6, dapi=1000, edu=0, gfp=0, background=100):
        """EdU lies in the nuclei and GFP round them. A number is the same for all cells."""
        away = distances(SHAPE, places) / np.reshape(radii, (-1, 1, 1))
        parts = ((dapi, away <= 1), (edu, away <= 1), (gfp, (away > 1) & (away < 1.8)))
        light = np.array([(np.reshape(value, (-1, 1, 1)) * where).sum(axis=0) for value, where in parts])
        light[1:] += background
        pixels = np.random.default_rng(list(name.encode())).poisson(light).astype(np.uint16)
        (path := tmp_path / "images" / name).parent.mkdir(exist_ok=True, parents=True)
        metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "EdU", "GFP"]}}
        tifffile.imwrite(path, pixels, ome=True, photometric="minisblack", metadata=metadata)

    return write


@pytest.fixture
def run(tmp_path):
    def run(*names, out="out", status=0, **options):
        paths = [tmp_path / "images" / name for name in names] or tmp_path / "images"
        assert count_folder(paths, tmp_path / out, channel="DAPI", **options) == status
        return read_table(tmp_path / out / "counts.csv")

    return run


def first(cells, value=600):
    return value * (np.arange(len(PLACES)) < cells)


def column(rows, name):
    return [row[name] for row in rows]


def markers(out):
    return json.loads((out / "run.json").read_text())["markers"]


def test_table_mask_outlines_and_points_describe_the_same_cells(field, run, tmp_path):
    field("a.tif", places=[(2, 40), (40, 40), (40, 80), (80, 80)], radii=[6, 2, 6, 9])
    (row,) = run(save="cells,masks,outlines,points", border="none", min_diameter=6, pixel_size=10)
    assert (row["count"], row["count_low"], row["cells_per_mm2"]) == ("2.00", "", f"{2.5 / 1.8:.2f}")
    cells, mask = read_table(tmp_path / "out/cells.csv"), tifffile.imread(tmp_path / "out/masks/a.tif.tif")
    assert [(cell["file"], cell["cell"], cell["x"], cell["y"]) for cell in cells] == [
        ("a.tif", "1", "80", "40"),
        ("a.tif", "2", "80", "80"),
    ]
    assert list(map(int, column(cells, "area_px"))) == np.bincount(mask.ravel())[1:].tolist()
    assert list(map(float, column(cells, "background_GFP"))) == pytest.approx([100, 100], abs=4)
    assert column(read_table(tmp_path / "out/points/a.tif.csv"), "y") == ["40.00", "80.00"]
    for suffix in (".zip", ".geojson"):
        areas = read_drawing(tmp_path / f"out/outlines/a.tif{suffix}").areas
        assert [area.name for area in areas] == ["1", "2"]
        assert [np.ptp(area.rings[0]) for area in areas[1:]] == pytest.approx([18], abs=0.5)
    assert "were left out" in (tmp_path / "out/methods.txt").read_text(encoding="utf-8")


def test_equal_conditions_come_out_equal_whatever_their_background(field, run, tmp_path, capsys):
    for name, background, value in (("a", 100, 400), ("b", 900, 800), ("c", 3000, 600)):
        field(f"{name}.tif", edu=first(4, value), background=background)
    assert column(run(positive="EdU"), "percent_positive") == ["20.00"] * 3
    about = markers(tmp_path / "out")["EdU"]
    assert (about["basis"], about["two_groups"]) == ("valley", True)
    assert "two groups" not in capsys.readouterr().err
    for name in ("report.html", "methods.txt"):
        assert f"{about['level']:g}" in (tmp_path / "out" / name).read_text(encoding="utf-8")


def test_a_run_says_when_its_cells_form_one_group(field, run, capsys):
    field("a.tif")
    assert column(run(positive="EdU"), "percent_positive") == ["0.00"]
    assert "do not fall into two groups in EdU" in capsys.readouterr().err


def test_negative_controls_set_the_level(field, run, tmp_path):
    field("A1.tif", edu=np.linspace(580, 620, 20))
    field("A2.tif", edu=np.linspace(580, 620, 20) + first(10, 300))
    (tmp_path / "layout.csv").write_text("well,condition,control\nA1,none,negative\nA2,drug,\n")
    rows = run(positive="EdU", pattern=r"(?P<well>A\d)", layout=tmp_path / "layout.csv")
    assert column(rows, "percent_positive") == ["0.00", "50.00"]
    assert markers(tmp_path / "out")["EdU"]["basis"] == "controls"


def test_several_markers_give_each_one_and_their_combinations(field, run, tmp_path):
    field("a.tif", edu=first(10), gfp=first(14) - first(8))
    (row,) = run(positive=["EdU:100"], ring=["GFP"], save="cells,points,outlines,overlay")
    assert {name[8:]: float(value) for name, value in row.items() if name.startswith("percent_")} == {
        **{"EdU": 50, "GFP": 30},
        **{"EdU+GFP+": 10, "EdU+GFP-": 40, "EdU-GFP+": 20, "EdU-GFP-": 30},
    }
    for name in ("cells.csv", "points/a.tif.csv"):
        assert "".join(column(read_table(tmp_path / "out" / name), "positive_GFP")) == "00000000111111000000"
    assert read_drawing(tmp_path / "out/outlines/a.tif.geojson").areas[0].label == "EdU+GFP-"
    assert (tmp_path / "out/overlay/a.tif.png").exists()


def test_an_extended_run_equals_an_unbroken_one_and_a_new_level_counts_nothing_again(
    field, run, finder, tmp_path
):
    options = {"positive": "EdU", "save": "cells,points"}
    field("a.tif", edu=first(5, 90))
    run(**options)
    field("b.tif", edu=first(10, 5000) + 90)
    field("c.tif", places=[])
    run(**options)
    run(out="unbroken", **options)
    for name in ("counts.csv", "cells.csv", "points/a.tif.csv"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "unbroken" / name).read_bytes()
    finder.counted.clear()
    assert column(run(**options | {"positive": "EdU:45"}), "percent_positive") == ["25.00", "100.00", ""]
    assert not finder.counted
    assert list(read_table(tmp_path / "out/points/a.tif.csv")[0]) == ["x", "y", "intensity", "positive"]


def test_a_missing_channel_fails_before_the_count(field, run, finder):
    field("a.tif")
    assert "no channel 'Ki67'" in run(positive="Ki67", save="cells", status=2)[0]["note"]
    assert not finder.counted


def test_each_region_and_class_has_a_row_with_its_own_percentages(field, run, finder, tmp_path):
    finder.classes = ("dim", "bright")
    field("a.tif", dapi=1000 + first(5, 1000), edu=first(10))
    tifffile.imwrite(tmp_path / "halves.tif", (1 + (np.indices(SHAPE)[0] >= 60)).astype(np.uint8))
    rows = run(regions=tmp_path / "halves.tif", positive="EdU", pixel_size=10)
    names = ("region", "class", "count", "count_low", "cells_per_mm2", "percent_of_cells", "percent_positive")
    assert [tuple(row[name] for name in names) for row in rows] == [
        ("1", "dim", "5.00", "", "5.56", "50.00", "100.00"),
        ("1", "bright", "5.00", "", "5.56", "50.00", "100.00"),
        ("2", "dim", "10.00", "", "11.11", "100.00", "0.00"),
        ("2", "bright", "0.00", "", "0.00", "0.00", ""),
    ]


def save_dots(path, points):
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_text("x,y\n" + "".join(f"{x},{y}\n" for y, x in points))


def test_corrected_dots_replace_the_cells_of_their_image_alone(field, run, finder, tmp_path, capsys):
    for name in ("a.tif", "b.tif"):
        field(name, edu=first(4))
    options = {"positive": "EdU:300", "save": "cells,points"}
    assert "corrected" not in run(**options)[0]
    save_dots(tmp_path / "fixed/b.csv", PLACES[:8])
    save_dots(tmp_path / "fixed/typo.csv", PLACES[:8])
    options["corrected"] = tmp_path / "fixed"
    finder.counted.clear()
    names = ("count", "percent_positive", "corrected", "model_count")
    assert [tuple(row[name] for name in names) for row in run(**options)] == [
        ("20.00", "20.00", "", ""),
        ("8.00", "50.00", "1", "20.00"),
    ]
    assert finder.counted == ["b.tif"]
    assert "such as typo.csv, corrected no image" in capsys.readouterr().err
    assert column(read_table(tmp_path / "out/cells.csv"), "file").count("b.tif") == 8
    image = read_image(tmp_path / "images/b.tif", channel=1)
    np.testing.assert_array_equal(read_dots(tmp_path / "out/points/b.tif.csv", image).points, PLACES[:8])

    save_dots(tmp_path / "fixed/a.csv", [])
    (tmp_path / "fixed/b.csv").unlink()
    assert column(run(**options), "count") == ["0.00", "20.00"]


def test_a_dots_file_corrects_only_the_image_that_it_is_named_after(field, run, tmp_path):
    save_dots(tmp_path / "fixed/a.csv", PLACES[:8])
    for name in ("day1/a.tif", "day2/a.tif"):
        field(name)
    with pytest.raises(InputError, match=r"could correct day1/a\.tif or day2/a\.tif"):
        run(corrected=tmp_path / "fixed")
    field("a.tif")
    assert column(run(corrected=tmp_path / "fixed"), "count") == ["8.00", "20.00", "20.00"]


def test_the_runs_own_points_are_no_corrections(field, run, tmp_path):
    field("a.tif")
    run(save="points")
    with pytest.raises(InputError, match="a folder of their own"):
        run(save="points", corrected=tmp_path / "out/points")


def test_a_model_without_outlines_says_so_and_refuses_sizes(field, run, finder, capsys):
    finder.draws_outlines = False
    field("a.tif")
    with pytest.raises(InputError, match="draws no outlines"):
        run(min_diameter=5)
    run(save="cells")
    assert "those of a disc" in capsys.readouterr().err


@pytest.mark.parametrize("huge", [False, True])
@pytest.mark.parametrize(
    ("classes", "depth", "axes"), [(False, (), "YX"), (True, (), "CYX"), (True, (3,), "ZCYX")]
)
def test_the_density_and_mask_files_are_the_results(tmp_path, monkeypatch, huge, classes, depth, axes):
    if huge:
        monkeypatch.setattr(count_outputs, "WHOLE_PIXELS", 0)
        monkeypatch.setattr(count_outputs, "TIFF_TILE", 16)
    points = [(*[1] * len(depth), y, x) for y, x in ((10, 15), (30, 40))]
    result = drawn({"live": points[:1], "dead": points[1:]} if classes else points, (*depth, 40, 60))
    count_outputs.write_density(result, tmp_path / "density.tif")
    with tifffile.TiffFile(tmp_path / "density.tif") as tiff:
        assert (tiff.series[0].axes, tiff.pages[0].is_tiled) == (axes, huge)
        expected = np.moveaxis(result.density, -1, -3) if classes else result.density
        np.testing.assert_array_equal(tiff.asarray(), expected)
    count_outputs.write_mask(result, tmp_path / "mask.tif")
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "mask.tif"), result.labels)


def test_a_time_point_is_corrected_by_a_file_that_names_it(run, tmp_path):
    frames = np.repeat(1000 * (distances(SHAPE, PLACES).min(axis=0) < 6)[None, None], 2, axis=0).astype("u2")
    (tmp_path / "images").mkdir()
    metadata = {"axes": "TCYX", "Channel": {"Name": ["DAPI"]}}
    tifffile.imwrite(tmp_path / "images/a.tif", frames, ome=True, metadata=metadata)
    save_dots(tmp_path / "fixed/a.tif_t002.csv", PLACES[:8])
    assert column(run(corrected=tmp_path / "fixed"), "count") == ["20.00", "8.00"]
    (tmp_path / "fixed/a.tif_t002.csv").rename(tmp_path / "fixed/a.csv")
    assert "which scene or time point" in run(corrected=tmp_path / "fixed", status=2)[0]["note"]
