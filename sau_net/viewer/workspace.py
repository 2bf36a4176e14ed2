"""The folder that keeps a user's work on one folder of images."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from cellcore.annotations import encode_outlines, encode_points, read_dots
from cellcore.annotations.formats import read_drawing
from cellcore.images.reading import explaining
from sau_net import Dots, Image, InputError
from sau_net.viewer.marks import Box, Marks, box_round, classed, corners_of

SUFFIX = ".geojson"  # unlike a table, it leaves no doubt about the unit or the order of x and y


class MarkerLevel(BaseModel, frozen=True):
    level: float
    ring: bool = False


class Settings(BaseModel):
    channel: str | None = None
    project: str | None = None
    classes: list[str] = []
    markers: dict[str, MarkerLevel] = {}


class Workspace:
    """Nothing is made on disk until there is something to keep."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.dots, self.regions = path / "dots", path / "regions"
        self.corrected = path / "corrected"  # a copy of the dots that cover whole images
        self.unboxed = path / "unboxed"  # training would take an image without boxes as dotted all over
        self.model, self.results = path / "model", path / "results"
        self._settings = path / "settings.json"

    def read_settings(self) -> Settings:
        if not self._settings.exists():
            return Settings()
        with explaining(self._settings):
            return Settings.model_validate_json(self._settings.read_bytes())

    def write_settings(self, settings: Settings) -> None:
        self._replace({self._settings: settings.model_dump_json(indent=1).encode()})

    def marked(self) -> set[str]:
        """The names of the images that have dots or boxes."""
        files = (
            (folder, file) for folder in (self.dots, self.unboxed) for file in folder.rglob(f"*{SUFFIX}")
        )
        return {file.relative_to(folder).as_posix().removesuffix(SUFFIX) for folder, file in files}

    def read_marks(self, name: str, image: Image, label: str) -> Marks:
        """Dots that another program saved without a class get `label`."""
        dots, regions, unboxed = (self._file(part, name) for part in (self.dots, self.regions, self.unboxed))
        boxes = _read_boxes(regions, image) if dots.exists() and regions.exists() else ()
        found = [read_dots(path, image, partial=True) for path in (dots, unboxed) if path.exists()]
        own = found[0] if found else Dots(np.empty((0, len(image.shape))))
        return Marks(image.shape, boxes, classed(own, label))

    def write_marks(self, name: str, image: Image, marks: Marks) -> None:
        """In an order that never leaves dots without their boxes."""
        dots = encode_points(marks.dots, "qupath", time=image.time)[1]
        files: dict[Path, bytes | None]
        if marks.boxes:
            names = [f"box {number + 1}" for number in range(len(marks.boxes))]
            boxes = encode_outlines(list(map(corners_of, marks.boxes)), names, "qupath", time=image.time)[1]
            files = {self.regions: boxes, self.dots: dots, self.unboxed: None}
        else:
            files = {
                self.unboxed: dots if len(marks.dots.points) else None,
                self.dots: None,
                self.regions: None,
            }
        files[self.corrected] = dots if marks.is_whole else None
        self._replace({self._file(folder, name): content for folder, content in files.items()})

    def _file(self, folder: Path, name: str) -> Path:
        return folder / f"{name}{SUFFIX}"

    def _replace(self, files: dict[Path, bytes | None]) -> None:
        """None removes a file. All are on the disk before the first takes its place."""
        drafts = {path: path.with_name(f".{path.name}.{os.getpid()}") for path in files}
        try:
            for path, content in files.items():
                if content is not None:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    with drafts[path].open("wb") as draft:
                        draft.write(content)
                        draft.flush()
                        os.fsync(draft.fileno())
            for path, content in files.items():
                if content is None:
                    path.unlink(missing_ok=True)
                else:
                    drafts[path].replace(path)
        except OSError as error:
            raise InputError(
                f"Your last change is not saved: {self.path} cannot be written ({error.strerror or error}). "
                "Make room or reconnect the disk, and your next change in this image saves it all."
            ) from error


def default_folder(images: Path, ending: str) -> Path:
    """Beside the folder of images or, where nothing can be written there, in the home folder."""
    beside = images.parent / f"{images.name}{ending}"
    mark = hashlib.sha256(os.fsencode(images.resolve())).hexdigest()[:8]
    at_home = Path.home() / "sau-net" / f"{images.name}-{mark}{ending}"
    if at_home.exists():
        return at_home
    with suppress(OSError):  # only trying tells: permissions do not, on a network drive
        probe = (beside if beside.exists() else images.parent) / f".sau-net-{os.getpid()}"
        probe.mkdir()
        probe.rmdir()
        return beside
    return at_home


def _read_boxes(path: Path, image: Image) -> tuple[Box, ...]:
    with explaining(path):
        rings = [ring for area in read_drawing(path).areas for ring in area.rings]
        if not all(((ring == ring.min(axis=0)) | (ring == ring.max(axis=0))).all() for ring in rings):
            raise InputError("it holds a shape that is not an upright box. Use it with sau-net train.")
    return tuple(filter(None, (box_round(ring, image.shape) for ring in rings)))
