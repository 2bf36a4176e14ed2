import re

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from cellcore.batch import Tables
from cellcore.batch.plate import well_place
from cellcore.batch.wells import IMAGE, summarise_wells
from cellcore.errors import InputError
from cellcore.images import ReadOptions
from cellcore.report.plate_map import ROW_NAMES
from tests.cellcore.fake_job import FAILS, Bench, read_table

WELL = r"(?P<well>[A-P]\d+)"


def wells(folder, files, pattern, **options):
    bench = Bench(folder)
    for name, values in files.items():
        bench.add(name, *values)
    bench.run(pattern=pattern, **options)
    return (bench.out / "wells.csv").read_text().splitlines()


def test_fields_add_up_and_a_well_with_a_failed_field_gets_a_mean_but_no_total(tmp_path):
    files = {
        "A2_f1.tif": [1],
        "A2_f2.tif": [4],
        "A10_f1.tif": [6],
        "A10_f2.tif": [FAILS],
        "B1_f1.tif": [FAILS],
    }
    assert wells(tmp_path, files, WELL + r"_f(?P<field>\d)") == [
        "well,fields,failed_fields,total,mean",
        "A2,2,0,5.00,2.50",
        "A10,2,1,,6.00",
        "B1,1,1,,",
    ]


def test_plates_time_points_and_classes_are_never_summed(tmp_path):
    files = {f"p{plate}_A1_{field}.tif": [plate, 10 * plate] for plate in (1, 2) for field in (1, 2)}
    table = wells(tmp_path, files, r"p(?P<barcode>\d)_" + WELL, job={"classes": ("live", "dead")})
    assert table[0] == "barcode,well,time,class,fields,failed_fields,total,mean"
    assert (len(table), table[1], table[-1]) == (
        9,
        "1,A1,1,dead,2,0,2.00,1.00",
        "2,A1,2,live,2,0,40.00,20.00",
    )


@pytest.mark.parametrize("separator", ["/", "_"])
def test_plates_that_the_pattern_does_not_name_stay_apart(tmp_path, separator):
    table = wells(tmp_path, {f"day{n}{separator}A1.tif": [n] for n in (1, 2)}, WELL)
    assert table[1:] == [f"day1{separator},A1,1,0,1.00,1.00", f"day2{separator},A1,1,0,2.00,2.00"]


def test_a_field_that_comes_before_the_well_is_pooled(tmp_path):
    table = wells(tmp_path, {f"s{n}_A1.tif": [n] for n in (1, 20)}, r"s(?P<site>\d+)_" + WELL)
    assert table[1:] == ["A1,2,0,21.00,10.50"]


def test_a_failed_file_counts_against_every_class_of_its_well(tmp_path):
    table = wells(tmp_path, {"A1_1.tif": [3], "A1_2.tif": [FAILS]}, WELL, job={"classes": ("a", "b")})
    assert table[1:] == ["A1,a,2,1,,3.00", "A1,b,2,1,,3.00"]


def test_names_that_do_not_match_are_reported_and_keep_their_row(tmp_path, capsys):
    assert wells(tmp_path, {"A1.tif": [1], "test.tif": [2]}, WELL)[1:] == ["A1,1,0,1.00,1.00"]
    assert "does not match 1 name(s): test.tif" in capsys.readouterr().err
    assert [row["well"] for row in read_table(tmp_path / "out/counts.csv")] == ["A1", ""]


def test_spellings_of_one_well_are_pooled(tmp_path):
    files = {"A1_f1.tif": [1], "A01_f2.tif": [2]}
    assert wells(tmp_path, files, WELL + r"_f(?P<field>\d)")[1:] == ["A1,2,0,3.00,1.50"]


@given(st.integers(1, 32), st.integers(1, 48))
def test_every_spelling_of_a_well_gives_its_place(row, column):
    letter = ROW_NAMES[row - 1]
    names = (
        f"{letter}{column}",
        f"{letter.lower()}{column:02}",
        f"{letter}-{column}",
        f"r{row:02}c{column:02}",
    )
    assert {well_place(name) for name in names} == {(row, column)}


def test_a_rate_is_that_of_all_the_wells_cells_or_area():
    tables = Tables(
        table="t.csv",
        columns=(),
        measure="covered",
        sums=("colonies", "um2"),
        rates=("good", "round"),
        weights={"covered": "floor", "good": "area"},
    )
    fields = [
        {"covered": "10", "floor": 300, "colonies": 1, "um2": 9, "good": "100", "area": 30, "round": "1"},
        {"covered": "90", "floor": 100, "colonies": 4, "good": "0", "area": 90, "round": "0"},
        {"covered": "0", "floor": 400, "colonies": 0, "good": None, "area": 0, "round": ""},
    ]
    rows = [{**row, "file": "a", IMAGE: str(n), "well": "A1", "status": "ok"} for n, row in enumerate(fields)]
    (well,) = summarise_wells(rows, ["well"], tables).rows
    assert well["um2"] is None  # two fields do not know theirs
    assert [well[name] for name in ("mean_covered", "colonies", "good", "round")] == [
        "15.000",
        "5",
        "25.00",
        "0.10",
    ]


