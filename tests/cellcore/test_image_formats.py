"""Each format gives the pixels, axes and pixel size that were written, or fails with the cause."""

import gc
import json
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
import zarr
from hypothesis import given
from hypothesis import strategies as st

from cellcore.errors import InputError
from cellcore.images import LazyArray, ReadOptions, as_image, fit_channels, limits, open_images
from cellcore.report import thumbnail
from tests.cellcore.instruments import write_ome_zarr, write_zarr_plate


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def read_all(path, **options):
    with open_images(path, ReadOptions(**options)) as images:
        return list(images)


@pytest.fixture
def all_is_huge(monkeypatch):
    monkeypatch.setattr(limits, "LAZY_ABOVE_BYTES", 1000)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "P"])
@pytest.mark.parametrize("suffix", [".png", ".TIF"])
def test_grey_is_one_channel_however_it_is_stored(tmp_path, mode, suffix):
    grey, path = noise(20, 30), tmp_path / f"細胞 é{suffix}"
    PIL.Image.fromarray(grey).convert(mode).save(path)
    image = as_image(path)
    assert np.array_equal(image.pixels, grey[..., None])
    assert not image.colour


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif"])
def test_palette_is_applied(tmp_path, suffix):
    picture = PIL.Image.fromarray(noise(20, 30, 3)).quantize(64)
    picture.save(tmp_path / f"a{suffix}")
    assert np.array_equal(as_image(tmp_path / f"a{suffix}").pixels, picture.convert("RGB"))


def test_fiji_display_table_is_not_applied(tmp_path):
    green = np.arange(256, dtype=np.uint16) * np.array([[0], [256], [0]], np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", noise(20, 30), imagej=True, colormap=green)
    assert np.array_equal(as_image(tmp_path / "a.tif").pixels[..., 0], noise(20, 30))


@pytest.mark.parametrize(("samples", "kept"), [(1, 1), (2, 1), (3, 3), (4, 3)])
def test_16_bit_png_keeps_its_depth(tmp_path, samples, kept):
    values = noise(20, 30, samples, dtype=np.uint16)
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(values))
    assert np.array_equal(as_image(tmp_path / "a.png").pixels, values[..., :kept])


