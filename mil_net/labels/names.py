"""Labels and groups from the names of folders and files.

A class is written in one place: a level of folders, or the end of the name. That place is where a known
class is found. Without one, it is the only place that could hold classes.
"""

import re
from collections.abc import Collection, Sequence
from pathlib import PurePosixPath

from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import Source
from mil_net.labels.spelling import word_key

USUAL_CLASSES = ("good", "bad")
_ENDING = re.compile(r"_([^\W\d_]+)(?:\.ome)?\.\w+$")  # 12A_good.png
_MASK = re.compile(r"(^|/)masks?/|_masks?\.\w+$", re.IGNORECASE)
_HOW = (
    "Put each class in a folder of its own, end names with the class (12A_good.png), give --labels, "
    "or give --pattern with a group (?P<label>...)."
)

Words = dict[Source, str]  # what each file has in one place


def labels_from_names(
    sources: Sequence[Source], classes: Collection[str] = ()
) -> dict[Source, tuple[str, str]]:
    """Each file's label, and its group or "". `classes` are a model's, where one is evaluated.

    A file is left out if it has no class where the others have theirs, or is named as a mask.
    """
    names = {source: PurePosixPath(source.name) for source in sources if not _MASK.search(source.name)}
    folders = [
        {source: name.parts[depth] for source, name in names.items() if depth < len(name.parent.parts)}
        for depth in range(max((len(name.parent.parts) for name in names.values()), default=0))
    ]
    endings = {source: found[1] for source, name in names.items() if (found := _ENDING.search(name.name))}
    given = {source: source.path.parents[len(name.parts) - 1].name for source, name in names.items()}
    known = set(map(word_key, classes or USUAL_CLASSES))

    levels = [level for level in folders if _keys(level) & known]
    if len(levels) > 1:  # at uneven depths, only the known classes can be told from other folders
        labels = {s: word for level in levels for s, word in level.items() if word_key(word) in known}
    elif places := levels or [place for place in (endings, given) if _keys(place) & known]:
        labels = places[0]
    else:
        labels = _only_place([] if classes else folders, {} if classes else endings)
    _check_agreement(labels, [*levels, endings])
    groups = _leading_numbers(labels) if _keys(labels) & _keys(endings) else {}
    return {source: (label, groups.get(source, "")) for source, label in labels.items()}


def _keys(words: Words) -> set[str]:
    return set(map(word_key, words.values()))


def _only_place(folders: Sequence[Words], endings: Words) -> Words:
    """The place that has several words, each shared by files. Folders that subdivide others are dishes."""
    places: list[Words] = []
    for place in (*folders, endings):
        if 1 < len(_keys(place)) <= len(place) / 2 and not (
            places and _says_no_more(place, places[0], endings)
        ):
            places.append(place)
    if len(places) != 1:
        choices = " or ".join(", ".join(sorted(set(place.values()))[:3]) for place in places)
        doubt = f": they could be {choices}" if places else ""
        raise InputError(f"The images' classes cannot be told from their names{doubt}. {_HOW}")
    return places[0]


def _says_no_more(place: Words, outer: Words, endings: Words) -> bool:
    if place is endings:
        return _keys(place) == _keys(outer)
    pairs = {(word, outer[source]) for source, word in place.items()}
    return len(pairs) == len(set(place.values()))


def _check_agreement(labels: Words, places: Sequence[Words]) -> None:
    classes = _keys(labels)
    for place in places:
        for source, word in place.items():
            if word_key(word) in classes - {word_key(labels.get(source, word))}:
                raise InputError(
                    f"{source.name} has conflicting labels: '{labels[source]}' and '{word}'. "
                    f"Rename or move it. {_HOW}"
                )


def _leading_numbers(labels: Words) -> Words:
    """The groups of the Mamaeva layout, 12A_good.png and 12B_good.png. A serial number is not one."""
    matches = {source: re.match(r"(\d+)(_[^_]*$)?", source.path.name) for source in labels}
    numbers = {source: match[1] for source, match in matches.items() if match}
    if len(numbers) < len(labels) or all(match and match[2] for match in matches.values()):
        return {}
    if not len(_keys(labels)) < len(set(numbers.values())) < len(numbers):
        return {}
    say("Names that start with the same number are taken as one group.")
    return numbers
