"""What the user asked of a run, besides its job."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cellcore.batch.layout import Layout
from cellcore.images import ReadOptions
from cellcore.images.names import NamePattern


@dataclass(frozen=True, kw_only=True)
class Request:
    paths: Sequence[Path]
    read: ReadOptions
    pattern: str | None
    names: NamePattern | None  # the pattern, compiled
    layout: Layout | None
    pictures: int | None
    overwrite: bool
