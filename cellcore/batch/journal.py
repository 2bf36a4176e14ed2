"""What a results folder remembers, in a file that survives a kill or a full disk at any byte."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TypedDict

from cellcore.batch.disk import writing
from cellcore.batch.stamps import Stamp
from cellcore.tables import Row

_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)


class Item(TypedDict):
    """The result for one image: a field, or one scene and time point of it."""

    index: int  # in its file
    name: str
    scene: str | None
    time: int | None
    identity: dict[str, str]  # its well, field and the like
    sample: int | None  # of the content of its files
    failed: bool
    doubtful: bool
    note: str
    channels: list[str]
    rows: list[Row]
    extra_rows: dict[str, list[Row]]
    arrays: str | None  # the name of their file
    memo: dict[str, Any]
    picture: str | None  # one of its outputs; see pictures.py
    outputs: list[str]


class File(TypedDict):
    path: str
    stamp: Stamp


class Entry(TypedDict):
    """One input: a file, or the files that make a field together."""

    files: dict[str, File]  # by name
    companions: dict[str, Stamp]  # other files that the job reads for it, by name
    identity: dict[str, str]  # what their names alone say
    complete: bool
    items: dict[str, Item]  # by index


class Journal:
    """Nested dictionaries. The file's first line holds them whole, and each later line one assignment."""

    def __init__(self, path: Path) -> None:
        self._path, self._folder = path, path.parent
        self._appending: BinaryIO | None = None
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
        """By name, in the order of the tables."""
        return self._state["files"]

    @property
    def written(self) -> dict[str, list[str]]:
        """For each output, the checksums that it may have if nobody else has changed it."""
        return self._state["written"]

    def put(self, *keys: str, value: Any) -> None:
        """Assign, on disk first. Call `save` once before, so that no line follows a broken one."""
        with writing(self._folder):
            self._appending = self._appending or self._path.open("ab")
            self._appending.write(_line(keys, value))
            self._appending.flush()
        self._assign(keys, value)

    def save(self) -> None:
        """Write everything afresh, with changes that were made to the dictionaries directly."""
        self.close()
        new = self._path.with_suffix(".new")
        with writing(self._folder):
            new.write_bytes(_line((), self._state))
            new.replace(self._path)

    def close(self) -> None:
        if self._appending:
            with suppress(OSError):  # what is left to flush has failed before, and was reported then
                self._appending.close()
            self._appending = None

    def _assign(self, keys: tuple[str, ...], value: Any) -> None:
        node = self._state
        for key in keys[:-1]:
            node = node[key]
        node.update({keys[-1]: value} if keys else value)


def _line(keys: tuple[str, ...], value: Any) -> bytes:
    return _ENCODER.encode([keys, value]).encode() + b"\n"


def items_in_order(entry: Entry) -> list[Item]:
    return sorted(entry["items"].values(), key=lambda item: item["index"])
