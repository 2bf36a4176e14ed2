"""What instruments and slide scanners put in a file besides its image: wells, gaps, sizes and previews."""

import struct

import numpy as np
import pytest
import tifffile
import zarr

from cellcore.errors import InputError
from cellcore.images import LazyArray, Reader, limits, open_images, read_image
from tests.cellcore.instruments import write_czi, write_micro_manager, write_ome_zarr

NOISE = np.random.default_rng(0).integers(1, 255, (64, 96, 3), np.uint8)
GREY = NOISE[..., 0].astype(np.uint16)


def read_all(path):
    with open_images(path) as images:
        return list(images)


def test_micro_manager_time_points_that_span_files_are_read_once_and_whole(tmp_path):
    keys = [(c, z, t, 0) for t, z, c in np.ndindex(4, 2, 2)]
    planes = [(key, GREY + 100 * key[2] + 10 * key[1] + key[0]) for key in keys[:-1]]  # stopped early
    paths = [tmp_path / f"run_MMStack_Pos0{end}.ome.tif" for end in ("", "_1")]
    for path, part in zip(paths, (planes[:6], planes[6:]), strict=True):
        write_micro_manager(
            path, dict(part), ["Pos0"], Frames=4, ChNames=["DAPI", "GFP"], **{"z-step_um": -2}
        )
    first, second = map(Reader, paths)
    assert [[item.time for item in reader.items] for reader in (first, second)] == [[1, 2], [3, 4]]
    for time, image in enumerate([first.read(0), first.read(1), second.read(0)]):
        assert (image.pixels[:, 0, 0] - GREY[0, 0] - 100 * time).tolist() == [[0, 1], [10, 11]]
        assert (image.channel_names, image.spacing_um) == (("DAPI", "GFP"), (2, 0.5, 0.5))
    with pytest.raises(InputError, match="plane 2 of channel 2 is missing"):
        second.read(1)


def test_micro_manager_positions_in_one_file_are_wells(tmp_path):
    planes = {(0, 0, 0, p): GREY + p for p in range(2)}
    images = read_all(write_micro_manager(tmp_path / "a_MMStack.ome.tif", planes, ["B2-Site_0", "B3-Site_1"]))
    assert [(i.identity["well"], i.identity["field"], i.pixels[0, 0, 0] - GREY[0, 0]) for i in images] == [
        ("B2", "0", 0),
        ("B3", "1", 1),
    ]


@pytest.mark.parametrize("lazy", [False, True])
def test_czi_mosaic_knows_its_gaps_and_skips_its_pyramid(tmp_path, monkeypatch, lazy):
    monkeypatch.setattr(limits, "LAZY_ABOVE_BYTES", 10 if lazy else 10**6)
    tiles = [(0, -5, 7, GREY), (0, 45, 87, GREY), (0, -5, 7, GREY[:57, :88], 114, 176)]
    image = read_image(write_czi(tmp_path / "a.czi", tiles))
    assert isinstance(image.valid, LazyArray) == lazy
    assert np.array_equal(image.valid, np.asarray(image.pixels)[..., 0] > 0)
    assert np.array_equal(image.valid[3::7, 5::9], image.pixels[3::7, 5::9, 0] > 0)
    assert image.imaged_px == image.with_channel(1).imaged_px == 2 * 64 * 96 - 14 * 16


def test_czi_mosaic_without_gaps_has_no_mask(tmp_path):
    image = read_image(write_czi(tmp_path / "a.czi", [(0, 0, 0, GREY), (0, 0, 90, GREY)]))
    assert (image.valid, image.imaged_px) == (None, 64 * 186)


def test_czi_that_stores_fewer_rows_is_read_at_its_full_size(tmp_path):
    image = read_image(write_czi(tmp_path / "a.czi", [(0, 0, 0, GREY[::4], 64, 96)]))
    assert np.array_equal(image.pixels[..., 0], GREY[::4].repeat(4, axis=0))


def test_czi_positions_of_one_name_are_different_fields(tmp_path):
    images = read_all(write_czi(tmp_path / "a.czi", [(n, 0, 0, GREY) for n in (0, 1)], [("B2", "B2")] * 2))
    assert [(image.identity["well"], image.identity["field"]) for image in images] == [
        ("B2", "1"),
        ("B2", "2"),
    ]


