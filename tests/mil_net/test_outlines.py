import csv
import subprocess
import sys

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import mil_net
from cellcore.images import Image, LazyArray, as_image, encode_png
from mil_net.outlines import coverage
from mil_net.outlines.pieces import find_pieces
from mil_net.resizing import shrink
from mil_net.simulate import simulate_colonies, simulate_field
from mil_net.turning import points_turned_back, turn, turn_back

FIELD = simulate_field("good", 11, colonies=3)
Y, X = np.indices(FIELD.mask.shape)
IN_WELL = np.hypot(Y - 192, X - 256) < 235


def iou(ours, true):
    return (ours & true).sum() / (ours | true).sum()


def discs(*circles):
    return np.any([np.hypot(Y - y, X - x) < radius for y, x, radius in circles], axis=0)


def culture(mask, seed=0):
    """Small cells in `mask`, on a bare dish."""
    rng = np.random.default_rng(seed)
    cell = cv2.distanceTransformWithLabels((rng.random(mask.shape) > 0.012).view(np.uint8), cv2.DIST_L2, 5)[1]
    borders = (cell != np.roll(cell, 1, 0)) | (cell != np.roll(cell, 1, 1))
    light = cv2.GaussianBlur(mask * (60.0 * borders - 20), (0, 0), 0.9)
    return (120 + light + rng.normal(0, 1.5, mask.shape)).astype(np.uint8)


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_colonies_that_the_network_never_saw_are_outlined():
    for field in simulate_colonies(6, 8):
        found = mil_net.outline(field.image)
        assert iou(found.mask, field.mask) > 0.85
        assert found.percent_covered == pytest.approx(100 * field.mask.mean(), abs=3)
        assert found.area_px == found.mask.sum()


def test_a_colony_has_its_place_size_and_shape_and_a_lone_cell_only_covers():
    mask = discs((150, 150, 70), (0, 400, 60), (300, 420, 12))
    mask[300:340, 60:280] = True
    found = mil_net.outline(culture(mask), spacing_um=2)
    disc, bar, _ = found.colonies
    assert disc.centre == pytest.approx((150, 150), abs=2)
    assert disc.area_um2 == 4 * disc.area_px == pytest.approx(4 * np.pi * 70**2, rel=0.06)
    assert disc.roundness > 0.88 and bar.roundness < 0.5
    assert [colony.on_border for colony in found.colonies] == [False, False, True]
    assert found.mask[300, 420] and not found.labels[300, 420]
    assert len(mil_net.outline(culture(mask), min_diameter_px=120).colonies) == 1


@pytest.mark.parametrize(
    ("circles", "expected"),
    [
        ([(190, 150, 80), (190, 295, 80)], 2),
        ([(190, 150, 100), (190, 280, 40), (40, 60, 30)], 3),
        ([(190, 200, 80), (190, 260, 80)], 1),
        ([(190, 200, 80), (190, 285, 10)], 1),
    ],
)
def test_colonies_are_split_at_a_neck_and_only_there(circles, expected):
    mask = discs(*circles)
    pieces = find_pieces(mask, 700)
    assert len(pieces) == expected
    assert sum(piece.mask.sum() for piece in pieces) == pytest.approx(mask.sum(), rel=0.005)
    if expected > 1:
        assert [p.mask.sum() for p in pieces] == pytest.approx([np.pi * r**2 for *_, r in circles], rel=0.1)


def test_a_gap_inside_a_colony_makes_no_neck():
    assert len(find_pieces(discs((190, 250, 90)) & ~discs((190, 250, 25), (170, 190, 12)), 700)) == 1


@given(st.integers(0, 2**32 - 1))
def test_pieces_never_overlap_and_lie_in_the_mask(seed):
    mask = (
        cv2.resize(np.random.default_rng(seed).random((7, 9)), (120, 90), interpolation=cv2.INTER_CUBIC) > 0.5
    )
    used = np.zeros(mask.shape, int)
    for piece in find_pieces(mask, 60):
        used[piece.window] += piece.mask
        assert piece.mask.sum() >= 60
    assert (used <= mask).all()


