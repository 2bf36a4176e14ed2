"""Deciding which of a folder's results still hold, and what is left to do."""

from collections.abc import Mapping
from typing import Any

from cellcore.batch.arrays import are_whole
from cellcore.batch.folder import ResultsFolder
from cellcore.batch.inputs import REMEDY, same_file
from cellcore.batch.job import shown_option
from cellcore.batch.journal import Entry, Item
from cellcore.batch.stamps import sample_of
from cellcore.errors import InputError
from cellcore.images import Reader, ReadOptions, Source


def earlier_results(
    folder: ResultsFolder, settings: Mapping[str, Any], *, overwrite: bool
) -> dict[str, Entry]:
    """The entries that have results which this run must not lose."""
    run, before = folder.journal.run, folder.journal.run.get("settings")
    # A stopped run goes on even with --overwrite, since that is part of "the same command".
    if overwrite and (before != settings or run["finished"]):
        return {}
    old = {name: entry for name, entry in folder.journal.files.items() if _has_results(entry)}
    if old and before != settings and not _only_saves_more(before, settings):
        remedy = "Give the same --save again." if _only_saves_more(settings, before) else REMEDY
        raise InputError(f"{folder.path} holds results made with {_differences(before, settings)}. {remedy}")
    return old


def take_over(
    old: Entry, new: Entry, source: Source, folder: ResultsFolder, read: ReadOptions, *, renamed: bool
) -> None:
    """Give `new` those of the old items that need not be done again. `renamed`: the pattern has changed."""
    if source.fault or not _is_unchanged(old, new):
        return
    sample = sample_of(source.paths)
    items = {key: item for key, item in old["items"].items() if _holds(item, sample, folder)}
    if items and (renamed or old["identity"] != new["identity"]):
        reader = Reader(source, read)
        items = {
            key: {**item, "identity": dict(reader.items[item["index"]].identity)}
            for key, item in items.items()
        }
        reader.release()
    new["items"], new["complete"] = items, old["complete"] and len(items) == len(old["items"])


def _has_results(entry: Entry) -> bool:
    return any(not item["failed"] for item in entry["items"].values())


def _is_unchanged(old: Entry, new: Entry) -> bool:
    was, now = old["files"], new["files"]
    return (list(was), old["companions"]) == (list(now), new["companions"]) and all(
        was[name]["stamp"] == file["stamp"] and same_file(was[name], file) for name, file in now.items()
    )


def _holds(item: Item, sample: int | None, folder: ResultsFolder) -> bool:
    return (
        not item["failed"]
        and item["sample"] == sample
        and all((folder.path / name).exists() for name in item["outputs"])
        and (not item["arrays"] or are_whole(folder.arrays, item["arrays"]))
    )


def _only_saves_more(before: Any, now: Any) -> bool:
    """Then doing every image again loses nothing, and needs no consent."""
    was, asked = before["options"].get("save", []), now["options"].get("save", [])
    return set(was) < set(asked) and before == {**now, "options": {**now["options"], "save": was}}


def _differences(before: Any, now: Mapping[str, Any]) -> str:
    found = [f"another {key}" for key in ("version", "model") if before[key] != now[key]]
    for key in sorted(before["options"].keys() & now["options"].keys()):
        was, asked = (shown_option(settings["options"][key]) for settings in (before, now))
        if was != asked:
            found.append(f"--{key.replace('_', '-')} {was} (now {asked})")
    return ", ".join(found) or "other options"
