"""The model that training starts from: choosing it, and taking over what it knows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from cellcore.annotations import Dots, DottedImage
from cellcore.errors import InputError
from cellcore.images import Image
from cellcore.tiling import Window, tiles
from sau_net.card import Card, Scale
from sau_net.counter import Counter
from sau_net.predict.grid import DensityGrid
from sau_net.predict.scaling import part_of, zoom_for
from sau_net.training.evaluation import matched_pairs
from sau_net.training.examples import Lessons, example_of, in_regions

PART_PX = 1024
CHOICE_DOTS, KEPT_DOTS = 300, 2000  # enough to choose a model by, and to keep what it knows
# Trust in the starting model goes from none to full over this F1, and back over this log ratio of the counts.
TRUSTED_F1, TRUSTED_COUNT = (0.6, 0.9), (0.15, 0.35)


@dataclass(frozen=True)
class Start:
    counter: Counter
    scale: Scale  # at which it sees the new images best
    fit: float  # its point F1 on their dots, before any teaching


def best_start(
    counters: Sequence[Counter],
    dotted: Sequence[DottedImage],
    measured: Scale,
    wanted_px: float | None = None,
) -> Start:
    """Each counter is tried at the cell size that it finds, and at the one `measured` round the dots."""
    if len(measured.zoom) == 3:
        return Start(counters[0], measured, 0)
    parts, starts = list(_parts(dotted, CHOICE_DOTS)), []
    for counter in counters:
        diameters = [measured.diameter_px / measured.zoom[-1]]
        with suppress(InputError):  # its channels may be too unlike these to try it
            own = [
                counter.count(_as_taken(counter, entry.image, window)).diameter_px
                * zoom_for(measured, entry.image)[-1]
                / measured.zoom[-1]
                for entry, window in parts
            ]
            diameters.insert(0, float(np.median(own)))
        radius = 0.5 * max(diameters)
        for diameter in diameters:
            scale, fit = _rescaled(measured, diameter, wanted_px or counter.card.scale.diameter_px), 0.0
            with suppress(InputError):
                pairs, points, dots = np.sum(
                    [
                        _agreement(*part, _seen(counter, scale, *part)[1], scale, radius * scale.zoom[-1])
                        for part in parts
                    ],
                    axis=0,
                )
                fit = 2 * pairs / (points + dots)
            starts.append(Start(counter, scale, fit))
    return max(starts, key=lambda start: start.fit)


def with_start(dotted: Sequence[DottedImage], card: Card, start: Start) -> Lessons:
    """What the starting model knows of these images, so that a few dots do not make it forget.

    Its outlines are taught at the dots. If it agrees with them, so are its cells outside the regions.
    """
    examples = {id(entry): example_of(entry, card) for entry in dotted}
    believed, tally = [], np.zeros(3)
    for entry, window in _parts(dotted, KEPT_DOTS) if card.axes == 2 else ():
        with suppress(InputError):
            grid, found = _seen(start.counter, start.scale, entry, window)
            own, points = _within(entry.dots.points, window)
            tally += _agreement(entry, window, found, start.scale)
            cells = examples[id(entry)].cells
            if card.architecture.rays:
                cells.radii[own] = _radii(grid, points)
            if entry.regions and not card.classes:
                outside = ~in_regions(found + [part.start for part in window], entry.regions)
                points = np.concatenate([found[outside], points[examples[id(entry)].taught[own]]])
                believed.append(
                    example_of(DottedImage(entry.name, part_of(entry.image, window), Dots(points)), card)
                )
                if card.architecture.rays:
                    believed[-1].cells.radii[:] = _radii(grid, points)
    pairs, seen, dots = tally
    f1, apart = 2 * pairs / max(seen + dots, 1), abs(np.log((seen + 1) / (dots + 1)))
    trust = float(np.interp(f1, TRUSTED_F1, (0, 1)) * np.interp(apart, TRUSTED_COUNT, (1, 0)))
    return Lessons(list(examples.values()), believed, trust)


def inherited(weights: Mapping[str, np.ndarray], old: Card, new: Card) -> dict[str, np.ndarray]:
    """The old weights for the new channels and classes, which are matched by name."""
    weights = dict(weights)
    classes = _mapping(old.classes, len(old.cells_per_output), new.classes, len(new.cells_per_output))
    for name in ("head/kernel", "head/bias"):
        weights[name] = weights[name] @ classes
    channels = _mapping(old.channel_names, old.channels, new.channel_names, new.channels)
    if old.colour and new.colour:
        channels = np.eye(3, dtype=np.float32)
    first = "stem/kernel" if "stem/kernel" in weights else "down0_0/kernel"
    views = np.kron(np.eye(weights[first].shape[-2] // old.channels, dtype=np.float32), channels)
    weights[first] = np.einsum("...of,on->...nf", weights[first], views)
    return weights


def _mapping(old: Sequence[str], old_count: int, new: Sequence[str], new_count: int) -> np.ndarray:
    """(old, new). Names that match carry over, and the rest start at zero. With no match, all share."""
    same = np.array([[a.casefold() == b.casefold() for b in new] for a in old], np.float32)
    return same if same.any() else np.full((old_count, new_count), 1 / new_count, np.float32)


def _rescaled(scale: Scale, diameter_px: float, wanted_px: float) -> Scale:
    """`scale`, changed to bring cells of `diameter_px` to `wanted_px`."""
    factor = wanted_px / max(diameter_px, wanted_px / 2) / scale.zoom[-1]
    factor = 1 / scale.zoom[-1] if abs(factor * scale.zoom[-1] - 1) < 0.12 else factor  # not worth resizing
    return Scale(
        zoom=tuple(np.multiply(scale.zoom, factor).tolist()),
        spacing_um=scale.spacing_um and tuple(np.divide(scale.spacing_um, factor).tolist()),
        diameter_px=diameter_px * factor * scale.zoom[-1],
    )


def _seen(
    counter: Counter, scale: Scale, entry: DottedImage, window: Window
) -> tuple[DensityGrid, np.ndarray]:
    """The counter's maps of a window at this scale, and its points there."""
    image = counter.read(_as_taken(counter, entry.image, window))[0]
    seen = counter.predict_at(image, zoom_for(scale, entry.image))
    return seen.grid, np.concatenate(seen.grid.points(seen.counts.tolist()))


