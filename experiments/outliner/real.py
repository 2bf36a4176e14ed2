"""Real cells from the open data sets, cut, pasted and shown as other microscopes would show them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from experiments.outliner.cultures import SPRITE_CELL_PX, islands, scatter
from experiments.outliner.drawing import SIDE, Rng, between, blur, chance


class Source(NamedTuple):
    cell_px: float
    share: float  # of the real fields in training
    shows_mass: bool = False  # darker is denser, as in phase contrast and under a stain


SOURCES = {
    "usiigaci": Source(24, 0.5, shows_mass=True),
    "marsnet_area": Source(170, 0.14, shows_mass=True),
    "omnipose_rods": Source(18, 0.06, shows_mass=True),
    "hemocytometer": Source(20, 0.06),
    "livedead_chamber": Source(20, 0.06),
    "baby_yeast": Source(18, 0.04),
    "tnbc": Source(21, 0.14, shows_mass=True),
}
DIRTY = ("usiigaci", "hemocytometer")  # whose dishes also go under simulated cells


class Photo(NamedTuple):
    light: np.ndarray  # (y, x), 1 on bare dish
    objects: np.ndarray  # (y, x): 0 on bare dish, or a number for each cell; NaN where it is not known


class Light(NamedTuple):
    light: np.ndarray
    covered: np.ndarray
    cell_px: float


def labelled(folder: Path) -> Iterator[tuple[Path, np.ndarray]]:
    """Each image of a data set that has a mask, and that mask (y, x)."""
    masks = {path.stem: path for path in folder.glob("masks/*")}
    for path in sorted(folder.glob("images/*")):
        if path.stem in masks:
            yield path, _grey(masks[path.stem])


class RealCells:
    def __init__(self, folder: Path, names: Sequence[str]) -> None:
        self.photos = {name: list(_photos(folder / name)) for name in names}
        self.sprites = [sprite for photo in self.photos.get("usiigaci", []) for sprite in _sprites(photo)]
        self.dishes = [_emptied(photo) for name in DIRTY for photo in self.photos.get(name, [])[:50]]

    def dish(self, rng: Rng) -> np.ndarray:
        """The light of a real dish without cells: its debris, its scratches and its grain."""
        photo = self.dishes[rng.integers(len(self.dishes))]
        return np.maximum(_cut(rng, photo, between(rng, 0.6, 2.5))[0], 0.05) ** between(rng, 0.2, 1)

    def field(self, rng: Rng) -> Light:
        shares = np.array([SOURCES[name].share for name in self.photos])
        name = str(rng.choice(list(self.photos), p=shares / shares.sum()))
        source, photo = SOURCES[name], self.photos[name][rng.integers(len(self.photos[name]))]
        cell_px = between(rng, 10, 80) if source.cell_px < 100 else between(rng, 25, 170)
        if name == "usiigaci" and chance(rng, 0.55):
            chosen = [self.sprites[index] for index in rng.integers(len(self.sprites), size=60)]
            covered, change = cv2.split(scatter(rng, chosen, cell_px, between(rng, 0.15, 2)))
            covered = np.minimum(covered, 1)
            if cell_px < 30 and chance(rng, 0.25):  # crowded into sheets
                covered, region = np.zeros_like(covered), blur(islands(rng, cell_px), 0.7)
                for _ in range(3):
                    more, own = cv2.split(scatter(rng, chosen, cell_px, 2))
                    change, covered = change + (own - change) * np.minimum(more, 1), covered + more
                change, covered = change * region, region * (blur(covered, cell_px / 6) > 0.35)
            light = np.exp(change)
        else:
            light, covered = _cut(rng, photo, cell_px / source.cell_px)
        if name == "tnbc":  # pieces of tissue on glass
            covered = blur(islands(rng, cell_px), 0.7)
            light = 1 + covered * (light - 1)
            covered = np.where((blur(light, 2) > 0.93) & (covered > 0.5), np.nan, covered)
        if source.shows_mass and chance(rng, 0.55):
            light = _without_phase_ring(rng, light, np.nan_to_num(covered, nan=1), cell_px)
        return Light(np.maximum(light, 0.01) ** between(rng, 0.4, 1.3), covered, cell_px)


def _photos(folder: Path) -> Iterator[Photo]:
    masks = dict(labelled(folder))
    for path in sorted(folder.glob("images/*")):
        grey = _grey(path)
        if folder.name == "tnbc":
            yield Photo(grey / np.float32(np.quantile(grey, 0.995)), np.ones_like(grey))
            continue
        objects = masks[path].astype(np.float32) if masks else _about_dots(path, grey.shape)
        yield Photo(grey / np.median(grey[objects == 0]), objects)


def _about_dots(image: Path, shape: tuple[int, ...]) -> np.ndarray:
    """Round cells are known at their dots, and bare dish well away from them."""
    folder, objects = image.parents[1], np.zeros(shape, np.float32)
    dots = np.loadtxt(
        folder / "dots" / f"{image.stem}.csv", delimiter=",", skiprows=1, usecols=(0, 1), ndmin=2
    )
    for reach, value in ((0.8, np.nan), (0.3, 1)):
        for dot in dots.round().astype(int).tolist():
            cv2.circle(objects, dot, round(reach * SOURCES[folder.name].cell_px), value, cv2.FILLED)
    return objects


def _emptied(photo: Photo) -> Photo:
    """The photo with each cell replaced by a piece of dish from nearby."""
    bare = (1 - 8 * blur(photo.objects != 0, 4)).clip(0, 1)
    shade = blur(photo.light * bare + 0.01, 30) / blur(bare + 0.01, 30)
    detail, filled, left = photo.light / shade - 1, np.zeros_like(bare), np.ones_like(bare)
    for shift in ((0, 0), (50, 70), (-90, 30), (20, -110)):
        share = left * np.roll(bare, shift, (0, 1))
        filled, left = filled + share * np.roll(detail, shift, (0, 1)), left - share
    return Photo(1 + filled, np.zeros_like(bare))


def _sprites(photo: Photo) -> Iterator[np.ndarray]:
    """Each whole cell (y, x, layer): its mask, and the logarithm of its light, halo included."""
    from scipy.ndimage import find_objects

    zoom = SPRITE_CELL_PX / SOURCES["usiigaci"].cell_px
    for number, box in enumerate(find_objects(photo.objects.astype(int)), start=1):
        if box is None:
            continue
        reach = max(side.stop - side.start for side in box) // 2 + 8
        y, x = ((side.start + side.stop) // 2 for side in box)
        if min(y, x, len(photo.light) - y, photo.light.shape[1] - x) < reach:
            continue
        light, objects = (layer[y - reach : y + reach, x - reach : x + reach] for layer in photo)
        mask = objects == number
        near = np.minimum(1, 5 * blur(mask, 2.5)) * (mask | (objects == 0))
        change = near * np.log(np.maximum(light / np.median(light[objects == 0]), 0.05))
        yield cv2.resize(np.dstack([mask, change]).astype(np.float32), None, fx=zoom, fy=zoom)


def _cut(rng: Rng, photo: Photo, zoom: float) -> tuple[np.ndarray, np.ndarray]:
    """A field from anywhere in a photo, turned by any angle, and mirrored where the photo ends."""
    light, covered = blur(photo.light, 0.4 / zoom), np.sign(photo.objects)
    centre = rng.uniform(0.2, 0.8, 2) * light.shape[::-1]
    matrix = np.asarray(cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(0, 360), zoom), float)
    matrix[:, 2] += SIDE / 2 - centre
    first, second = (
        cv2.warpAffine(layer, matrix, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REFLECT)
        for layer, flags in ((light, cv2.INTER_CUBIC), (covered, cv2.INTER_LINEAR))
    )
    return first, second


def _without_phase_ring(rng: Rng, light: np.ndarray, covered: np.ndarray, cell_px: float) -> np.ndarray:
    """Phase contrast shows the phase's detail. Bright field shows its curvature, and DIC its slope."""
    near = np.minimum(1, 0.3 + 4 * blur(covered, cell_px * 0.08))  # the filters would raise the dish's noise
    fine_px = max(0.6, cell_px * between(rng, 0.015, 0.05))
    phase = blur(near * -np.log(np.maximum(light, 0.05)), fine_px)
    down, across = np.gradient(phase * fine_px)
    mix = rng.normal(size=3) * ([1, 0.2, 0.2] if chance(rng, 0.5) else [0.5, 1, 1])
    change = mix[0] * (phase - blur(phase, 1.5 * fine_px)) + mix[1] * down + mix[2] * across
    change *= between(rng, 0.03, 0.25) / (np.quantile(np.abs(change[::2, ::2]), 0.98) + 0.01)
    return np.exp(change.clip(-1.5, 1) - covered * between(rng, 0.002, 0.05)).astype(np.float32)


def _grey(path: Path) -> np.ndarray:
    return np.asarray(cv2.imread(str(path), cv2.IMREAD_ANYDEPTH), np.float32)
