import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from cellcore.batch import summary
from cellcore.batch.times import place_times
from cellcore.errors import InputError
from sau_net.cli import app
from tests.cellcore.fake_job import FAILS, Bench, read_table

FIELD = r"(?P<well>[A-P]\d+)_f(?P<field>\d)"


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


@pytest.fixture
def comparisons(monkeypatch):
    """Those that the last run gave its report."""
    given, finish = [], summary.Summary.finish

    def noting(*arguments):
        results = finish(*arguments)
        given[:] = results.comparisons
        return results

    monkeypatch.setattr(summary.Summary, "finish", noting)
    return given


def run(bench, files, pattern, layout=None, **options):
    for name, values in files.items():
        bench.add(name, *values)
    if layout:
        options["layout"] = bench.images.with_name("layout.csv")
        options["layout"].write_text(layout)
    bench.run(pattern=pattern, **options)
    path = bench.out / "conditions.csv"
    return path.read_text().splitlines() if path.exists() else None


def test_the_replicate_is_the_well_however_many_fields_it_has(bench, comparisons):
    files = {"A1_f1.tif": [1], "A1_f2.tif": [2], "A1_f3.tif": [3], "A2_f1.tif": [10], "A2_f2.tif": [FAILS]}
    files |= {"B1_f1.tif": [5], "B2_f1.tif": [FAILS]}
    assert run(bench, files, FIELD, ",1,2\nA,vehicle,vehicle\nB,drug,dead") == [
        "condition,unit,replicates,mean,sd",
        "vehicle,well,2,6.00,5.66",
        "drug,well,1,5.00,",
        "dead,well,0,,",
    ]
    assert [point[:4] for point in comparisons[0].points] == [
        ("vehicle", "A1", None, 2),
        ("vehicle", "A2", None, 10),
        ("drug", "B1", None, 5),
    ]
    assert comparisons[0].points[1].images == ("A2_f1.tif", "A2_f2.tif")


def test_a_failed_well_is_no_class_of_its_own(bench):
    files = {"A1_f1.tif": [1], "A2_f1.tif": [FAILS]}
    assert run(bench, files, FIELD, ",1,2\nA,a,a", job={"classes": ("x",)})[1:] == ["a,x,well,1,1.00,"]


def test_without_wells_the_replicate_is_the_image_and_classes_stay_apart(bench):
    files = {"a/1.tif": [1], "a/2.tif": [3], "a/3.tif": [FAILS], "b/1.tif": [7], "loose.tif": [99]}
    assert run(bench, files, r"(?P<condition>\w+)/", job={"classes": ("x", "y")})[1:] == [
        "a,x,image,2,2.00,1.41",
        "a,y,image,2,2.00,1.41",
        "b,x,image,1,7.00,",
        "b,y,image,1,7.00,",
    ]


@pytest.mark.parametrize(
    ("before", "rows"),
    [
        (r"(?P<plate>\w+)/", ["a,well,2,2.00,1.41"]),
        (r"(?P<day>\w+)/", ["a,x1,well,1,1.00,", "a,x2,well,1,3.00,"]),
        ("", ["a,x1/,well,1,1.00,", "a,x2/,well,1,3.00,"]),
    ],
)
def test_plates_are_replicates_but_a_well_imaged_again_is_not(bench, before, rows):
    files = {"x1/A1_f1.tif": [1], "x2/A1_f1.tif": [3]}
    assert run(bench, files, before + FIELD, "well,condition\nA1,a")[1:] == rows


def test_folders_that_the_layout_names_as_plates_are_replicates(bench):
    files = {"x1/A1_f1.tif": [1], "x2/A1_f1.tif": [3]}
    assert run(bench, files, FIELD, "plate,well,condition\nX1,A1,a\nX2,A1,a")[1:] == ["a,well,2,2.00,1.41"]


def test_a_time_series_gives_a_growth_curve_in_hours(bench, comparisons):
    times = {"00d00h00m": 1, "00d12h30m": 2, "02d00h00m": 8}
    files = {f"exp_{well}_1_{time}.tif": [n] for well in ("A1", "A2") for time, n in times.items()}
    assert run(bench, files, None, ",1,2\nA,a,a")[-1] == "a,02d00h00m,well,2,8.00,0.00"
    (growth,) = comparisons
    curve = [(point.time, point.value) for point in growth.points if point.replicate.endswith("A2")]
    assert (growth.time_unit, curve) == ("h", [(0, 1), (12.5, 2), (48, 8)])


