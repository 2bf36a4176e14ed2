"""What is read as one: a file, or the files of one field."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from cellcore.images.names import JOINING, ORIGIN, Identity, NamePattern


class Part(NamedTuple):
    """One file of a field."""

    path: Path
    name: str
    channel: int  # its place in `Source.channels`


@dataclass(frozen=True)
class Source:
    path: Path  # of the first file
    name: str  # the `file` column: that path below the folder given, with forward slashes
    parts: tuple[Part, ...] = ()  # by channel, then plane; empty for a file that stands alone
    channels: tuple[str, ...] = ()  # the names of the plate's channels, where files are joined by channel
    fault: str = ""  # why the files do not make a field
    named: Identity = field(default_factory=dict, compare=False)  # by an instrument's convention
    pattern: NamePattern | None = field(default=None, compare=False)

    @property
    def files(self) -> list["Source"]:
        return [Source(part.path, part.name) for part in self.parts] or [Source(self.path, self.name)]

    @property
    def paths(self) -> tuple[Path, ...]:
        return tuple(part.path for part in self.parts) or (self.path,)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(part.name for part in self.parts) or (self.name,)

    def identity(self, scene: str | None = None, inside: Identity | None = None) -> dict[str, str]:
        """The pattern overrules what is `inside` the file, and that overrules the instrument's name."""
        found = {**self.named, **(inside or {})}
        if self.pattern:
            found |= self.pattern.identity(self.name, scene)
            for group in set(JOINING) - set(self.named) if self.parts else ():
                found.pop(group, None)
        if "well" in found:
            found.setdefault(ORIGIN, f"{self.name}/")
        return found
