"""Arrays as images, fitting them to a model, showing them, and finding image files."""

import numpy as np
import pytest

from cellcore.errors import InputError
from cellcore.images import (
    Image,
    ReadOptions,
    Source,
    as_image,
    check_channel_names,
    find_images,
    fit_channels,
    in_channel_order,
    item_name,
    read_image,
)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def names_in(*paths, **settings):
    return [source.name for source in find_images(paths, **settings)]


@pytest.mark.parametrize(("shape", "channels"), [((8, 9), 1), ((8, 9, 1), 1), ((8, 9, 3), 3), ((8, 9, 4), 4)])
def test_plain_arrays_need_no_axes(shape, channels):
    image = as_image(noise(*shape))
    assert (image.shape, image.channels, image.colour) == ((8, 9), channels, channels == 3)


@pytest.mark.parametrize("shape", [(3, 8, 9), (8, 9, 2), (2, 8, 9, 3)])
def test_other_arrays_ask_for_axes(shape):
    with pytest.raises(InputError, match="--axes"):
        as_image(noise(*shape))


@pytest.mark.parametrize(
    ("fourth", "dtype", "channels"),
    [
        (255, "u1", 3),
        (65535, "u2", 3),
        (1, "f4", 3),
        (0, "u1", 4),
        (200, "u1", 4),
        (255, "u2", 4),
        (1, "u1", 4),
    ],
)
def test_a_fourth_channel_is_alpha_only_if_it_is_opaque(fourth, dtype, channels):
    values = noise(8, 9, 4).astype(dtype)
    values[..., 3] = fourth
    assert read_image(values).channels == channels


def test_read_image_takes_axes_channel_projection_and_spacing():
    values = noise(3, 2, 8, 9)
    stack = read_image(values, axes="ZCYX", channel=2, spacing_um=(2, 0.5, 0.5))
    assert np.array_equal(stack.pixels[..., 0], values[:, 1])
    assert stack.with_channel(1).spacing_um == stack.all_channels().spacing_um == (2, 0.5, 0.5)
    flat = read_image(stack, project="max").with_channel(1)
    assert (flat.pixels[..., 0].tolist(), flat.spacing_um) == (values[:, 0].max(0).tolist(), (0.5, 0.5))
    assert read_image(flat, spacing_um=3).spacing_um == (3, 3)


@pytest.mark.parametrize("spacing", [0, -1, np.nan, (1, 1, 1), (), "small"])
def test_a_spacing_that_does_not_fit_is_refused(spacing):
    with pytest.raises(InputError, match="spacing_um"):
        read_image(noise(8, 9), spacing_um=spacing)


def test_pixel_size_is_only_for_images_without_one():
    options = ReadOptions(pixel_size=0.6)
    assert as_image(noise(8, 9), options).spacing_um == (0.6, 0.6)
    assert as_image(Image(noise(8, 9, 1), (2, 2)), options).spacing_um == (2, 2)


@pytest.mark.parametrize(
    "names",
    [
        (),
        ("dapi", "GFP"),
        ("gfp ", "DAPI"),
        ("Channel 1", "Channel 2"),
        ("w1", "GFP"),
        ("c:1/2 - a", "c:2/2 - a"),
    ],
)
def test_names_that_agree_or_only_number_channels_suit_a_model(names):
    image = in_channel_order(Image(noise(8, 9, 2), channel_names=names), ("DAPI", "GFP"))
    check_channel_names(image, ("DAPI", "GFP"))
    assert np.array_equal(image.pixels, noise(8, 9, 2)[..., :: -1 if "gfp " in names else 1])


@pytest.mark.parametrize("names", [("DAPI", "RFP"), ("GFP", "Cy5"), ("ch1", "DAPI")])
def test_names_that_contradict_a_models_are_refused(names):
    with pytest.raises(InputError, match="model's channels are DAPI, GFP"):
        check_channel_names(Image(noise(8, 9, 2), channel_names=names), ("DAPI", "GFP"))


def test_projection_passes_over_nan():
    stack = np.array([[[1, np.nan]] * 2, [[np.nan, 2]] * 2])
    assert as_image(stack, ReadOptions("ZYX", project="max")).pixels[0, :, 0].tolist() == [1, 2]


def test_any_channel_can_be_had_after_one_was_chosen():
    chosen = as_image(noise(8, 9, 3), ReadOptions(channel="Blue"))
    assert np.array_equal(chosen.pixels, noise(8, 9, 3)[..., 2:])
    assert np.array_equal(chosen.with_channel("1").pixels, noise(8, 9, 3)[..., :1])
    whole = chosen.all_channels()
    assert (whole.colour, whole.all_channels()) == (True, whole)
    by_hand = Image(noise(8, 9, 2)).with_channel("2")
    assert np.array_equal(by_hand.with_channel("1").pixels, noise(8, 9, 2)[..., :1])


