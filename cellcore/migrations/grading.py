"""The formats of graders."""

from typing import Any


def _to_format_2(document: dict[str, Any]) -> dict[str, Any]:
    """Format 1 painted over bars and borders, and averaged every patch of the whole image.

    Its outlines rested on thresholds of texture, whose place the outline network takes.
    """
    outline = old = document["outline"]
    if old["kind"] == "learnt" and old["colony"] is None:
        outline = {"kind": "covered"}
    elif old["kind"] == "learnt":
        outline = {
            "kind": "learnt",
            "colony_weight": old["colony"]["network_weight"],
            "covered_weight": old["colony"]["texture_weight"],
            "offset": old["colony"]["texture_offset"],
            "smallest_share": 0.0015,  # 450 pixels of a working copy
            "hole_share": old["hole_share"],
        }
    return document | {
        "preprocessing": {"paint_over": True, "upright": False},
        "training_field": None,
        "pooling": "all",
        "outline": outline,
    }


STEPS = (_to_format_2,)
