"""An image as a grader takes it in."""

import math
from dataclasses import dataclass, replace

import numpy as np

from cellcore.artefacts import without_artefacts
from cellcore.images import Image, fit_channels
from cellcore.notes import Note
from mil_net.card import Framing, Preprocessing
from mil_net.outlines.api import channel_notes
from mil_net.outlines.coverage import Coverage, Outliner
from mil_net.resizing import resize, shrink
from mil_net.turning import AS_IT_IS, turned, upright_view


@dataclass(frozen=True, eq=False)
class Sample:
    image: Image  # turned to `view`, and in the model's channels
    view: int
    coverage: Coverage
    notes: tuple[Note, ...]

    @property
    def side_px(self) -> float:
        """Of a square as large as the image."""
        return math.sqrt(math.prod(self.image.shape))

    @property
    def side_um(self) -> float | None:
        spacing = self.image.spacing_um
        return self.side_px * math.sqrt(math.prod(spacing)) if spacing else None

    def working_copy(self, side_px: int) -> "Sample":
        """The same sample, at most `side_px` a side."""
        image, pixels = self.image, shrink(self.image, side_px)
        spacing = image.spacing_um and tuple(np.multiply(image.spacing_um, image.shape) / pixels.shape[:2])
        small = Image(pixels, spacing, colour=image.channels == 3)
        return Sample(small, self.view, self.coverage.resized(small.shape), self.notes)

    def all_covered(self) -> "Sample":
        return replace(self, coverage=replace(self.coverage, log_odds=np.abs(self.coverage.log_odds) + 1))

    def in_channels(self, channels: int) -> "Sample":
        return replace(self, image=fit_channels(self.image, channels, channels == 3, 2)[0])


def take_in(image: Image, channels: int, preprocessing: Preprocessing, outliner: Outliner) -> Sample:
    image, note = fit_channels(
        without_artefacts(image) if preprocessing.paint_over else image, channels, channels == 3, 2
    )
    view = upright_view(image) if preprocessing.upright else AS_IT_IS
    return Sample(shown := turned(image, view), view, outliner(shown), channel_notes(note))


def framed(pixels: np.ndarray, framing: Framing) -> np.ndarray:
    """A working copy (y, x, channel) at the size of the encoder's input."""
    return resize(pixels, framing.size(pixels.shape))
