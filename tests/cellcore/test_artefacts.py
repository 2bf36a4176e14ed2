import io

import numpy as np
import pytest
from PIL import Image as Picture
from PIL import ImageDraw, ImageFont
from scipy.ndimage import rotate

import sau_net
from cellcore.artefacts import without_artefacts
from cellcore.images import as_image
from sau_net.simulate import simulate_cells

# Dim and sparse, where a bright bar would rule the contrast. The lower rows are free of cells.
FIELD = np.pad(simulate_cells((200, 256), 8, diameter_px=16, seed=0)[0], ((0, 56), (0, 0)), mode="median")
FIELD = (FIELD / FIELD.max() * 40).astype(np.uint8)


def with_bar(field, colour="white", thickness=5, panel=None, ticks=False, quality=None):
    picture = Picture.fromarray(field).convert("RGB")
    draw = ImageDraw.Draw(picture)
    if panel:
        draw.rectangle((156, 214, 250, 250), panel)
    draw.rectangle((166, 240, 240, 239 + thickness), colour)
    draw.text((180, 220), "50 um", colour, ImageFont.load_default(16))
    for x in (166, 240) * ticks:
        draw.line((x, 236, x, 244), colour)
    if quality:
        picture.save(buffer := io.BytesIO(), "JPEG", quality=quality)
        picture = Picture.open(buffer)
    return np.array(picture)


@pytest.mark.parametrize(
    "image",
    [
        with_bar(FIELD),
        with_bar(FIELD)[::-1],
        with_bar(FIELD)[..., 0].astype(np.uint16) * 257,
        with_bar(FIELD)[..., 0] / 255,
        with_bar(FIELD, "yellow"),
        with_bar(FIELD, thickness=1, ticks=True),
        with_bar(FIELD, "black", panel="white"),
        with_bar(FIELD, quality=95),
    ],
    ids=["white", "at the top", "16-bit", "float", "yellow", "hairline", "on a panel", "JPEG"],
)
def test_a_scale_bar_does_not_change_the_count(image):
    starter = sau_net.load()
    assert starter.count(image).count == pytest.approx(starter.count(FIELD).count, abs=0.5)


def test_only_the_bar_and_its_label_are_painted_over():
    light = 255 - FIELD
    marked = as_image(with_bar(light, "black"))
    cleaned = without_artefacts(marked).pixels[..., 0]
    assert np.array_equal(cleaned[:215], light[:215])
    assert np.abs(cleaned.astype(int) - light).max() <= 10
    assert marked.pixels.min() == 0  # the caller's array is untouched


def test_saturated_cells_and_grid_lines_are_no_bar():
    cells = simulate_cells((256, 256), 60, diameter_px=24, seed=1)[0]
    ruled = FIELD.copy()
    ruled[20::50] = 255
    for pixels in ((cells > cells.mean()).astype(np.uint8) * 255, ruled):
        image = as_image(pixels)
        assert without_artefacts(image) is image


CELLS = simulate_cells((300, 300), 40, diameter_px=16, seed=2)[0] // 4 + 2000


@pytest.mark.parametrize(
    "image",
    [
        np.pad(CELLS, ((0, 0), (4, 0))),
        np.pad(CELLS, 30),
        np.pad(CELLS, 30, constant_values=65535),
        rotate(CELLS, 3, order=1),
        np.pad(np.dstack([0 * CELLS, CELLS // 2, CELLS]), ((20, 0), (0, 20), (0, 0))),
    ],
    ids=["strip", "frame", "white frame", "turned", "colour"],
)
def test_a_blank_border_does_not_change_the_count(image):
    starter = sau_net.load()
    assert starter.count(image).count == pytest.approx(starter.count(CELLS).count, rel=0.04)


@pytest.mark.parametrize("level", [700, 4095])
def test_a_flat_cell_in_a_corner_is_no_border(level):
    pixels = simulate_cells((256, 256), 5, diameter_px=40)[0]
    pixels[:30, :30] = level
    image = as_image(pixels)
    assert without_artefacts(image) is image


@pytest.mark.parametrize("cells", [1, 10, 150])
def test_a_clipped_or_thresholded_background_is_no_border(cells):
    field = simulate_cells((300, 300), cells, diameter_px=20, seed=3)[0]
    for pixels in (np.maximum(field, 230) - 230, field * (field > 500), (field > 500).astype(np.uint8)):
        image = as_image(pixels)
        assert without_artefacts(image) is image
