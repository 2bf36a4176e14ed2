"""Results whose cells are known exactly, with no network."""

from dataclasses import dataclass

import numpy as np

from cellcore.annotations import as_regions
from cellcore.images import Image
from sau_net.result import Result


@dataclass
class DrawnGrid:
    """A unit of density at each point, and an ellipse round it."""

    by_class: list
    radii: object  # a function from points to (n, 2) as (y, x), or None for a model without outlines
    shape: tuple

    def points(self, counts):
        return self.by_class

    def outlines(self, points):
        if self.radii is None:
            return None
        angles = np.arange(32) * np.pi / 16
        return points[:, None] + np.stack([np.sin(angles), np.cos(angles)], -1) * self.radii(points)[:, None]

    def at_full_size(self, window):
        density = np.zeros((*self.shape, len(self.by_class)), np.float32)
        for k, points in enumerate(self.by_class):
            np.add.at(density[..., k], tuple(np.rint(points).astype(int).T), 1)
        return density[window]


def drawn(points, image=(60, 80), *, radii=None, diameter=12, regions=None, **image_fields):
    """points: (n, axes), or a dict of them by class. image: a shape, or pixels with their channels last.

    radii: of each point's ellipse; one number, or (n, 1) or (n, 2). Other places get the nearest point's.
    """
    if not isinstance(image, Image):
        image = Image(np.zeros((*image, 1), np.uint16) if isinstance(image, tuple) else image, **image_fields)
    axes = len(image.shape)
    classes = points if isinstance(points, dict) else {}
    by_class = [np.array(own, float).reshape(-1, axes) for own in classes.values() or [points]]
    known = np.concatenate(by_class)

    def radii_at(places):
        nearest = [np.linalg.norm(known - place, axis=1).argmin() for place in places]
        return np.broadcast_to(radii, known.shape)[nearest]

    return Result(
        count=float(len(known)),
        interval=(len(known) - 1, len(known) + 1),
        notes=(),
        class_counts={name: float(len(own)) for name, own in classes.items()},
        grid=DrawnGrid(by_class, None if radii is None else radii_at, image.shape),
        image=image,
        cell_size_px=np.broadcast_to(diameter, axes).astype(float),
        regions=None if regions is None else as_regions(regions, image),
    )


def distances(shape, points):
    """(n, *shape): from each point to every pixel."""
    offsets = np.indices(shape) - np.reshape(points, (-1, len(shape), *[1] * len(shape)))
    return np.linalg.norm(offsets, axis=1)
