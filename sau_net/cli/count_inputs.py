"""The files that are read beside the images: their regions, and dots that a user corrected."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from cellcore.annotations import Companions, Dots, Regions, read_dots, read_regions
from cellcore.annotations.companions import Kind
from cellcore.annotations.dots import covers
from cellcore.errors import InputError
from cellcore.images import Image, Source, find_files, item_name
from sau_net.cli.count_options import CountOptions


class Annotations:
    def __init__(self, options: CountOptions) -> None:
        self._regions = _companions(options.regions, "regions", options.paths) if options.regions else None
        self._dots = _companions(options.corrected, "dots", options.paths) if options.corrected else None
        self._owners = _owners(self._dots, options.paths) if self._dots else {}

    def related(self, source: Source) -> set[Path]:
        """Every file that may be read for `source`."""
        folders = filter(None, (self._regions, self._dots))
        return {path for found in folders for f in source.files for path in found.related(f.name, f.path)}

    def regions(self, image: Image) -> Regions | None:
        if not (self._regions and image.source):
            return None
        if path := self._regions.find_for(image.source, image):
            return read_regions(path, image)
        raise InputError(
            f"{self._regions.path} has no regions for it. Save them under the image's name and subfolder."
        )

    def correction(self, image: Image) -> tuple[Path, Dots] | None:
        source = image.source
        if not (self._dots and source and (path := self._dots.find_for(source, image))):
            return None
        if path in self._owners:  # it is named after the whole file, not after a scene or time point
            if self._owners[path] not in source.names:
                return None
            name = item_name(source, image)
            if not (fits := name == source.name or covers(path, image)):
                if fits is None:
                    raise InputError(
                        f"{path.name} does not say which scene or time point it corrects. "
                        f"Save one file for each, such as {name}{path.suffix}."
                    )
                return None
        return path, read_dots(path, image)

    def unused_corrections(self, used: Iterable[str]) -> list[Path]:
        return sorted(self._dots.files - set(map(Path, used))) if self._dots else []


def _companions(folder: Path, kind: Kind, paths: Sequence[Path]) -> Companions:
    """Where they lie beside the images, an image must not pass for its own label image."""
    beside = [path for path in paths if path.resolve().is_relative_to(folder)]
    return Companions(folder, kind, [file.path for file in find_files(beside)] if beside else [])


def _owners(dots: Companions, paths: Sequence[Path]) -> dict[Path, str]:
    """The one image file that each dots file is named after."""
    claims = defaultdict(list)
    for file in find_files(paths):
        for distance, path in dots.matches(file.name, file.path):
            claims[path].append((distance, file.name))
    owners = {}
    for path, own in claims.items():
        (distance, owners[path]), *others = sorted(own)
        if others and others[0][0] == distance:
            raise InputError(
                f"{path} could correct {owners[path]} or {others[0][1]}. Give it the image's whole name and "
                f"subfolder, such as {owners[path]}{path.suffix}."
            )
    return owners
