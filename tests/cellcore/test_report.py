import io
import json
import re
import shutil

import numpy as np
import PIL.Image
import pytest

from cellcore.batch.worker import FEWEST_PICTURES, MOST_PICTURES
from cellcore.images import Image
from cellcore.report import Overlay, charts, encode_overlay, write_count_evaluation, write_grade_evaluation
from cellcore.report.page import Case, render_page
from tests.cellcore.fake_job import DOUBTFUL, FAILS, Bench

MARKUP = "<script>window.ran=1</script><img src=x onerror=window.ran=1>"
BLANK = Image(np.zeros((20, 30, 1), np.uint8))


def data_of(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("report"))
    for number in range(1, 81):
        bench.add(f"{'ABCD'[number % 4]}{number % 5 + 1}_{number}.tif", number)
    bench.add("D1_doubtful.tif", DOUBTFUL)
    bench.add("D2_failed.tif", FAILS)
    bench.run(pattern=r"(?P<well>[A-D]\d)")
    return bench.out / "report.html"


@pytest.fixture
def grade_page(tmp_path):
    path = tmp_path / "grades.html"
    probabilities = np.array([[0.9, 0.1], [0.3, 0.7], [0.2, 0.8], [np.nan, np.nan]])
    write_grade_evaluation(
        path,
        ["right", MARKUP, "also right", "empty"],
        [MARKUP, MARKUP, "bad", "bad"],
        [MARKUP, "bad", "bad", None],
        probabilities,
        [MARKUP, "bad"],
        title=MARKUP,
        facts={"accuracy": "0.50"},
        notes=[MARKUP] * 4,
        overlay=lambda _: Overlay(BLANK, outlines=[np.array([[2, 2], [2, 9], [9, 9]])]),
    )
    return path


def test_failed_and_doubtful_images_come_first_and_pictures_are_bounded(report):
    data = data_of(report)
    assert [row[2] for row in data["rows"][:2]] == ["D2_failed.tif", "D1_doubtful.tif"]
    assert data["pictures"][0]["name"] == "D1_doubtful.tif"
    assert FEWEST_PICTURES < len(data["pictures"]) <= MOST_PICTURES + 1


def test_count_evaluation_pictures_the_largest_errors_first(tmp_path):
    true, errors = np.arange(20.0), np.arange(20) * (-1) ** np.arange(20)
    names = list(map(str, range(20)))
    overlay = Overlay(BLANK, points=np.array([[1, 2]]), truth=np.empty((0, 2)))
    write_count_evaluation(
        tmp_path / "a.html", names, true, true + errors, title="", facts={}, overlay=lambda _: overlay
    )
    assert [picture["name"] for picture in data_of(tmp_path / "a.html")["pictures"]] == names[:7:-1]


def test_grade_evaluation_lists_mistakes_first_and_keeps_names_as_text(grade_page):
    assert [row[2] for row in data_of(grade_page)["rows"]] == ["empty", MARKUP, "also right", "right"]
    assert "<img" not in grade_page.read_text(encoding="utf-8")


@pytest.mark.parametrize("values", [[0], [7, 7], [0.3, 0.6], [-4, 1e7], [0.7, 0.7000001]])
def test_a_spread_holds_every_value(values):
    heights = re.findall(r"<title>(\d+)</title>", charts.spread("", values, "").svg)
    assert sum(map(int, heights)) == len(values)


@pytest.mark.parametrize(("well", "size"), [("b3", 6), ("H12", 96), ("r09c02", 384), ("AF48", 1536)])
def test_a_heat_map_is_the_smallest_plate_that_holds_the_wells(well, size):
    chart = charts.plate("", [{"well": well, "mean": "1", "failed_fields": 0}], "mean", 1)
    assert chart.svg.count("<circle") == size


def test_heat_maps_share_a_scale_from_zero_and_name_their_plate_once(tmp_path):
    bench = Bench(tmp_path)
    for name, count in {"plate1/A1": 100, "plate1/A2": 101, "plate2/A1": 202}.items():
        bench.add(f"{name}.tif", count)
    bench.run(pattern=r"(?P<plate>\w+)/(?P<well>A\d)")
    page = (bench.out / "report.html").read_text(encoding="utf-8")
    assert re.findall(r"per field(.*?)<", page) == [", plate1", ", plate2"]
    assert re.findall(r'<circle[^>]*fill="(#\w+)', page) == ["#22908c", "#21918c", "#fde725"]


def saved(overlay):
    return np.array(PIL.Image.open(io.BytesIO(encode_overlay(overlay))))


@pytest.mark.parametrize(("width", "times"), [(30, 17), (300, 1)])
def test_a_saved_overlay_has_its_dot_at_x_and_y_and_is_enlarged_if_tiny(width, times):
    drawn = saved(Overlay(Image(np.zeros((20, width, 1), np.uint8)), points=np.array([[5.0, 22.0]])))
    assert drawn.shape[:2] == (20 * times, width * times)
    assert ((np.argwhere(drawn.any(axis=-1)).mean(axis=0) + 0.5) / times).tolist() == [5.5, 22.5]


@pytest.mark.parametrize(("stored", "shown"), [(51, 255), (3, 18)])
def test_dim_colour_is_brightened_but_an_empty_field_stays_dark(stored, shown):
    pixels = np.zeros((300, 300, 3), np.uint8)
    pixels[:40, :40, 2] = stored
    assert saved(Overlay(Image(pixels, colour=True)))[0, 0].tolist() == [0, 0, shown]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test on any script error or request for another file."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.endswith(".html") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.mark.browser
def test_the_table_sorts_by_number_and_filters(report, page):
    page.goto(report.as_uri())
    counts = page.locator("tbody td:nth-child(3)")
    page.click("th:text-is('count')")
    assert counts.all_inner_texts() == [*(f"{n}.00" for n in [*range(1, 81), DOUBTFUL]), ""]
    page.click("th:text-is('count')")
    assert counts.first.inner_text() == f"{DOUBTFUL}.00"
    page.fill("#filter", "too bright")
    assert page.locator("tbody td:first-child").all_inner_texts() == ["D2_failed.tif"]


@pytest.mark.browser
def test_overlays_enlarge_and_switch_off(report, page):
    page.goto(report.as_uri())
    small = page.locator("#gallery svg").first
    small.click()
    assert page.locator("#stage svg").bounding_box()["width"] > 2 * small.bounding_box()["width"]
    display = "path => getComputedStyle(path).display"
    assert page.eval_on_selector("#stage path", display) != "none"
    page.uncheck("#large .marks")
    assert {page.eval_on_selector(f"{place} path", display) for place in ("#stage", "#gallery")} == {"none"}


@pytest.mark.browser
def test_markup_in_names_stays_text(grade_page, page):
    page.goto(grade_page.as_uri())
    assert page.evaluate("window.ran") is None
    assert page.inner_text("h1") == MARKUP
    assert MARKUP in page.locator("tbody td:first-child").all_inner_texts()


@pytest.mark.browser
def test_ten_thousand_rows_sort_with_only_a_part_drawn(tmp_path, page):
    cases = [
        Case(name="", flag="", headline="", note="", rows=[{"n": n}], picture=None) for n in range(10_000)
    ]
    path = tmp_path / "big.html"
    path.write_bytes(render_page(title="", facts={}, charts=[], columns=["n"], cases=cases))
    page.goto(path.as_uri())
    page.dblclick("th")
    assert (page.locator("tbody tr").count(), page.locator("td").first.inner_text()) == (200, "9999")
