"""Writing that may fail midway, as on a full disk."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from cellcore.errors import InputError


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


def stage(staging: Path, content: bytes | Callable[[Path], None], suffix: str) -> Path:
    """Write a file where nobody looks, to be moved into place when it is whole."""
    path = staging / f"{uuid.uuid4().hex}{suffix}"
    with writing(staging):
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            content(path)
    return path
