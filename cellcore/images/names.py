"""What a name says about its image, by `--pattern` or by an instrument's convention.

An image's identity is a dict of text: `plate`, `well`, `field`, `time`, `acquisition`, `channel` and the
pattern's other groups, as far as they are known. With a well comes its `origin`.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from string import ascii_uppercase
from typing import NamedTuple

from cellcore.errors import InputError
from cellcore.images.vendors import CONVENTIONS

EXAMPLE = "(?P<well>[A-P][0-9]+)"
ORIGIN = "origin"  # all of the name before the well: it tells apart plates that have no names
JOINING = ("channel", "z")
_COLUMNS = ("plate", "well", "field", "time", "acquisition")
_POSITION = re.compile(r"(?P<well>[A-P]\d\d?)(?:(?:-Site_|[_#])(?P<field>\d+))?")

Identity = Mapping[str, str]


class Named(NamedTuple):
    """What one file's name says."""

    identity: Identity
    channel: str = ""
    z: str = ""
    dye: str = ""  # the channel's name; `channel` gives its order
    # What the files of one field may have in common beyond their identity, the most demanding first.
    likenesses: tuple[str, ...] = ()
    vendor: str = ""
    is_preview: bool = False


class NamePattern:
    def __init__(self, text: str, taken: Collection[str] = ()) -> None:
        """`taken` are the columns that the tables have already."""
        try:
            self._regex = re.compile(text)
        except re.error as error:
            raise InputError(
                f"--pattern is not a regular expression: {error}. It makes columns, as in {EXAMPLE}"
            ) from error
        self.groups = list(self._regex.groupindex)
        if not self.groups:
            raise InputError(f"--pattern has no named group. Write one like this: {EXAMPLE}")
        for group in self.groups:
            if group != group.lower() and group.lower() in ("well", *JOINING):
                raise InputError(
                    f"--pattern: write the group '{group.lower()}' in lower case, as in {EXAMPLE}"
                )
        if clash := [group for group in self.groups if group in {*taken, ORIGIN} - set(JOINING)]:
            raise InputError(f"--pattern: the table already has a column '{clash[0]}'. Rename that group.")
        self.joins = not set(JOINING).isdisjoint(self.groups)

    def search(self, file: str, scene: str | None) -> re.Match[str] | None:
        """The most exact name comes first, so that a folder `HEK293` does not pass for well K293."""
        base = file.rpartition("/")[2]
        names = [scene, f"{base}/{scene}", f"{file}/{scene}"] if scene else []
        return next(filter(None, map(self._regex.search, [*names, base, file])), None)

    def identity(self, file: str, scene: str | None) -> dict[str, str]:
        if not (match := self.search(file, scene)):
            return {}
        found = _filled(match)
        if "well" in found:
            whole = file if not scene or file.endswith(match.string) else f"{file}/{scene}"
            before = _starred(match, self.groups, match.start("well"))
            found[ORIGIN] = whole.removesuffix(match.string) + before
        return found

    def captures(self, file: str, span: tuple[int, int]) -> bool:
        """Whether a group takes some of this part of the name."""
        if not (match := self.search(file, None)):
            return False
        first, last = (at - len(file) + len(match.string) for at in span)
        return any(match.start(group) < last and first < match.end(group) for group in self.groups)

    def named(self, file: str) -> Named:
        found = self.identity(file, None)
        channel, z = (found.pop(group, "") for group in JOINING)
        if not (match := self.search(file, None)):
            return Named(found)
        # Instruments add text that differs from file to file, such as a serial number, after or between
        # the groups.
        ends = (len(match.string), match.end(), match.start())
        folder = file.removesuffix(match.string)
        return Named(found, channel, z, channel, tuple(folder + _starred(match, JOINING, e) for e in ends))


def recognise(file: str, pattern: NamePattern | None = None) -> Named:
    """file: a path with forward slashes. A channel or plane that `pattern` captures is left to it."""
    for vendor, mark, expression in CONVENTIONS:
        if mark not in file or not (match := _at_end(expression).search(file)):
            continue
        found = _filled(match)
        well_at = [match.start(group) for group in ("row", "well") if group in found]
        origin = _starred(match, found, well_at[0] if well_at else match.start())
        if "row" in found:
            found["well"] = _well_name(found["row"], found["column"])
        identity = {column: found[column] for column in _COLUMNS if column in found}
        for group in JOINING:
            if pattern and group in found and pattern.captures(file, match.span(group)):
                del found[group]
        if "well" in identity:
            identity[ORIGIN] = origin
        channel, z = (found.get(group, "") for group in JOINING)
        likeness = repr((origin, pattern and pattern.identity(file, None)))
        return Named(
            identity,
            channel,
            z,
            channel and found.get("dye", channel),
            (likeness,),
            vendor,
            "preview" in found,
        )
    return Named({})


def wells_of(positions: Sequence[str]) -> list[Identity]:
    """From the names that plate software gives stage positions: `B2`, `B02_0003`, `B2#1` or `B2-Site_0`.

    They are wells only if all are, and not all are in row P, which stands for position.
    """
    matches = [match for name in positions if (match := _POSITION.fullmatch(name))]
    if len(matches) < len(positions) or all(re.fullmatch(r"P\d+", name) for name in positions):
        return [{} for _ in positions]
    return [_filled(match) for match in matches]


def _filled(match: re.Match[str]) -> dict[str, str]:
    return {group: value for group, value in match.groupdict().items() if value}


def _well_name(row: str, column: str) -> str:
    """Row 2 and column 3 are B03."""
    if not row.isdecimal():
        return row + column
    rounds, letter = divmod(int(row) - 1, 26)
    return f"{'A' * rounds}{ascii_uppercase[letter]}{int(column):02d}"


@cache
def _at_end(expression: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![^/])(?:{expression})\Z", re.ASCII)


def _starred(match: re.Match[str], groups: Collection[str], end: int) -> str:
    """The name up to `end`, with a star for each of `groups`."""
    letters = list(match.string[:end])
    for group in match.re.groupindex.keys() & set(groups):
        first, last = match.span(group)
        if 0 <= first < last <= end:
            letters[first:last] = ["*"] + [""] * (last - first - 1)
    return "".join(letters)
