"""Finding the file that belongs to an image, by name and never by sort order."""

import re
import unicodedata
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath
from typing import Literal, NamedTuple

from cellcore.annotations.formats import MODULES
from cellcore.errors import InputError
from cellcore.images import Image, Source, item_name
from cellcore.images.finding import check_exists, is_folder, is_results_folder, walk
from cellcore.images.formats import BY_SUFFIX, UNREAD_SUFFIXES, is_image_name

Kind = Literal["dots", "regions", "masks"]

_COMPANION_WORDS = (
    r"cellcounter|(?:cp_)?masks?|dots?|points?|markers?|labels?|annotations?|anno|results|roiset|rois?"
    r"|regions?|outlines?|segmentation|seg|gt|napari"
)
# Dots and regions may share a folder. Then these marks tell them apart.
_KIND_WORDS = (
    ("regions", re.compile(r"(?<![a-z])regions?(?![a-z])")),
    ("dots", re.compile(r"(?<![a-z])(?:dots?|points?|markers?|cellcounter)(?![a-z])")),
)
_IMAGE_WORDS = r"cells?|images?|imgs?|raw"
_IMAGE_SUFFIX = re.compile(rf"(?:{'|'.join(map(re.escape, BY_SUFFIX))})(?=$|_)", re.IGNORECASE)
_ROLE_FOLDER = re.compile(f"{_COMPANION_WORDS}|{_IMAGE_WORDS}")


class Match(NamedTuple):
    distance: tuple[int, int]  # how far the folder, then the name, is from the image's own
    path: Path


class _Entry(NamedTuple):
    path: Path
    folders: tuple[str, ...]
    says_regions: bool


class Companions:
    """The annotation files in a folder, or one file that serves every image.

    `images` matters where they share the folder: an image is not its own mask.
    """

    def __init__(self, path: Path, kind: Kind = "regions", images: Collection[Path] = ()) -> None:
        self.path, self.kind = Path(path), kind
        check_exists(self.path)
        self.single = not is_folder(self.path)
        self._entries: dict[str, list[_Entry]] = defaultdict(list)
        self.files: set[Path] = set()
        if not self.single:
            outputs = self.path / ("points" if kind == "dots" else "masks")
            is_ours = is_results_folder(self.path) and outputs.is_dir()
            self._index(outputs if is_ours else self.path, {image.resolve() for image in images})
        self._keys = sorted(self._entries)

    def find(self, name: str, image: Path | None = None) -> Path | None:
        """As `matches`, for a `file` or an `item_name`. A scene or time point falls back on its file."""
        paths = [match.path for match in self.matches(name, image) or self.matches(file_name_of(name), image)]
        if len(paths) > 1:
            raise InputError(f"{name}: both {paths[0]} and {paths[1]} belong to it. Move one away.")
        return paths[0] if paths else None

    def find_for(self, source: Source, image: Image) -> Path | None:
        """As `find`, through the name of any of the field's files."""
        paths = sorted({path for f in source.files if (path := self.find(item_name(f, image), f.path))})
        if len(paths) > 1:
            raise InputError(f"{source.name}: both {paths[0]} and {paths[1]} belong to it. Move one away.")
        return paths[0] if paths else None

    def matches(self, name: str, image: Path | None = None) -> list[Match]:
        """The files that fit `name` best. There are several only if they fit equally.

        With the `image`'s path, folders above `name` are compared too.
        """
        if self.single:
            return [Match((0, 0), self.path)]
        ranks: dict[Path, tuple[int, int, bool]] = {}
        for key, loose in _image_keys(name).items():
            for entry in self._near(key, name, image):
                rank = (abs(len(_folders(name)) - len(entry.folders)), loose, not entry.says_regions)
                ranks[entry.path] = min(rank, ranks.get(entry.path, rank))
        best = min(ranks.values(), default=(0, 0, False))
        return [Match((min(best[0], 1), best[1]), path) for path in sorted(ranks) if ranks[path] == best]

    def related(self, file: str, image: Path | None = None) -> set[Path]:
        """Every file that fits `file`, or may fit one of its scenes or time points."""
        if self.single:
            return {self.path}
        base = _plain(PurePosixPath(file).name)
        longer = self._keys[bisect(self._keys, f"{base}_") : bisect(self._keys, f"{base}`")]  # ` follows _
        return {entry.path for key in [*_image_keys(file), *longer] for entry in self._near(key, file, image)}

    def _index(self, folder: Path, images: set[Path]) -> None:
        for file in walk(folder):
            if not _is_of_kind(file.name.lower(), self.kind):
                continue
            below = PurePosixPath(_plain(file.relative_to(folder).as_posix()))
            stem = below.stem.removesuffix(".ome")
            keys = set(_without(_COMPANION_WORDS, stem))
            keys |= {key for once in keys for key in _without(_COMPANION_WORDS, once)}
            roles = [part for part in below.parts[:-1] if re.fullmatch(_COMPANION_WORDS, part)]
            if roles or not images or file.resolve() not in images:
                keys.add(stem)
            marked = " ".join([*roles, stem])
            for key in keys:
                said = {
                    kind
                    for kind, words in _KIND_WORDS
                    if len(words.findall(marked)) > len(words.findall(key))
                }
                if not said or self.kind in said:
                    self._entries[key].append(_Entry(file, _folders(str(below)), "regions" in said))
                    self.files.add(file)

    def _near(self, key: str, name: str, image: Path | None) -> Iterator[_Entry]:
        """Entries whose folders agree with the image's, as far up as both go."""
        for entry in self._entries.get(key, ()):
            own = _folders(image.as_posix() if image else name)
            if all(a == b for a, b in zip(reversed(own), reversed(entry.folders), strict=False)):
                yield entry


def _image_keys(name: str) -> dict[str, int]:
    """What an image's companions may be called, less their marks, and whether that is a loose fit."""
    base = _plain(PurePosixPath(name).name)
    if not base.endswith((*BY_SUFFIX, *UNREAD_SUFFIXES)):  # a scene or time point goes by its whole name
        return {base: 0}
    stem = base.rpartition(".")[0].removesuffix(".ome")
    # a.tif.csv and a.csv may each be the one meant, so neither wins.
    return dict.fromkeys(_without(_IMAGE_WORDS, stem), 1) | {base: 0, stem: 0}


def file_name_of(name: str) -> str:
    """An `item_name` without its scene and time."""
    folder, slash, base = name.rpartition("/")
    ends = [found.end() for found in _IMAGE_SUFFIX.finditer(base)]
    return folder + slash + base[: ends[-1]] if ends else name


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()  # macOS stores accents apart from their letters


def _without(words: str, stem: str) -> list[str]:
    """`stem` less one of `words`, in each way: a_dots_1 gives a_1, and 001dots gives 001."""
    keys = []
    for found in re.finditer(f"(?<![a-z])(?:{words})(?![a-z])", stem):
        before, after = stem[: found.start()], stem[found.end() :]
        keys += [before.rstrip("_-. ") + after, before + after.lstrip("_-. ")]
    return [key for key in keys if key]


def _folders(name: str) -> tuple[str, ...]:
    """Folders such as images/ and masks/ say what a file is, and not which."""
    return tuple(part for part in PurePosixPath(_plain(name)).parts[:-1] if not _ROLE_FOLDER.fullmatch(part))


def _is_of_kind(name: str, kind: Kind) -> bool:
    module = MODULES.get(PurePosixPath(name).suffix)
    readable = {"dots": MODULES.values(), "regions": ("imagej", "geojson"), "masks": ()}[kind]
    return is_image_name(name) or module in readable
