"""Names give wells and fields, and the files of one field are read as one image."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from cellcore.annotations import load_annotated
from cellcore.errors import InputError
from cellcore.images import LazyArray, Reader, ReadOptions, Source, find_images, join_fields, limits
from cellcore.images.names import NamePattern, recognise, wells_of
from tests.cellcore.instruments import write_files

GUID = "051DAA7C-7042-435F-99F0-1E847D9B42CB"
WELL = r"(?P<well>[A-P]\d+)"
BY_CHANNEL = WELL + r"_(?P<channel>[a-z]+\d?)"


def joined(names, pattern=None, join_channels=True):
    return join_fields([Source(Path(name), name) for name in names], pattern, join_channels=join_channels)


def flat(value, dtype=np.uint16):
    return np.full((8, 9), value, dtype)


def read(folder, pattern=None, **options):
    (source,) = find_images([folder], pattern=pattern, join_channels=True)
    return Reader(source, ReadOptions(**options)).read(0)


def operetta(well="r01c01", field=1, plane=1, channel=1, time=1):
    return f"{well}f{field:02}p{plane:02}-ch{channel}sk{time}fk1fl1.tiff"


@pytest.mark.parametrize(
    ("name", "vendor", "expected"),  # well, field, time, channel, z
    [
        ("Images/r02c03f04p05-ch2sk6fk1fl1.tiff", "Operetta", "B03|04|6|ch2|05"),
        ("r28c47/r28c47f01p01-ch02t01.tiff", "Operetta", "AB47|01|01|ch02|01"),
        ("002003-4-001005002.tif", "Operetta", "B03|4|001|002|005"),
        ("exp_A01_s12_w2.TIF", "ImageXpress", "A01|12||w2|"),
        ("exp_A01_w2.TIF", "ImageXpress", "A01|||w2|"),
        (f"IXMtest_A02_s1_w1{GUID}.tif", "ImageXpress", "A02|1||w1|"),
        (f"p/TimePoint_2/ZStep_3/my_exp_P24_s10{GUID}.tif", "ImageXpress", "P24|10|2||3"),
        ("timepoint1/exp_t1_B02_s0_w0_z4.tif", "ImageXpress", "B02|0|1|w0|4"),
        ("VID1_B10_6_01d04h30m.tif", "Incucyte", "B10|6|01d04h30m||"),
        ("C3_2_2024y01m31d_09h30m.png", "Incucyte", "C3|2|2024y01m31d_09h30m||"),
        ("Plate_#781956_B04_T0001F002L01A03Z04C05.tif", "Yokogawa", "B04|002|0001|C05|04"),
        ("W0014F0002T0001Z003C1.tif", "Yokogawa", "W0014|0002|0001|C1|003"),
        ("A1_01_2_3_GFP_001.tif", "Cytation", "A1|3|001|GFP|"),
        ("B12_02_1_4Z7_Bright Field_002.tif", "Cytation", "B12|4|002|Bright Field|7"),
        ("scan_Bottom Slide_R_p01_z02_0_A01f03d0.TIF", "EVOS", "A01|03|01|d0|02"),
        ("MFGTMP_140206180002_A01f00d1.TIF", "EVOS", "A01|00||d1|"),
        ("A - 01(fld 2 wv 390 - Blue).tif", "IN Cell", "A01|2||390 - Blue|"),
        ("x_G - 8(fld 4 wv UV - DAPI z 02 time 3 - 600 ms).tif", "IN Cell", "G8|4|3|UV - DAPI|02"),
        ("C_13_fld_2_wv_405_Blue.tif", "IN Cell", "C13|2||405_Blue|"),
        ("run_MMStack_B2-Site_3.ome.tif", "Micro-Manager", "B2|3|||"),
        (
            "B2-Site_1/img_channel001_position004_time000000002_z003.tif",
            "Micro",
            "B2|1|000000002|channel001|003",
        ),
        ("Pos0/img_000000002_DAPI_003.tif", "Micro-Manager", "||000000002|DAPI|003"),
        ("WellB05_PointB05_0003_ChannelFITC BP_Seq0003.nd2", "NIS", "B05|0003|||"),
        ("plate-Scene-07-P3-B02.czi", "ZEN", "B02|P3|||"),
    ],
)
def test_an_instruments_name_gives_its_place(name, vendor, expected):
    named = recognise(name)
    assert named.vendor.startswith(vendor)
    place = [named.identity.get(key, "") for key in ("well", "field", "time")]
    assert "|".join([*place, named.dye, named.z]) == expected


@pytest.mark.parametrize(
    "name",
    [
        "A01.tif", "A01.TIF", "A1_1.tif", "A01_f1.tif", "mouse_B12_s1.tif", "HEK293_w1.tif", "img_001.tif",
        "IMG_20240131_093000.jpg", "2024-01-31_A1_1_2.tif", "SIMCEPImages_A01_C1_F1_s01_w1.TIF", "r1c1.tif",
        "exp_A01_s1_w1_mask.tif", "exp_A01_w10.tif", "A1_01_1_1_001.tif", "240131-1-001001001.tif",
        "day_thumb.tif", "xr01c01f01p01-ch1sk1fk1fl1.tiff", "A - 1(copy).tif", "001cell.png",
    ],
)  # fmt: skip
def test_an_ordinary_name_is_no_instruments(name):
    (source,) = joined([name])
    assert (source, source.identity()) == (Source(Path(name), name), {})


@given(sizes=st.tuples(*[st.integers(1, 3)] * 4), order=st.randoms(), join=st.booleans())
def test_each_file_lies_in_exactly_one_field_in_the_instruments_order(sizes, order, join):
    fields = [
        [operetta("r01c01", f + 1, 9 + z, c + 1, t + 1) for c in group for z in range(sizes[3])]
        for f, t in np.ndindex(sizes[:2])
        for group in ([range(sizes[2])] if join else [[c] for c in range(sizes[2])])
    ]
    names = [name for field in fields for name in field]
    order.shuffle(names)
    sources = joined(names, join_channels=join)
    assert [list(source.names) for source in sources] == sorted(fields)
    assert not any(source.fault for source in sources)
    assert len({tuple(source.identity().items()) for source in sources}) == len(fields)


def test_the_run_says_what_it_recognised_and_left_out(capsys):
    names = [f"e_A01_s1_w{c}{thumb}{GUID}.tif" for c in (1, 3) for thumb in ("", "_thumb")]
    assert [source.names for source in joined(names)] == [(names[0], names[2])]
    said = capsys.readouterr().err
    assert all(part in said for part in ("ImageXpress", "2 preview(s)", "1 (w1), 2 (w3)"))


def test_single_files_of_one_well_and_site_can_each_be_read():
    sources = joined(["e_A01_s1_w1AAAA.tif", "e_A01_s1_w1BBBB.tif"])
    assert [(len(source.paths), source.fault) for source in sources] == [(1, "")] * 2


def test_plates_stay_apart_but_folders_of_planes_and_wells_do_not_part_them():
    names = [f"{p}/TimePoint_1/ZStep_{z}/e_A01_s1_w1.TIF" for p in "ab" for z in (0, 1, 2)]
    sources = joined(names)
    assert [len(source.paths) for source in sources] == [1, 2, 1, 2]  # ZStep_0 is a projection
    assert len({source.identity()["origin"] for source in sources}) == 4
    in_folders = joined([f"{well}/{well}f01p01-ch01t01.tiff" for well in ("r01c01", "r01c02")])
    assert len({source.identity()["origin"] for source in in_folders}) == 1


@pytest.mark.parametrize(
    ("pattern", "files", "columns"),
    [
        (r"(?P<well>r\d+c\d+)", 4, {"well": "r01c01"}),
        (r"(?P<condition>dox)/", 4, {"well": "A01", "condition": "dox"}),
        (r"p(?P<plane>\d+)", 2, {"plane": "01"}),
        (r"ch(?P<channel>\d)", 2, {"well": "A01", "z": "01"}),
        (r"(?P<name>.+)", 1, {"well": "A01"}),
    ],
)
def test_the_instrument_gives_what_the_pattern_leaves_out(pattern, files, columns):
    sources = joined([f"dox/{operetta(plane=z, channel=c)}" for z in (1, 2) for c in (1, 2)], pattern)
    assert [len(source.paths) for source in sources] == [files] * (4 // files)
    assert columns.items() <= sources[0].identity().items()
    assert pickle.loads(pickle.dumps(sources[0])).identity() == sources[0].identity()


@pytest.mark.parametrize(
    ("pattern", "fields"),
    [
        ("(?P<channel>dapi|gfp)", [["dapi_1.tif", "gfp_1.tif"], ["dapi_2.tif", "gfp_2.tif"]]),
        ("(?P<channel>dapi|gfp)/", [["dapi/a.tif", "gfp/a.tif"], ["dapi/b.tif", "gfp/b.tif"]]),
        (BY_CHANNEL, [["A1_a1_17.tif", "A1_b1_18.tif"], ["A2_a1_19.tif", "A2_b1_20.tif"]]),
        (WELL + r"_\d+_(?P<channel>\w)", [["A1_7_a.tif", "A1_8_b.tif"], ["A2_9_a.tif", "A2_0_b.tif"]]),
        (r"z(?P<z>\d+)", [["a_z9.tif", "a_z10.tif"], ["b_z9.tif", "b_z10.tif", "b_z11.tif"], ["c.tif"]]),
    ],
)
def test_a_pattern_joins_the_files_whose_names_agree_otherwise(pattern, fields):
    sources = joined(sorted(name for field in fields for name in field), pattern, join_channels=False)
    assert [(list(source.names), source.fault) for source in sources] == [(field, "") for field in fields]
    assert not {"channel", "z"} & set(sources[0].identity())


@pytest.mark.parametrize(
    ("names", "pattern", "cause"),
    [
        (["A1_a.tif", "A1_b.tif", "A2_b.tif"], BY_CHANNEL, "^A2_b.tif: .*channel a is missing"),
        (["a1.tif", "a2.tif", "a3.tif", "b1.tif", "b3.tif"], r"(?P<z>\d)", "^b1.tif: .*plane 2 is missing"),
        ([operetta(), operetta(plane=2), operetta(field=2)], None, "f02.*channel ch1, plane 02 is missing"),
        (
            ["e_A01_w1.tif", "e_A01_w2.tif", "e_A02_w1AAAA.tif", "e_A02_w1BBBB.tif", "e_A02_w2.tif"],
            None,
            "w1AAAA.tif and e_A02_w1BBBB.tif",
        ),
    ],
)
def test_a_missing_or_doubled_partner_fails_that_field_alone(names, pattern, cause):
    whole, broken = joined(names, pattern)
    assert not whole.fault
    with pytest.raises(InputError, match=cause):
        Reader(broken)


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"channel": "2"}, {"project": "max"}, {"channel": "1", "project": "max"}]
)
def test_joined_files_read_as_one_file_does(tmp_path, monkeypatch, options, lazy):
    monkeypatch.setattr(limits, "LAZY_ABOVE_BYTES", 10 if lazy else 10**6)
    values = np.random.default_rng(0).integers(0, 9999, (3, 2, 8, 9), np.uint16)
    write_files(
        tmp_path / "p", {operetta(plane=z + 1, channel=c + 1): values[z, c] for z, c in np.ndindex(3, 2)}
    )
    tifffile.imwrite(tmp_path / "one.tif", values, imagej=True, metadata={"axes": "ZCYX"})
    field, one = read(tmp_path / "p", **options), read(tmp_path / "one.tif", **options)
    assert (isinstance(field.pixels, LazyArray), field.stored) == (lazy, one.stored)
    assert np.array_equal(field.pixels, one.pixels)
    assert np.array_equal(field.pixels[..., 1:7:2, 3, -1], one.pixels[..., 1:7:2, 3, -1])
    assert np.array_equal(field.with_channel("ch2").pixels, one.with_channel(2).pixels)
    assert np.array_equal(field.all_channels().pixels, one.all_channels().pixels)


def test_channels_count_from_1_and_keep_their_own_depth_and_no_tint(tmp_path):
    green = np.stack([flat(0, "u1"), flat(90, "u1"), flat(0, "u1")], axis=-1)
    write_files(
        tmp_path, {"s_A01f00d0.TIF": flat(7, "u1"), "s_A01f00d1.TIF": green, "s_A01f00d4.TIF": flat(999)}
    )
    assert read(tmp_path).pixels[0, 0].tolist() == [7, 30, 999]
    first = read(tmp_path, channel="1", pixel_size=0.6)
    assert (first.pixels.dtype, first.channel_names) == (np.uint8, ("d0",))
    assert first.with_channel("d4").spacing_um == (0.6, 0.6)


@pytest.mark.parametrize(
    "names",
    [["A1_01_1_1_Texas Red_001.tif", "A1_01_2_1_DAPI 377,447_001.tif"], ["A1_01_2_1_DAPI 377,447_001.tif"]],
)
def test_a_channel_is_found_by_a_word_of_its_name(tmp_path, names):
    write_files(tmp_path, {name: flat("DAPI" in name) for name in names})
    assert read(tmp_path, channel="dapi").pixels.all()


def test_a_channels_number_means_the_same_on_every_plate(tmp_path):
    write_files(tmp_path, {"p1/A1_a.tif": flat(1), "p1/A1_b.tif": flat(2), "p2/A1_b.tif": flat(2)})
    _, lacking = find_images([tmp_path], pattern=BY_CHANNEL)
    image = Reader(lacking, ReadOptions(channel="2")).read(0)
    assert image.channel_names == image.all_channels().channel_names == ("b",)
    with pytest.raises(InputError, match="channel a is missing"):
        image.with_channel(1)


def test_a_bad_partner_is_named_and_spoils_only_its_channel(tmp_path):
    write_files(tmp_path, {"A1_a.tif": flat(1), "A1_b.tif": flat(2)[:4]})
    (tmp_path / "A1_c.tif").touch()
    image = read(tmp_path, BY_CHANNEL, channel="a")
    for channel, cause in (("b", "channel b has 4×9"), ("c", "A1_c.tif: the file is empty")):
        with pytest.raises(InputError, match=cause):
            image.with_channel(channel)


def test_dots_and_regions_pair_through_any_file_of_a_field(tmp_path):
    write_files(tmp_path, {f"A{n}_{c}.tif": flat(n) for n in (1, 2) for c in ("dapi", "gfp")})
    write_files(
        tmp_path,
        {"A1_gfp_regions.tif": flat(1), "A2_gfp_dots.tif": np.pad(flat(1)[:1, :1], ((0, 7), (7, 1)))},
    )
    (tmp_path / "A1_dapi.csv").write_text("x,y\n1,2\n")
    loaded = load_annotated(tmp_path, tmp_path, regions=tmp_path, pattern=BY_CHANNEL)
    assert [(item.name, item.image.channel_names, item.dots.points.tolist()) for item in loaded] == [
        ("A1_dapi.tif", ("dapi", "gfp"), [[2, 1]]),
        ("A2_dapi.tif", ("dapi", "gfp"), [[0, 7]]),
    ]
    assert [item.regions is None for item in loaded] == [False, True]
    (tmp_path / "A1_gfp.csv").write_text("x,y\n5,5\n")
    with pytest.raises(InputError, match="their dots differ"):
        load_annotated(tmp_path, tmp_path, regions=tmp_path, pattern=BY_CHANNEL)


@pytest.mark.parametrize(
    ("positions", "wells"),
    [
        (["B2", "B03_0001", "C4#2", "P1"], ["B2", "B03", "C4", "P1"]),
        (["P1", "P2"], [None, None]),
        (["B2", "edge"], [None, None]),
    ],
)
def test_positions_are_wells_only_if_all_are(positions, wells):
    assert [place.get("well") for place in wells_of(positions)] == wells


def test_the_most_exact_name_gives_the_well():
    pattern = NamePattern(WELL)
    assert pattern.identity("HEK293/B2.tif", None) == {"well": "B2", "origin": "HEK293/"}
    assert pattern.identity("C3/field.tif", None) == {"well": "C3", "origin": ""}
    assert pattern.identity("run/P1.nd2", "B2_0001") == {"well": "B2", "origin": "run/P1.nd2/"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(?P<well", "not a regular"),
        (r"(\d+)", "no named group"),
        ("(?P<count>.)", "Rename"),
        ("(?P<Well>.)", "'well' in lower case"),
        ("(?P<Z>.)", "'z' in lower case"),
    ],
)
def test_a_bad_pattern_names_its_fault(text, cause):
    with pytest.raises(InputError, match=cause):
        NamePattern(text, ["count"])
