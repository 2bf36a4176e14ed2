import io
import shutil
from xml.etree import ElementTree

import numpy as np
import PIL.Image
import pytest

from cellcore.images import Image
from cellcore.report import Overlay, Stain, charts, picture, write_grade_evaluation
from cellcore.report.page import Case, Page
from tests.cellcore.fake_job import DOUBTFUL, FAILS, Bench
from tests.cellcore.pages import MARKUP

pytestmark = pytest.mark.browser

PINK, CYAN = (255, 61, 127), (0, 213, 255)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test on any script error, and on any request for more than a file."""
    page, faults = browser.new_page(viewport={"width": 1000, "height": 640}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Forty fields in the wells A01 to D05 and P24. Their names end in letters that look like a well."""
    bench = Bench(tmp_path_factory.mktemp("report #1 ü"))
    bench.images.mkdir()
    counts = {f"{'ABCD'[n % 4]}0{n % 5 + 1}_{n}_7FB02C": n for n in range(1, 41)}
    for width, (name, count) in enumerate({**counts, "P24_odd": DOUBTFUL, "D02_bad": FAILS}.items(), 8):
        PIL.Image.fromarray(np.full((8, width), count, np.uint8)).save(bench.images / f"{name}.png")
    bench.run(pattern=r"(?P<well>^[A-P]\d\d)")
    return bench.out / "report.html"


def column(page, name):
    at = page.locator("#scroll th").all_inner_texts().index(name)
    return page.locator(f"#scroll td:nth-child({at + 1})").all_inner_texts()


def drawn(page):
    """Wait until the viewer has its picture on the screen."""
    page.wait_for_selector("#viewer[open][aria-busy=false]")
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


def on_stage(page):
    drawn(page)
    return np.array(PIL.Image.open(io.BytesIO(page.locator("#stage").screenshot())).convert("RGB"))[
        8:-40, 8:-8
    ]


def places(screen, colour):
    return np.argwhere((screen == colour).all(axis=-1))


def show(page, folder, overlay, **options):
    """Open a page of one row at its picture."""
    name, content = picture.picture_file(overlay)
    (folder / name).parent.mkdir()
    (folder / name).write_bytes(content)
    cases = [Case(name="a", rows=[{"file": "a"}], picture=name)]
    (folder / "a.html").write_bytes(Page(title="", columns=["file"], cases=cases, **options).render(folder))
    page.goto((folder / "a.html").as_uri())
    page.click("#scroll td")


def test_the_table_sorts_and_filters(report, page):
    page.goto(report.as_uri())
    assert column(page, "file")[:2] == ["D02_bad.png", "P24_odd.png"]
    page.click("#scroll th >> text=count")
    assert column(page, "count") == [*(f"{n}.00" for n in [*range(1, 41), DOUBTFUL]), ""]
    page.click("#scroll th >> text=count")
    for query, counts in {
        "b02": ["21.00", "1.00"],
        "too bright": [""],
        "count < 3": ["2.00", "1.00"],
        "well=B02 count>5": ["21.00"],
        "_40_": ["40.00"],
        '"': [f"{DOUBTFUL}.00", *(f"{n}.00" for n in range(40, 0, -1)), ""],
        "nothing": [],
    }.items():
        page.fill("#filter", query)
        assert column(page, "count") == counts, query
    page.fill("#filter", "")
    page.select_option("#flag", "doubtful")
    assert column(page, "file") == ["P24_odd.png"]


def test_wells_bars_and_cards_lead_to_their_rows_and_back_undoes_it(report, page):
    page.goto(report.as_uri())
    page.click(".well:has(title:has-text('well B02'))")
    assert column(page, "well") == ["B02", "B02"]
    assert page.locator(".thumbnail").count() == 2
    assert page.locator("#scroll").bounding_box()["y"] < 640
    page.go_back()
    assert len(column(page, "well")) == 42
    page.locator("figure:has-text('Spread') rect").last.click()
    assert column(page, "well") == ["P24"]
    page.click(".card:has-text('lowest')")
    assert column(page, "count") == ["1.00"]
    page.click("#picked")
    assert len(column(page, "well")) == 42


