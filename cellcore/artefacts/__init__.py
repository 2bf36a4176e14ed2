"""Removing what software has drawn on an image. It would set the contrast, and pass for cells."""

import numpy as np

from cellcore.artefacts.border import without_border
from cellcore.artefacts.scale_bar import without_scale_bar
from cellcore.images import Image

SMALLEST_PX = 60


def without_artefacts(image: Image) -> Image:
    """The image with any blank border and scale bar painted over; `image` itself if it has neither.

    Volumes and images that are read tile by tile are left as they are.
    """
    if not isinstance(image.pixels, np.ndarray) or len(image.shape) != 2 or min(image.shape) < SMALLEST_PX:
        return image
    return without_scale_bar(without_border(image))
