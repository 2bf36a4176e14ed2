import io
from base64 import b64decode

import numpy as np
import PIL.Image
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cellcore.batch import Tables
from cellcore.batch.pictures import by_interest
from cellcore.images import Image, LazyArray, find_files
from cellcore.report import Overlay, Stain, backdrop, encode_overlay, picture, thumbnail
from tests.cellcore.fake_job import DOUBTFUL, FAILS, Bench
from tests.cellcore.pages import data_of


@pytest.fixture
def stored(tmp_path):
    def store(overlay):
        (tmp_path / "a.js").write_bytes(picture.picture_file(overlay)[1])
        return picture.read_picture(tmp_path / "a.js")

    return store


def decoded(tile):
    return np.array(PIL.Image.open(io.BytesIO(b64decode(tile["jpeg"]))))


def unpacked(text, dtype):
    return np.frombuffer(b64decode(text), dtype)


def lazy(pixels):
    return LazyArray(pixels.shape, pixels.dtype, pixels.__getitem__)


def test_a_cameras_field_keeps_every_pixel(stored):
    pixels = np.zeros((2160, 2560, 1), np.uint16)
    pixels[1001, 2003] = 4000
    (tile,) = stored(Overlay(Image(pixels)))["views"][0]["tiles"]
    assert decoded(tile).shape == (2160, 2560)
    assert np.argwhere(decoded(tile) > 128).tolist() == [[1001, 2003]]


def test_colour_stays_red_green_and_blue(stored):
    pixels = np.full((16, 16, 3), (250, 120, 20), np.uint8)
    (tile,) = stored(Overlay(Image(pixels, colour=True)))["views"][0]["tiles"]
    assert decoded(tile)[8, 8].tolist() == pytest.approx([255, 122, 20], abs=4)


def test_outlines_of_small_and_large_cells_keep_their_shape(stored):
    points, radii = np.array([[10.3, 20.6], [300, 400]]), np.array([2.0, 150])
    turns = np.linspace(0, 6, 32)
    outlines = points[:, None] + radii[:, None, None] * np.stack([np.sin(turns), np.cos(turns)], -1)
    cells = stored(Overlay(Image(np.zeros((600, 600, 1))), points, cell_outlines=outlines))["cells"]
    offsets = (
        unpacked(cells["steps"], "i1").reshape(2, 32, 2) * unpacked(cells["reach"], "<f4")[:, None, None]
    )
    assert (np.abs(points[:, None] + offsets / 127 - outlines).max(axis=(1, 2)) < radii / 200).all()


def test_a_huge_image_gives_an_overview_and_its_busiest_part_from_small_reads(stored, monkeypatch):
    for name, value in {"WHOLE_PX": 500, "OVERVIEW_PX": 100, "DETAIL_PX": 200, "MOST_POINTS": 3}.items():
        monkeypatch.setattr(picture, name, value)
    monkeypatch.setattr(backdrop, "BLOCK_PX", 250)
    pixels, reads = np.zeros((1000, 2000, 1), np.uint16), []
    pixels[850:950, 1850:1950] = 900
    image = Image(LazyArray(pixels.shape, pixels.dtype, lambda at: reads.append(at) or pixels[at]))
    sparse = [(100.0, 300.0 * n) for n in range(6)]
    points = np.array([*sparse, (960, 1960), (970, 1970), (980, 1980)])
    stain = Stain("EdU", image, np.arange(9.0))

    found = stored(Overlay(image, points, cell_outlines=points[:, None] + np.ones((4, 2)), stains=[stain]))
    overview, detail = found["views"][0]["tiles"]
    assert (decoded(overview).shape, detail["box"]) == ((50, 100), [1800, 800, 200, 200])
    assert np.array_equal(decoded(detail) > 128, pixels[800:, 1800:, 0] > 0)
    assert max(span.stop - span.start for read in reads for span in read) <= 250
    kept = [6, 7, 8, 0, 2, 4]
    assert np.array_equal(unpacked(found["points"], "<f4").reshape(-1, 2), points[kept])
    assert unpacked(found["views"][1]["intensities"], "<f8").tolist() == kept
    assert len(unpacked(found["cells"]["reach"], "<f4")) == 3
    assert "1 point in 2" in found["caption"]


@settings(deadline=None, max_examples=60, derandomize=True)
@given(
    st.sampled_from(["?", "u1", "i1", "u2", ">u2", "i2", "u4", "i8", "f2", "f4", "f8"]),
    st.sampled_from([(), (1,), (11,)]),
    st.tuples(st.integers(1, 40), st.integers(1, 40), st.sampled_from([1, 2, 3, 8])),
    st.booleans(),
    st.integers(1, 50),
)
def test_any_image_has_one_thumbnail_whether_lazy_or_not(dtype, depth, shape, colour, longest):
    pixels = np.random.default_rng(0).integers(0, 100, (*depth, *shape)).astype(dtype)
    colour &= shape[-1] == 3
    shown = thumbnail(Image(pixels, colour=colour), longest)
    assert (shown.dtype, shown.shape[-1], max(shown.shape[:2])) == (np.uint8, 3, min(longest, max(shape[:2])))
    assert np.array_equal(shown, thumbnail(Image(lazy(pixels), colour=colour), longest))


@pytest.mark.parametrize("dtype", ["u2", "f4"])
def test_dim_cells_show_and_noise_stays_dark(dtype):
    field = np.random.default_rng(0).normal(500, 5, (200, 200, 1)).astype(dtype)
    assert thumbnail(Image(field), 200).mean() < 50
    field[50:60, 50:60] += 150
    assert thumbnail(Image(field), 200)[50:60, 50:60].mean() > 200


