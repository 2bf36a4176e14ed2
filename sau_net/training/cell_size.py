"""The size of the cells, read from the image around their dots, and the scale that follows from it."""

from collections.abc import Sequence

import numpy as np

from cellcore.annotations import DottedImage
from cellcore.console import say
from cellcore.images import Image
from sau_net.card import Scale

RADII = np.concatenate([[0], np.geomspace(1, 128, 43)])
DOTS_USED = 300
SMALLEST = 0.6  # share of the wanted diameter, below which a dot's Gaussian outgrows its cell


def training_scale(annotated: Sequence[DottedImage], wanted_px: float | None) -> Scale:
    """The scale that shrinks large cells to `wanted_px`. With None, images stay as they are."""
    images, dots = [entry.image for entry in annotated], [entry.dots.points for entry in annotated]
    to_common, spacing = np.ones((len(images), len(images[0].shape))), None
    if wanted_px is None:
        return Scale(
            zoom=to_common[0].tolist(),
            spacing_um=None,
            diameter_px=cell_diameter(images, dots, to_common)[-1],
        )

    # Images that know their pixel size are measured at one magnification.
    measured = [k for k, points in enumerate(dots) if len(points) >= 5][:32]
    sizes = np.array([cell_diameter([images[k]], [dots[k]], to_common[:1])[-1] for k in measured])
    if known := [image.spacing_um for image in images if image.spacing_um]:
        median = np.median(known, axis=0)
        factors = np.array([image.spacing_um or median for image in images]) / median
        if measured and np.ptp(np.log(sizes * factors[measured, -1])) > np.ptp(np.log(sizes)) + 1:
            say("The files' pixel sizes disagree with the size of their cells, so they are not used.")
        else:
            to_common, spacing, sizes = factors, median, sizes * factors[measured, -1]

    diameter = cell_diameter(images, dots, to_common)
    if measured:  # in a mix of magnifications, the small cells must stay large enough
        small = np.quantile(sizes, 0.2, method="lower")
        wanted_px = max(wanted_px, SMALLEST * wanted_px * diameter[-1] / small)
    # Enlarging adds nothing, except between planes that are far apart.
    target = np.minimum(diameter, wanted_px)
    zoom = np.maximum(target, SMALLEST * target[-1]) / diameter
    zoom[np.abs(zoom - 1) < 0.15] = 1
    return Scale(
        zoom=zoom.tolist(),
        spacing_um=None if spacing is None else (spacing / zoom).tolist(),
        diameter_px=diameter[-1] * zoom[-1],
    )


def measure_diameter(image: Image, dots: np.ndarray) -> float:
    """The typical diameter of the dotted cells across the plane, in pixels, at half their contrast."""
    return float(cell_diameter([image], [dots], np.ones((1, len(image.shape))))[-1])


def cell_diameter(images: Sequence[Image], dots: Sequence[np.ndarray], zooms: np.ndarray) -> np.ndarray:
    """The typical diameter along each axis, in pixels of the images as resized by `zooms` (image, axis).

    It is twice the distance from a dot at which the average image is half-way to its surroundings.
    """
    axes = zooms.shape[1]
    turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    lateral = np.pad(np.stack([np.sin(turns), np.cos(turns)], axis=1), ((0, 0), (axes - 2, 0)))
    rays = [np.array([[1, 0, 0], [-1, 0, 0]])] * (axes - 2) + [lateral]
    share = DOTS_USED / sum(map(len, dots))
    diameters = []
    for directions in rays:
        profile = np.zeros(len(RADII))
        for image, points, zoom in zip(images, dots, zooms, strict=True):
            if len(points):
                chosen = points[:: max(int(1 / share), 1)]
                profile += len(chosen) * _profile(image, chosen, RADII[:, None, None] * directions / zoom)
        diameters.append(2 * _half_way(profile))
    return np.array([*diameters, diameters[-1]])


def _profile(image: Image, points: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """How far the mean pixel at each radius is from the mean pixel at the dots; 1 at the most."""
    rings = []
    for point in points:
        at = np.clip(np.rint(point + offsets).astype(int), 0, np.subtract(image.shape, 1))
        first, last = at.min(axis=(0, 1)), at.max(axis=(0, 1))
        near = image.pixels[tuple(map(slice, first, last + 1))]
        rings.append(near[tuple(np.moveaxis(at - first, -1, 0))])
    values = np.array(rings, np.float64)  # (dot, radius, direction, channel)
    values = np.clip(values, *np.nanquantile(values, [0.002, 0.998]))  # hot pixels
    mean = np.nanmean(values, axis=(0, 2))
    change = np.nan_to_num(np.linalg.norm(mean - mean[0], axis=-1))
    return change / (change.max() or 1)


def _half_way(profile: np.ndarray) -> float:
    rising = np.maximum.accumulate(profile)
    if rising[-1] == 0:
        return float(RADII[1])
    past = int(np.argmax(rising >= rising[-1] / 2))
    return max(float(np.interp(rising[-1] / 2, rising[past - 1 : past + 1], RADII[past - 1 : past + 1])), 1.0)
