"""Opening a JPEG of any size, without changing Pillow's limit for the whole process."""

import io
import re
import struct

from PIL.JpegImagePlugin import JpegImageFile

_SEGMENT = re.compile(rb"\xff([\xc0-\xcf\xda-\xfe])(..)", re.DOTALL)  # its marker and length
_FRAME_MARKERS = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}


class AnySizeJpeg(JpegImageFile):
    """Pillow checks the size as it reads the header, so it is shown one that says 1×1. Ours is the limit."""

    def __init__(self, content: bytes) -> None:
        at = _size_offset(content)
        super().__init__(io.BytesIO(content[:at] + struct.pack(">HH", 1, 1) + content[at + 4 :]))
        height, width = struct.unpack_from(">HH", content, at)
        self._size, self.fp = (width, height), io.BytesIO(content)
        self.tile = [tile._replace(extents=(0, 0, width, height)) for tile in self.tile]


def _size_offset(content: bytes) -> int:
    """Segments are skipped whole, since one may hold a preview with a size of its own."""
    at = 0
    while segment := _SEGMENT.search(content, at):
        if segment[1][0] in _FRAME_MARKERS:
            return segment.end() + 1
        at = segment.start(2) + int.from_bytes(segment[2])
    raise ValueError("no frame header")