def test_values_that_are_no_numbers_leave_the_rest_alone():
    field = np.array([[np.nan, np.inf, -np.inf, 0, 1e-9, 2e-9]])[..., None]
    assert thumbnail(Image(field), 9)[0, :, 0] == pytest.approx([0, 255, 0, 0, 128, 255], abs=1)
    assert not thumbnail(Image(field[:, :1]), 9).any()


def saved(overlay):
    return np.array(PIL.Image.open(io.BytesIO(encode_overlay(overlay))))


@pytest.mark.parametrize(("width", "times"), [(30, 17), (300, 1)])
def test_a_saved_overlay_has_its_dot_at_x_and_y_and_is_enlarged_if_tiny(width, times):
    drawn = saved(Overlay(Image(np.zeros((20, width, 1), np.uint8)), points=np.array([[5.0, 22.0]])))
    assert drawn.shape[:2] == (20 * times, width * times)
    assert ((np.argwhere(drawn.any(axis=-1)).mean(axis=0) + 0.5) / times).tolist() == [5.5, 22.5]


def test_a_saved_overlay_colours_outlines_by_class_and_leaves_the_image_alone():
    pixels, square = np.zeros((300, 300, 3), np.uint8), np.array([[10, 10], [10, 50], [50, 50], [50, 10]])
    overlay = Overlay(
        Image(pixels, colour=True),
        np.array([[230, 230]]),
        ["good"],
        ["good", "bad"],
        outlines=[square, square + 100],
        outline_labels=["bad", "good"],
        cell_outlines=square[None] + 200,
    )
    drawn = saved(overlay)
    colours = [f"#{drawn[at, at + 20].tobytes().hex()}" for at in (10, 110, 210)]
    assert colours == [overlay.colours()[label] for label in ("bad", "good", "good")]
    assert not pixels.any()


@pytest.mark.parametrize(("value", "shown"), [(51, 255), (3, 18)])
def test_dim_colour_is_brightened_but_an_empty_field_stays_dark(value, shown):
    pixels = np.zeros((300, 300, 3), np.uint8)
    pixels[:40, :40, 2] = value
    assert saved(Overlay(Image(pixels, colour=True)))[0, 0].tolist() == [0, 0, shown]


@settings(deadline=None, max_examples=200, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 4), st.booleans(), st.booleans()), max_size=12), st.integers(0, 8))
def test_a_picture_that_is_dropped_early_is_not_wanted_at_the_end(images, limit):
    tables = Tables(table="", columns=(), measure="n")
    items = {
        (at, 0): {"rows": [{"n": n}], "doubtful": doubtful} for at, (n, doubtful, _) in enumerate(images)
    }
    so_far = {place: item for place, item in items.items() if images[place[0]][2]}
    assert not set(by_interest(so_far, tables)[limit:]) & set(by_interest(items, tables)[:limit])


@pytest.fixture
def bench(tmp_path):
    """The pictures of these differ in width. f7 is the lowest, f30 the highest, and f12 is doubtful."""
    bench = Bench(tmp_path)
    for number in range(40):
        add(bench, number, {7: 1, 12: DOUBTFUL, 30: DOUBTFUL + 50, 33: FAILS}.get(number, 100))
    return bench


def add(bench, number, value):
    bench.images.mkdir(exist_ok=True)
    PIL.Image.fromarray(np.full((8, 8 + number), value, np.uint16)).save(bench.images / f"f{number}.png")


def pictured(bench):
    """The numbers of the images that have a picture. The folder holds theirs and no others."""
    kept = {int(name[1:-4]): path for name, *_, path in data_of(bench.out / "report.html")["cases"] if path}
    assert {bench.out / path for path in kept.values()} == set(bench.out.glob("report-pictures/*"))
    return set(kept)


def test_every_image_has_a_picture_which_no_later_run_takes_for_an_input(bench):
    bench.out = bench.images / "results"
    bench.run()
    assert pictured(bench) == set(range(40)) - {33}
    assert len(find_files([bench.images])) == 40


def test_a_limit_keeps_the_extremes_the_doubtful_and_an_even_spread(bench):
    bench.run(pictures=11)
    kept = pictured(bench)
    assert len(kept) == 11
    assert kept > {7, 12, 30}
    assert np.diff([-1, *sorted(kept), 40]).max() <= 8


def test_another_limit_does_again_only_the_images_that_lack_their_picture(bench):
    bench.run(pictures=0)
    assert (pictured(bench), len(bench.worked_on())) == (set(), 40)
    bench.run(pictures=3)
    assert (pictured(bench), bench.worked_on()) == ({7, 12, 30}, ["f12.png", "f30.png", "f33.png", "f7.png"])
    bench.run(pictures=2)
    assert (pictured(bench), bench.worked_on()) == ({7, 30}, ["f33.png"])
    bench.run()
    assert len(pictured(bench)) == 39


def test_a_run_in_parts_keeps_the_pictures_of_an_unbroken_one(bench):
    bench.run(pictures=9)
    whole, bench.out = pictured(bench), bench.out.with_name("parts")
    bench.run(*sorted(bench.images.iterdir())[20:], pictures=9)
    bench.run(pictures=9)
    assert pictured(bench) == whole


def test_images_that_look_the_same_keep_their_shared_picture(tmp_path):
    bench = Bench(tmp_path)
    bench.add("series.tif", 5, 5, 5)
    bench.run(pictures=1)
    assert len(list(bench.out.glob("report-pictures/*"))) == 1


def test_the_picture_of_an_image_that_is_gone_goes_too(bench):
    bench.run()
    (bench.images / "f3.png").unlink()
    bench.run()
    assert 3 not in pictured(bench)
