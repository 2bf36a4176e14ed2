import pytest

from cellcore.errors import InputError
from cellcore.images.names import NamePattern
from cellcore.tables import encode_table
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


def test_the_most_exact_name_gives_the_well():
    pattern = NamePattern(WELL, ())
    assert pattern.search("HEK293/B2.tif", None)["well"] == "B2"
    assert pattern.search("C3/field.tif", None)["well"] == "C3"
    assert pattern.identity("run/P1.nd2", "B2_0001") == {"well": "B2", "origin": "run/P1.nd2/"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("(?P<well", "not a regular"), (r"(\d+)", "no named group"), ("(?P<count>.)", "Rename")],
)
def test_a_bad_pattern_names_its_fault(text, cause):
    with pytest.raises(InputError, match=cause):
        NamePattern(text, ["count"])


def test_text_that_looks_like_a_formula_stays_text_and_numbers_stay_numbers():
    rows = [{"file": value} for value in ("=1+1.tif", "@a", "-dox.tif", "+2+3", "-1.50", 'a,"b"')]
    lines = encode_table(["file"], rows).decode().splitlines()
    assert lines == ["file", "'=1+1.tif", "'@a", "'-dox.tif", "'+2+3", "-1.50", '"a,""b"""']


def test_only_a_table_that_excel_would_garble_has_a_byte_order_mark():
    assert encode_table(["file"], [{"file": "a"}]).startswith(b"file")
    assert encode_table(["file"], [{"file": "細胞"}]) == "file\r\n細胞\r\n".encode("utf-8-sig")


def test_a_well_group_in_another_case_is_refused():
    with pytest.raises(InputError, match="lower case"):
        NamePattern("(?P<Well>[A-P][0-9]+)", ())
