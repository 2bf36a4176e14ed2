"""`--layout`: the condition of each image, by its plate and well."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from cellcore.batch.layout_file import Entry, plain, read_entries
from cellcore.batch.plate import well_key
from cellcore.errors import InputError
from cellcore.images.names import ORIGIN


class Treatment(NamedTuple):
    condition: str
    negative_control: bool
    plate: str  # the layout's name for it, where the image's own name does not give that


class Layout:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._entries: dict[tuple[str, str], Entry] = {}
        try:
            for entry in read_entries(path):
                self._add(entry)
        except InputError as error:
            raise InputError(f"--layout {path}: {error}") from error
        self.conditions = list(dict.fromkeys(entry.condition for entry in self._entries.values()))
        self.plates = {key: entry.plate for (key, _), entry in self._entries.items() if entry.plate}

    def treatments(self, identities: Sequence[Mapping[str, str]]) -> list[Treatment | None]:
        """For each of a run's images, or None where the layout does not name its well."""
        imaged = {_whereabouts(known) for known in identities if "well" in known}
        plates = {place: self._plate_at(*place, alone=len(imaged) == 1) for place in imaged}

        def find(known: Mapping[str, str]) -> Treatment | None:
            key, name = plates[_whereabouts(known)]
            entry = self._entries.get((key, well_key(known["well"])))
            return Treatment(entry.condition, entry.negative_control, name) if entry else None

        return [find(known) if "well" in known else None for known in identities]

    def _plate_at(self, plate: str, origin: str, *, alone: bool) -> tuple[str, str]:
        """The key of the layout's plate for these images, and its name if they do not have that already."""
        if _plate_key(plate) in self.plates:
            return _plate_key(plate), ""
        named = [key for key in self.plates if _is_named(key, origin)]
        if not named and not plate and alone:
            named = list(self.plates)
        return (named[0], self.plates[named[0]]) if len(named) == 1 else ("", "")

    def _add(self, entry: Entry) -> None:
        first = self._entries.setdefault((_plate_key(entry.plate), well_key(entry.well)), entry)
        if (first.condition, first.negative_control) != (entry.condition, entry.negative_control):
            raise InputError(
                f"lines {first.line} and {entry.line} say different things of well {entry.well}. "
                "Keep one of them, or name each one's plate."
            )


def _whereabouts(identity: Mapping[str, str]) -> tuple[str, str]:
    return identity.get("plate", ""), identity.get(ORIGIN, "")


def _is_named(key: str, origin: str) -> bool:
    """As a whole folder, or within a name. There, a bare number or letter might be a day or a dose."""
    inside = f"plate {key}" if key.isdecimal() or len(key) < 2 else key
    return key in map(_plate_key, origin.split("/")) or f" {inside} " in f" {' '.join(_words(origin))} "


def _plate_key(name: str) -> str:
    """The same for "Plate 1", "plate_01", "1" and the "1.0" of pandas."""
    words = _words(name.removesuffix(".0"))
    return " ".join([word for word in words if word != "plate"] or words)


def _words(name: str) -> list[str]:
    return [word.lstrip("0") or "0" for word in re.findall(r"[^\W\d_]+|\d+", plain(name))]