@pytest.mark.parametrize(
    ("files", "pattern"),
    [
        ({"a.tif": [1, 2], "b.tif": [3, 4]}, None),
        ({"1_t1_1.tif": [1], "1_t2_1.tif": [2], "2_t1_1.tif": [3], "2_t2_1.tif": [4]}, r"_t(?P<time>\d)"),
    ],
)
def test_without_conditions_each_series_is_a_curve(bench, comparisons, files, pattern):
    assert run(bench, files, pattern) is None
    curves = {}
    for point in comparisons[0].points:
        curves.setdefault(point.replicate, []).append((point.time, point.value))
    assert list(curves.values()) == [[(1, 1), (2, 2)], [(1, 3), (2, 4)]]


@pytest.mark.parametrize(
    ("texts", "places", "unit"),
    [
        (["30min", "2h", "1d"], [0.5, 2, 24], "h"),
        (["2024y02m28d_09h30m", "2024y03m01d_10h00m"], [0, 48.5], "h"),
        (["day1", "day3", "day10"], [1, 3, 10], ""),
        (["0", "1.5", "24"], [0, 1.5, 24], ""),
        (["2 (1)", "2 (2)", "10 (1)"], [1, 2, 3], ""),
    ],
)
def test_times_keep_their_spacing_where_their_names_give_it(texts, places, unit):
    assert place_times(texts) == (dict(zip(texts, places, strict=True)), unit)


def test_another_layout_counts_nothing_again_and_says_what_it_leaves_out(bench, capsys):
    run(bench, {"A1_f1.tif": [1], "A2_f1.tif": [3], "A3_f1.tif": [5]}, FIELD, ",1,2,3\nA,a,a,a")
    bench.worked_on()
    assert run(bench, {}, FIELD, ",1,2,3\nA,Ctrl,ctrl,")[1:] == ["Ctrl,well,1,1.00,", "ctrl,well,1,3.00,"]
    assert [row["condition"] for row in read_table(bench.out / "counts.csv")] == ["Ctrl", "ctrl", ""]
    said = capsys.readouterr().err
    assert "no condition for A3" in said and "'Ctrl' and 'ctrl' are kept apart" in said
    assert (run(bench, {}, FIELD), bench.worked_on()) == (None, [])


@pytest.mark.parametrize(
    ("pattern", "layout", "cause"),
    [
        (None, ",1\nA,a", "no well is known for A1_f1.tif"),
        (FIELD, ",1\nB,a", "none of the images' wells, such as A1"),
        (FIELD + "(?P<condition>.)", ",1\nA,a", "Use one of them"),
    ],
)
def test_a_layout_that_cannot_apply_is_refused_before_any_work(bench, pattern, layout, cause):
    with pytest.raises(InputError, match=cause):
        run(bench, {"A1_f1.tif": [1]}, pattern, layout)
    assert bench.worked_on() == []


def test_a_layout_named_like_our_table_is_left_alone(bench):
    bench.add("A1_f1.tif", 1)
    bench.out.mkdir()
    (layout := bench.out / "conditions.csv").write_text(",1\nA,a")
    with pytest.raises(InputError, match="left alone"):
        bench.run(pattern=FIELD, layout=layout)
    assert layout.read_text() == ",1\nA,a"


@pytest.mark.parametrize("form", [0, 1], ids=["grid", "list"])
def test_the_page_on_plates_runs_as_written(tmp_path, monkeypatch, form):
    root = Path(__file__).parents[2]
    page = (root / "docs/plates.md").read_text("utf-8")
    shutil.copytree(root / "examples/images", tmp_path / "examples/images")
    monkeypatch.chdir(tmp_path)
    Path("layout.csv").write_text(re.findall(r"```csv\n(.*?)```", page, re.S)[form], "utf-8")
    for command in re.findall(r"```sh\nsau-net (.*)\n```", page):
        assert CliRunner().invoke(app, shlex.split(command)).exit_code == 0
    rows = read_table(Path("plate/conditions.csv"))
    assert [(row["condition"], row["replicates"]) for row in rows] == [("untreated", "3"), ("EGF", "3")]
    assert [float(row["mean"]) for row in rows] == pytest.approx([26, 70], rel=0.2)
    assert all(all(row.values()) for row in rows)