@pytest.mark.parametrize(
    "options",
    [
        {"axes": "ZZYX"},
        {"axes": "ZY"},
        {"axes": "QYX"},
        {"project": "mean"},
        {"pixel_size": 0},
        {"pixel_size": np.nan},
    ],
)
def test_wrong_options_are_refused(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))}".replace("_", "-")):
        ReadOptions(**options)


@pytest.mark.parametrize(
    ("shape", "axes", "model", "message"),
    [
        ((8, 9), None, (3, True, 2), "trained on colour"),
        ((2, 8, 9), "CYX", (1, False, 2), "--channel: 1 to 2"),
        ((2, 8, 9), "ZYX", (1, False, 2), "--project max"),
        ((8, 9), None, (1, False, 3), "model is 3D"),
    ],
)
def test_misfit_names_the_option_to_use(shape, axes, model, message):
    with pytest.raises(InputError, match=message):
        fit_channels(as_image(noise(*shape), ReadOptions(axes)), *model)


def test_colour_turns_grey_with_a_note_unless_it_is_one_tint():
    grey, note = fit_channels(as_image(noise(20, 30, 3)), 1, False, 2)
    assert np.allclose(grey.pixels[..., 0], noise(20, 30, 3).mean(axis=-1))
    assert "--channel" in note
    assert fit_channels(as_image(noise(20, 30, 1) * [0, 0.5, 1]), 1, False, 2)[1] == ""


def test_folders_are_searched_in_depth_without_clutter(tmp_path):
    wanted = ["b/c/a.Tif", "b/Ünï 1.JPEG", "masks/m.png", "quantum_dots.png"]
    touch(tmp_path, *wanted, "s.zarr/0/x.png", ".DS_Store", "._a.tif", "Thumbs.db", "__MACOSX/a.tif")
    touch(tmp_path, "System Volume Information/a.tif")
    assert names_in(tmp_path) == [*wanted, "s.zarr"]


def test_our_outputs_are_skipped_but_images_beside_them_are_not(tmp_path):
    touch(
        tmp_path, "old/a.tif", "old/density/a.tif.tif", "new/x.png", "m/x.png", "m-logs/x.png", "a.check.png"
    )
    (tmp_path / "old/run.json").write_text('{"model": {"fingerprint": "0"}}')
    (tmp_path / "m/model.json").write_text('{"format": "sau-mil-net"}')
    touch(tmp_path, "theirs/run.json", "theirs/masks/b.tif")
    assert names_in(tmp_path, exclude=[tmp_path / "new"]) == ["old/a.tif", "theirs/masks/b.tif"]
    assert names_in(tmp_path / "old", exclude=[tmp_path / "old"]) == ["a.tif"]


def test_names_start_below_the_common_parent(tmp_path):
    touch(tmp_path, "p/a/1.tif", "p/b/1.tif")
    assert names_in(tmp_path / "p/a", tmp_path / "p/b/1.tif", tmp_path / "p/a") == ["a/1.tif", "b/1.tif"]
    assert names_in(tmp_path / "p/a/1.tif") == ["1.tif"]


def test_unreadable_formats_are_kept_to_fail_unless_exported(tmp_path, capsys):
    touch(tmp_path, "a.MRXS", "b.gif", "c.vsi", "c.ome.tif", "day2/c.vsi", "notes.pdf")
    assert names_in(tmp_path) == ["a.MRXS", "b.gif", "c.ome.tif", "day2/c.vsi"]
    assert "c.vsi" in capsys.readouterr().err


def test_a_grey_image_has_no_channels_to_choose_from():
    with pytest.raises(InputError, match="no channel '2': the image has only one"):
        as_image(noise(8, 9), ReadOptions(channel="2"))


def test_item_name_is_a_safe_file_name(tmp_path):
    image = Image(noise(2, 2, 1), scene="../Well: B2", time=3)
    assert item_name(Source(tmp_path, "day1/a.lif"), image) == "day1/a.lif_-Well-B2_t003"


def test_a_black_colour_field_suits_colour_and_grey_models():
    blank = as_image(np.zeros((20, 30, 3), np.uint8))
    fitted = [fit_channels(blank, channels, channels == 3, 2) for channels in (3, 1)]
    assert [(image.channels, note) for image, note in fitted] == [(3, ""), (1, "")]
