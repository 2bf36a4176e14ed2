"""The bundled network against people's masks of the covered area, and on fresh simulated fields."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

import mil_net
from experiments.outliner.fields import FULL, field
from experiments.outliner.real import labelled
from mil_net.parts import bundled

SETS = (
    "check/deepcell_phase",
    "check/vicar_labelfree",
    "check/brightfield_area",
    "check/gastruloid_area",
    "open/usiigaci",
    "open/marsnet_area",
)
SIMULATED = range(10**6, 10**6 + 300)  # seeds that no training uses
SLANT_DEGREES = 30


def score(data: Path) -> dict[str, Any]:
    sets = {
        name: _against([(mil_net.outline(path), mask > 0) for path, mask in labelled(data / name)])
        for name in SETS
    }
    fields = [field(seed, None) for seed in SIMULATED]
    pairs = [(mil_net.outline(image), covered > FULL / 2) for image, covered, *_ in fields]
    empty = [found.percent_covered for found, mask in pairs if not mask.any()]
    slanted = [
        _change_when_slanted(path) for name in SETS[:3] for path, _ in list(labelled(data / name))[::5]
    ]
    return {
        "model": bundled().fingerprint,
        "sets": sets | {"simulated": _against([pair for pair in pairs if pair[1].any()])},
        "empty": {"fields": len(empty), "over_1_percent": sum(percent > 1 for percent in empty)},
        "slanted": {
            "images": len(slanted),
            "degrees": SLANT_DEGREES,
            "points": round(float(np.mean(slanted)), 2),
        },
    }


def _against(pairs: list[tuple[mil_net.Outlines, np.ndarray]]) -> dict[str, float]:
    """Means over images. Percentages are of the whole image, since the masks do not mark a floor."""
    masks = [(found.mask, true) for found, true in pairs]
    gaps = [100 * (ours.mean() - true.mean()) for ours, true in masks]
    return {
        "images": len(pairs),
        "iou": round(float(np.mean([(ours & true).sum() / (ours | true).sum() for ours, true in masks])), 3),
        "error": round(float(np.abs(gaps).mean()), 2),
        "bias": round(float(np.mean(gaps)), 2),
    }


def _change_when_slanted(path: Path) -> float:
    """In percent covered, of the disc in the middle of an image."""
    pixels = np.asarray(mil_net.read_image(path).pixels, np.float32).mean(axis=-1)
    centre = np.array(pixels.shape[::-1]) / 2 - 0.5
    matrix = cv2.getRotationMatrix2D(centre, SLANT_DEGREES, 1)
    turned = cv2.warpAffine(
        pixels, matrix, pixels.shape[::-1], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    y, x = np.indices(pixels.shape)
    disc = np.hypot(x - centre[0], y - centre[1]) < centre.min()
    return 100 * abs(mil_net.outline(turned).mask[disc].mean() - mil_net.outline(pixels).mask[disc].mean())
