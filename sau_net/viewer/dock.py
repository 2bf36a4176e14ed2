"""The dock: it joins the controls, the layers and the session."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QSignalBlocker, QUrl
from qtpy.QtGui import QColor, QDesktopServices, QIcon, QPixmap
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog

import sau_net
from sau_net import InputError, Progress, channel_names
from sau_net.viewer.channels import counted_channel, image_layers
from sau_net.viewer.jobs import Lane
from sau_net.viewer.layers import Layers, colour_of
from sau_net.viewer.marks import Marks, corners_of
from sau_net.viewer.panel import SLIDER_STEPS, Panel, offer
from sau_net.viewer.session import OnProgress, Page, Session
from sau_net.viewer.words import CORRECT, COUNTED, DRAW, HINTS, OUTSIDE, count_words
from sau_net.viewer.workspace import MarkerLevel

MOST_OUTLINES = 20_000  # more make panning slow


class Dock(Panel):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__()
        self.layers = Layers(napari_viewer)
        self.session: Session
        self.page: Page | None = None
        self.first_model: str | None = None  # for a folder that is opened here
        self._place, self._tool = (0, 0), DRAW
        self._intensities = np.empty(0)
        self._opening, self._measuring, self._working, self._preparing = Lane(), Lane(), Lane(), Lane()
        self._lanes = (self._opening, self._measuring, self._working)
        self._connect()
        self._enable()
        self.say("Open a folder of images to begin.")

    @property
    def busy(self) -> bool:
        return any(lane.busy for lane in self._lanes)

    def start(self, session: Session, place: tuple[int, int] = (0, 0)) -> None:
        self._show_nothing()
        self.session = session
        self.files.clear()
        self.files.addItems([source.name for source in session.sources])
        self.kept_in.setText(f"Every click is saved in {session.workspace.path}")
        self._tool = DRAW
        self._go(*place, saying=HINTS[DRAW])

    def _connect(self) -> None:
        actions: dict[Any, Callable[[], object]] = {
            self.open_button.clicked: self._ask_folder,
            self.previous.clicked: partial(self._step, -1),
            self.next.clicked: partial(self._step, 1),
            self.files.activated: lambda: self._go(self.files.currentIndex(), 0),
            self.models.activated: self._choose_model,
            self.channels.activated: self._choose_channel,
            **{button.clicked: partial(self._use, tool) for tool, button in self.tools.items()},
            self.whole.clicked: self._box_all,
            self.classes.activated: self._choose_class,
            self.add_class.clicked: self._add_class,
            self.rename_class.clicked: self._rename_class,
            self.teach.clicked: self._teach,
            self.markers.activated: self._choose_marker,
            self.ring.clicked: self._measure,
            self.slider.valueChanged: lambda: self.level.setValue(
                self.slider.value() * self.level.singleStep()
            ),
            self.level.valueChanged: self._set_level,
            self.save_model.clicked: self._save_model,
            self.count_folder.clicked: self._count_folder,
            self.report.clicked: lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._report))),
            self.cancel.clicked: self._cancel,
        }
        for signal, action in actions.items():
            signal.connect(lambda *_, action=action: self._try(action))
        self.layers.boxes_edited.connect(partial(self._try, self._edit_boxes))
        self.layers.dots_edited.connect(partial(self._try, self._edit_dots))
        self.layers.clicked.connect(partial(self._try, self._click))
        for lane in self._lanes:
            lane.failed.connect(partial(self.say, failed=True))
            lane.progressed.connect(self._show_progress)
            lane.busy_changed.connect(self._enable)
            self.destroyed.connect(lane.cancel)
            QApplication.instance().aboutToQuit.connect(lane.cancel)
        self._opening.failed.connect(lambda _: self._show_nothing())

    def _try(self, action: Callable, *arguments: Any) -> None:
        try:
            action(*arguments)
        except (InputError, OSError) as error:
            self.say(str(error), failed=True)

    def _enable(self) -> None:
        has_images, working, page = self.files.count() > 0, self._working.busy, self.page
        self.browsing.setEnabled(has_images)
        for control in (self.open_button, self.models, self.channels, self.rename_class):
            control.setEnabled(not working)
        self.marking.setEnabled(page is not None)
        self.calling.setEnabled(bool(page and page.result))
        for step in (self.teaching, self.finishing):
            step.setEnabled(has_images and not working)
        self.level_row.setVisible(self.markers.currentData() is not None)
        self.report.setVisible(has_images and self._report.exists())
        self.progress_row.setVisible(working or self._opening.busy)
        if self.progress_row.isHidden():
            self.bar.setRange(0, 0)  # it shows only that work goes on, until there are steps to show

    def _show_progress(self, now: Progress) -> None:
        if now.total > 1:
            self.bar.setRange(0, now.total)
            self.bar.setValue(now.done)
            self.bar.setFormat(f"{now.stage} %p%")

    def _cancel(self) -> None:
        (self._working if self._working.busy else self._opening).cancel()
        self.say("Cancelled. Your dots and boxes are kept.")

    # 1. Images and models

    def _ask_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Choose a folder of images"):
            self.start(Session([Path(folder)], self.first_model))

    def _step(self, by: int) -> None:
        (file, item), page = self._place, self.page
        if page and page.file == file and 0 <= item + by < page.items:
            self._go(file, item + by)
        else:
            self._go((file + by) % self.files.count(), min(by, 0))

    def _go(self, file: int, item: int, saying: str | None = None) -> None:
        session, self._place = self.session, (file, item)
        self.files.setCurrentIndex(file)
        self._offer_models()

        def read(progress: OnProgress) -> tuple[Page, list[dict[str, Any]]]:
            page = session.open(file, item, progress)
            return page, image_layers(page.image)

        self._opening.start(read, lambda opened: self._try(self._show, *opened, saying))

    def _show(self, page: Page, images: list[dict[str, Any]], saying: str | None) -> None:
        # She may have gone on clicking while it was counted.
        page = replace(page, marks=self.session.marks_of(page.name, page.image))
        self.page, self._place = page, (page.file, page.item)
        self.layers.show_image(images, page.image.shape)
        self._offer_channels(page)
        self._draw()
        self._use(self._tool)
        self.say(saying or HINTS[self._tool])

    def _show_nothing(self) -> None:
        self.page = None
        self.layers.clear()
        for label in (self.count, self.note, self.share):
            label.clear()

    def _offer_models(self) -> None:
        session = self.session
        models: dict[str | None, str] = {name: name for name in sau_net.BUNDLED}
        models |= {session.model: Path(session.model).name}
        if session.taught_model:
            models[session.taught_model] = "the one that you taught here"
        offer(self.models, models | {None: "from a folder…"}, session.model)

    def _choose_model(self) -> None:
        model = self.models.currentData() or QFileDialog.getExistingDirectory(self, "Choose a model's folder")
        self._offer_models()  # it shows the old one until the new one has loaded
        if model:
            self.start(self.session.with_model(model), self._place)

    def _offer_channels(self, page: Page) -> None:
        whole, settings = page.image.all_channels(), self.session.settings
        names: dict[str | None, str] = {name: f"channel {name}" for name in channel_names(whole)}
        together = whole.colour or self.session.counter.card.channels > 1
        channels = ({None: "all channels"} if together else {}) | names
        chosen = counted_channel(page.image, settings.channel)
        offer(self.channels, channels, chosen if chosen in channels else next(iter(channels)))
        self.channel_row.setVisible(whole.channels > 1)

        markers = {None: "no markers", **names, **({"DAB": "DAB, the brown stain"} if whole.colour else {})}
        wanted = [self.markers.currentData(), *settings.markers]
        chosen = next((name for name in wanted if name in settings.markers and name in markers), None)
        offer(self.markers, markers, chosen)
        self.ring.setChecked(bool(chosen and settings.markers[chosen].ring))

    def _choose_channel(self) -> None:
        self.session.choose_channel(self.channels.currentData())
        self._go(*self._place)

    # 2. Boxes and dots

    def _use(self, tool: str) -> None:
        self._tool = tool
        for name, button in self.tools.items():
            button.setChecked(name == tool)
        self.layers.use(tool)
        self.say(HINTS[tool])

    def _box_all(self) -> None:
        assert self.page
        self._edit_boxes([corners_of((0, 0, *self.page.image.shape[-2:]))])
        self._use(CORRECT)
        self.say(f"{HINTS[CORRECT]} This image's count will be the number of your dots.")

    def _edit_boxes(self, shapes: list[np.ndarray]) -> None:
        if page := self.page:
            marks = page.marks.with_boxes(shapes, page.proposed, page.cell_size)
            self._keep(marks)
            if self._tool == DRAW and len(marks.boxes) > len(page.marks.boxes):
                self._use(CORRECT)
            self._preparing.start(lambda _: import_module("sau_net.nn"), id)  # while she corrects the dots

    def _edit_dots(self, dots: sau_net.Dots) -> None:
        if self.page:
            self._keep(self.page.marks.with_dots(dots))

    def _click(self, place: np.ndarray) -> None:
        if page := self.page:
            marks = page.marks.clicked(place, self.classes.currentText(), page.cell_size)
            if not self._working.busy:
                self.say(OUTSIDE if marks is page.marks else HINTS[CORRECT])
            if marks is not page.marks:
                self._keep(marks)

    def _keep(self, marks: Marks) -> None:
        assert self.page
        self.page = replace(self.page, marks=marks)
        try:
            self.session.save(self.page)
        finally:
            self._draw()

    def _draw(self, label: str | None = None) -> None:
        """`label` becomes the class of new dots."""
        page = self.page
        assert page
        classes = list(dict.fromkeys([*self.session.classes, *(page.cells.classes or ())]))
        label = label or self.classes.currentText()
        label = label if label in classes else classes[0]
        offer(self.classes, {name: name for name in classes}, label)
        for index, name in enumerate(classes):
            swatch = QPixmap(12, 12)
            swatch.fill(QColor(colour_of(name, classes)))
            self.classes.setItemIcon(index, QIcon(swatch))
        self.layers.show_marks(page, classes, label)
        self.count.setText(count_words(page))
        self.note.setText(page.note)
        self.note.setVisible(bool(page.note))
        self._measure()

    def _choose_class(self, label: str | None = None) -> None:
        self._draw(label)
        self._use(CORRECT)
        self.say(f"In a box, click a cell or a dot to give it the class “{self.classes.currentText()}”.")

    def _add_class(self) -> None:
        name, agreed = QInputDialog.getText(self, "Add a class", "Its name, such as “dead”:")
        if agreed:
            self._choose_class(self.session.add_class(name))

    def _rename_class(self) -> None:
        old = self.classes.currentText()
        name, agreed = QInputDialog.getText(self, "Rename a class", "Its new name, in all images:", text=old)
        if agreed and name != old:
            self._draw(self.session.rename_class(old, name))
            self._go(*self._place)

    # 3. Teaching

    def _teach(self) -> None:
        def taught(said: str) -> None:
            self._tool = DRAW
            self._go(*self._place, saying=said)

        self.say("Learning. The first time takes longest. You can go on working.")
        self._working.start(self.session.teach, taught)

    # 4. Markers

    def _choose_marker(self) -> None:
        marker, markers = self.markers.currentData(), self.session.settings.markers
        if marker is None:
            self.session.set_markers({})
        self.ring.setChecked(marker in markers and markers[marker].ring)
        self._measure()

    def _measure(self) -> None:
        """Outlines and intensities follow each change of the dots."""
        page, marker, ring = self.page, self.markers.currentData(), self.ring.isChecked()
        assert page
        self._intensities = np.empty(0)

        def measure(_: OnProgress) -> tuple[np.ndarray, np.ndarray, Any]:
            outlines, intensities, level = np.empty((0, 1, 2)), np.empty(0), None
            if result := page.measured:
                if result.has_outlines and len(result.points) <= MOST_OUTLINES:
                    outlines = result.outlines
                if marker:
                    intensities = result.intensities(marker, ring=ring)
                    level = sau_net.choose_level([result], marker, ring=ring)
            return outlines, intensities, level

        def show(outlines: np.ndarray, intensities: np.ndarray, level: Any) -> None:
            if self.page is page:
                self.layers.show_outlines(page.cells.points[: len(outlines)], outlines)
                self._intensities = intensities
                if level:
                    known = self.session.settings.markers.get(marker)
                    self._offer_level(known.level if known and known.ring == ring else level.value)
                self._set_level()

        self._measuring.start(measure, lambda found: self._try(show, *found))

    def _offer_level(self, level: float) -> None:
        top = max(float(np.nanquantile(self._intensities, 0.99)), 2 * level)
        decimals = max(3 - int(np.floor(np.log10(level))), 0)
        with QSignalBlocker(self.level):
            self.level.setDecimals(decimals)
            self.level.setRange(10.0**-decimals, 100 * top)
            self.level.setSingleStep(top / SLIDER_STEPS)
            self.level.setValue(level)

    def _set_level(self) -> None:
        page, marker, level = self.page, self.markers.currentData(), self.level.value()
        assert page
        positive, measured = np.flatnonzero(self._intensities >= level), np.isfinite(self._intensities).sum()
        self.layers.show_positive(page.cells.points[positive], float(page.cell_size[-1]))
        self.share.clear()
        if marker and measured:
            with QSignalBlocker(self.slider):
                self.slider.setValue(round(level / self.level.singleStep()))
            chosen = {marker: MarkerLevel(level=level, ring=self.ring.isChecked())}
            markers = self.session.settings.markers | chosen
            levels = ", ".join(f"{name} ≥ {own.level:g}" for name, own in markers.items())
            self.share.setText(
                f"{len(positive)} of {measured} cells are positive ({len(positive) / measured:.0%}). "
                f"The folder is counted with {levels}."
            )
            self.session.set_markers(markers)

    # 5. The model and the results

    def _save_model(self) -> None:
        suggested = self.session.workspace.path.with_name(f"model-{datetime.now():%Y-%m-%d-%H%M%S}")
        folder, _ = QFileDialog.getSaveFileName(self, "Name a new folder for the model", str(suggested))
        if folder:
            self.session.counter.save(folder)
            self.say(f"Saved. Choose it under “Model”, or give sau-net count --model {folder}")

    def _count_folder(self) -> None:
        def counted(status: int) -> None:
            self.say(f"{COUNTED[status]} The tables are in {self._report.parent}", failed=status == 2)

        self.say("Counting every image.")
        self._working.start(self.session.count_folder, counted)

    @property
    def _report(self) -> Path:
        return self.session.workspace.results / "report.html"


def run(session: Session | None, model: str | None) -> None:
    """Open a window, and return when it is closed."""
    viewer = napari.Viewer(title="SAU-Net")
    dock = Dock(viewer)
    dock.first_model = model
    viewer.window.add_dock_widget(dock, name="Count cells")
    if session:
        dock.start(session)
    napari.run()
