"""Plates and slides, laid out as instruments write them, give the right rows and wells with no pattern."""

import numpy as np
import pytest
import tifffile
import zarr
from typer.testing import CliRunner

from sau_net.cli import app
from sau_net.simulate import simulate_cells
from tests.cellcore.fake_job import read_table
from tests.cellcore.instruments import (
    write_czi,
    write_files,
    write_micro_manager,
    write_ome_zarr,
    write_zarr_plate,
)


def field(cells):
    return simulate_cells(cells=cells, seed=cells)[0]


def about(*cells):
    return pytest.approx(list(cells), rel=0.15)


def figures(rows, column="count"):
    return [float(row[column]) for row in rows]


def totals(wells, *keys):
    return [" ".join(row[key] for key in keys) for row in wells], figures(wells, "total")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "images").mkdir()
    return tmp_path / "images"


@pytest.fixture
def count(folder, model_folder, tmp_path_factory):
    def run(*options, status=0):
        out = tmp_path_factory.mktemp("out")
        call = ["count", folder, *options, "--model", model_folder, "--out", out]
        result = CliRunner().invoke(app, list(map(str, call)), catch_exceptions=False)
        assert result.exit_code == status, result.stderr
        wells = read_table(out / "wells.csv") if (out / "wells.csv").exists() else None
        return read_table(out / "counts.csv"), wells

    return run


def test_each_micro_manager_file_gives_its_own_well(folder, count):
    names = [f"A{n}-Site_0" for n in (1, 2, 3)]
    for position, cells in enumerate((5, 15, 30)):
        path = folder / f"run_MMStack_{names[position]}.ome.tif"
        write_micro_manager(path, {(0, 0, 0, position): field(cells)}, names)
    rows, wells = count()
    assert (len(rows), totals(wells, "well")) == (3, (["A1", "A2", "A3"], about(5, 15, 30)))


def test_operettas_planes_and_channels_are_one_field(folder, count):
    names = {f"r01c01f01p0{z}-ch{c}sk1fk1fl1.tiff": field(10 * c) for z in (1, 2, 3) for c in (1, 2)}
    write_files(folder, names)
    for pattern in ([], ["--pattern", r"(?P<well>r\d+c\d+)f(?P<field>\d+)"]):
        rows, wells = count("--channel", 1, "--project", "max", *pattern)
        assert [row["file"] for row in rows] == ["r01c01f01p01-ch1sk1fk1fl1.tiff"]
        assert totals(wells, "fields") == (["1"], about(10))
    assert totals(count("--project", "max")[1], "well", "channel") == (["A01 ch1", "A01 ch2"], about(10, 20))


def test_imagexpress_sites_add_up_and_a_marker_is_read_from_its_own_file(folder, count):
    dark = np.full_like(field(10), 200)
    images = {"s1_w1": field(10), "s1_w2": field(10), "s2_w1": field(10), "s2_w2": dark}
    write_files(folder, {f"exp_A01_{name}.tif": values for name, values in images.items()})
    rows, wells = count("--channel", 1, "--positive", "2:100")
    assert totals(wells, "well", "fields") == (["A01 2"], about(20))
    assert figures(rows, "percent_positive") == [100, 0]

    (folder / "exp_A01_s2_w2.tif").unlink()
    rows, wells = count("--channel", 1, status=1)
    assert ([row["status"] for row in rows], wells[0]["total"]) == (["ok", "failed"], "")
    assert "channel w2 is missing" in rows[1]["note"]


def test_incucytes_times_are_not_summed(folder, count):
    write_files(folder, {f"VID1_A1_1_00d0{hours}h00m.tif": field(10) for hours in (0, 4, 8)})
    assert totals(count()[1], "well", "fields") == (["A1 1"] * 3, about(10, 10, 10))


def test_a_thumbnail_is_not_a_field(folder, count):
    write_files(
        folder, {"exp_A01_s1_w1AB12.tif": field(10), "exp_A01_s1_w1_thumbCD34.tif": field(10)[::2, ::2]}
    )
    assert totals(count()[1], "fields") == (["1"], about(10))


def test_acquisitions_of_an_ome_zarr_plate_are_not_summed(folder, count):
    write_zarr_plate(folder / "plate.zarr", {"A/1": [field(5), field(20)]}, ["day0", "day3"])
    assert totals(count()[1], "well", "acquisition") == (["A1 day0", "A1 day3"], about(5, 20))


def test_a_plate_of_one_well_keeps_its_name(folder, count):
    write_zarr_plate(folder / "plate.zarr", {"B/3": [field(5)]})
    assert totals(count()[1], "well") == (["B3"], about(5))


def test_labels_and_previews_inside_a_file_are_not_counted(folder, count):
    root = zarr.open_group(
        folder / "a.zarr", mode="w", zarr_format=2, attributes={"bioformats2raw.layout": 3}
    )
    for number, name in enumerate(("slide", "label image", "macro image")):
        write_ome_zarr(root.create_group(str(number)), field(10 + 10 * number), "yx", name=name)
    for page in (field(10), field(20)[:40, :30]):
        tifffile.imwrite(folder / "b.tif", page, append=True, metadata=None)
    assert figures(count()[0]) == about(10, 10)


def test_three_unnamed_channels_offer_to_be_colour(folder, count):
    write_ome_zarr(
        zarr.open_group(folder / "a.zarr", mode="w"), np.stack([field(10) // n for n in (1, 2, 3)]), "cyx"
    )
    assert "--axes SYX" in count(status=2)[0][0]["note"]
    assert figures(count("--axes", "SYX")[0]) == about(10)


def test_czi_wells_are_named_by_the_plate_and_not_by_position(folder, count):
    places = [(well, position) for well in ("B2", "B3") for position in ("P1", "P2")]
    write_czi(folder / "a.czi", [(n, 1000 * n, 0, field(c)) for n, c in enumerate((5, 5, 25, 25))], places)
    for pattern in ([], ["--pattern", r"(?P<well>[A-P]\d+)"]):
        assert totals(count(*pattern)[1], "well", "fields") == (["B2 2", "B3 2"], about(10, 50))


def test_gaps_in_a_mosaic_are_not_area(folder, count):
    for name, top in (("full.czi", 0), ("gaps.czi", 128)):
        write_czi(folder / name, [(0, 0, 0, field(20)), (0, top, 128, field(20))])
    assert figures(count()[0], "cells_per_mm2") == about(*[20 / 0.064**2] * 2)


def test_pixel_size_is_given_only_to_files_without_one(folder, count):
    write_czi(folder / "a.czi", [(0, 0, 0, field(20))])
    write_files(folder, {"b.tif": field(20)})
    assert figures(count("--pixel-size", 1)[0], "cells_per_mm2") == about(20 / 0.064**2, 20 / 0.128**2)