@pytest.mark.parametrize("shape", [(384, 512), (301, 301)])
@pytest.mark.parametrize("view", range(1, 8))
def test_a_turned_image_has_the_same_results_turned(view, shape):
    image = FIELD.image[: shape[0], : shape[1]]
    plain, turned = mil_net.outline(image), mil_net.outline(turn(image, view))
    assert np.array_equal(turn(plain.mask, view), turned.mask)
    assert [(c.area_px, c.roundness) for c in turned.colonies] == [
        (c.area_px, c.roundness) for c in plain.colonies
    ]
    assert turned.colonies[0].centre == pytest.approx(np.argwhere(turned.labels == 1).mean(axis=0))


@given(st.integers(0, 7), st.slices(5), st.slices(5))
def test_lazy_arrays_and_points_turn_as_arrays_do(view, rows, columns):
    array = np.arange(70).reshape(5, 7, 2)
    lazy, turned = LazyArray(array.shape, array.dtype, array.__getitem__), turn(array, view)
    assert np.array_equal(turn(lazy, view)[rows, columns], turned[rows, columns])
    assert np.array_equal(turn_back(turned, view), array)
    ((y, x),) = points_turned_back(np.array([[1, 3]]), turned.shape[:2], view)
    assert array[y, x, 0] == turned[1, 3, 0]


def scratched(image):
    return cv2.line(image.copy(), (20, 30), (480, 330), 60, 2, cv2.LINE_AA)


def captioned(image):
    image = cv2.rectangle(image.copy(), (380, 360), (490, 370), 255, cv2.FILLED)
    return cv2.putText(image, "200 um", (390, 350), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2, cv2.LINE_AA)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda image: image,
        lambda image: np.where(IN_WELL, image, image // 10),
        lambda image: image * (1 - 0.6 * (np.hypot(Y - 192, X - 256) / 320) ** 3),
        lambda image: image * (1 - 0.3 * np.exp(-((np.hypot(Y - 100, X - 300) / 30) ** 2))),
        lambda image: np.pad(image, 40),
        lambda image: 0 * image,
        scratched,
        captioned,
    ],
)
def test_what_is_no_cell_covers_nothing(spoil):
    for seed in range(3):
        found = mil_net.outline(spoil(simulate_field("good", seed, colonies=0).image))
        assert found.percent_covered < 1
        assert not found.colonies


@pytest.mark.parametrize("outside", [0, 0.2, 0.9])
def test_percent_covered_is_of_the_floor(outside):
    radius = np.hypot(Y - 192, X - 256)
    mask = discs((150, 200, 60), (250, 320, 50))
    found = mil_net.outline(culture(mask) * np.select([radius < 180, radius < 192], [1, 0.1], outside))
    assert iou(found.floor, radius < 180) > 0.92
    assert found.percent_covered == pytest.approx(100 * mask.sum() / (radius < 180).sum(), abs=3)


def test_gaps_of_a_mosaic_are_neither_floor_nor_cells():
    mask, valid = discs((192, 200, 90)), ~((Y < 192) & (X > 256))
    found = mil_net.outline(Image(culture(mask)[..., None], valid=valid))
    assert not found.floor[~valid].any() and found.colonies[0].on_border
    assert found.percent_covered == pytest.approx(100 * (mask & valid).sum() / valid.sum(), abs=2)


def test_a_confluent_field_is_covered():
    assert mil_net.outline(culture(np.ones((300, 400), bool))).percent_covered > 95


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.astype(np.uint16) * 16,
        lambda x: x / 255,
        lambda x: np.dstack([x] * 3),
        lambda x: x - 140.0,
    ],
)
def test_an_image_is_outlined_the_same_however_it_is_stored(change):
    assert iou(mil_net.outline(change(FIELD.image)).mask, mil_net.outline(FIELD.image).mask) > 0.96


