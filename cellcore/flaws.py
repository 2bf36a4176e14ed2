"""What real images hold besides cells, drawn into training crops so that networks learn to ignore it."""

import string
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

FINE = 2  # shapes are drawn this many times larger and then shrunk, as real ones are
LETTERS = list(string.ascii_letters + 5 * string.digits + "::::.-/%    ")


@dataclass
class _Crop:
    pixels: np.ndarray
    cell_px: float
    contrast: float
    rng: np.random.Generator
    hidden: np.ndarray

    @property
    def size(self) -> np.ndarray:
        """(x, y) on the canvas."""
        return FINE * np.array(self.hidden.shape[::-1])

    def canvas(self) -> np.ndarray:
        return np.zeros(self.size[::-1], np.uint8)

    def place(self) -> np.ndarray:
        return self.rng.random(2) * self.size

    def length(self, low: float, high: float) -> int:
        """On the canvas, between these numbers of cells."""
        return max(round(FINE * self.cell_px * log_uniform(low, high, self.rng)), 1)

    def shade(self, low: float, high: float, bright: float) -> np.ndarray:
        """(channel,): between these multiples of the cells' contrast, and bright with this chance."""
        size = log_uniform(low, high, self.rng)
        tint = self.rng.random(self.pixels.shape[-1]) if self.rng.random() < 0.3 else np.ones(1)
        return np.multiply(tint, self.contrast * (size if self.rng.random() < bright else -min(size, 4)))

    def add(self, canvas: np.ndarray, shade: np.ndarray, blur: float = 0) -> np.ndarray:
        cover = self._cover(canvas, blur)
        self.pixels += cover[..., None] * shade.astype(np.float32)
        return cover

    def paint(self, canvas: np.ndarray, shade: np.ndarray, blur: float = 0) -> np.ndarray:
        cover = self._cover(canvas, blur)
        self.pixels += cover[..., None] * (shade.astype(np.float32) - self.pixels)
        return cover

    def _cover(self, canvas: np.ndarray, blur: float) -> np.ndarray:
        cover = cv2.resize(canvas, self.hidden.shape[::-1], interpolation=cv2.INTER_AREA) / np.float32(255)
        return cv2.GaussianBlur(cover, (0, 0), blur) if blur > 0.2 else cover


def draw_flaw(pixels: np.ndarray, rng: np.random.Generator, cell_px: float, contrast: float) -> np.ndarray:
    """Draw one random flaw into float32 ([z,] y, x, channel), whose background is near zero.

    `cell_px` and `contrast` are a typical cell's. Returns (y, x): where cells can no longer be seen.
    """
    crop = _Crop(pixels, cell_px, contrast, rng, np.zeros(pixels.shape[-3:-1], bool))
    _FLAWS[rng.integers(len(_FLAWS))](crop)
    return crop.hidden