def _agreement(
    entry: DottedImage, window: Window, found: np.ndarray, scale: Scale, radius: float = 0
) -> np.ndarray:
    """Pairs, found points and dots, inside the regions. `radius` is in resized pixels."""
    factor = zoom_for(scale, entry.image)[-1] / (radius or scale.diameter_px / 2)
    found, dots = (
        found + [part.start for part in window],
        entry.dots.points[_within(entry.dots.points, window)[0]],
    )
    found, dots = (points[in_regions(points, entry.regions)] * factor for points in (found, dots))
    return np.array([matched_pairs(found, dots), len(found), len(dots)])


def _radii(grid: DensityGrid, points: np.ndarray) -> np.ndarray:
    return np.linalg.norm(grid.outlines(points) - points[:, None], axis=-1)


def _parts(dotted: Sequence[DottedImage], enough: int) -> Iterator[tuple[DottedImage, Window]]:
    """Windows of a bounded size, in a fixed random order, until they have held `enough` dots."""
    found = []
    for entry in dotted:
        points = entry.dots.points[in_regions(entry.dots.points, entry.regions)]
        for tile in tiles(entry.image.shape, [PART_PX] * 2, [PART_PX // 8] * 2) if len(points) else ():
            if dots := len(_within(points, tile.core)[0]):
                found.append((entry, tile.read, dots))
    for k in np.random.default_rng(0).permutation(len(found))[:16]:
        yield found[k][:2]
        if (enough := enough - found[k][2]) <= 0:
            return


def _within(points: np.ndarray, window: Window) -> tuple[np.ndarray, np.ndarray]:
    """The indices of the points in a window, and their places in it."""
    first, last = np.array([(part.start, part.stop) for part in window]).T
    own = np.flatnonzero(((points >= first - 0.5) & (points < last - 0.5)).all(axis=1))
    return own, points[own] - first


def _as_taken(counter: Counter, image: Image, window: Window) -> Image:
    """A part of the image, with its channels averaged if the counter takes grey and not these."""
    part, card = part_of(image, window), counter.card
    if part.colour or (card.channels > 1 and not card.also_grey):
        return part
    return replace(
        part, pixels=np.asarray(part.pixels, np.float32).mean(axis=-1)[..., None], channel_names=()
    )
