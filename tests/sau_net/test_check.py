import numpy as np
import PIL.Image
import pytest
import tifffile
from typer.testing import CliRunner

from sau_net.cli import app


def check(*arguments):
    return CliRunner().invoke(app, ["check", *map(str, arguments)])


@pytest.fixture
def folder(tmp_path):
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 2}
    tifffile.imwrite(
        tmp_path / "a.tif",
        np.zeros((4, 2, 20, 30), np.uint16),
        imagej=True,
        resolution=(2, 2),
        metadata=metadata,
    )
    (tmp_path / "a.csv").write_text("x,y,z,class\n25,5,1,live\n9,9,2,dead\n")
    return tmp_path


def test_check_says_how_a_file_is_read(folder):
    result = check(folder, "--dots", folder)
    assert result.exit_code == 0
    assert result.stdout == (
        "a.tif: stored as ZCYX 4×2×20×30; read as 4×20×30 uint16, 2 channels; pixel size 2×0.5×0.5 µm; "
        "2 dots (dead: 1, live: 1)\n"
    )


def test_bad_file_fails_alone(folder):
    (folder / "0.png").touch()
    result = check(folder)
    assert result.exit_code == 1
    assert "0.png: FAILED: the file is empty" in result.stdout
    assert "a.tif: stored as" in result.stdout


def test_image_of_an_unread_kind_fails_with_or_without_dots(folder):
    (folder / "b.webp").write_bytes(b"RIFF")
    (folder / "b.csv").write_text("x,y\n1,1\n")
    for result in (check(folder), check(folder, "--dots", folder)):
        assert result.exit_code == 1
        assert "b.webp: FAILED: this is not a kind of image that can be read" in result.stdout


def test_dots_are_drawn_in_place_and_drawings_are_not_images(folder):
    before = check(folder, "--dots", folder, "--draw", folder / "seen").stdout
    picture = np.asarray(PIL.Image.open(folder / "seen/a.tif.check.png"))[8::17, 8::17]  # it is enlarged
    lit = np.argwhere(picture.any(axis=-1))
    nearest = np.rint((lit + 0.5) * 20 / len(picture) - 0.5)
    assert np.unique(nearest, axis=0).tolist() == [[5, 25], [9, 9]]
    assert check(folder, "--dots", folder).stdout == before


def test_dots_without_an_image_are_an_error(folder):
    (folder / "b.csv").write_text("x,y\n1,1\n")
    result = check(folder, "--dots", folder)
    assert result.exit_code == 2
    assert "b.csv has no image" in result.stderr


def test_check_shows_the_fields_that_a_pattern_makes(tmp_path):
    for name in ("A1_dapi.tif", "A1_gfp.tif", "A2_gfp.tif"):
        tifffile.imwrite(tmp_path / name, np.zeros((20, 30), np.uint8))
    result = check(tmp_path, "--pattern", "(?P<well>A.)_(?P<channel>[a-z]+)", "--pixel-size", 0.65)
    assert result.stdout.splitlines() == [
        "A1_dapi.tif: well A1; 2 files; stored as CYX 2×20×30; read as 20×30 uint8, 2 channels (dapi, gfp); "
        "pixel size 0.65×0.65 µm",
        "A2_gfp.tif: FAILED: its file for channel dapi is missing, which other fields have. Add it.",
    ]