def imagexpress(bench):
    for well, value in (("A01", 1), ("B02", 10)):
        for site in (1, 2):
            bench.add(f"exp_{well}_s{site}_w1.tif", value)
            bench.add(f"exp_{well}_s{site}_w2.tif", 7 * value)


def well_rows(bench, *columns):
    return [tuple(row[name] for name in columns) for row in read_table(bench.out / "wells.csv")]


def test_an_instruments_names_give_wells_and_its_channels_are_never_summed(tmp_path, capsys):
    bench = Bench(tmp_path)
    imagexpress(bench)
    bench.run()
    assert "ImageXpress" in capsys.readouterr().err
    assert well_rows(bench, "well", "fields", "total") == [
        ("A01", "2", "2.00"),
        ("B02", "2", "20.00"),
        ("A01", "2", "14.00"),
        ("B02", "2", "140.00"),
    ]
    bench.run(read=ReadOptions(channel="2"), overwrite=True)
    assert well_rows(bench, "well", "total") == [("A01", "14.00"), ("B02", "140.00")]


def test_a_field_is_done_again_when_any_of_its_files_changes_or_arrives(tmp_path):
    bench, second = Bench(tmp_path), ReadOptions(channel="2")
    imagexpress(bench)
    (bench.images / "exp_B02_s2_w2.tif").unlink()
    assert bench.run(read=second) == 1
    assert well_rows(bench, "well", "failed_fields", "total") == [("A01", "0", "14.00"), ("B02", "1", "")]
    bench.worked_on()
    changed = bench.add("exp_A01_s1_w2.tif", 8), bench.add("exp_B02_s2_w2.tif", 70)
    assert bench.run(read=second) == 0
    assert bench.worked_on() == ["exp_A01_s1_w1.tif", "exp_B02_s2_w1.tif"]
    assert bench.run(*changed, read=second) == 0  # their partners are known from before
    assert bench.worked_on() == []
    assert well_rows(bench, "well", "total") == [("A01", "15.00"), ("B02", "140.00")]


def test_a_field_that_occurs_twice_is_refused_before_any_work_and_loses_no_row(tmp_path):
    bench, pattern = Bench(tmp_path), WELL + r"_f(?P<field>\d+)"
    bench.add("A1_f1.tif", 1)
    bench.run(pattern=pattern)
    bench.worked_on()
    bench.add("A01_f01 copy.tif", 1)
    with pytest.raises(InputError, match=r"A01_f01 copy.tif and A1_f1.tif are the same field"):
        bench.run(pattern=pattern)
    assert (bench.worked_on(), well_rows(bench, "total")) == ([], [("1.00",)])


def test_one_picture_in_two_formats_is_not_two_fields(tmp_path):
    with pytest.raises(InputError, match=r"A1.ome.tif and A1.tiff are the same field"):
        wells(tmp_path, {"A1.ome.tif": [1], "A1.tiff": [1]}, WELL)


def test_scenes_that_claim_one_field_are_not_added_up(tmp_path, capsys):
    bench = Bench(tmp_path)
    bench.images.mkdir()
    with tifffile.TiffWriter(bench.images / "plate.ome.tif") as file:
        for name in ("B2 f1", "B2 f1 again"):
            file.write(np.ones((8, 8), np.uint8), metadata={"Name": name})
    assert bench.run(pattern=WELL + r".f(?P<field>\d)") == 1
    assert re.search(r"B2.f1 and .*again are the same field", capsys.readouterr().err)
    assert well_rows(bench, "total", "mean") == [("", "")]


def test_fields_picked_from_several_plates_are_all_counted_but_not_added_up(tmp_path, capsys):
    bench = Bench(tmp_path)
    for value, name in enumerate(("A01_s1_w1AAAA", "A01_s1_w1BBBB", "A01_s2_w1CCCC", "B01_s1_w1DDDD"), 1):
        bench.add(f"exp_{name}.tif", value)
    assert bench.run() == 1
    assert "exp_A01_s1_w1AAAA.tif and exp_A01_s1_w1BBBB.tif are the same field" in capsys.readouterr().err
    assert list(bench.counts().values()) == ["1.00", "2.00", "3.00", "4.00"]
    assert well_rows(bench, "total", "mean") == [("", "3.00"), ("4.00", "4.00")]


def test_another_pattern_counts_nothing_again(tmp_path):
    bench = Bench(tmp_path)
    bench.add("A1_1.tif", 1)
    bench.add("A1_2.tif", 2)
    bench.run()
    bench.worked_on()
    bench.run(pattern=WELL)
    assert well_rows(bench, "well", "total") == [("A1", "3.00")]
    bench.run()
    assert (bench.worked_on(), (bench.out / "wells.csv").exists()) == ([], False)


def test_a_group_may_not_take_a_columns_name(tmp_path):
    with pytest.raises(InputError, match="Rename"):
        wells(tmp_path, {"A1.tif": [1]}, "(?P<count>.)")
