"""Telling images from the annotations beside them, and giving each dots file to one image."""

from collections.abc import Sequence
from pathlib import Path

from cellcore.annotations.companions import Companions
from cellcore.annotations.dots import covers
from cellcore.annotations.formats import read_drawing
from cellcore.errors import InputError
from cellcore.images import Image, Source, find_files, item_name, join_fields
from cellcore.images.finding import is_folder
from cellcore.images.formats import is_image_name


class Pairing:
    def __init__(
        self,
        images: Sequence[Path],
        dots: Path,
        regions: Path | None = None,
        *,
        pattern: str | None = None,
        join_channels: bool = False,
    ) -> None:
        annotations = [path for path in (dots, regions) if path]
        given = {path.resolve() for path in annotations}
        found = [s for s in find_files(images, exclude=annotations) if s.path.resolve() not in given]
        paths = [source.path for source in found]
        self.dots = Companions(dots, "dots", paths)
        self.regions = Companions(regions, "regions", paths) if regions else None

        # In a shared folder, a picture that belongs to another is not an image itself.
        folders = [c for c in (self.dots, self.regions) if c and not c.single]
        belonging = {path.resolve() for c in folders for s in found for path in c.related(s.name, s.path)}
        files = [file for file in found if file.path.resolve() not in belonging]
        self.sources = join_fields(files, pattern, join_channels=join_channels)
        if not self.sources:
            raise InputError(f"No images beside the dots in {', '.join(map(str, images))}.")
        if self.dots.single and len(self.sources) > 1:
            raise InputError(
                f"{dots} is one file, and there are {len(self.sources)} images. Give its folder."
            )

        self._complete = all(map(is_folder, images))  # otherwise the user has picked some images
        self._nearest: dict[Path, tuple[int, ...]] = {}
        for file in files:
            for distance, path in self.dots.matches(file.name, file.path):
                self._nearest[path] = min(distance, self._nearest.get(path, distance))
        self._owners: dict[Path, Source] = {}

    def may_have_dots(self, source: Source) -> bool:
        return any(self.dots.related(file.name, file.path) for file in source.files)

    def dots_files(self, source: Source, image: Image) -> list[Path]:
        """The files that fit this scene and time point. There are several only if they fit equally."""
        name = item_name(source, image)
        own, shared = [], []
        for file in source.files:
            if name != source.name and not self.dots.single:
                own += self.dots.matches(item_name(file, image), file.path)
            shared += [
                m for m in self.dots.matches(file.name, file.path) if m.distance == self._nearest[m.path]
            ]
        for _, path in own + shared:
            if (owner := self._owners.setdefault(path, source)) != source:
                raise InputError(
                    f"{path} could belong to {owner.name} or to {source.name}. Give it the image's whole "
                    f"name and folder, such as {name}{path.suffix}."
                )
        if own or name == source.name:
            return sorted({path for _, path in own or shared})
        answers = {path: covers(path, image) for _, path in shared}
        for path, answer in answers.items():
            if answer is None:
                raise InputError(
                    f"{path} does not say which scene or time point of {source.name} it is for. "
                    f"Save one file for each, such as {name}{path.suffix}."
                )
        return [path for path, answer in answers.items() if answer]

    def check_all_used(self) -> None:
        """Call it when every image has been through `dots_files`."""
        if not self._complete:
            return
        used = [*self._owners, *(path for source in self._owners.values() for path in source.paths)]
        if self.regions:
            files = (file for source in self.sources for file in source.files)
            used += [path for file in files for path in self.regions.related(file.name, file.path)]
        accounted = {path.resolve() for path in used}
        pictures_are_dots = any(is_image_name(path.name) for path in self._owners)
        for path in sorted(self.dots.files):
            if path.resolve() in accounted:
                continue
            if pictures_are_dots if is_image_name(path.name) else _holds_dots(path):
                raise InputError(f"{path} has no image. Give it its image's name and subfolder, or move it.")


def _holds_dots(path: Path) -> bool:
    """A plate layout or a note may lie among the dots."""
    try:
        return bool(read_drawing(path).marks)
    except InputError:
        return False
