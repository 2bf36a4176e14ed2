"""Measuring cells and colonies with no labels and no training."""

import math
from collections.abc import Sequence

from cellcore.console import OnProgress, reporting_to
from cellcore.errors import InputError
from cellcore.images import Image, fit_channels, read_image
from cellcore.images.reading import ImageLike
from cellcore.notes import Note
from mil_net.outlines.colonies import Outlines, disc_area, least_colony_px
from mil_net.outlines.coverage import Outliner, bundled
from mil_net.outlines.pieces import find_pieces
from mil_net.turning import turned, upright_view


def outline(
    image: ImageLike,
    *,
    min_diameter_px: float | None = None,
    axes: str | None = None,
    channel: int | str | None = None,
    project: str | None = None,
    spacing_um: float | Sequence[float] | None = None,
    progress: OnProgress | None = None,
) -> Outlines:
    """Find the cells and colonies in a bright-field or phase-contrast image, given as for `read_image`.

    A piece is a colony if it has the area of a disc `min_diameter_px` wide. By default that is 60 µm, or
    without a pixel size about three cells.
    """
    found = read_image(image, axes=axes, channel=channel, project=project, spacing_um=spacing_um)
    with reporting_to(progress):
        return outline_with(bundled(), found, min_diameter_px)


def outline_with(outliner: Outliner, image: Image, min_diameter_px: float | None = None) -> Outlines:
    check_min_diameter(min_diameter_px)
    image, channel_note = fit_channels(image, 1, False, 2)
    view = upright_view(image)
    image = turned(image, view)
    coverage = outliner(image)
    diameter_px = min_diameter_px or least_colony_px(coverage, image.spacing_um)
    return Outlines(
        notes=channel_notes(channel_note),
        min_diameter_px=diameter_px,
        _view=view,
        _spacing_um=image.spacing_um,
        _coverage=coverage,
        _pieces=find_pieces(coverage.log_odds > 0, disc_area(diameter_px, coverage)),
    )


def check_min_diameter(min_diameter_px: float | None) -> None:
    if min_diameter_px is not None and not 0 < min_diameter_px < math.inf:
        raise InputError(f"{min_diameter_px} is not a colony's least diameter. Give pixels, such as 50.")


def channel_notes(text: str) -> tuple[Note, ...]:
    return (Note("channels", text, doubtful=False),) if text else ()