@pytest.mark.parametrize(
    "settings", [{"compression": "lzw"}, {"bigtiff": True}, {"tile": (16, 16)}, {"byteorder": ">"}]
)
def test_tiff_storage_does_not_change_the_pixels(tmp_path, settings):
    values = noise(20, 30, dtype=np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", values, **settings)
    pixels = as_image(tmp_path / "a.tif").pixels
    assert pixels.dtype == np.uint16
    assert np.array_equal(pixels[..., 0], values)


def test_exif_rotation_is_left_unapplied_as_in_fiji(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(noise(20, 30)).save(tmp_path / "a.jpg", exif=exif)
    assert as_image(tmp_path / "a.jpg").shape == (20, 30)


@given(order=st.permutations("TZC"), sizes=st.tuples(*[st.integers(1, 3)] * 3))
def test_any_axis_order_gives_one_zyxc_image_for_each_time(tmp_path_factory, order, sizes):
    values, path = noise(*sizes, 5, 6), tmp_path_factory.getbasetemp() / "order.ome.tif"
    stored = values.transpose(*("TZC".index(axis) for axis in order), 3, 4)
    tifffile.imwrite(path, stored, photometric="minisblack", metadata={"axes": "".join(order) + "YX"})
    images = read_all(path)
    assert [image.time for image in images] == ([None] if sizes[0] == 1 else list(range(1, sizes[0] + 1)))
    for image, frame in zip(images, values, strict=True):
        expected = np.moveaxis(frame, 1, -1)
        assert np.array_equal(image.pixels, expected if sizes[1] > 1 else expected[0])


@pytest.mark.parametrize(
    "settings", [{"photometric": "minisblack"}, {"photometric": "rgb", "planarconfig": 2}]
)
def test_untagged_planes_ask_for_axes(tmp_path, settings):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(3, 20, 30), **settings)
    with pytest.raises(InputError, match=r"^a\.tif: .*--axes"):
        as_image(path)
    assert as_image(path, ReadOptions(axes="zyx")).pixels.shape == (3, 20, 30, 1)
    assert as_image(path, ReadOptions(axes="SYX")).colour
    assert len(read_all(path, axes="TYX")) == 3


def test_axes_option_leaves_plain_colour_pictures_alone(tmp_path):
    PIL.Image.fromarray(noise(20, 30, 3)).save(tmp_path / "a.png")
    assert as_image(tmp_path / "a.png", ReadOptions(axes="ZYX")).pixels.shape == (20, 30, 3)


@pytest.mark.parametrize("axes", ["ZYX", "CYX", "TYX", "YXC", "ZCYX"])
@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_axes_option_leaves_plain_grey_pictures_alone(tmp_path, name, axes):
    PIL.Image.fromarray(noise(20, 30)).save(tmp_path / name)
    image = as_image(tmp_path / name, ReadOptions(axes=axes, project="max"))
    assert np.array_equal(image.pixels[..., 0], noise(20, 30))


def test_scenes_keep_their_names_channels_and_pixel_sizes(tmp_path):
    with tifffile.TiffWriter(path := tmp_path / "a.ome.tif") as writer:
        for name, size in (("B2", 0.5), ("B3", 2.0)):
            sizes = {"PhysicalSizeX": size, "PhysicalSizeY": size}
            channels = {"Name": ["DAPI", "GFP"]}
            writer.write(noise(2, 8, 9), metadata={"axes": "CYX", "Name": name, "Channel": channels, **sizes})
    images = read_all(path, channel="gfp")
    assert [(image.scene, image.spacing_um) for image in images] == [("B2", (0.5, 0.5)), ("B3", (2.0, 2.0))]
    assert images[0].channel_names == ("GFP",)
    assert np.array_equal(images[1].with_channel("1").pixels[..., 0], noise(2, 8, 9)[0])
    with pytest.raises(InputError, match=r"1 \(DAPI\), 2 \(GFP\)"):
        read_all(path, channel="3")


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg"])
@pytest.mark.parametrize(("dpi", "spacing"), [(72, None), (96, None), (300, None), (50800, (0.5, 0.5))])
def test_print_resolution_is_not_a_pixel_size(tmp_path, suffix, dpi, spacing):
    PIL.Image.fromarray(noise(8, 9)).save(tmp_path / f"a{suffix}", dpi=(dpi, dpi))
    assert as_image(tmp_path / f"a{suffix}").spacing_um == pytest.approx(spacing)


def test_imagej_axes_may_differ_in_unit(tmp_path):
    metadata = {"axes": "ZYX", "unit": "um", "yunit": "mm", "zunit": "nm", "spacing": 2000}
    tifffile.imwrite(tmp_path / "a.tif", noise(2, 8, 9), imagej=True, resolution=(2, 2000), metadata=metadata)
    assert as_image(tmp_path / "a.tif").spacing_um == pytest.approx((2, 0.5, 0.5))


def test_unknown_resolution_unit_only_loses_the_pixel_size(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(8, 9), resolution=(2, 2))
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages.first.tags["ResolutionUnit"].overwrite(0)
    assert as_image(path).spacing_um is None


def test_czi_gives_red_first_and_joins_the_tiles_of_each_scene():
    # Written with Zeiss's pylibCZIrw from these values: two tiles a scene, the second scene in Zstandard.
    values = np.arange(2 * 4 * 6 * 3, dtype=np.uint16).reshape(2, 4, 6, 3) * 300
    images = read_all(Path(__file__).parents[1] / "fixtures" / "colour.czi")
    assert np.array_equal([image.pixels for image in images], values)
    assert (images[0].colour, images[0].spacing_um) == (True, (0.5, 0.5))


@pytest.mark.parametrize("colour", [True, False])
def test_lif_gives_red_first_and_the_step_between_pixel_centres(tmp_path, colour):
    values = noise(4, 6, 3)
    stored = values[..., ::-1] if colour else np.ascontiguousarray(values.transpose(2, 0, 1))
    channel_step, y_step, x_step = (1, 18, 3) if colour else stored.strides
    channels = "".join(
        f'<ChannelDescription DataType="0" ChannelTag="{(3 - c) * colour}" Resolution="8" Min="0" Max="255" '
        f'NameOfMeasuredQuantity="" Unit="" LUTName="" IsLUTInverted="0" BytesInc="{c * channel_step}" '
        'BitInc="0"/>'
        for c in range(3)
    )
    axes = "".join(
        f'<DimensionDescription DimID="{number}" NumberOfElements="{size}" Origin="0" Unit="m" '
        f'Length="{(size - 1) * 0.5e-6}" BytesInc="{step}" BitInc="0"/>'
        for number, size, step in ((1, 6, x_step), (2, 4, y_step))
    )
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="a"><Children><Element Name="Series1"><Data>'
        f"<Image><ImageDescription><Channels>{channels}</Channels><Dimensions>{axes}</Dimensions>"
        '</ImageDescription></Image></Data><Memory Size="72" MemoryBlockID="M"/></Element></Children>'
        "</Element></LMSDataContainerHeader>"
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml)) + xml.encode("utf-16-le")
    block = struct.pack("<IIBQBI", 0x70, 16, 0x2A, stored.size, 0x2A, 1) + b"M\0"
    (tmp_path / "a.lif").write_bytes(header + block + stored.tobytes())
    image = as_image(tmp_path / "a.lif")
    assert np.array_equal(image.pixels, values)
    assert (image.colour, image.spacing_um) == (colour, pytest.approx((0.5, 0.5)))


