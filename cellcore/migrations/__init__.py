"""Bringing the `model.json` of a released format up to today's. Each kind of model counts its own formats."""

from collections.abc import Callable
from typing import Any

from cellcore.migrations import counting, grading

Document = dict[str, Any]

# The first step leads from format 1 to format 2, and so on.
STEPS: dict[str, tuple[Callable[[Document], Document], ...]] = {
    "counting": counting.STEPS,
    "grading": grading.STEPS,
}


def current_format(kind: str) -> int:
    return len(STEPS[kind]) + 1


def migrated(document: Document) -> Document:
    for step in STEPS[document["kind"]][document["format_version"] - 1 :]:
        document = step(document)
    return document
