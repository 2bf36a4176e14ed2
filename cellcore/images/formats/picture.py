"""PNG, JPEG and BMP. EXIF rotation is not applied: Fiji and QuPath, where dots are clicked, do not."""

import io
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cellcore.errors import InputError
from cellcore.images.scene import Scene, micrometres, read_once

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

_PNG_DEPTH_AT = 24  # in the IHDR chunk, which comes first
_READ_AS = {"CMYK": "RGB", "1": "L"}


def read_scenes(path: Path, handles: ExitStack) -> list[Scene]:
    content = path.read_bytes()
    picture = _open(content)
    if picture.format == "PNG" and getattr(picture, "n_frames", 1) > 1:
        raise InputError("it is an animated PNG. Export the frames as a TIFF stack.")
    deep = picture.format == "PNG" and content[_PNG_DEPTH_AT] == 16
    samples = 3 if picture.mode == "CMYK" else len(picture.getbands())

    def decode() -> np.ndarray:
        if deep and samples > 1:  # Pillow would cut these to 8 bits
            import imagecodecs

            values = imagecodecs.png_decode(content)
            return values[..., [0, 0, 0, 1]] if values.shape[-1] == 2 else values[..., :samples]
        return np.array(picture.convert(_READ_AS[picture.mode]) if picture.mode in _READ_AS else picture)

    values = read_once((picture.height, picture.width, samples), np.dtype("u2" if deep else "u1"), decode)
    palette = np.array(picture.getpalette(), np.uint8).reshape(-1, 3) if picture.mode == "P" else None
    dpi = zip("XY", picture.info.get("dpi", ()), strict=False)
    spacing = {axis: micrometres(1 / float(dots), "inch") for axis, dots in dpi if dots > 0}
    return [Scene(values, "YXS", spacing_um=spacing, palette=palette, lossy=picture.format == "JPEG")]


def _open(content: bytes) -> "ImageFile":
    # Not PIL.Image.open, which imports every common plugin and has a size limit of its own.
    if content.startswith(b"\x89PNG"):
        from PIL.PngImagePlugin import PngImageFile

        return PngImageFile(io.BytesIO(content))
    if content.startswith(b"BM"):
        from PIL.BmpImagePlugin import BmpImageFile

        return BmpImageFile(io.BytesIO(content))
    from cellcore.images.formats.jpeg import AnySizeJpeg

    return AnySizeJpeg(content)