def test_ome_zarr_0_2_finds_nested_chunks_that_it_does_not_declare(tmp_path):
    group = zarr.open_group(path := tmp_path / "a.zarr", mode="w", zarr_format=2)
    group.attrs["multiscales"] = [{"version": "0.2", "datasets": [{"path": "0"}]}]
    group.create_array("0", data=noise(1, 1, 1, 8, 9), chunk_key_encoding={"name": "v2", "separator": "/"})
    described = json.loads((path / "0/.zarray").read_text())
    del described["dimension_separator"]
    (path / "0/.zarray").write_text(json.dumps(described))
    assert np.array_equal(as_image(path).pixels[..., 0], noise(8, 9))


@pytest.mark.parametrize(("version", "zarr_format"), [("0.4", 2), ("0.5", 3)])
def test_ome_zarr_gives_axes_names_and_pixel_size(tmp_path, version, zarr_format):
    group = zarr.open_group(tmp_path / "a.ome.zarr", mode="w", zarr_format=zarr_format)
    write_ome_zarr(
        group, noise(2, 3, 20, 30), "czyx", version, omero={"channels": [{"label": c} for c in "ab"]}
    )
    image = as_image(tmp_path / "a.ome.zarr", ReadOptions(channel="b"))
    assert np.array_equal(image.pixels[..., 0], noise(2, 3, 20, 30)[1])
    assert image.spacing_um == (2.0, 0.5, 0.5)


def test_ome_zarr_plate_gives_a_scene_for_each_field(tmp_path):
    write_zarr_plate(tmp_path / "plate.zarr", {"A/1": [noise(20, 30)], "B/2": [noise(20, 30)]})
    assert [image.scene for image in read_all(tmp_path / "plate.zarr")] == ["A1 0", "B2 0"]