def compressed(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(y, x, 1 or 3) as an 8-bit JPEG of random quality and exposure would return it."""
    low, step = pixels.min(), (np.ptp(pixels) or 1) / log_uniform(60, 255, rng)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 95))]
    content = cv2.imencode(".jpg", ((pixels - low) / step).round().astype(np.uint8), quality)[1]
    return (
        np.asarray(cv2.imdecode(content, cv2.IMREAD_UNCHANGED)).reshape(pixels.shape) * np.float32(step) + low
    )


def smooth_noise(shape: tuple[int, ...], scale_px: float, rng: np.random.Generator) -> np.ndarray:
    """(y, x): a random field with a deviation of about 1, whose bumps are about `scale_px` wide."""
    knots = rng.standard_normal(np.ceil(np.divide(shape, scale_px)).astype(int) + 1, np.float32)
    return cv2.resize(knots, shape[::-1], interpolation=cv2.INTER_CUBIC)


def log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return float(low * (high / low) ** rng.random())


def _fibre(crop: _Crop) -> None:
    rng, canvas = crop.rng, crop.canvas()
    for _ in range(rng.integers(1, 3)):
        turns = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, log_uniform(0.02, 0.4, rng), 24))
        path = np.cumsum(np.stack([np.cos(turns), np.sin(turns)], 1), 0) * crop.length(0.3, 1.2)
        cv2.polylines(
            canvas, [(path - path[12] + crop.place()).astype(int)], False, 255, crop.length(0.06, 0.5)
        )
    crop.add(canvas, crop.shade(0.5, 80, 0.75), rng.uniform(0, 0.12) * crop.cell_px)


def _blob(crop: _Crop) -> None:
    """Far larger than a cell: one of a cell's size and shape is a cell."""
    rng, turns = crop.rng, np.linspace(0, 2 * np.pi, 32, endpoint=False)
    ragged = sum(rng.normal(0, 0.3 / k) * np.cos(k * turns + rng.uniform(0, 7)) for k in (2, 3, 5, 8))
    radii = crop.length(1.2, 3.5) * np.exp(ragged * (rng.random() < 0.6))
    corners = crop.place() + np.stack([np.cos(turns), np.sin(turns)], 1) * np.reshape(radii, (-1, 1))
    canvas, blur = (
        cv2.fillPoly(crop.canvas(), [corners.astype(int)], 255),
        rng.uniform(0, 0.25) * crop.cell_px,
    )
    crop.hidden |= crop.paint(canvas, crop.shade(2, 200, 0.8), blur) > 0.3


def _specks(crop: _Crop) -> None:
    canvas = crop.canvas()
    for _ in range(round(log_uniform(1, 25, crop.rng))):
        cv2.circle(canvas, crop.place().astype(int).tolist(), crop.length(0.03, 0.13) - 1, 255, cv2.FILLED)
    crop.add(canvas, crop.shade(0.7, 150, 0.8))


def _bubble(crop: _Crop) -> None:
    centre, radius = crop.place().astype(int).tolist(), crop.length(1.5, 10)
    canvas = cv2.circle(crop.canvas(), centre, radius, 255, crop.length(0.08, 0.6))
    crop.add(canvas, crop.shade(0.3, 6, 0.4), crop.rng.uniform(0, 0.2) * crop.cell_px)


def _lines(crop: _Crop) -> None:
    """Stuck rows and columns, or a grid."""
    rng, canvas = crop.rng, crop.canvas()
    for lines in (canvas, canvas.T)[:: rng.choice([1, -1])][: rng.integers(1, 3)]:
        for at in rng.integers(len(lines), size=rng.choice([1, 1, 2, 4])):
            lines[at : at + crop.length(0.03, 0.2)] = 255
    crop.add(canvas, crop.shade(0.3, 150, 0.75))


def _banding(crop: _Crop) -> None:
    axis = crop.rng.choice([-3, -2])
    bands = crop.rng.standard_normal(crop.pixels.shape[axis], np.float32).reshape(-1, *[1] * (-axis - 1))
    crop.pixels += bands * log_uniform(0.01, 0.12, crop.rng) * crop.contrast


def _text(crop: _Crop) -> None:
    """A time stamp, a label, or a scale bar."""
    rng, canvas, height = crop.rng, crop.canvas(), crop.length(0.35, 2.5)
    words, font = "".join(rng.choice(LETTERS, rng.integers(2, 14))), int(rng.choice([0, 0, 2, 3]))
    stroke = max(round(height * rng.uniform(0.04, 0.16)), 1)
    scale = cv2.getFontScaleFromHeight(font, height + stroke, stroke)
    width = cv2.getTextSize(words, font, scale, stroke)[0][0]
    x, y = (crop.place() - (width / 2, -height / 2)).astype(int).tolist()
    if rng.random() < 0.15:
        panel = cv2.rectangle(
            crop.canvas(), (x - 6, y - height - 6), (x + width + 6, y + height), 255, cv2.FILLED
        )
        crop.hidden |= crop.paint(panel, crop.shade(0.05, 1.5, 0.3)) > 0.5
    cv2.putText(canvas, words, (x, y), font, scale, 255, stroke)
    if rng.random() < 0.35:
        top = y + height // 3
        cv2.rectangle(
            canvas, (x, top), (x + crop.length(2, 9), top + crop.length(0.08, 0.6)), 255, cv2.FILLED
        )
    crop.paint(canvas, crop.shade(0.7, 10, 0.8))


def _arrow(crop: _Crop) -> None:
    tip = crop.place()
    tail = tip + crop.length(1.5, 4) * crop.rng.normal(size=2)
    start, end = (point.astype(int).tolist() for point in (tail, tip))
    canvas = cv2.arrowedLine(crop.canvas(), start, end, 255, crop.length(0.08, 0.25), tipLength=0.3)
    crop.paint(canvas, crop.shade(0.7, 10, 0.8))


def _surround(crop: _Crop) -> None:
    """A frame, a caption's strip, the corner that turning leaves, or an eyepiece's rim."""
    rng, canvas, kind, blur = crop.rng, crop.canvas(), crop.rng.random(), 0.0
    if kind < 0.5:
        width = crop.length(0.03, 2.5) if rng.random() < 0.5 else crop.length(0.15, 0.7)  # like a cut cell
        for turn in rng.permutation(4)[: rng.integers(1, 6)]:
            np.rot90(canvas, turn)[:width] = 255
    else:
        radius = crop.size.max() * (log_uniform(0.15, 0.6, rng) if kind < 0.75 else log_uniform(0.6, 20, rng))
        away, angle = max(radius - crop.size.max() * rng.uniform(0.1, 0.6), 0), rng.uniform(0, 2 * np.pi)
        centre = crop.size / 2 + away * np.array([np.cos(angle), np.sin(angle)])
        canvas = 255 - cv2.circle(canvas, centre.astype(int).tolist(), int(radius), 255, cv2.FILLED)
        blur = min(rng.uniform(-0.4, 0.3) * crop.cell_px, 4)
    cover = crop.paint(canvas, crop.shade(0.08, 6, 0.45), blur)
    if rng.random() < 0.4:
        crop.pixels += cover[..., None] * rng.standard_normal(crop.pixels.shape, np.float32) * rng.random()
    crop.hidden |= cover > 0.5
    if rng.random() < 0.25:
        _text(crop)


def _seam(crop: _Crop) -> None:
    """One side is dimmer, or has another background, as where fields are stitched."""
    rng, side = crop.rng, crop.canvas()
    np.rot90(side, int(rng.integers(4)))[: int(rng.uniform(0.15, 0.85) * crop.size.min())] = 1
    cover = side[::FINE, ::FINE, None].astype(np.float32)
    if rng.random() < 0.6:
        noise = rng.standard_normal(crop.pixels.shape, np.float32) * rng.random()
        least = np.clip(5 / crop.contrast, 0.06, 1)  # the cells must stay above the noise
        crop.pixels += cover * (noise - crop.pixels * np.float32(1 - log_uniform(least, 1, rng)))
    else:
        crop.pixels += cover * crop.shade(0.1, 2, 0.5).astype(np.float32)


_FLAWS: tuple[Callable[[_Crop], None], ...] = (
    *(_fibre, _blob, _specks, _lines, _seam) * 2,
    *(_text, _surround, _surround) * 3,
    *(_blob, _blob, _bubble, _banding, _arrow),
)
