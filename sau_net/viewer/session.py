"""All that the window does, without the window: opening images, keeping marks, teaching and counting."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from unicodedata import normalize

import numpy as np

import sau_net
from cellcore.images import Reader, ReadOptions, find_images, item_name
from cellcore.images.finding import input_root, item_suffix
from sau_net import Dots, Image, InputError, Progress, Result
from sau_net.viewer.doubt import least_sure
from sau_net.viewer.marks import Marks, classed, joined
from sau_net.viewer.workspace import MarkerLevel, Workspace, default_folder

OnProgress = Callable[[Progress], object]

FIRST_CLASS = "cell"
SEARCHED = 6  # files, for the next place to check
USUAL_CELL_PX = 12.0  # sizes the dots of an image that could not be counted


@dataclass(frozen=True, eq=False)
class Page:
    """One image with its count and its marks."""

    file: int
    item: int  # its scene and time point
    items: int  # in its file
    name: str
    image: Image
    marks: Marks
    proposed: Dots  # the model's points, each with a class
    result: Result | None
    note: str  # the count's, or why there is none

    @property
    def cell_size(self) -> np.ndarray:
        return self.result.cell_size_px if self.result else np.full(len(self.image.shape), USUAL_CELL_PX)

    @cached_property
    def remaining(self) -> Dots:
        return self.marks.remaining(self.proposed, self.cell_size)

    @cached_property
    def cells(self) -> Dots:
        """The user's dots, and the model's points elsewhere."""
        return joined(self.marks.dots, self.remaining)

    @cached_property
    def measured(self) -> Result | None:
        """With the outlines and intensities of `cells`, whose classes the model may not know yet."""
        if self.result is None:
            return None
        return self.result.corrected(
            classed(Dots(self.cells.points), next(iter(self.result.class_counts), ""))
        )


class Session:
    """Slow methods take `progress`, and may run on another thread. An exception from it stops them."""

    def __init__(
        self,
        paths: Sequence[Path],
        model: str | None = None,
        *,
        folder: Path | None = None,
        read: ReadOptions = ReadOptions(),  # noqa: B008 (it is frozen)
        pattern: str | None = None,
    ) -> None:
        """Without a `model`, it takes the one that was last taught on these images, or the usual one."""
        self.paths, self._read, self._pattern = [path.absolute() for path in paths], read, pattern
        self.sources = find_images(paths, pattern=pattern, join_channels=True)
        chosen = sau_net.load(model) if model else None
        # Dots in stacks and dots in their projections are no use to each other.
        ending = "-sau-net-3d" if chosen and chosen.card.axes == 3 else "-sau-net"
        root = input_root(paths) or self.sources[0].path.parent
        self.workspace = Workspace(folder.absolute() if folder else default_folder(root, ending))
        self.settings = self.workspace.read_settings()
        self.settings.channel = read.channel or self.settings.channel
        self.model = model or (self.taught_model or sau_net.BUNDLED[0])
        self.counter = chosen or sau_net.load(self.model)
        self._learner: sau_net.Learner | None = None
        self._given_folder = folder

    def with_model(self, model: str) -> "Session":
        return Session(self.paths, model, folder=self._given_folder, read=self._read, pattern=self._pattern)

    @property
    def taught_model(self) -> str | None:
        return str(self.workspace.model) if self.workspace.model.exists() else None

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys([*self.settings.classes, *self.counter.classes])) or [FIRST_CLASS]

    def open(self, file: int, item: int = 0, progress: OnProgress | None = None) -> Page:
        """Read and count an image. An `item` of -1 is the file's last."""
        reader = self._reader(file)
        item = range(len(reader.items))[item]
        image = self._image(reader, item)
        name = item_name(reader.source, image)
        marks = self.marks_of(name, image)
        try:
            result = self.counter.count(image, progress=progress)
            proposed, note = classed(result.dots, self.classes[0]), result.note
        except InputError as error:  # she can still look at it, and dot it
            result, proposed, note = None, Dots(marks.dots.points[:0], ()), f"Not counted: {error}"
        return Page(file, item, len(reader.items), name, image, marks, proposed, result, note)

    def counts_together(self, image: Image) -> bool:
        """Whether the model can take all of the image's channels at once."""
        card = self.counter.card
        return image.colour or (card.channels > 1 and not card.also_grey)

    def marks_of(self, name: str, image: Image) -> Marks:
        return self.workspace.read_marks(name, image, self.classes[0])

    def save(self, page: Page) -> None:
        self.workspace.write_marks(page.name, page.image, page.marks)
        self.workspace.write_settings(self.settings)

    def choose_channel(self, channel: str | None) -> None:
        self.settings.channel, self._read, self._learner = channel, replace(self._read, channel=None), None
        self.workspace.write_settings(self.settings)

    def set_markers(self, markers: dict[str, MarkerLevel]) -> None:
        if markers != self.settings.markers:
            self.settings.markers = markers
            self.workspace.write_settings(self.settings)

    def add_class(self, name: str) -> str:
        """Returns the name as it is kept."""
        name = self._new_class(name)
        self.settings.classes = [*self.classes, name]
        self.workspace.write_settings(self.settings)
        return name

    def rename_class(self, old: str, name: str) -> str:
        """In every image."""
        name = self._new_class(name)
        for image_name, image, marks in list(self._marked()):
            labels = tuple(name if label == old else label for label in marks.dots.classes or ())
            self.workspace.write_marks(image_name, image, marks.with_dots(Dots(marks.dots.points, labels)))
        self.settings.classes = [name if label == old else label for label in self.classes]
        self.workspace.write_settings(self.settings)
        return name

    def teach(self, progress: OnProgress | None = None) -> str:
        """Learn from the boxes of all images, and keep the model. Returns what there is to say."""
        boxed = [(image, marks) for _, image, marks in self._marked() if marks.boxes]
        dots = sum(int(marks.in_boxes(marks.dots.points).sum()) for _, marks in boxed)
        if not dots:
            raise InputError(
                "There is nothing to learn from yet. Draw a box round some cells, and dot each one."
            )
        self._learner = self._learner or sau_net.Learner(
            None if self.model in sau_net.BUNDLED else self.counter
        )
        counter = self._learner.update(
            [image for image, _ in boxed],
            [marks.dots for _, marks in boxed],
            [marks.boxes for _, marks in boxed],
            forget=True,
            progress=progress,
        )
        counter.save(self.workspace.model, overwrite=True)
        self.counter, self.model = counter, str(self.workspace.model)
        said = f"Learnt from {dots} dot(s) in {sum(len(marks.boxes) for _, marks in boxed)} box(es)."
        if missed := ", ".join(counter.card.unlearnt):
            return f"{said} It still misses your own dots ({missed}): see that each cell in a box has one."
        return f"{said} Where it is still wrong, draw another box."

    def next_place(
        self, side: int, progress: OnProgress, seed: int | None = None
    ) -> tuple[int, int, np.ndarray]:
        """The file, item and (y, x) of the box of this `side` that is least sure, among a few images."""
        rng, found = np.random.default_rng(seed), []
        files = rng.permutation(len(self.sources))[:SEARCHED].tolist()
        for done, file in enumerate(files):
            progress(Progress("Searching", done, len(files)))
            with suppress(InputError):  # stepping to such an image says what is wrong with it
                reader = self._reader(file)
                image = self._image(reader, item := int(rng.integers(len(reader.items))))
                boxes = self.marks_of(item_name(reader.source, image), image).boxes
                found.append((*least_sure(self.counter, image, boxes, side, rng), file, item))
        if not (free := [entry for entry in found if entry[0] >= 0]):
            raise InputError("The images that were searched have no place left to check.")
        _, place, file, item = max(free, key=lambda entry: entry[0])
        return file, item, place

    def count_folder(self, progress: OnProgress | None = None) -> int:
        """Returns the exit status that `sau-net count` would have."""
        markers, corrected = self.settings.markers, self.workspace.corrected
        levels = {name: f"{name}:{marker.level:.15g}" for name, marker in markers.items()}
        return sau_net.count_folder(
            self.paths,
            self.workspace.results,
            model=self.model,
            save="cells",
            positive=[levels[name] for name in markers if not markers[name].ring],
            ring=[levels[name] for name in markers if markers[name].ring],
            corrected=corrected if corrected.exists() else None,
            pattern=self._pattern,
            axes=self._read.axes,
            channel=self.settings.channel,
            project=self._project,
            pixel_size=self._read.pixel_size,
            overwrite=True,
            progress=progress,
        )

    @property
    def _project(self) -> str | None:
        return self.settings.project if self.counter.card.axes == 2 else None

    def _reader(self, file: int) -> Reader:
        return Reader(
            self.sources[file], replace(self._read, channel=self.settings.channel, project=self._project)
        )

    def _image(self, reader: Reader, item: int) -> Image:
        """Where `sau-net count` would ask for --project or --channel, it chooses; the window shows that."""
        image = reader.read(item)
        if len(image.shape) > self.counter.card.axes:
            self.settings.project = "max"
        if image.channels > 1 and not self.counts_together(image):
            self.settings.channel = "1"
            image = image.with_channel(1)
        image = sau_net.read_image(image, project=self._project)
        return replace(image, read_channel=image.read_channel and cache(image.read_channel))

    def _marked(self) -> Iterator[tuple[str, Image, Marks]]:
        names = self.workspace.marked()
        for file, source in enumerate(self.sources):
            if any(name.startswith(source.name) for name in names):
                reader = self._reader(file)
                for item, entry in enumerate(reader.items):
                    if (name := source.name + item_suffix(entry.scene, entry.time)) in names:
                        image = self._image(reader, item)
                        yield name, image, self.marks_of(name, image)

    def _new_class(self, name: str) -> str:
        name = normalize("NFC", " ".join(name.split()))  # as it will be read back
        if not name or name.casefold() in map(str.casefold, self.classes):
            raise InputError(f"Give the class a new name. There are already: {', '.join(self.classes)}.")
        return name
