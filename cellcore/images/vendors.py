"""How instruments name their files. A convention is a row of `CONVENTIONS`.

Each expression is searched for at the end of a file's path, from the start of a folder's or file's name, and
may have these groups:

    plate, well, field, time, acquisition    go into the tables as written
    row, column                              the well, where it is not written as A01
    channel, z                               join files into one field, in the order of their numbers
    dye                                      the channel's name, where `channel` is only its number
    preview                                  marks a small copy, which is left out
    ignored                                  text before the well that does not tell plates apart

A row asks for enough of the instrument's own marks that a name which someone typed does not fit it.
"""

from typing import NamedTuple


class Convention(NamedTuple):
    name: str
    mark: str  # text that each such name has: it spares most runs the compiling of most expressions
    expression: str


_ROW = "(?:[A-Z]|A[A-F])"  # a plate of 1,536 wells has 32 rows
WELL = rf"(?P<well>{_ROW}\d\d?)"
_PADDED_WELL = rf"(?P<well>{_ROW}\d\d)"
_PLATE = r"(?:(?P<plate>[^/]+)_)?"
_PICTURE = r"\.(?i:tiff?|png|jpe?g)"
_GUID = r"(?i:[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12})"
# ZStep_0 holds projections, and no plane.
_METAXPRESS = (
    r"(?:TimePoint_(?P<time>\d+)/)?(?:ZStep_(?P<z>[1-9]\d*)/)?" + _PLATE + r"(?P<well>(?i:[A-P])\d\d)"
)
_SITE_FOLDER = rf"(?:{WELL}-Site_(?P<field>\d+)/)?"

