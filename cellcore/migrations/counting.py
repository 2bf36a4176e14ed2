"""The formats of counters."""

from typing import Any


def declare_preprocessing(card: dict[str, Any]) -> dict[str, Any]:
    """Format 1 implied its preprocessing, and had a second score of doubt."""
    levels, light = card.pop("levels"), card.pop("light_ground", False)
    card.pop("least_sharpness", None)
    contrast = "fixed" if levels else "image"
    return card | {
        "preprocessing": {"contrast": contrast, "levels": levels, "light_ground": light, "retouch": True}
    }


STEPS = (declare_preprocessing,)