def test_ome_zarr_channels_called_red_green_and_blue_are_colour(tmp_path):
    channels = [{"label": name} for name in ("Red", "Green", "Blue")]
    group = zarr.open_group(tmp_path / "a.zarr", mode="w")
    write_ome_zarr(group, np.moveaxis(NOISE, -1, 0), "cyx", omero={"channels": channels})
    image = read_image(tmp_path / "a.zarr")
    assert image.colour
    assert np.array_equal(image.pixels, NOISE)


def write_pages(path, *pages, **common):
    with tifffile.TiffWriter(path) as writer:
        for values, settings in pages:
            writer.write(values, metadata=None, **common, **settings)
    return path


@pytest.mark.parametrize(("suffix", "lazy_above"), [(".svs", 10), (".tif", 10**6)])
def test_aperio_slide_gives_its_pixel_size_and_the_tiles_that_were_scanned(
    tmp_path, monkeypatch, suffix, lazy_above
):
    monkeypatch.setattr(limits, "LAZY_ABOVE_BYTES", lazy_above)
    tiles = (None if (y, x) == (1, 2) else NOISE[32 * y :, 32 * x :][:32, :32] for y, x in np.ndindex(2, 3))
    slide = {"shape": NOISE.shape, "dtype": "u1", "tile": (32, 32), "compression": "zlib"}
    text = "Aperio Image Library v12\n96x64|AppMag = 20|MPP = 0.4990"
    image = read_image(
        write_pages(tmp_path / f"a{suffix}", (tiles, slide), (NOISE[:40], {}), description=text)
    )
    assert image.spacing_um == (0.499, 0.499)
    assert np.array_equal(image.pixels, NOISE * image.valid[..., None])
    assert image.imaged_px == 5 * 32 * 32


def test_akoya_slide_gives_its_channels_names(tmp_path):
    pages = [(GREY, {"description": f"<Page><Name>{name}</Name></Page>"}) for name in ("DAPI", "Opal 570")]
    settings = {"software": "PerkinElmer-QPI", "resolution": (20000, 20000), "resolutionunit": "centimeter"}
    image = read_image(write_pages(tmp_path / "a.qptiff", *pages, (NOISE[:40], {}), **settings))
    assert (image.channel_names, image.spacing_um) == (("DAPI", "Opal 570"), (0.5, 0.5))


def test_leica_slide_leaves_out_its_overview(tmp_path):
    images = "".join(
        f'<image name="image_{n}"><pixels><dimension ifd="{n}"/></pixels>'
        f'<view sizeX="{x}" sizeY="9"/></image>'
        for n, x in enumerate((26, 5))
    )
    text = f'<scn xmlns="urn:scn"><collection sizeX="26" sizeY="9">{images}</collection></scn>'
    path = write_pages(tmp_path / "a.scn", (NOISE[::-1], {"description": text}), (NOISE, {}), tile=(32, 32))
    assert np.array_equal(read_image(path).pixels, NOISE)


def test_philips_slide_gives_its_pixel_size(tmp_path):
    levels = "".join(
        '<DataObject ObjectType="PixelDataRepresentation">'
        f'<Attribute Name="DICOM_PIXEL_SPACING">"{mm}" "{mm}"</Attribute></DataObject>'
        for mm in (0.00025, 0.0005)
    )
    first = {
        "description": f"<DataObject><Array>{levels}</Array></DataObject>",
        "software": "Philips DP v1.0",
    }
    path = write_pages(tmp_path / "a.tiff", (NOISE, first), (NOISE[::2, ::2], {}), tile=(32, 32))
    assert read_image(path).spacing_um == (0.25, 0.25)


@pytest.mark.parametrize(("state", "spacing"), [("on", (0.65, 0.65)), ("off", None), ("<", None)])
def test_metamorph_gives_its_pixel_size_if_it_was_calibrated(tmp_path, state, spacing):
    notes = [("state", "bool", state), ("x", "float", 0.65), ("y", "float", 0.65), ("units", "string", "um")]
    text = "".join('<prop id="spatial-calibration-{}" type="{}" value="{}"/>'.format(*note) for note in notes)
    settings = {
        "description": f"<MetaData><PlaneInfo>{text}</PlaneInfo></MetaData>",
        "software": "MetaSeries",
    }
    assert read_image(write_pages(tmp_path / "a.tif", (GREY, settings))).spacing_um == spacing


