"""A run's inputs: the files given, with those that the results folder has rows for, joined into fields."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from cellcore.batch.journal import File
from cellcore.batch.stamps import stamp_of
from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import Source

REMEDY = "Choose another --out, or replace them with --overwrite."


def stamp_files(files: Sequence[Source]) -> dict[str, File]:
    resolved = cache(Path.resolve)  # the same folder, by whichever link it was reached
    stamped = {}
    for file in files:
        root = _root(file.path, file.name)
        path = resolved(root).joinpath(*file.path.parts[len(root.parts) :])
        stamped[file.name] = File(path=str(path), stamp=stamp_of(path))
    return stamped


def same_file(old: File, new: File) -> bool:
    """It is where it was, or has moved. Two files can share a name, a size and a time."""
    return old["path"] == new["path"] or (old["stamp"] == new["stamp"] and not Path(old["path"]).exists())


def carried_over(out: Path, old: Mapping[str, File], new: Mapping[str, File]) -> dict[str, File]:
    """Files that have rows but were not given this time. They stay if they lie in the same input folder."""
    given = {file["path"] for file in new.values()}
    absent = {
        name: Path(file["path"])
        for name, file in old.items()
        if file["path"] not in given and not (name in new and same_file(file, new[name]))
    }
    if not absent:
        return {}
    roots = {_root(Path(file["path"]), name) for name, file in new.items()}
    staying = stamp_files([Source(path, name) for name, path in absent.items() if path.exists()])
    elsewhere = [path for name, path in absent.items() if _root(path, name) not in roots]
    if elsewhere or (len(absent) == len(old) and not staying):
        example = (elsewhere or list(absent.values()))[0]
        raise InputError(f"{out} holds results for other images, such as {example}. {REMEDY}")
    if gone := sorted(absent.keys() - staying.keys()):
        say(f"Leaving out the rows of {len(gone)} file(s) that no longer exist, such as {gone[0]}.")
    return staying


def _root(path: Path, name: str) -> Path:
    """The input folder that `name` starts from."""
    return path.parents[min(name.count("/"), len(path.parents) - 1)]
