"""Training pieces cut from the fields, and changed in ways that need their masks."""

import cv2
import numpy as np
from scipy.ndimage import find_objects

from cellcore.annotations import Dots, DottedImage
from cellcore.annotations.objects import inner_point
from cellcore.images import Image
from experiments.starter.data import Field
from sau_net.predict.scaling import resize

DIAMETERS_PX = (7, 110)  # beyond the range that is promised, so that errors there grow slowly
PIECE = 192  # side of a training piece, at the model's scale
OVERLAP = 0.15  # the most that nuclei of a made-up clump share, as a part of the smaller one


def training_pieces(fields: list[Field], zoom: float, pieces: int, seed: int) -> list[DottedImage]:
    """Random pieces at random magnifications, as the network sees them after resizing by `zoom`.

    A piece is cut from the mask too, so a nucleus that its border cuts counts as one, as in a real field.
    """
    rng = np.random.default_rng(seed)
    # Crowded fields teach more, and fluorescent nuclei come first.
    chances = np.array(
        [np.sqrt(f.count + 5) * {"bbbc039": 4, "brightfield": 0.5}.get(f.kind, 1) for f in fields]
    )
    diameters = [field.diameter_px for field in fields]
    made = []
    for index in rng.choice(len(fields), pieces, p=chances / chances.sum()):
        field = fields[index]
        smallest, largest = np.clip(np.divide(DIAMETERS_PX, diameters[index]), 0.25, 3.5)
        factor = zoom * np.exp(rng.uniform(np.log(smallest), np.log(largest)))
        size = np.minimum(field.image.shape, round(PIECE * rng.uniform(0.6, 1) / factor))
        start = rng.integers(0, np.subtract(field.image.shape, size) + 1)
        window = tuple(map(slice, start, start + size))
        plane, labels = field.image.pixels[window][..., 0].astype(np.float32), field.labels[window]
        centres = _centres(labels)
        if field.is_fluorescent and len(centres) > 2 and not labels.all():
            if rng.random() < 0.2:
                plane, added = _crowded(plane, labels)
                centres = np.concatenate([centres, _centres(added)])
            plane = _exposed(plane, labels, diameters[index], rng)
        shape = np.rint(size * factor).astype(int)
        dots = (centres + 0.5) * shape / size - 0.5
        made.append(DottedImage(field.name, Image(resize(plane[..., None], shape.tolist())), Dots(dots)))
    return made


def _crowded(plane: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The piece with those nuclei of its own half turn that at most touch others, and their labels."""
    turned = labels[::-1, ::-1]
    areas = np.bincount(labels.ravel())
    both = (labels > 0) & (turned > 0)
    hidden = np.bincount(turned[both], 1 / np.minimum(areas[labels[both]], areas[turned[both]]), len(areas))
    added = np.where(hidden[turned] <= OVERLAP, turned, 0)
    share = np.minimum(2 * cv2.GaussianBlur((added > 0).astype(np.float32), (0, 0), 1.5), 1)
    return plane + share * np.maximum(plane[::-1, ::-1] - plane, 0), added


def _exposed(
    plane: np.ndarray, labels: np.ndarray, diameter_px: float, rng: np.random.Generator
) -> np.ndarray:
    """The piece with patchy staining, haze, another gamma or a saturated camera, each by chance."""
    ground = np.median(plane[labels == 0])
    signal = plane - ground
    if rng.random() < 0.3:
        signal = signal * np.exp(0.4 * _smooth_noise(plane.shape, 2 * diameter_px, rng).clip(-1.75, 1.75))
    typical = max(float(np.median(signal[labels > 0])), 1)
    if rng.random() < 0.3:  # thick or autofluorescent tissue: a glow with faint mottling that is no nucleus
        region = np.clip(0.6 + _smooth_noise(plane.shape, rng.uniform(4, 10) * diameter_px, rng), 0, 1)
        mottling = _smooth_noise(plane.shape, rng.uniform(0.3, 1) * diameter_px, rng)
        signal = signal + typical * region * (rng.uniform(0.2, 1.5) + rng.uniform(0, 0.14) * mottling)
    if rng.random() < 0.2:  # a gamma that is straight near the ground, as a camera's is
        signal = (np.maximum(signal / typical, -0.1) + 0.2) ** rng.uniform(0.5, 1.6) * typical
    if rng.random() < 0.1:
        signal = np.minimum(signal, np.quantile(signal[labels > 0], rng.uniform(0.3, 0.9)))
    return (signal + ground).astype(np.float32)


def _smooth_noise(shape: tuple[int, ...], scale_px: float, rng: np.random.Generator) -> np.ndarray:
    knots = rng.standard_normal(np.ceil(np.divide(shape, scale_px)).astype(int) + 1, np.float32)
    return cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _centres(labels: np.ndarray) -> np.ndarray:
    boxes = [(value, box) for value, box in enumerate(find_objects(labels), 1) if box]
    centres = [inner_point(labels[box] == value) + [part.start for part in box] for value, box in boxes]
    return np.reshape(centres, (-1, 2))
