import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellcore.images import Image
from cellcore.report import Overlay, charts, page, replicates, write_count_evaluation, write_grade_evaluation
from cellcore.report.plate_map import Well, plate_map
from cellcore.report.replicates import Replicate
from tests.cellcore.fake_job import DOUBTFUL, FAILS, Bench
from tests.cellcore.pages import MARKUP, charts_in, data_of, marks_in

BLANK = Image(np.zeros((20, 30, 1), np.uint8))


@pytest.fixture(scope="module")
def plate(tmp_path_factory):
    """Two conditions of two wells of two fields, with a row for each of two classes."""
    bench = Bench(tmp_path_factory.mktemp("plate"))
    fields = {"ctrl_A1": (10, 20), "ctrl_A2": (30, FAILS), "drug_B1": (50, DOUBTFUL), "drug_B2": (70, 80)}
    for well, counts in fields.items():
        for field, count in enumerate(counts, 1):
            bench.add(f"{well}_{field}.tif", count)
    bench.run(
        pattern=r"(?P<condition>[a-z]+)_(?P<well>[AB]\d)_(?P<field>\d)", job={"classes": ["live", "dead"]}
    )
    return bench.out / "report.html"


def led_to(path, title, variant):
    """For each mark of a chart, the file and class of the rows that it leads to."""
    data = data_of(path)
    rows = [dict(zip(data["columns"], row[1:], strict=True)) for row in data["rows"]]
    return {
        tip: [f"{rows[index]['file'][5:-4]} {rows[index]['class']}" for index in numbers]
        for tip, numbers in marks_in(charts_in(path, title)[variant]).items()
    }


def test_one_map_holds_all_conditions_and_a_well_leads_to_its_rows(plate):
    assert len(charts_in(plate, "Count by well")) == 2
    assert led_to(plate, "Count by well", 0) == {
        "well A1, condition ctrl, class dead: 15 in 2 field(s)": ["A1_1 dead", "A1_2 dead"],
        "well A2, condition ctrl, class dead: 30 in 2 field(s)": ["A2_1 dead", "A2_2 None"],
        "well B1, condition drug, class dead: 152 in 2 field(s)": ["B1_1 dead", "B1_2 dead"],
        "well B2, condition drug, class dead: 75 in 2 field(s)": ["B2_1 dead", "B2_2 dead"],
    }


def test_doubtful_and_failed_wells_stand_out(plate):
    drawn = charts_in(plate, "Count by well")[0]
    flagged = re.findall(r'<rect class="(\w+)"[^>]*></rect><circle[^>]*><title>well (\w+)', drawn)
    assert flagged == [("failed", "A2"), ("doubtful", "B1")]


def test_a_condition_has_a_point_for_each_well_and_their_mean(plate):
    marks = led_to(plate, "Count by condition", 1)
    assert list(marks)[:3] == ["A1, ctrl: 15", "A2, ctrl: 30", "ctrl: 22.5 ± 10.61 in 2 well(s)"]
    assert marks["B2, drug: 75"] == ["B2_1 live", "B2_2 live"]


def test_the_page_and_methods_say_how_the_results_came_about(plate):
    text, methods = plate.read_text("utf-8"), plate.with_name("methods.txt").read_text("utf-8")
    record = json.loads(plate.with_name("run.json").read_text("utf-8"))
    for fact in (
        f"sau-mil-net {record['version']}",
        record["date"][:10],
        record["input"][0],
        "fingerprint m",
    ):
        assert fact in text[text.index("<header>") : text.index("</header>")]
    assert methods in text
    for words in (
        "analysed 7 images",
        "left out 1 further image",
        "Each well was one replicate",
        "n = 2 for",
    ):
        assert words in methods


def test_a_time_series_gives_a_curve_for_each_file(tmp_path):
    bench = Bench(tmp_path)
    bench.add("a.tif", 10, 20, 40)
    bench.add("b.tif", 10, 30, 60)
    bench.run()
    marks = marks_in(charts_in(bench.out / "report.html", "Count over time")[0])
    assert (marks["a.tif"], marks["b.tif"]) == ([0, 1, 2], [3, 4, 5])
    assert marks["time 3: 50 ± 14.14 in 2 image(s)"] == [2, 5]


def test_plates_share_a_scale_from_zero(tmp_path):
    bench = Bench(tmp_path)
    for name, count in {"plate1/A1": 100, "plate2/A2": 100, "plate2/A3": 200}.items():
        bench.add(f"{name}.tif", count)
    bench.run(pattern=r"(?P<plate>\w+)/(?P<well>A\d)")
    drawn = charts_in(bench.out / "report.html", "Count by well")
    fills = [re.findall(r'<circle[^>]*fill="(#\w+)', one) for one in drawn]
    assert fills == [["#4895cf"], ["#4895cf", "#0a2a62"]]


