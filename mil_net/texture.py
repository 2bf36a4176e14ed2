"""Telling cells from bare dish by their texture, which needs no training."""

import cv2
import numpy as np

from mil_net.card import Texture

_STEP = 1 / 40  # of log texture, to a grey level of the median filter


def texture_cue(pixels: np.ndarray, limits: Texture) -> np.ndarray | None:
    """(y, x) near -1 on bare dish and near 1 on cells, for a working copy (y, x, channel).

    None if the texture is much the same everywhere, as in a field that is empty or full.
    """
    grey, energy = _band_energy(pixels)
    brightness = abs(grey.mean())
    is_rounded = np.array_equal(pixels[::4, ::4], pixels[::4, ::4].round())  # and may have JPEG's blocks
    scales = brightness, np.quantile(energy[::4, ::4], 0.99), is_rounded
    least = max(*(floor * scale for floor, scale in zip(limits.floors, scales, strict=True)), 1e-30)
    steps = (np.log(np.maximum(energy / least, 1)) / _STEP).clip(0, 255).astype(np.uint8)
    texture = cv2.medianBlur(steps, limits.median_px) * np.float32(_STEP)  # a median keeps edges
    # The black border of a stitched well is no dish, and its rim no colony. Try without them first.
    black = (grey == 0) & (energy == 0)
    borders = [cv2.dilate(black.astype(np.uint8), np.ones((limits.rim_px,) * 2)) > 0] if black.any() else []
    for ignored in [*borders, np.zeros_like(black)]:
        if levels := _two_levels(texture[::4, ::4][~ignored[::4, ::4]], limits):
            dish, cells = levels
            is_smooth = least * np.exp(dish) <= limits.smooth * brightness
            if is_smooth or cells - dish >= np.log(limits.clear_contrast):
                return np.where(ignored, -1.5, (2 * texture - dish - cells) / (cells - dish)).clip(-1.5, 1.5)
    return None


def is_rough(pixels: np.ndarray, limits: Texture) -> bool:
    """Whether most of a working copy has more texture than a bare dish or a camera's noise gives."""
    grey, energy = _band_energy(pixels)
    second = np.array([1, -2, 1], np.float32)
    grain = np.abs(cv2.sepFilter2D(grey, -1, second, second)) / 6
    limit = max(limits.rough * abs(grey.mean()), limits.noise_ratio * grain.mean())
    return bool(np.median(energy[::4, ::4]) > limit)


def _band_energy(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The grey image, and its local contrast at the scale of a few pixels."""
    grey = pixels @ np.full(pixels.shape[-1], 1 / pixels.shape[-1], np.float32)
    band = cv2.GaussianBlur(grey, (5, 5), 0.7) - cv2.GaussianBlur(grey, (11, 11), 1.8)
    return grey, cv2.blur(np.abs(band), (3, 3))


def _two_levels(texture: np.ndarray, limits: Texture) -> tuple[float, float] | None:
    if not texture.size:
        return None
    threshold = np.quantile(texture, 0.05) + np.log(limits.contrast)
    for _ in range(4):
        low, high = texture[texture <= threshold], texture[texture > threshold]
        if min(low.size, high.size) < limits.smallest_share * texture.size:
            return None
        dish, cells = float(np.median(low)), float(np.median(high))
        threshold = (dish + cells) / 2
    return (dish, cells) if cells - dish >= np.log(limits.contrast) else None
