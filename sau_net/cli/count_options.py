"""What a counting run is asked to do."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellcore.annotations import POINT_FORMATS
from cellcore.errors import InputError
from sau_net.measure.filters import Filter
from sau_net.measure.markers import Marker

POINT_SAVES = {"points" if format == "csv" else format: format for format in POINT_FORMATS}
SAVES = ("cells", "masks", "outlines", *POINT_SAVES, "density", "overlay")


@dataclass(frozen=True, kw_only=True)
class CountOptions:
    """Paths are absolute, so that a cluster's workers find them."""

    model: str
    paths: Sequence[Path]
    save: Sequence[str]
    diameter: float | None
    filter: Filter
    regions: Path | None
    markers: Sequence[Marker]
    corrected: Path | None

    def __post_init__(self) -> None:
        if self.diameter is not None and not 0 < self.diameter < math.inf:
            raise InputError(f"--diameter {self.diameter:g} is not a size. Give a cell's width in pixels.")

    def for_each_image(self) -> dict[str, Any]:
        """The options on which every image's outcome rests, by their names in the command."""
        return {
            "save": list(self.save),
            "diameter": self.diameter,
            "border": None if self.filter.border == "all" else self.filter.border,
            "min_diameter": self.filter.min_diameter,
            "max_diameter": self.filter.max_diameter,
            "regions": self.regions and str(self.regions),
            "positive": [marker.channel for marker in self.markers],
            "ring": [marker.channel for marker in self.markers if marker.ring],
        }

    def free_to_change(self) -> dict[str, Any]:
        """The options that a rerun may change without counting every image again."""
        return {
            "levels": [f"{marker.channel}:{marker.level:.15g}" for marker in self.markers if marker.level],
            "corrected": self.corrected and str(self.corrected),
        }
