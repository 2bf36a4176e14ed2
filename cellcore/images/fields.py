"""Gathering files into fields, by their names. No file is opened."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cellcore.console import say
from cellcore.images.image import list_channels
from cellcore.images.names import ORIGIN, Named, NamePattern, recognise
from cellcore.images.source import Part, Source
from cellcore.tables import natural_order


class _File(NamedTuple):
    source: Source
    named: Named

    @property
    def slot(self) -> tuple[str, str]:
        return self.named.dye, self.named.z


def join_fields(
    files: Sequence[Source], pattern: str | None = None, *, join_channels: bool = False
) -> list[Source]:
    """One source for each field among single `files`, sorted by name.

    A pattern's groups `channel` and `z` always join files. A recognised instrument's planes do too, but its
    channels only with `join_channels`: otherwise each is a source of its own.
    """
    names = NamePattern(pattern) if pattern else None
    parsed = [_parse(file, names, join_channels) for file in files]
    previews = [file.source.name for file in parsed if file.named.is_preview]
    if 0 < len(previews) < len(files):
        say(f"Left out {len(previews)} preview(s), such as {previews[0]}.")
        parsed = [file for file in parsed if not file.named.is_preview]
    sources = [file.source for file in parsed if not any(file.slot)]
    for alike in _grouped((file for file in parsed if any(file.slot)), _numbering):
        sources += _fields_of(alike)
    _announce(parsed, sources)
    return sorted(sources, key=lambda source: source.name)


def _parse(file: Source, pattern: NamePattern | None, join_channels: bool) -> _File:
    named = recognise(file.name, pattern)
    by_pattern = pattern is not None and pattern.joins
    # What is not joined becomes a column, so that it is never summed.
    apart = {"channel": (by_pattern or not join_channels) and named.dye, "z": by_pattern and named.z}
    identity = {**named.identity, **{key: value for key, value in apart.items() if value}}
    source = replace(file, named=identity, pattern=pattern)
    if pattern and by_pattern:
        return _File(source, pattern.named(file.name)._replace(is_preview=named.is_preview))
    return _File(source, named._replace(identity=identity))


def _numbering(file: _File) -> Hashable:
    """Files whose channels are numbered together, so that a number means one channel throughout a run."""
    return file.named.vendor, bool(file.named.channel), file.named.identity.get("channel")


def _round(file: _File) -> Hashable:
    """Files of fields that should have the same channels and planes. Some are taken at some times only."""
    return tuple(map(file.named.identity.get, (ORIGIN, "plate", "acquisition", "time")))


def _fields_of(alike: list[_File]) -> Iterator[Source]:
    named = {(file.named.channel, file.named.dye) for file in alike}
    dyes = list(
        dict.fromkeys(dye for _, dye in sorted(named, key=lambda pair: (natural_order(pair[0]), pair)))
    )
    for files in _grouped(alike, _round):
        slots = {file.slot for file in files}
        # With nothing to join, two files of one well and site can be read: they may be of two plates.
        for field in _split(files, slots) if len(slots) > 1 else [[file] for file in files]:
            field.sort(key=lambda f: (dyes.index(f.named.dye), natural_order(f.named.z), f.source.name))
            parts = tuple(Part(f.source.path, f.source.name, dyes.index(f.named.dye)) for f in field)
            channels = tuple(filter(None, dyes))
            yield replace(field[0].source, parts=parts, channels=channels, fault=_fault(field, slots))


def _split(files: list[_File], slots: set[tuple[str, str]]) -> list[list[_File]]:
    """Into fields, by the most demanding likeness of names under which a field has each of its files once."""

    def by(level: int) -> list[list[_File]]:
        return _grouped(files, lambda file: (*file.named.identity.items(), file.named.likenesses[level]))

    for level in range(len(files[0].named.likenesses)):
        fields = by(level)
        if any(len(field) == len(slots) == len({file.slot for file in field}) for field in fields):
            return fields
    return by(0)


def _fault(field: list[_File], slots: set[tuple[str, str]]) -> str:
    def described(slot: tuple[str, str]) -> str:
        return ", ".join([f"channel {slot[0]}"] * bool(slot[0]) + [f"plane {slot[1]}"] * bool(slot[1]))

    for first, *others in _grouped(field, lambda file: file.slot):
        if others:
            return (
                f"{first.source.name} and {others[0].source.name} are both {described(first.slot)} of one "
                "field. Move one away, or tell them apart with --pattern."
            )
    missing = slots - {file.slot for file in field}
    if "well" not in field[0].named.identity:  # outside a plate, stacks may differ in depth
        planes = [natural_order(file.named.z) for file in field]
        missing = {slot for slot in missing if min(planes) <= natural_order(slot[1]) <= max(planes)}
    if not missing:
        return ""
    first_missing = min(missing, key=lambda slot: [*map(natural_order, slot)])
    more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
    return f"its file for {described(first_missing)} is missing{more}, which other fields have. Add it."


def _announce(files: list[_File], sources: list[Source]) -> None:
    for vendor, count in Counter(file.named.vendor for file in files if file.named.vendor).items():
        say(f"Recognised {count} file name(s) as those of {vendor}.")
    for channels in sorted({source.channels for source in sources if len(source.channels) > 1}):
        say(f"Joined files into fields with the channels {list_channels(len(channels), channels)}.")
    if len({source.named["channel"] for source in sources if "channel" in source.named}) > 1:
        say("Each channel is an image of its own. To take only one, give --channel.")


def _grouped(files: Iterable[_File], key: Callable[[_File], Hashable]) -> list[list[_File]]:
    groups = defaultdict(list)
    for file in files:
        groups[key(file)].append(file)
    return list(groups.values())
