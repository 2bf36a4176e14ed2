"""A results folder: one run at a time, whole files only, and never over a file that we did not write."""

import itertools
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from filelock import AcquireReturnProxy, FileLock, SoftFileLock, Timeout

from cellcore.batch.disk import Staged, checksum
from cellcore.batch.journal import Journal
from cellcore.console import say
from cellcore.errors import InputError

STATE, ARRAYS = ".run", "arrays"


class ResultsFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.staging = (path / STATE / "staging").absolute()
        self.arrays = (path / STATE / ARRAYS).absolute()  # a file for each image that keeps some
        self.journal = Journal(path / STATE / "journal.jsonl")
        self.kept: list[str] = []  # outputs that were not written, because someone else's file is there
        self.locked: dict[str, str] = {}  # summaries that another program holds open, and their stand-ins

    def refuse_strangers(self, names: Collection[str]) -> None:
        for name in names:
            if (self.path / name).exists() and name not in self.journal.written:
                raise InputError(
                    f"{self.path / name} was not written by a run into this folder, so it is left alone. "
                    "Move it away, or choose another --out."
                )

    def place(self, name: str, staged: Staged) -> None:
        """Move one image's output into place, unless the user has a file of their own there."""
        if not self._replace_ours(name, staged):
            self.kept.append(name)
            staged.path.unlink()

    def publish(self, name: str, staged: Staged) -> None:
        """Write a summary of the run. It must be current, so a copy that the user has edited is set aside."""
        self.refuse_strangers([name])
        try:
            if not self._replace_ours(name, staged):
                aside = self._free_name(name, "edited", lambda other: not (self.path / other).exists())
                (self.path / name).rename(self.path / aside)
                say(f"{name} was changed outside this program. That copy is now {aside}.")
                self._replace_ours(name, staged)
            self.locked.pop(name, None)
        except PermissionError:  # Windows, while Excel has the file open
            self.locked[name] = self._free_name(name, "new", self._is_free)
            self._replace_ours(self.locked[name], staged)

    def sweep(self, summaries: Collection[str]) -> None:
        """Delete what we wrote, is unchanged, and belongs neither to a current row nor to `summaries`."""
        items = [item for entry in self.journal.files.values() for item in entry["items"].values()]
        current = {*summaries, *self.locked.values(), *(name for item in items for name in item["outputs"])}
        self.discard(self.journal.written.keys() - current)
        needed = {item["arrays"] for item in items}
        for path in self.arrays.iterdir():
            if path.name not in needed:
                with suppress(OSError):
                    path.unlink()

    def discard(self, names: Iterable[str]) -> None:
        """Delete those of these outputs that we wrote and that are unchanged."""
        for name in self.journal.written.keys() & names:
            with suppress(OSError):  # open elsewhere: a later run deletes it
                if self._is_free(name):
                    (self.path / name).unlink(missing_ok=True)
                    del self.journal.written[name]
                    for parent in Path(name).parents[:-1]:
                        (self.path / parent).rmdir()  # stops at the first that is not empty

    def _is_free(self, name: str) -> bool:
        return self._ours(name, self.path / name) is not None

    def _ours(self, name: str, path: Path) -> list[str] | None:
        """[checksum] of our file there, [] if there is no file, and None if it is someone else's."""
        if not path.exists():
            return []
        known = self.journal.written.get(name)
        return [found] if known and path.is_file() and (found := checksum(path)) in known else None

    def _replace_ours(self, name: str, staged: Staged) -> bool:
        path = self.path / name
        if (old := self._ours(name, path)) is None:
            return False
        # Noted before the move, and beside the old checksum, so that the file is ours wherever a kill falls.
        self.journal.put("written", name, value=[*old, staged.checksum])
        try:
            staged.path.replace(path)
        except FileNotFoundError:
            path.parent.mkdir(parents=True, exist_ok=True)
            staged.path.replace(path)
        return True

    @staticmethod
    def _free_name(name: str, mark: str, is_free: Callable[[str], bool]) -> str:
        path = Path(name)
        marks = itertools.chain([mark], (f"{mark}-{number}" for number in itertools.count(2)))
        return next(filter(is_free, (f"{path.stem}.{mark}{path.suffix}" for mark in marks)))


@contextmanager
def open_results(path: Path) -> Iterator[ResultsFolder]:
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file. --out takes a folder.")
    (path / STATE).mkdir(parents=True, exist_ok=True)
    with _lock(path):
        folder = ResultsFolder(path)
        shutil.rmtree(folder.staging, ignore_errors=True)  # left by a killed run
        folder.staging.mkdir(exist_ok=True)
        folder.arrays.mkdir(exist_ok=True)
        try:
            with closing(folder.journal):
                yield folder
        finally:
            shutil.rmtree(folder.staging, ignore_errors=True)


def _lock(path: Path) -> AcquireReturnProxy:
    busy = f"{path} is in use by another run. Wait for it, or choose another --out."
    try:
        return FileLock(path / STATE / "lock").acquire(blocking=False)
    except Timeout:
        raise InputError(busy) from None
    except (OSError, NotImplementedError):  # network file systems may have no locks; a file stands for one
        marker = path / STATE / "in-use"
    try:
        return SoftFileLock(marker).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{busy} If that run was killed, delete {marker}.") from None
