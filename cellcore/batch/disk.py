"""Writing that may fail midway, as on a full disk."""

import hashlib
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cellcore.errors import InputError

CHECKSUM_DIGITS = 16

Content = bytes | Callable[[Path], None]  # of a file, or a function that writes it to the path given


class Staged(NamedTuple):
    path: Path
    checksum: str


class CannotWrite(InputError):
    """No fault of any image, so it stops the run and makes no failed row."""


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:  # of any kind, since NumPy reports a full disk without its error number
        raise CannotWrite(
            f"Cannot write in {folder} ({error.strerror or error}). "
            "If the disk is full, make room. Then run the same command to go on."
        ) from error


def stage(staging: Path, content: Content, suffix: str = "") -> Staged:
    """Write a file where nobody looks, to be moved into place when it is whole."""
    path = new_path(staging, suffix)
    with writing(staging):
        if isinstance(content, bytes):
            path.write_bytes(content)
            return Staged(path, hashlib.sha256(content).hexdigest()[:CHECKSUM_DIGITS])
        content(path)
        return Staged(path, checksum(path))


def stage_all(staging: Path, files: Mapping[str, Content]) -> dict[str, Staged]:
    return {name: stage(staging, content, Path(name).suffix) for name, content in files.items()}


def new_path(staging: Path, suffix: str = "") -> Path:
    return staging / f"{uuid.uuid4().hex}{suffix}"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:CHECKSUM_DIGITS]