def test_a_scan_is_read_in_tiles_and_kept_as_a_coarser_map(monkeypatch):
    monkeypatch.setattr(coverage, "MOST_MAP_PX", 400**2)
    monkeypatch.setattr(coverage, "TILE_PX", 256)
    image, steps = np.tile(culture(discs((190, 250, 110))), (3, 3))[:-3, :-5, None], []
    scan = Image(LazyArray(image.shape, image.dtype, image.__getitem__))
    found = mil_net.outline(scan, progress=steps.append)
    assert found._coverage.step == 4 and steps[-1].done == steps[-1].total > 9
    assert [colony.area_px for colony in found.colonies] == pytest.approx([np.pi * 110**2] * 9, rel=0.05)
    assert found.mask.shape == scan.shape and found.mask.sum() == pytest.approx(found.area_px, rel=0.01)


def test_a_large_image_shrinks_in_blocks_as_it_would_whole():
    image = cv2.resize(np.random.default_rng(0).random((9, 9), np.float32), (4201, 2503))
    small = shrink(as_image(image), 640)[..., 0]
    assert np.abs(small - cv2.resize(image, small.shape[::-1], interpolation=cv2.INTER_AREA)).max() < 0.03


@pytest.mark.parametrize(
    ("image", "options", "message"),
    [
        (np.ones((8, 800)), {}, "32 a side"),
        (np.ones((5, 80, 80)), {"axes": "ZYX"}, "--project max"),
        (np.ones((2, 80, 80)), {"axes": "CYX"}, "--channel"),
        (np.ones((80, 80)), {"min_diameter_px": -1}, "least diameter"),
    ],
)
def test_what_cannot_be_outlined_is_refused_with_its_cause(image, options, message):
    with pytest.raises(mil_net.InputError, match=message):
        mil_net.outline(image, **options)


def test_the_command_takes_a_plate_to_wells_and_conditions(run, tmp_path):
    plate, out = tmp_path / "plate", tmp_path / "out"
    plate.mkdir()
    for well, radii in {"A1": (40, 80), "A2": (50, 60)}.items():
        frames = np.stack([culture(discs((190, 250, radius))) for radius in radii])
        tifffile.imwrite(plate / f"{well}.tif", frames, imagej=True, metadata={"axes": "TYX"})
    (tmp_path / "layout.csv").write_text("well,condition\nA1,fed\nA2,starved\n")
    options = ["--pattern", r"(?P<well>A\d)", "--layout", tmp_path / "layout.csv", "--pixel-size", 2]
    assert run("outline", plate, "--out", out, "--save", "masks,outlines,overlay", *options).exit_code == 0

    images, colonies = rows(out / "coverage.csv"), rows(out / "colonies.csv")
    expected = [100 * np.pi * radius**2 / Y.size for radius in (40, 80, 50, 60)]
    for table in (images, rows(out / "wells.csv")):
        (column,) = [name for name in table[0] if "percent_covered" in name and "sd" not in name]
        assert [float(row[column]) for row in table] == pytest.approx(expected, abs=0.7)
    assert [row["colonies"] for row in images] == ["1"] * 4
    assert [float(row["area_um2"]) for row in colonies] == [4 * int(row["area_px"]) for row in colonies]
    masks = [as_image(path).pixels for path in sorted((out / "masks").iterdir())]
    assert [np.count_nonzero(mask == 255) for mask in masks] == [int(row["area_px"]) for row in images]
    assert {row["condition"] for row in rows(out / "conditions.csv")} == {"fed", "starved"}
    assert "60 µm" in (out / "methods.txt").read_text("utf-8")


def test_outlining_loads_no_heavy_library(tmp_path):
    (tmp_path / "a.png").write_bytes(encode_png(FIELD.image))
    heavy = {"tensorflow", "keras", "sklearn", "scipy", "skimage", "huggingface_hub"}
    code = f"import sys, mil_net.cli as c; c.app(standalone_mode=False); print({heavy} & set(sys.modules))"
    command = [sys.executable, "-c", code, "outline", tmp_path / "a.png", "--out", tmp_path / "out"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip() == "set()"


@pytest.mark.data
def test_real_ipsc_tiles_and_a_whole_well_have_many_colonies(cell_data):
    *tiles, well = (
        mil_net.outline(path) for path in sorted((cell_data / "hipsc").glob("*.tiff"), reverse=True)
    )
    assert all(len(found.colonies) >= 8 and 8 < found.percent_covered < 45 for found in (*tiles, well))
    assert well.floor.mean() == pytest.approx(0.465, abs=0.02)
