"""Finding image files in folders, and naming them in outputs."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images.arrange import safe_name
from cellcore.images.fields import join_fields
from cellcore.images.formats import FORMAT_NAMES, UNREAD_SUFFIXES, is_image_name
from cellcore.images.image import Image
from cellcore.images.source import Source

CHECK_PICTURE = ".check.png"  # how the pictures that `sau-net check` draws end
_OUTPUT_FOLDERS = {"points", "density", "overlay", "masks", "outlines"}
_SYSTEM_FOLDERS = {"__MACOSX", "$RECYCLE.BIN", "@eaDir", "System Volume Information", "lost+found"}


def find_images(
    paths: Sequence[Path],
    exclude: Sequence[Path] = (),
    *,
    pattern: str | None = None,
    join_channels: bool = False,
) -> list[Source]:
    """`find_files`, gathered into fields by `join_fields`."""
    return join_fields(find_files(paths, exclude), pattern, join_channels=join_channels)


def find_files(paths: Sequence[Path], exclude: Sequence[Path] = ()) -> list[Source]:
    """The files in `paths`, and the images at any depth in its folders, sorted by name."""
    found: set[Path] = set()
    for path in paths:
        check_exists(path)
        found.update(_images_in(_absolute(path), exclude) if is_folder(path) else [_absolute(path)])
    if not found:
        raise InputError(f"No images in {', '.join(map(str, paths))}. The formats read are {FORMAT_NAMES}.")
    root = input_root(paths)
    return sorted((Source(path, _name(path, root)) for path in found), key=lambda source: source.name)


def check_exists(path: Path) -> None:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the spelling, and quote a name with spaces.")


def input_root(paths: Sequence[Path]) -> Path | None:
    """The folder that sources' names start from. None where `paths` lie on different Windows drives."""
    folders = [path if is_folder(path) else path.parent for path in map(_absolute, paths)]
    return Path(os.path.commonpath(folders)) if len({folder.drive for folder in folders}) == 1 else None


def item_name(source: Source, image: Image) -> str:
    """The `<file>` of output names, such as `day1/a.nd2_B02_t003`."""
    return source.name + item_suffix(image.scene, image.time)


def item_suffix(scene: str | None, time: int | None) -> str:
    return (f"_{safe_name(scene)}" if scene else "") + (f"_t{time:03d}" if time else "")


def is_folder(path: Path) -> bool:
    """An OME-Zarr is a directory too, but stands for a file."""
    return path.is_dir() and path.suffix.lower() != ".zarr"


def is_results_folder(folder: Path) -> bool:
    return _holds(folder / "run.json", b'"fingerprint"')


def walk(folder: Path, exclude: Sequence[Path] = ()) -> Iterator[Path]:
    """Every file below `folder`, apart from hidden ones, our own outputs and what is in `exclude`."""
    seen = {path.resolve() for path in exclude} | {folder.resolve()}  # also ends loops of links
    pending = [folder]
    while pending:
        here = pending.pop()
        with os.scandir(here) as listing:
            entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
        # Only the outputs in a results folder are skipped: it may hold the user's images too.
        outputs = _OUTPUT_FOLDERS if is_results_folder(here) else set()
        for entry in entries:
            path = here / entry.name
            if entry.name.startswith((".", "~$")) or entry.name in _SYSTEM_FOLDERS:
                continue
            if not (entry.is_dir() and is_folder(path)):
                if not entry.name.endswith(CHECK_PICTURE):
                    yield path
            elif not (entry.name in outputs or _is_model_or_logs(path) or path.resolve() in seen):
                seen.add(path.resolve())
                pending.append(path)


def _images_in(folder: Path, exclude: Sequence[Path]) -> list[Path]:
    """Also those that cannot be read, unless an export of the same name lies beside them."""
    files = list(walk(folder, exclude))
    images = [file for file in files if is_image_name(file.name)]
    unread = {file for file in files if file.name.lower().endswith(UNREAD_SUFFIXES)}
    names = {(image.parent, image.stem.removesuffix(".ome")) for image in images}
    exported = {file for file in unread if names & {(file.parent, file.stem), (file.parent, file.name)}}
    if exported:
        say(f"Left out {len(exported)} file(s) for their exports of the same name, such as {min(exported)}.")
    return [*images, *unread - exported]


def _is_model_or_logs(folder: Path) -> bool:
    return folder.name.endswith("-logs") or _holds(folder / "model.json", b'"sau-mil-net"')


def _holds(path: Path, mark: bytes) -> bool:
    """Other programs write files of these names too."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark in file.read(4096)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links keep their names)


def _name(path: Path, root: Path | None) -> str:
    return path.relative_to(root).as_posix() if root else path.as_posix().replace(":", "").lstrip("/")
