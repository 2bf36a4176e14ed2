"""Images that claim the same field of a well. They are not two fields, so they are never added up."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cellcore.batch.journal import Entry
from cellcore.batch.plate import well_key
from cellcore.batch.wells import FIELD_GROUPS


def repeated_fields(entries: Mapping[str, Entry]) -> list[list[str]]:
    """The names of the files or images that share a field, as far as the entries' items are known yet."""
    claims: dict[frozenset[tuple[str, str]], list[str]] = defaultdict(list)
    for file, entry in entries.items():
        for name, identity in _claims(file, entry):
            if "well" in identity:
                numbers = {key: identity[key].lstrip("0") for key in _field_keys(identity)}
                place = {**identity, **numbers, "well": well_key(identity["well"])}
                claims[frozenset(place.items())].append(name)
    return [sorted(names) for names in claims.values() if len(names) > 1]


def describe(repeats: Sequence[Sequence[str]]) -> str:
    first, second, *_ = repeats[0]
    more = f" ({len(repeats) - 1} more field(s) occur twice)" if repeats[1:] else ""
    return (
        f"{first} and {second} are the same field of one well, so they cannot be added up{more}. Move one "
        "away if it is a copy. Otherwise put each plate in a folder of its own, or give what tells them "
        "apart a group in --pattern: channel, z, time, plate or acquisition."
    )


def _claims(file: str, entry: Entry) -> Iterator[tuple[str, Mapping[str, str]]]:
    """The scenes and times of a file whose name says all are parts of that one field."""
    named = entry["identity"]
    items = [item for item in entry["items"].values() if item["identity"] != named]
    for item in items:
        if _field_keys(item["identity"]):
            yield item["name"], {**item["identity"], "time in file": str(item["time"])}
    if not items:
        # Where nothing numbers the fields, each name is one, in whichever format it was saved.
        stem = {} if _field_keys(named) else {"field": file.rpartition(".")[0].removesuffix(".ome")}
        yield file, {**named, **stem}


def _field_keys(identity: Iterable[str]) -> list[str]:
    return [key for key in identity if key.lower() in FIELD_GROUPS]