@pytest.mark.parametrize("storage", ["tiles", "strips", "raw", "zarr"])
def test_huge_images_stay_lazy_through_channel_and_projection(tmp_path, all_is_huge, storage):
    values, path = (
        noise(3, 2, 50, 70, dtype=np.uint16),
        tmp_path / ("a.zarr" if storage == "zarr" else "a.tif"),
    )
    if storage == "zarr":
        write_ome_zarr(zarr.open_group(path, mode="w"), values, "zcyx")
    else:
        layout = {
            "tiles": {"tile": (16, 16)},
            "strips": {"rowsperstrip": 4, "compression": "zlib"},
            "raw": {},
        }
        tifffile.imwrite(path, values, metadata={"axes": "ZCYX"}, byteorder=">", **layout[storage])
    image = as_image(path, ReadOptions(channel="2", project="max"))
    gc.collect()
    expected = values.max(axis=0)[..., None]
    assert isinstance(image.pixels, LazyArray)
    for window in (np.s_[5:40, 20:99], np.s_[::7, 3::9], np.s_[4:4], np.s_[-3:]):
        assert np.array_equal(image.pixels[window], expected[1][window])
    assert np.array_equal(image.with_channel("1").pixels, expected[0])
    assert np.array_equal(thumbnail(image, 10), thumbnail(as_image(expected[1]), 10))


def test_huge_colour_image_turns_grey_lazily(tmp_path, all_is_huge):
    tifffile.imwrite(tmp_path / "a.tif", noise(50, 70, 3), tile=(16, 16))
    grey, _ = fit_channels(as_image(tmp_path / "a.tif"), 1, False, 2)
    assert isinstance(grey.pixels, LazyArray)
    assert np.allclose(grey.pixels[10:20][..., 0], noise(50, 70, 3)[10:20].mean(axis=-1))


@pytest.mark.parametrize("split_by", ["position", "channel"])
def test_each_file_of_an_ome_set_is_read_alone(tmp_path, split_by):
    parts = [
        f'<TiffData FirstC="{n * (split_by == "channel")}" IFD="0" PlaneCount="1">'
        f'<UUID FileName="{n}.ome.tif">urn:uuid:{n}</UUID></TiffData>'
        for n in (0, 1)
    ]
    images = "".join(
        f'<Image Name="P{n}"><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="9" SizeY="8" SizeZ="1" '
        f'SizeT="1" SizeC="{part.count("<TiffData")}" PhysicalSizeX="2" PhysicalSizeY="2">'
        f"{part}</Pixels></Image>"
        for n, part in enumerate(parts if split_by == "position" else ["".join(parts)])
    )
    for n in (0, 1):
        xml = f'<?xml version="1.0"?><OME UUID="urn:uuid:{n}">{images}</OME>'
        tifffile.imwrite(
            tmp_path / f"{n}.ome.tif", np.full((8, 9), n + 1, "u1"), metadata=None, description=xml
        )
    for n in (0, 1):
        image = as_image(tmp_path / f"{n}.ome.tif")
        assert (np.unique(image.pixels).tolist(), image.spacing_um) == ([n + 1], (2, 2))


def test_ome_planes_that_were_never_written_are_not_made_up(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.ome.tif", noise(2, 8, 9), metadata={"axes": "TYX"})
    tifffile.tiffcomment(path, tifffile.tiffcomment(path).replace('SizeT="2"', 'SizeT="3"').encode())
    with pytest.raises(InputError, match="more than the file holds"):
        read_all(path)


def test_images_in_memory_keep_no_file_open(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise(20, 30))
    images = [as_image(tmp_path / "a.tif"), *read_all(tmp_path / "a.tif")]
    files = [item for item in gc.get_objects() if type(item) is tifffile.FileHandle]
    assert all(file.closed for file in files if file.path.startswith(str(tmp_path)))
    assert images[0].with_channel("1").shape == (20, 30)


WRITERS = {
    "a.png": lambda path: PIL.Image.fromarray(noise(20, 30)).save(path),
    "a.jpg": lambda path: PIL.Image.fromarray(noise(20, 30)).save(path),
    "a.bmp": lambda path: PIL.Image.fromarray(noise(20, 30)).save(path),
    "lzw.tif": lambda path: tifffile.imwrite(path, noise(20, 30), compression="lzw"),
    "tiled.tif": lambda path: tifffile.imwrite(path, noise(40, 30), tile=(16, 16)),
    "fiji.tif": lambda path: tifffile.imwrite(path, noise(5, 9, 9), imagej=True, metadata={"axes": "ZYX"}),
    "a.ome.tif": lambda path: tifffile.imwrite(path, noise(5, 9, 9), metadata={"axes": "ZYX"}),
    "pages.tif": lambda path: tifffile.imwrite(path, noise(5, 9, 9), metadata=None, compression="zlib"),
}


@pytest.mark.parametrize("name", WRITERS)
@given(share=st.floats(0, 1))
def test_truncated_file_fails_by_name_or_has_lost_nothing(tmp_path_factory, name, share):
    WRITERS[name](path := tmp_path_factory.getbasetemp() / name)
    whole, content = as_image(path, ReadOptions(axes="ZYX")).pixels, path.read_bytes()
    path.write_bytes(content[: int(share * len(content))])
    try:
        assert np.array_equal(as_image(path, ReadOptions(axes="ZYX")).pixels, whole)
    except InputError as error:
        assert str(error).startswith(f"{name}: ")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRITERS)
