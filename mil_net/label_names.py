"""Labels and groups from the names of folders and files."""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath
from statistics import mode

from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import Source

USUAL_CLASSES = ("good", "bad")
_ENDING = re.compile(r"_([^\W\d_]+)(?:\.ome)?\.\w+$")  # 12A_good.png
_MASK = re.compile(r"(^|/)masks?/|_masks?\.\w+$", re.IGNORECASE)
_HOW = (
    "Put each class in a folder of its own, end names with the class (12A_good.png), give --labels, "
    "or give --pattern with a group (?P<label>...)."
)


def labels_from_names(
    sources: Sequence[Source], classes: Collection[str] = ()
) -> dict[Source, tuple[str, str]]:
    """Each file's label, and its group or "". `classes` are a model's, where one is evaluated.

    A file is left out if it has no class where the others have theirs, or is named as a mask.
    """
    names = {source: PurePosixPath(source.name) for source in sources if not _MASK.search(source.name)}
    expected = {name.casefold() for name in classes or USUAL_CLASSES}
    endings = {s: found[1] for s, name in names.items() if (found := _ENDING.search(name.name))}
    places = {
        "the outer folders": _class_folders(names, expected),
        "the innermost folders": {source: source.path.parent.name for source in names},
        "the ends of the names": endings,
    }
    readings = {place: found for place, found in places.items() if _classes(found) & expected}
    if not readings and not classes:
        readings = {
            place: found for place, found in places.items() if 1 < len(_classes(found)) <= len(found) / 2
        }
        if _are_nested(places["the outer folders"], places["the innermost folders"]):
            readings.pop("the innermost folders", None)  # such as one folder a dish, inside its class
    # The folder that was given is no class, unless it has a class's name.
    inner = readings.get("the innermost folders", {})
    for source in [s for s in inner if len(names[s].parts) == 1 and inner[s].casefold() not in expected]:
        del inner[source]
    if not readings:
        raise InputError(f"The images' classes cannot be told from their names. {_HOW}")

    labels = _agreed(readings, expected)
    groups = _leading_numbers(labels) if "the ends of the names" in readings else {}
    return {source: (label, groups.get(source, "")) for source, label in labels.items()}


def _class_folders(names: dict[Source, PurePosixPath], expected: set[str]) -> dict[Source, str]:
    """Each file's folder of an expected class; else the one at the same depth as those, or the top one."""
    depths = {
        source: depth
        for source, name in names.items()
        for depth, folder in reversed(list(enumerate(name.parent.parts)))
        if folder.casefold() in expected
    }
    usual = mode(depths.values()) if depths else 0
    return {
        source: name.parts[depth]
        for source, name in names.items()
        if (depth := depths.get(source, usual)) < len(name.parent.parts)
    }


def _leading_numbers(labels: dict[Source, str]) -> dict[Source, str]:
    """The groups of the Mamaeva layout, 12A_good.png and 12B_good.png. A serial number is not one."""
    matches = {source: re.match(r"(\d+)(_[^_]*$)?", source.path.name) for source in labels}
    numbers = {source: match[1] for source, match in matches.items() if match}
    if len(numbers) < len(labels) or all(match and match[2] for match in matches.values()):
        return {}
    if not len(_classes(labels)) < len(set(numbers.values())) < len(numbers):
        return {}
    say("Names that start with the same number are taken as one group.")
    return numbers


def _classes(labels: dict[Source, str]) -> set[str]:
    return {label.casefold() for label in labels.values()}


def _are_nested(outer: dict[Source, str], inner: dict[Source, str]) -> bool:
    pairs = {(inner[source], label) for source, label in outer.items()}
    return len(set(outer.values())) > 1 and len(pairs) == len({name for name, _ in pairs})


def _agreed(readings: dict[str, dict[Source, str]], expected: set[str]) -> dict[Source, str]:
    """The reading that covers most with the expected classes. The others may not contradict it."""
    place = max(readings, key=lambda at: sum(label.casefold() in expected for label in readings[at].values()))
    labels, classes = readings[place], _classes(readings[place])
    for other, found in readings.items():
        for source in sorted(labels.keys() & found.keys(), key=lambda source: source.name):
            ours, theirs = labels[source].casefold(), found[source].casefold()
            if ours != theirs and (theirs in classes or not classes & expected):
                raise InputError(
                    f"{source.name} has conflicting labels: '{labels[source]}' by {place}, and "
                    f"'{found[source]}' by {other}. Rename or move it. {_HOW}"
                )
    return labels
