"""Writing a picture as PNG."""

import io

import numpy as np


def encode_png(pixels: np.ndarray) -> bytes:
    """pixels: (y, x) or (y, x, 1, 3 or 4)."""
    import PIL.Image

    buffer = io.BytesIO()
    PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels).save(
        buffer, "PNG", compress_level=3
    )
    return buffer.getvalue()