def test_every_row_opens_in_the_order_of_the_table_and_back_closes_it(report, page):
    page.goto(report.as_uri())
    page.click("#scroll th >> text=count")
    page.click("#scroll td")
    for name in column(page, "file"):
        page.wait_for_selector(f"#viewer[aria-busy=false] #name:text-is('{name}')")
        assert page.is_visible("#absent") == (name == "D02_bad.png")
        page.keyboard.press("ArrowRight")
    page.go_back()
    assert (page.url, page.is_visible("#viewer")) == (report.as_uri(), False)


def test_the_keyboard_reaches_wells_rows_and_controls(report, page):
    page.goto(report.as_uri())

    def tab_to(selector):
        for _ in range(30):
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return
            page.keyboard.press("Tab")
        pytest.fail(f"Tab does not reach {selector}")

    tab_to(".well")
    for key in ("ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    assert column(page, "well") == ["B02", "B02"]
    for selector in ("#filter", ".thumbnail", "th button", "td button"):
        tab_to(selector)
    for key in ("ArrowDown", "Enter"):
        page.keyboard.press(key)
    drawn(page)
    assert page.inner_text("#name") == column(page, "file")[1]
    for selector in ("#brightness", "#zoom-in"):
        tab_to(selector)
    page.keyboard.press("Escape")
    page.wait_for_function("history.state.open === null")
    assert page.evaluate("document.activeElement.textContent") == column(page, "file")[1]


def test_headings_stay_and_the_numbers_of_384_wells_stand_apart(report, page):
    page.goto(report.as_uri())
    page.eval_on_selector("#scroll", "box => box.scrollTop = 600")
    assert page.locator("#scroll th").first.bounding_box()["y"] == pytest.approx(
        page.locator("#scroll").bounding_box()["y"], abs=2
    )
    numbers = page.locator("figure:has(.well) text")
    left, right = numbers.nth(22).bounding_box(), numbers.nth(23).bounding_box()
    assert right["x"] - left["x"] > 1.4 * left["width"]


def test_sent_alone_it_keeps_a_few_pictures_and_says_where_the_others_are(report, page, tmp_path):
    page.goto(shutil.copy(report, tmp_path / "alone.html").as_uri())
    assert (len(column(page, "file")), page.locator(".thumbnail").count()) == (42, 8)
    held = page.locator(".thumbnail .title span").all_inner_texts()
    page.locator(".thumbnail").last.click()
    assert len(places(on_stage(page), PINK))
    page.go_back()
    page.click(f"td >> text={next(name for name in column(page, 'file')[2:] if name not in held)}")
    assert "report-pictures" in page.wait_for_selector("#absent").inner_text()


def test_a_saved_chart_stands_alone_in_light_colours(report, page, tmp_path):
    page.emulate_media(color_scheme="dark")
    page.goto(report.as_uri())
    with page.expect_download() as download:
        page.click("figure:has-text('Spread') .save")
    assert download.value.suggested_filename == "spread-of-count.svg"
    shapes = list(ElementTree.parse(download.value.path()).getroot())
    assert not any({"class", "style"} & set(shape.attrib) for shape in shapes)
    assert (shapes[1].text, shapes[1].get("text-anchor")) == ("Spread of count", "middle")
    fills = {shape.get("fill") for shape in shapes if shape.tag.endswith("rect")}
    assert fills == {"rgb(255, 255, 255)", "rgb(47, 111, 222)"}


def test_a_picture_zooms_pans_and_brightens_while_its_dot_stays_small(page, tmp_path):
    pixels = np.zeros((200, 300, 3), np.uint8)
    pixels[:8, :8], pixels[96:112, 144:160] = 255, 60
    show(page, tmp_path, Overlay(Image(pixels, colour=True), np.array([[103.5, 151.5]])))

    def measured(grey=60):
        screen = on_stage(page)
        cell, dot = np.argwhere((np.abs(screen.astype(int) - grey) < 9).all(axis=-1)), places(screen, PINK)
        assert np.median(cell, axis=0) == pytest.approx(dot.mean(axis=0), abs=2)
        assert len(dot) < 30
        return len(cell), dot.mean(axis=0)

    area, _ = measured()
    page.dblclick("#stage")
    larger, place = measured()
    assert larger / area == pytest.approx(4, rel=0.2)
    page.mouse.move(300, 300)
    page.mouse.down()
    page.mouse.move(340, 270)
    page.mouse.up()
    page.fill("#brightness", "1")
    assert measured(grey=120)[1] - place == pytest.approx([-30, 40], abs=1)
    page.keyboard.press("o")
    assert not len(places(on_stage(page), PINK))


def test_a_markers_calls_follow_the_runs_level_on_its_own_channel(page, tmp_path):
    nuclei, marker = np.zeros((2, 100, 300, 1), np.uint16)
    marker[30:70, 230:270] = 900
    points = np.array([[50.0, 50], [50, 150], [50, 250]])
    stain = Stain(MARKUP, Image(marker), np.array([np.nan, 99.99, 100]))
    show(page, tmp_path, Overlay(Image(nuclei), points, stains=[stain]), levels={MARKUP: 100})
    assert not len(places(on_stage(page), (255, 255, 255)))
    page.keyboard.press("c")
    screen = on_stage(page)
    assert places(screen, PINK).mean(axis=0) == pytest.approx(places(screen, (255,) * 3).mean(axis=0), abs=3)
    assert places(screen, CYAN).mean(axis=0)[1] == pytest.approx(screen.shape[1] / 2, abs=3)
    assert page.inner_text("#layers div").split()[2:] == [
        "positive",
        "1",
        "negative",
        "1",
        "not",
        "called",
        "1",
    ]
    page.uncheck("text=calls on their own channel")
    screen = on_stage(page)
    assert (len(places(screen, CYAN)) > 0, len(places(screen, (255,) * 3))) == (True, 0)


def test_a_huge_image_zooms_to_its_detail(page, tmp_path, monkeypatch):
    monkeypatch.setattr(picture, "DETAIL_PX", 100)
    show(page, tmp_path, Overlay(Image(np.zeros((200, 9000, 1), np.uint8)), np.array([[100.0, 7000]])))
    page.click("#detail")
    screen = on_stage(page)
    assert places(screen, PINK).mean(axis=0)[1] == pytest.approx(screen.shape[1] / 2, abs=5)
    assert int(page.inner_text("#zoom")[:-1]) > 100


def test_markup_in_names_stays_text(page, tmp_path):
    square = np.array([[2, 2], [2, 19], [19, 19]])
    image = Image(np.zeros((20, 30, 1), np.uint8), channel_names=(MARKUP,))
    write_grade_evaluation(
        tmp_path / "grades.html",
        [MARKUP, "b"],
        [MARKUP, "bad"],
        ["bad", "bad"],
        np.array([[0.3, 0.7], [0.2, 0.8]]),
        [MARKUP, "bad"],
        title=MARKUP,
        facts={MARKUP: MARKUP},
        about={MARKUP: MARKUP},
        notes=[MARKUP] * 2,
        overlay=lambda _: Overlay(image, outlines=[square], outline_names=[MARKUP], outline_labels=[MARKUP]),
    )
    page.goto((tmp_path / "grades.html").as_uri())
    page.click(".miss")
    page.click("#scroll td")
    drawn(page)
    assert (page.evaluate("window.ran"), page.locator("img").count()) == (None, 0)
    for selector in ("h1", "#picked", "#name", "#note", "#layers"):
        assert MARKUP in page.inner_text(selector)


def test_ten_thousand_rows_are_drawn_as_they_come_into_sight(page, tmp_path):
    cases = [Case(name=str(n), rows=[{"n": n}]) for n in range(10_000)]
    plates = [
        charts.spread("spread", {n: n for n in range(p, 10_000, 26)}, "n", f"plate {p}") for p in range(26)
    ]
    (tmp_path / "a.html").write_bytes(
        Page(title="", columns=["n"], cases=cases, charts=plates).render(tmp_path)
    )
    page.goto((tmp_path / "a.html").as_uri())
    page.dblclick("#scroll th button")
    assert column(page, "n") == [str(n) for n in range(9999, 9899, -1)]
    page.eval_on_selector("#scroll", "box => box.scrollTop = box.scrollHeight")
    page.wait_for_selector("td >> text=9800")
    assert page.locator("#charts svg").count() == 1
    page.select_option("#charts select", "plate 25")
    page.locator("#charts rect").first.click()
    assert column(page, "n")[-2:] == ["51", "25"]
