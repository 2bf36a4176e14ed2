"""From matter to an image: the kinds of microscope, and the camera."""

import cv2
import numpy as np
from scipy import fft

from experiments.outliner.drawing import SIDE, Rng, between, blur, chance, noise

_PAD = 16
_FREQUENCY = fft.fftfreq(SIDE + 2 * _PAD).astype(np.float32)
_FREQUENCY_SQUARED = _FREQUENCY[:, None] ** 2 + _FREQUENCY**2


def microscope(rng: Rng, phase: np.ndarray, absorbed: np.ndarray, cell_px: float) -> np.ndarray:
    """The light that reaches the camera, which is 1 on bare dish."""
    kinds = [phase_contrast, bright_field, interference_contrast, dark_field]
    light = kinds[rng.choice(4, p=[0.36, 0.46, 0.13, 0.05])](rng, phase, cell_px)
    return blur(light * np.exp(-absorbed), max(0.4, cell_px * between(rng, 0.008, 0.035)))


def phase_contrast(rng: Rng, phase: np.ndarray, cell_px: float) -> np.ndarray:
    """Zernike's ring dims and shifts the low frequencies, so cells are dark in a halo; thick ones shine."""
    wave = np.exp(1j * phase)
    halo_px = max(1, cell_px * between(rng, 0.04, 0.4))
    direct = blur(wave.real, halo_px) + 1j * blur(wave.imag, halo_px)
    passed = rng.uniform(0.3, 0.7)
    light = np.abs(wave - direct + direct * passed * np.exp(-1j * rng.uniform(1.2, 1.8))) ** 2 / passed**2
    return 1 + (light.astype(np.float32) - 1) * between(rng, 0.25, 1)  # stray light lowers the contrast


def bright_field(rng: Rng, phase: np.ndarray, cell_px: float) -> np.ndarray:
    """Clear cells show by defocus, by light that they bend out of the objective, and by an oblique lamp."""
    fringe_px = max(0.8, cell_px * between(rng, 0.02, 0.09))
    wave = fft.fft2(np.pad(np.exp(1j * phase), _PAD, "reflect"))
    wave *= np.exp(1j * float(rng.choice([-1, 1]) * 10 * fringe_px**2) * _FREQUENCY_SQUARED)
    light = blur(np.abs(fft.ifft2(wave)[_PAD:-_PAD, _PAD:-_PAD]) ** 2, fringe_px * rng.uniform(0.2, 0.7))
    down, across = np.gradient(blur(phase, fringe_px / 2) * fringe_px)
    light *= np.exp(-between(rng, 0.02, 1) * np.hypot(down, across))
    if chance(rng, 0.5):
        light *= np.exp(rng.normal(0, 0.5) * down + rng.normal(0, 0.5) * across)
    return 1 + (light - 1) * between(rng, 0.12, 1)


def interference_contrast(rng: Rng, phase: np.ndarray, cell_px: float) -> np.ndarray:
    """DIC, and Hoffman's contrast, show the slope of the phase in one direction."""
    angle, bias = rng.uniform(0, 2 * np.pi), rng.uniform(0.5, 1.5)
    down, across = np.gradient(phase * max(0.6, cell_px * between(rng, 0.015, 0.06)))
    slope = down * float(np.sin(angle)) + across * float(np.cos(angle))
    return 1 + ((1 - np.cos(bias + slope)) / float(1 - np.cos(bias)) - 1) * between(rng, 0.2, 0.9)


def dark_field(rng: Rng, phase: np.ndarray, cell_px: float) -> np.ndarray:
    """Bright cells on a dark ground, as in dark field, quantitative phase and whole-cell fluorescence."""
    edges = np.abs(phase - blur(phase, max(1, cell_px * 0.1)))
    return 1 + (np.abs(phase) if chance(rng, 0.7) else 4 * edges) * between(rng, 0.5, 8)


def camera(rng: Rng, light: np.ndarray, most_noise: float) -> np.ndarray:
    """Noise, sharpening, the display's range and compression. The result is uint8."""
    light = np.maximum(light, 0)
    grain_px = between(rng, 1, 4) if chance(rng, 0.4) else 0.3
    grain = between(rng, 0.002, min(0.04, most_noise / max(grain_px, 1))) if chance(rng, 0.96) else 0
    light = light + grain * np.sqrt(light + 0.05) * noise(rng, grain_px)
    if chance(rng, 0.1):
        light += grain * rng.uniform(0.2, 0.8) * rng.standard_normal((SIDE, 1), np.float32)
    if chance(rng, 0.15):
        light += rng.uniform(0.5, 2) * (light - blur(light, rng.uniform(0.8, 2)))
    if chance(rng, 0.12):  # few grey levels were used, and may then be stretched
        levels = between(rng, 25, 120)
        light = (light * levels).round() / levels if levels * most_noise > 1.5 else light
    if chance(rng, 0.25):  # stretched to its own range
        low, high = np.quantile(light[::2, ::2], [between(rng, 1e-4, 0.01), 1 - between(rng, 1e-4, 0.01)])
        light = (light - low) / max(high - low, 0.03) * rng.uniform(0.7, 1)
    else:
        light *= min(rng.uniform(0.25, 0.9), 1.1 / np.quantile(light[::3, ::3], 0.98))
    image = (255 * light.clip(0, 1) ** between(rng, 0.7, 1.3)).round().astype(np.uint8)
    if chance(rng, 0.3):
        jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 96))])[1]
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))
    return image
