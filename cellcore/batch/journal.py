"""What a results folder remembers, in a file that survives a kill or a full disk at any byte."""

import json
from pathlib import Path
from typing import Any, TypedDict

from cellcore.batch.disk import writing
from cellcore.report.overlay import Picture
from cellcore.tables import Row

Stamp = list[int]  # changes when a file does


class Item(TypedDict):
    """The result for one image: a file, or one scene and time point of it."""

    index: int  # in its file
    name: str
    scene: str | None
    time: int | None
    failed: bool
    doubtful: bool
    note: str
    channels: list[str]
    rows: list[Row]
    extra_rows: dict[str, list[Row]]
    tally: list[int]
    picture: Picture | None
    outputs: list[str]
    rests_on: dict[str, Stamp]


class Entry(TypedDict):
    """One input file."""

    path: str
    stamp: Stamp
    complete: bool
    items: dict[str, Item]  # by index


def stamp_of(path: Path) -> Stamp:
    """Size and time of a file, or of all in a folder such as OME-Zarr. Empty if it cannot be reached."""
    try:
        stats = [part.stat() for part in (path.rglob("*") if path.is_dir() else [path]) if part.is_file()]
    except OSError:
        return []
    return [sum(s.st_size for s in stats), max(s.st_mtime_ns for s in stats)] if stats else []


class Journal:
    """Nested dictionaries. The file's first line holds them whole, and each later line one assignment."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._state: dict[str, Any] = {"run": {}, "files": {}, "written": {}}
        if path.exists():
            with path.open("rb") as lines:
                for line in lines:
                    try:
                        self._assign(*json.loads(line))
                    except ValueError:  # cut short by a kill or a full disk; that work is done again
                        break

    @property
    def run(self) -> dict[str, Any]:
        """`settings`, and whether the run `finished`."""
        return self._state["run"]

    @property
    def files(self) -> dict[str, Entry]:
        return self._state["files"]

    @property
    def written(self) -> dict[str, list[str]]:
        """For each output, the checksums that it may have if nobody else has changed it."""
        return self._state["written"]

    def put(self, *keys: str, value: Any) -> None:
        """Assign, on disk first. Call `save` once before, so that no line follows a broken one."""
        with writing(self._path.parent), self._path.open("ab") as file:
            file.write(_line(keys, value))
        self._assign(keys, value)

    def save(self) -> None:
        """Write everything afresh, with changes that were made to the dictionaries directly."""
        new = self._path.with_suffix(".new")
        with writing(self._path.parent):
            new.write_bytes(_line((), self._state))
            new.replace(self._path)

    def _assign(self, keys: tuple[str, ...], value: Any) -> None:
        node = self._state
        for key in keys[:-1]:
            node = node[key]
        node.update({keys[-1]: value} if keys else value)


def _line(keys: tuple[str, ...], value: Any) -> bytes:
    return json.dumps([keys, value], separators=(",", ":")).encode() + b"\n"


def items_in_order(entry: Entry) -> list[Item]:
    return sorted(entry["items"].values(), key=lambda item: item["index"])
