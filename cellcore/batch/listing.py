"""A folder's images in the order of its tables, each with the columns that say which image it is."""

from collections.abc import Sequence
from typing import NamedTuple

from cellcore.batch.journal import Item, Journal, items_in_order
from cellcore.batch.request import Request
from cellcore.batch.wells import IMAGE
from cellcore.images.names import JOINING, ORIGIN
from cellcore.tables import Row

# An instrument writes these into every name, also where a plate has only one of each.
_SHOWN_IF_SEVERAL = ("time", "acquisition", "channel")


class Listed(NamedTuple):
    file: str
    item: Item
    known: Row  # the values that all of its rows share
    negative_control: bool

    def rows(self) -> list[Row]:
        status = {"status": "failed" if self.item["failed"] else "ok", "note": self.item["note"]}
        return [{**self.known, **row, **status} for row in self.item["rows"]]


def list_images(journal: Journal, request: Request) -> list[Listed]:
    items = [(file, item) for file, entry in journal.files.items() for item in items_in_order(entry)]
    identities = [item["identity"] for _, item in items]
    treatments = request.layout.treatments(identities) if request.layout else [None] * len(items)
    hidden = {key for key in _SHOWN_IF_SEVERAL if len({known.get(key) for known in identities} - {None}) == 1}
    hidden -= set(request.names.groups if request.names else ())

    listed = []
    for (file, item), treatment in zip(items, treatments, strict=True):
        known: dict[str, str | int | None] = {"file": file, "scene": item["scene"], "time": item["time"]}
        for key, value in item["identity"].items():
            if key not in hidden:
                # A name's `time` and the file's own time points both keep rows apart.
                known[key] = f"{value} ({known[key]})" if known.get(key) else value
        if treatment:
            known["condition"] = treatment.condition
            if treatment.plate:
                known["plate"] = treatment.plate
        known[IMAGE] = item["name"]
        listed.append(Listed(file, item, known, bool(treatment and treatment.negative_control)))
    return listed


def identity_columns(images: Sequence[Listed], request: Request) -> list[str]:
    """Those that any image has a value in, and all that the user asked for."""
    groups = request.names.groups if request.names else []
    asked = [*(group for group in groups if group not in JOINING), *["condition"] * bool(request.layout)]
    used = dict.fromkeys(key for image in images for key, value in image.known.items() if value)
    order = dict.fromkeys(["file", "scene", "time", *groups, "plate", "well", "field", *used, *asked])
    return [key for key in order if key in ("file", *asked) or (key in used and key not in (IMAGE, ORIGIN))]
