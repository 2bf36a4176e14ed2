"""Deciding which of a folder's results still hold, and what is left to do."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cellcore.batch.folder import ResultsFolder
from cellcore.batch.job import shown_option
from cellcore.batch.journal import Entry, Item, stamp_of
from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import Source

REMEDY = "Choose another --out, or replace them with --overwrite."


def plan(
    folder: ResultsFolder, sources: Sequence[Source], settings: Mapping[str, Any], *, overwrite: bool
) -> None:
    """Leave in the journal one entry for each input, holding only the items that need not be done again."""
    journal = folder.journal
    before = journal.run.get("settings")
    # A stopped run goes on even with --overwrite, since that is part of "the same command".
    if overwrite and (before != settings or journal.run["finished"]):
        journal.files.clear()
    old = {name: entry for name, entry in journal.files.items() if _has_results(entry)}
    new = {source.name: _fresh(source.path, source.name) for source in sources}
    if not overwrite:
        new |= _carried_over(folder.path, old, new)
    if old and before != settings and not _only_saves_more(before, settings):
        remedy = "Give the same --save again." if _only_saves_more(settings, before) else REMEDY
        raise InputError(f"{folder.path} holds results made with {_differences(before, settings)}. {remedy}")

    for name, entry in new.items():
        is_unchanged = name in old and old[name]["stamp"] == entry["stamp"] and _same_file(old[name], entry)
        if is_unchanged and before == settings:
            items = old[name]["items"]
            entry["items"] = {key: item for key, item in items.items() if _holds(item, folder.path)}
            entry["complete"] = old[name]["complete"] and len(entry["items"]) == len(items)
    journal.files.clear()
    journal.files.update(new)
    journal.run.update(settings=settings, finished=False)
    journal.save()


def _only_saves_more(before: Any, now: Any) -> bool:
    """Then doing every image again loses nothing, and needs no consent."""
    was, asked = before["options"].get("save", []), now["options"].get("save", [])
    return set(was) < set(asked) and before == {**now, "options": {**now["options"], "save": was}}


def _fresh(path: Path, name: str) -> Entry:
    root = _root(path, name)
    path = root.resolve() / path.relative_to(root)  # the same folder, by whichever link it was reached
    return Entry(path=str(path), stamp=stamp_of(path), complete=False, items={})


def _has_results(entry: Entry) -> bool:
    return any(not item["failed"] for item in entry["items"].values())


def _same_file(old: Entry, new: Entry) -> bool:
    """It is where it was, or has moved. Two files can share a name, a size and a time."""
    return old["path"] == new["path"] or (old["stamp"] == new["stamp"] and not Path(old["path"]).exists())


def _holds(item: Item, out: Path) -> bool:
    return (
        not item["failed"]
        and all((out / name).exists() for name in item["outputs"])
        and all(stamp_of(Path(path)) == stamp for path, stamp in item["rests_on"].items())
    )


def _carried_over(out: Path, old: Mapping[str, Entry], new: Mapping[str, Entry]) -> dict[str, Entry]:
    """Files that have rows but were not given this time. They stay if they lie in the same input folder."""
    given = {entry["path"] for entry in new.values()}
    absent = {
        name: Path(entry["path"])
        for name, entry in old.items()
        if entry["path"] not in given and not (name in new and _same_file(entry, new[name]))
    }
    roots = {_root(Path(entry["path"]), name) for name, entry in new.items()}
    staying = {name: _fresh(path, name) for name, path in absent.items() if path.exists()}
    elsewhere = [path for name, path in absent.items() if _root(path, name) not in roots]
    if elsewhere or (old and len(absent) == len(old) and not staying):
        example = (elsewhere or list(absent.values()))[0]
        raise InputError(f"{out} holds results for other images, such as {example}. {REMEDY}")
    if gone := sorted(absent.keys() - staying.keys()):
        say(f"Leaving out the rows of {len(gone)} file(s) that no longer exist, such as {gone[0]}.")
    return staying


def _root(path: Path, name: str) -> Path:
    """The input folder that `name` starts from."""
    return path.parents[: name.count("/") + 1][-1]


def _differences(before: Any, now: Mapping[str, Any]) -> str:
    found = [f"another {key}" for key in ("version", "model") if before[key] != now[key]]
    was, asked = before["options"], now["options"]
    return ", ".join(
        found
        + [
            f"--{key} {shown_option(was.get(key))} (now {shown_option(asked.get(key))})"
            for key in sorted(was.keys() & asked.keys())
            if was[key] != asked[key]
        ]
        or ["other options"]
    )
