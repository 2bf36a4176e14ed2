"""The image formats. Each has a module with `read_scenes(path, handles)`, imported only when needed."""

from contextlib import ExitStack
from importlib import import_module
from pathlib import Path
from stat import S_ISREG
from typing import NamedTuple

from cellcore.errors import InputError
from cellcore.images.scene import Scene


class Format(NamedTuple):
    name: str
    module: str
    suffixes: tuple[str, ...]
    signatures: tuple[bytes, ...]  # how such a file starts


FORMATS = (
    Format(
        "TIFF",
        "tiff",
        (".tif", ".tiff", ".btf", ".tf8", ".svs", ".ndpi", ".qptiff", ".scn", ".lsm", ".stk"),
        (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    ),
    Format("PNG", "picture", (".png",), (b"\x89PNG",)),
    Format("JPEG", "picture", (".jpg", ".jpeg"), (b"\xff\xd8\xff",)),
    Format("BMP", "picture", (".bmp",), (b"BM",)),
    Format("ND2", "nikon", (".nd2",), (b"\xda\xce\xbe\x0a", b"\0\0\0\x0cjP")),
    Format("CZI", "zeiss", (".czi",), (b"ZISRAWFILE",)),
    Format("LIF", "leica", (".lif",), (b"\x70\0\0\0",)),
    Format("OME-Zarr", "ome_zarr", (".zarr",), ()),
)
FORMAT_NAMES = ", ".join(format.name for format in FORMATS)
BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
# Images that cannot be read. They fail, so that nobody takes a table without them for complete.
UNREAD_SUFFIXES = (
    ".avif", ".gif", ".heic", ".heif", ".j2k", ".jfif", ".jp2", ".jpe", ".jxl", ".pbm", ".pgm", ".ppm",
    ".psd", ".webp",  # pictures
    ".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf",  # cameras
    ".bif", ".dcm", ".isyntax", ".mrxs", ".vms", ".vsi",  # slide scanners
    ".c01", ".dib", ".dm3", ".dm4", ".dv", ".flex", ".ics", ".ims", ".lof", ".mrc", ".nii", ".nii.gz",
    ".nrrd", ".oib", ".oif", ".oir", ".ozx", ".sld", ".zarr.zip", ".zvi",  # microscopes
)  # fmt: skip


def is_image_name(name: str) -> bool:
    return name.lower().endswith(tuple(BY_SUFFIX))


def read_scenes(path: Path, handles: ExitStack) -> list[Scene]:
    """Read the file's header. Whatever must stay open to read its pixels is put in `handles`."""
    mode = path.stat().st_mode  # a missing file is reported as such, whatever its name
    format = BY_SUFFIX.get(path.suffix.lower())
    if format is None and path.is_dir():
        raise InputError("this is a folder, and one image is needed here.")
    if format is None:
        raise InputError(f"this is not a kind of image that can be read. Export it as one of {FORMAT_NAMES}.")
    if format.signatures:
        if not S_ISREG(mode):
            raise InputError("it is not a regular file.")
        _check_signature(path, format)
    return import_module(f"{__name__}.{format.module}").read_scenes(path, handles)


def _check_signature(path: Path, format: Format) -> None:
    with path.open("rb", buffering=0) as file:
        start = file.read(16)
    if not start:
        raise InputError("the file is empty. Copy or export it again.")
    if start.startswith(format.signatures):
        return
    for other in FORMATS:
        if start.startswith(other.signatures):
            raise InputError(
                f"it is a {other.name} file, not {format.name}. End its name in {other.suffixes[0]}."
            )
    raise InputError(f"it is not a {format.name} file, despite its name. Export the image again.")