def test_the_page_holds_a_few_pictures_within_its_size(tmp_path, monkeypatch):
    bench = Bench(tmp_path)
    bench.add("series.tif", *range(30, 60), *[DOUBTFUL] * 10, 1)
    bench.run()
    data = data_of(bench.out / "report.html")
    held = [data["cases"][index] for index, _ in data["embedded"]]
    assert (len(held), held[0][2], held[1][2]) == (8, "1.00", "254.00")
    assert {flag for _, flag, *_ in held[2:]} == {"doubtful", ""}
    monkeypatch.setattr(page, "EMBEDDED_BYTES", 10)
    bench.run()
    assert len(data_of(bench.out / "report.html")["embedded"]) == 1


@settings(deadline=None, derandomize=True)
@given(st.lists(st.floats(-1e9, 1e9).map(lambda value: round(value, 3)), min_size=1))
def test_a_spread_leads_to_every_row_once(values):
    bars = re.findall(r'data-rows="(.*?)"', charts.spread("", dict(enumerate(values)), "").svg)
    assert sorted(map(int, ",".join(bars).split(","))) == list(range(len(values)))


def cells_in(chart):
    """The cells in the positive bars, and in the others."""
    cells = {True: 0, False: 0}
    for bar in ElementTree.fromstring(chart.svg).iter("rect"):
        cells[bar.get("class") is None] += int(bar.findtext("title").split()[-2].replace(",", ""))
    return cells[True], cells[False]


@settings(deadline=None, derandomize=True)
@given(st.lists(st.integers(-500, 60_000)), st.integers(-20, 5000), st.sampled_from([1e-4, 1]))
def test_a_marker_histogram_splits_the_cells_at_the_level(values, level, unit):
    chart = charts.marker_histogram("EdU", np.array([*values, np.nan]) * unit, level * unit, "")
    positive = sum(value >= level for value in values)
    assert cells_in(chart) == (positive, len(values) - positive)


def test_a_marker_histogram_takes_tallies_and_needs_no_level():
    values, weights = np.array([-3.0, 5, 900]), np.array([10, 2000, 70])
    assert cells_in(charts.marker_histogram("", values, 100, "", weights)) == (70, 2010)
    assert cells_in(charts.marker_histogram("", values, None, "", weights)) == (0, 2080)


@pytest.mark.parametrize(("place", "size"), [((2, 3), 6), ((8, 12), 96), ((9, 2), 384), ((32, 48), 1536)])
def test_a_map_is_the_smallest_plate_that_holds_the_wells(place, size):
    assert plate_map("", "", {place: Well(1, "", [0])}, 1).svg.count("<circle") == size


def test_many_conditions_are_spread_over_charts_that_lose_none():
    points = [Replicate(f"drug {n}", f"well {n}", 0, n, [n]) for n in range(100)]
    drawn = list(replicates.conditions(points, "count", "well", ""))
    assert [chart.variant for chart in drawn] == [
        "drug 0 to drug 33",
        "drug 34 to drug 67",
        "drug 68 to drug 99",
    ]
    assert {row for chart in drawn for rows in marks_in(chart.svg).values() for row in rows} == set(
        range(100)
    )


def test_charts_keep_names_as_text():
    points = [Replicate(MARKUP, MARKUP, time, 1, [0]) for time in (0, 1)]
    drawn = [
        *replicates.conditions(points, MARKUP, "well", ""),
        *replicates.growth(points, MARKUP, "well", MARKUP, ""),
        charts.bars("", {0: MARKUP}),
        charts.spread("", {0: 1}, MARKUP),
        plate_map("", "", {(1, 1): Well(1, MARKUP, [0])}, 1),
    ]
    for chart in drawn:
        assert any(MARKUP in tip for tip in marks_in(chart.svg))
        assert "<img" not in chart.svg


def test_count_evaluation_lists_the_largest_errors_first_and_pictures_all(tmp_path):
    true, errors = np.arange(20.0), np.arange(20) * (-1) ** np.arange(20)
    names, path = list(map(str, range(20))), tmp_path / "logs/a.html"

    def overlay(index):
        return Overlay(BLANK, points=np.array([[1, index]]), truth=np.empty((0, 2)))

    write_count_evaluation(path, names, true, true + errors, title="", facts={}, overlay=overlay)
    data = data_of(path)
    assert [case[0] for case in data["cases"]] == names[::-1]
    assert {path.parent / case[-1] for case in data["cases"]} == set(path.parent.glob("report-pictures/*"))
    assert marks_in(charts_in(path, "Predicted against true counts")[0])["18: 36 for 18"] == [1]


def test_grade_evaluation_lists_mistakes_first_and_its_matrix_leads_to_them(tmp_path):
    write_grade_evaluation(
        path := tmp_path / "grades.html",
        ["right", "wrong", "also right", "empty"],
        ["good", "good", "bad", "bad"],
        ["good", "bad", "bad", None],
        np.array([[0.9, 0.1], [0.3, 0.7], [0.2, 0.8], [np.nan, np.nan]]),
        ["good", "bad"],
        title="",
        facts={},
    )
    assert [case[0] for case in data_of(path)["cases"]] == ["empty", "wrong", "also right", "right"]
    assert marks_in(charts_in(path, "Confusion matrix")[0])["good, predicted as bad: 1"] == [1]
