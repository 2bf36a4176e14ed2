import io

import numpy as np
import pytest
from PIL import Image as Picture
from PIL import ImageDraw, ImageFont

import sau_net
from cellcore.images import as_image
from cellcore.scale_bar import without_scale_bar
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
    cleaned = without_scale_bar(marked).pixels[..., 0]
    assert np.array_equal(cleaned[:215], light[:215])
    assert np.abs(cleaned.astype(int) - light).max() <= 10
    assert marked.pixels.min() == 0  # the caller's array is untouched


def test_saturated_cells_borders_and_grid_lines_are_no_bar():
    cells = simulate_cells((256, 256), 60, diameter_px=24, seed=1)[0]
    ruled = FIELD.copy()
    ruled[20::50] = 255
    for pixels in (
        (cells > cells.mean()).astype(np.uint8) * 255,
        np.pad(FIELD, 3, constant_values=255),
        ruled,
    ):
        image = as_image(pixels)
        assert without_scale_bar(image) is image