def test_hamamatsu_slide_gives_its_pixel_size_without_its_macro_and_map(tmp_path):
    content, link = bytearray(b"II*\0" + bytes(8)), 4
    for values, magnification in ((GREY, 20.0), (GREY[:50], -1.0), (GREY[:60, :70], -2.0)):
        at = len(content)
        content += struct.pack("<II", 20000, 1) + values.tobytes()
        numbers = {256: values.shape[1], 257: len(values), 258: 16, 262: 1, 273: at + 8, 279: values.nbytes}
        tags = [(tag, 4, value) for tag, value in (numbers | {296: 3, 65420: 1}).items()]
        tags += [(271, 2, 0), (282, 5, at), (283, 5, at), (65421, 11, np.float32(magnification).view("u4"))]
        struct.pack_into("<Q", content, link, len(content))
        content += struct.pack("<H", len(tags)) + b"".join(
            struct.pack("<HHII", t, k, 1, v) for t, k, v in sorted(tags)
        )
        link = len(content)
        content += bytes(8 + 4 * len(tags))  # the next page, and the high half of each value
    (tmp_path / "a.ndpi").write_bytes(content)
    image = read_image(tmp_path / "a.ndpi")
    assert (image.pixels[..., 0].tolist(), image.spacing_um) == (GREY.tolist(), (0.5, 0.5))


def test_lsm_gives_its_channels_and_pixel_size(tmp_path):
    notes = np.zeros((), tifffile.TIFF.CZ_LSMINFO)
    sizes = {"DimensionX": 96, "DimensionY": 64, "DimensionZ": 1, "DimensionChannels": 3, "DimensionTime": 1}
    given = {"MagicNumber": 67127628, "StructureSize": notes.nbytes, "VoxelSizeX": 2e-7, "VoxelSizeY": 2e-7}
    for name, value in (sizes | given).items():
        notes[name] = value
    first = {"planarconfig": "separate", "extratags": [(34412, "B", notes.nbytes, notes.tobytes(), True)]}
    pages = (np.stack([GREY, GREY + 1, GREY]), first), (GREY[:8, :8], {"subfiletype": 1})
    image = read_image(write_pages(tmp_path / "a.lsm", *pages, photometric="minisblack"), channel=2)
    assert np.array_equal(image.pixels[..., 0], GREY + 1)
    assert image.spacing_um == pytest.approx((0.2, 0.2))


def test_metamorph_stack_gives_its_voxel_size(tmp_path):
    planes, path = np.stack([GREY, GREY + 1]), tmp_path / "a.stk"
    end = 30000  # past the planes, where the notes lie
    tags = [
        (33628, "I", 8, (3, 1, 4, end, 5, end, 6, end + 8), True),
        (33629, "2I", 6, (3, 2, 2460000, 0, 2460000, 0) * 2, True),
    ]
    tifffile.imwrite(path, GREY, metadata=None, extratags=tags)
    content = bytearray(
        (path.read_bytes() + planes[1].tobytes()).ljust(end) + struct.pack("<III3s", 1, 4, 3, b"um")
    )
    with tifffile.TiffFile(path) as tiff:
        for tag, count in ((33628, 4), (33629, 2)):  # MetaMorph counts notes and planes, and not values
            struct.pack_into("<I", content, tiff.pages.first.tags[tag].offset + 4, count)
    path.write_bytes(content)
    image = read_image(path)
    assert (image.pixels[..., 0].tolist(), image.spacing_um) == (planes.tolist(), (1.5, 0.25, 0.25))


@pytest.mark.parametrize("suffix", [".svs", ".NDPI", ".qptiff", ".scn", ".lsm", ".stk"])
def test_kinds_of_tiff_are_not_refused_by_their_suffix(tmp_path, suffix):
    tifffile.imwrite(path := tmp_path / "a.tif", GREY)
    assert np.array_equal(read_image(path.rename(path.with_suffix(suffix))).pixels[..., 0], GREY)


@pytest.mark.parametrize(("other", "images"), [(GREY[:20, :15], 1), (GREY[:50, :80], 2)])
def test_only_a_much_smaller_page_is_a_preview(tmp_path, other, images):
    for pages in ((GREY, other), (other, GREY)):
        assert len(read_all(write_pages(tmp_path / "a.tif", *((page, {}) for page in pages)))) == images
