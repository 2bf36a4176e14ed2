"""The table of `--labels`: `image` and `label`, and optionally `group`, `scene` and `time`."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from cellcore.errors import InputError
from cellcore.images import Image, Source, item_name
from cellcore.images.finding import item_suffix
from cellcore.tables import Line, table_lines, unescaped
from mil_net.labels.spelling import as_text, plain, word_key

COLUMNS = {  # each with its names, the best first. A corrected grades.csv serves as labels too.
    "image": ("image", "file", "filename"),
    "label": ("label", "grade", "class"),
    "group": ("group",),
    "scene": ("scene",),
    "time": ("time",),
}
HEADER_WITHIN = 50  # lines


class Entry(NamedTuple):
    line: int
    image: str
    label: str
    group: str
    scene: str
    time: str


class LabelTable:
    def __init__(self, path: Path, sources: Sequence[Source]) -> None:
        self.path, self.entries = path, _read(path)
        self._by_end: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries:
            self._by_end[_parts(entry.image)[-1]].append(entry)
        self._starts = {end.partition(".")[0] for end in self._by_end}
        self._names = {tuple(_parts(name)) for source in sources for name in source.names}
        self._owners: dict[Entry, Source] = {}

    def mentions(self, source: Source) -> bool:
        """Whether any row may be about this file. Others need not be opened."""
        return any(_parts(name)[-1].partition(".")[0] in self._starts for name in source.names)

    def find(self, source: Source, image: Image) -> Entry | None:
        """The row for this image, which may name any file of its field."""
        best = sorted(entry for file in source.files for entry in self._best_rows(file, image))
        for other in best[1:]:
            if any(
                word_key(a) != word_key(b)
                for a, b in [(other.label, best[0].label), (other.group, best[0].group)]
            ):
                raise InputError(
                    f"{self.path}: lines {best[0].line} and {other.line} conflict about "
                    f"{item_name(source, image)}. Keep one of them."
                )
        return best[0] if best else None

    def _best_rows(self, source: Source, image: Image) -> list[Entry]:
        """A row for a whole file serves those of its scenes that have none."""
        base = _parts(source.name)[-1]
        stem = base.rpartition(".")[0]
        ends = {base, stem, stem.removesuffix(".ome"), base + plain(item_suffix(image.scene, image.time))}
        rows = [
            entry
            for end in ends
            for entry in self._by_end.get(end, ())
            if self._is_in_folder(entry, source)
            and word_key(entry.scene) in ("", word_key(image.scene or ""))
            and entry.time in ("", str(image.time or 1))
        ]
        for entry in rows:
            if (owner := self._owners.setdefault(entry, source)) != source:
                raise InputError(
                    f"{self.path}, line {entry.line}: '{entry.image}' could be {owner.name} or "
                    f"{source.name}. Give its folder and extension."
                )

        def exactness(entry: Entry) -> int:
            return bool(entry.scene) + bool(entry.time) + 2 * (len(_parts(entry.image)[-1]) > len(base))

        return [entry for entry in rows if exactness(entry) == max(map(exactness, rows))]

    def check_all_used(self) -> None:
        if unused := [entry for entry in self.entries if entry not in self._owners]:
            first = unused[0]
            hint = (
                " The columns scene and time pick a part of a file; rename them if they mean something else."
            )
            raise InputError(
                f"{self.path}: {len(unused)} row(s) name no image, such as '{first.image}' in line "
                f"{first.line}. Correct or delete them.{hint * bool(first.scene or first.time)}"
            )

    def _is_in_folder(self, entry: Entry, source: Source) -> bool:
        """A row may give as much of the path as it likes, but an exact name means that file alone."""
        given, own = _parts(entry.image), _parts(source.name)
        if tuple(given) in self._names:
            return given == own
        return all(a == b for a, b in zip(given[-2::-1], own[-2::-1], strict=False))


def _parts(name: str) -> list[str]:
    return [part for part in re.split(r"[/\\]", plain(name)) if part not in ("", ".")] or [""]


def _read(path: Path) -> list[Entry]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = [list(table_lines(text, separator)) for separator in ",;\t|"]
    except (UnicodeError, csv.Error) as error:
        raise InputError(f"{path} is not a table in UTF-8 text. Save it as CSV (UTF-8).") from error
    for lines in tables:
        for index, (_, cells) in enumerate(lines[:HEADER_WITHIN]):
            header = list(map(word_key, cells))
            found = {
                column: next((n for n in names if n in header), None) for column, names in COLUMNS.items()
            }
            if found["image"] and found["label"]:
                if twice := [name for name in found.values() if name and header.count(name) > 1]:
                    raise InputError(f"{path} has two columns named {twice[0]}. Rename one of them.")
                return _entries(lines[index + 1 :], header, found.values())
    raise InputError(f"{path}: no header line names the columns image and label. Add one: image,label,group")


def _entries(lines: list[Line], header: list[str], columns: Collection[str | None]) -> list[Entry]:
    entries = []
    for number, cells in lines:
        if list(map(word_key, cells)) != header:  # joined tables repeat it
            row: dict[str | None, str] = dict(zip(header, cells, strict=False))
            values = [unescaped(as_text(row.get(column))) for column in columns]
            entries.append(Entry(number, *values))
    return [entry for entry in entries if entry.label]
