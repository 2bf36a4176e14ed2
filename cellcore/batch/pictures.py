"""`--pictures N`: which images keep their picture.

The lowest and the highest come first, then the doubtful, then an even spread. More images can only push one
down that list. So a picture that is dropped during a run is never wanted at its end, and the order in which
images finish makes no difference.
"""

import math
from collections.abc import Mapping

from cellcore.batch.folder import ResultsFolder
from cellcore.batch.job import Tables
from cellcore.batch.journal import Item, Journal
from cellcore.tables import natural_order, numbers

DROPPED = ""  # in place of an item's picture. None means that the job draws none.
# Of the multiples of such a number, those with the least fractions lie evenly spread, however many are taken.
GOLDEN, ROOT_TWO = (math.sqrt(5) - 1) / 2, math.sqrt(2)

Place = tuple[int, int]  # the number of an image's file in the run, and its own in the file


def by_interest(items: Mapping[Place, Item], tables: Tables, most_doubtful: int | None = None) -> list[Place]:
    spread = sorted(items, key=lambda place: ((place[0] * GOLDEN + place[1] * ROOT_TWO + 0.5) % 1, place))
    values = {place: own for place in spread if (own := numbers(items[place]["rows"], tables.measure))}
    extremes = (
        [min(values, key=lambda at: min(values[at])), max(values, key=lambda at: max(values[at]))]
        if values
        else []
    )
    doubtful = [place for place in spread if items[place]["doubtful"]]
    others = [place for place in spread if not items[place]["doubtful"]]
    return list(dict.fromkeys([*extremes, *doubtful[:most_doubtful], *others, *doubtful]))


def redo_unpictured(journal: Journal, tables: Tables, limit: int | None) -> None:
    """Reopen the images that should have a picture now, and lost it to an earlier run's limit."""
    if lacking := [
        (file, item) for file, item in _ranked(journal, tables)[:limit] if item["picture"] == DROPPED
    ]:
        for file, item in lacking:
            del journal.files[file]["items"][str(item["index"])]
            journal.files[file]["complete"] = False
        journal.save()


def limit_pictures(folder: ResultsFolder, tables: Tables, limit: int | None) -> None:
    """Delete the pictures beyond the limit."""
    if limit is None:
        return
    ranked = _ranked(folder.journal, tables)
    for file, item in ranked[limit:]:
        if picture := item["picture"]:
            lighter = {
                **item,
                "picture": DROPPED,
                "outputs": [name for name in item["outputs"] if name != picture],
            }
            folder.journal.put("files", file, "items", str(item["index"]), value=lighter)
    # Images that look the same share a file.
    dropped, kept = ({item["picture"] or "" for _, item in part} for part in (ranked[limit:], ranked[:limit]))
    folder.discard(dropped - kept)


def _ranked(journal: Journal, tables: Tables) -> list[tuple[str, Item]]:
    files = sorted(journal.files, key=lambda name: (natural_order(name), name))
    items = {
        (number, item["index"]): item
        for number, file in enumerate(files)
        for item in journal.files[file]["items"].values()
        if item["picture"] is not None
    }
    return [(files[place[0]], items[place]) for place in by_interest(items, tables)]