@given(at=st.integers(0, 250), byte=st.integers(0, 255))
def test_damaged_header_gives_an_image_or_a_message(tmp_path_factory, name, at, byte):
    WRITERS[name](path := tmp_path_factory.getbasetemp() / name)
    content = bytearray(path.read_bytes())
    content[at] = byte
    path.write_bytes(content)
    try:
        assert all(min(image.pixels.shape) > 0 for image in read_all(path))
    except InputError as error:
        assert str(error).startswith(f"{name}: ")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.tif", b"", "empty"),
        ("a.nd2", b"<html>", "not a ND2 file"),
        ("a.tif", b"\x89PNG\r\n", "is a PNG file"),
        ("a.czi", b"ZISRAWFILE" + bytes(20), "truncated"),
        ("a.lif", b"\x70\0\0\0" + bytes(20), "truncated"),
        ("a.gif", b"GIF89a", "Export it as"),
    ],
)
def test_unusable_file_names_the_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"^{name}: .*{cause}"):
        as_image(tmp_path / name)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("progressive", [False, True])
def test_jpeg_is_read_past_pillows_own_limit(tmp_path, monkeypatch, mode, progressive):
    preview = imagecodecs.jpeg8_encode(noise(8, 8))
    picture = PIL.Image.fromarray(noise(200, 300, 3)).convert(mode)
    picture.save(path := tmp_path / "a.jpg", progressive=progressive, comment=preview)
    with PIL.Image.open(path) as opened:
        expected = np.atleast_3d(opened.convert("L" if mode == "L" else "RGB"))
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 100)
    assert np.array_equal(as_image(path).pixels, expected)
    assert PIL.Image.MAX_IMAGE_PIXELS == 100


def test_png_that_claims_an_impossible_size_is_refused(tmp_path):
    content = bytearray(imagecodecs.png_encode(noise(8, 8)))
    content[16:24] = struct.pack(">II", 900_000, 900_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(InputError, match="limit is 2 GiB"):
        as_image(tmp_path / "a.png")


@pytest.mark.parametrize("settings", [{}, {"tile": (16, 16)}, {"compression": "zlib"}])
def test_tiff_that_claims_an_impossible_size_is_refused(tmp_path, settings):
    tifffile.imwrite(path := tmp_path / "a.tif", noise(32, 32), metadata=None, **settings)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        for tag in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[tag].overwrite(60_000)
    with pytest.raises(InputError, match="damaged"):
        as_image(path)


@pytest.mark.parametrize(("name", "unneeded"), [("a.png", "tifffile"), ("tiled.tif", "PIL")])
def test_reading_imports_only_what_the_file_needs(tmp_path, name, unneeded):
    WRITERS[name](tmp_path / name)
    code = (
        "import sys, cellcore.annotations, cellcore.images as i; i.as_image(sys.argv[1]); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code, tmp_path / name], text=True).split()
    assert not {unneeded, "scipy", "zarr", "nd2", "czifile", "liffile", "roifile", "cv2"} & set(modules)