CONVENTIONS = (
    # r01c01f01p01-ch1sk1fk1fl1.tiff, r01c01/r01c01f01p01-ch01t01.tiff
    Convention(
        "Operetta or Opera",
        "-ch",
        r"(?P<ignored>r\d+c\d+/)?r(?P<row>\d+)c(?P<column>\d+)f(?P<field>\d+)p(?P<z>\d+)(?:rc\d+)?"
        rf"-(?P<channel>ch\d+)(?:sk|t)(?P<time>\d+)(?:fk(?:1|(?P<acquisition>\d+))fl\d+)?{_PICTURE}",
    ),
    # 002003-1-001001001.tif, as Columbus exports them
    Convention(
        "Operetta or Opera",
        "-",
        r"(?P<row>0[0-3]\d)(?P<column>0[0-4]\d)-(?P<field>\d+)-(?P<time>\d{3})(?P<z>\d{3})(?P<channel>00\d)"
        + _PICTURE,
    ),
    # exp_t0_B02_s0_w0_z0.tif
    Convention(
        "ImageXpress",
        "_z",
        rf"(?:(?P<ignored>timepoint\d+)/)?{_PLATE}t(?P<time>\d+)_{_PADDED_WELL}_s(?P<field>\d+)"
        rf"_(?P<channel>w\d+)_z(?P<z>\d+){_PICTURE}",
    ),
    # TimePoint_1/ZStep_2/exp_A01_s1_w1.TIF, exp_A01_s1_w1_thumb<GUID>.tif
    Convention(
        "ImageXpress",
        "_w",
        rf"{_METAXPRESS}(?:_s(?P<field>\d+))?_(?P<channel>w\d)(?P<preview>_[Tt]humb)?"
        rf"(?:{_GUID}|[0-9A-F]{{4,}})?{_PICTURE}",
    ),
    # exp_A01_s1<GUID>.tif or exp_A01_s1.TIF: one wavelength has no number
    Convention(
        "ImageXpress",
        "_",
        rf"{_METAXPRESS}(?=_s\d|_[Tt]humb|{_GUID})(?:_s(?P<field>\d+?))?(?P<preview>_[Tt]humb)?"
        rf"(?:{_GUID}{_PICTURE}|\.TIF)",
    ),
    # VID1_A1_1_00d04h00m.tif, VID1_A1_1_2024y01m31d_09h30m.tif
    Convention(
        "Incucyte",
        "h",
        rf"{_PLATE}{WELL}_(?P<field>\d+)_(?P<time>(?:\d+d|\d{{4}}y\d\dm\d\dd_)\d\dh\d\dm){_PICTURE}",
    ),
    # plate_B02_T0001F001L01A01Z01C01.tif
    Convention(
        "Yokogawa",
        "_T",
        rf"{_PLATE}{_PADDED_WELL}_T(?P<time>\d+)F(?P<field>\d+)L(?P<acquisition>\d+)A\d+Z(?P<z>\d+)"
        rf"(?P<channel>C\d+){_PICTURE}",
    ),
    # W0014F0001T0001Z001C1.tif, from a CQ1, which numbers its wells
    Convention(
        "Yokogawa",
        "F",
        rf"(?P<well>W\d{{4}})F(?P<field>\d{{4}})T(?P<time>\d{{4}})Z(?P<z>\d{{3}})(?P<channel>C\d){_PICTURE}",
    ),
    # A1_01_2_1_GFP_001.tif, A1_01_2_1Z3_GFP_001.tif
    Convention(
        "Cytation",
        "_",
        rf"{_PLATE}{WELL}_(?P<acquisition>\d\d|-\d)_(?P<channel>\d)_(?P<field>\d+)(?:Z(?P<z>\d+))?"
        rf"_(?P<dye>[A-Za-z][^/_]*)_(?P<time>\d{{3}}){_PICTURE}",
    ),
    # scan_Plate_R_p00_z00_0_A01f00d0.TIF, MFGTMP_140206180002_A01f00d0.TIF
    Convention(
        "EVOS or CellInsight",
        "d",
        r"(?:(?P<plate>[^/]+?)(?:_p(?P<time>\d+)(?:_z(?P<z>\d+))?_\d+)?_)?"
        rf"{_PADDED_WELL}f(?P<field>\d\d+)(?P<channel>d\d){_PICTURE}",
    ),
    # A - 01(fld 1 wv UV - DAPI z 02 time 3 - 600000 ms).tif
    Convention(
        "IN Cell",
        "(",
        rf"{_PLATE}(?P<row>{_ROW}) - (?P<column>\d\d?)\((?=fld |wv )(?:fld (?P<field>\d+) ?)?"
        r"(?:wv (?P<channel>[^/]+?))?(?:[ -]*z (?P<z>\d+))?(?:[ -]*time (?P<time>\d+)(?: - \d+ ?ms)?)?\)"
        + _PICTURE,
    ),
    # C_13_fld_2_wv_405_Blue.tif
    Convention(
        "IN Cell",
        "_fld_",
        rf"{_PLATE}(?P<row>{_ROW})_(?P<column>\d\d?)_fld_(?P<field>\d+)_wv_(?P<channel>[^/_]+_[^/_]+){_PICTURE}",
    ),
    # run_MMStack_A1-Site_0.ome.tif
    Convention(
        "Micro-Manager", "MMStack", rf"{_PLATE}MMStack_(?:\d+-)?{WELL}-Site_(?P<field>\d+)(?:_\d+)?\.ome\.tif"
    ),
    # A1-Site_0/img_channel000_position000_time000000000_z000.tif
    Convention(
        "Micro-Manager",
        "img_channel",
        rf"{_SITE_FOLDER}img_(?P<channel>channel\d{{3}})_position\d{{3,}}_time(?P<time>\d{{9}})_z(?P<z>\d{{3,}})\.tif",
    ),
    # A1-Site_0/img_000000000_DAPI_000.tif, from version 1.4
    Convention(
        "Micro-Manager",
        "img_",
        rf"{_SITE_FOLDER}img_(?P<time>\d{{9}})_(?P<channel>[^/]*)_(?P<z>\d{{3}})\.tif",
    ),
    # WellA01_PointA01_0003_ChannelDAPI,GFP_Seq0003.nd2
    Convention(
        "NIS-Elements",
        "_Seq",
        rf"{_PLATE}Well{WELL}(?:_Point(?:[A-Z]+\d+_)?(?P<field>\d+))?(?:_Channel(?P<acquisition>[^/]+))?"
        r"_Seq\d+\.nd2",
    ),
    # plate-Scene-01-P1-B02.czi
    Convention("ZEN", "-Scene-", rf"(?P<plate>[^/]+)-Scene-\d+-(?P<field>P\d+)-{WELL}\.czi"),
)
