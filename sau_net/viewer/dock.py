"""The dock: it joins the controls, the layers and the session."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from importlib import import_module
from pathlib import Path
from threading import Thread
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QUrl
from qtpy.QtGui import QColor, QDesktopServices, QIcon, QPixmap
from qtpy.QtWidgets import QApplication, QFileDialog, QInputDialog

import sau_net
from sau_net import InputError, Progress
from sau_net.viewer.channels import channel_words, counted_channel, image_layers
from sau_net.viewer.doubt import SIDE
from sau_net.viewer.jobs import Lane
from sau_net.viewer.layers import Layers, colour_of
from sau_net.viewer.marks import Marks, corners_of
from sau_net.viewer.measuring import Measuring
from sau_net.viewer.panel import Panel, offer
from sau_net.viewer.session import OnProgress, Page, Session
from sau_net.viewer.words import CHECK, CORRECT, COUNTED, DRAW, HINTS, OUTSIDE, count_words


class Dock(Panel):
    def __init__(self, napari_viewer: "napari.Viewer") -> None:
        super().__init__()
        self.layers = Layers(napari_viewer)
        self.session: Session
        self.page: Page | None = None
        self.first_model: str | None = None  # for a folder that is opened here
        self._place, self._tool = (0, 0), DRAW
        self._opening, self._working, self._measuring = Lane(), Lane(), Measuring(self, self.layers)
        self._lanes = (self._opening, self._working, self._measuring.lane)
        self._connect()
        self._enable()
        self.say("Open a folder of images to begin.")

    @property
    def busy(self) -> bool:
        return any(lane.busy for lane in self._lanes)

    @property
    def _shown(self) -> Page:
        """For the controls that are disabled while there is no page."""
        assert self.page
        return self.page

    def start(self, session: Session, place: tuple[int, int] = (0, 0)) -> None:
        self._show_nothing()
        self.session = session
        self.files.clear()
        self.files.addItems([source.name for source in session.sources])
        self.kept_in.setText(f"Every click is saved in {session.workspace.path}")
        self._go(*place)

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
            self.suggest.clicked: self._suggest,
            self.markers.activated: lambda: self._measuring.choose_marker(self.session, self._shown),
            self.ring.clicked: self._draw,
            self.slider.valueChanged: lambda: self.level.setValue(
                self.slider.value() * self.level.singleStep()
            ),
            self.level.valueChanged: self._measuring.call,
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
        for control in (self.calling, self.suggest):
            control.setEnabled(bool(page and page.result))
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
        if self._working.busy:
            self._working.cancel()
        else:
            self._opening.cancel()
            self._show_nothing()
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

    def _go(
        self, file: int, item: int, saying: str | None = None, then: Callable[[], None] | None = None
    ) -> None:
        session, self._place = self.session, (file, item)
        self.files.setCurrentIndex(file)
        self._offer_models()

        def read(progress: OnProgress) -> tuple[Page, list[dict[str, Any]]]:
            page = session.open(file, item, progress)
            return page, image_layers(page.image)

        def show(opened: tuple[Page, list[dict[str, Any]]]) -> None:
            self._show(*opened, saying=saying)
            if then:
                then()

        self._opening.start(read, show)

    def _show(self, page: Page, images: list[dict[str, Any]], *, saying: str | None) -> None:
        # She may have gone on clicking while it was counted.
        page = replace(page, marks=self.session.marks_of(page.name, page.image))
        self.page, self._place = page, (page.file, page.item)
        self.layers.show_image(images, page.image.shape)
        self._offer_channels(page)
        self._measuring.offer_markers(self.session, page)
        self._draw()
        self._use(self._tool if page.marks.boxes else DRAW)
        self.say(saying or HINTS[self._tool])

    def _show_nothing(self) -> None:
        self.page = None
        self.layers.clear()
        self._measuring.stop()
        self.count.clear()
        self.note.clear()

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
        whole = page.image.all_channels()
        together = self.session.counts_together(whole)
        channels = ({None: "all channels"} if together else {}) | channel_words(whole)
        chosen = counted_channel(page.image, self.session.settings.channel)
        offer(self.channels, channels, chosen if chosen in channels else next(iter(channels)))
        self.channel_row.setVisible(whole.channels > 1)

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
        marks = self._shown.marks
        height, width = marks.shape[-2:]
        self._edit_boxes([corners_of(box) for box in (*marks.boxes, (0, 0, height, width))])
        self._use(CORRECT)
        self.say(f"{HINTS[CORRECT]} This image's count will be the number of your dots.")

    def _edit_boxes(self, shapes: list[np.ndarray]) -> None:
        if page := self.page:
            marks = page.marks.with_boxes(shapes, page.proposed, page.cell_size)
            self._keep(marks)
            if self._tool == DRAW and marks.boxes:  # also after a mere click, which was meant for a dot
                self._use(CORRECT)
            Thread(target=import_module, args=["sau_net.nn"]).start()  # it loads while she corrects the dots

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
        self.page = replace(self._shown, marks=marks)
        try:
            self.session.save(self.page)
        finally:
            self._draw()

    def _draw(self, label: str | None = None) -> None:
        """`label` becomes the class of new dots."""
        page = self._shown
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
        self._measuring.start(self.session, page)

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
            self._go(*self._place, saying="Renamed. Press Teach, so that the model has the name too.")

    # 3. Teaching

    def _teach(self) -> None:
        self.say("Learning. The first time takes longest. You can go on working.")
        self._working.start(self.session.teach, lambda said: self._go(*self._place, saying=said))

    def _suggest(self) -> None:
        side = round(SIDE * self._shown.cell_size[-1])

        def found(file: int, item: int, place: np.ndarray) -> None:
            self._tool = DRAW
            self._go(file, item, CHECK, partial(self.layers.zoom_to, place, side))

        self._working.start(partial(self.session.next_place, side), lambda where: found(*where))

    # 4. Markers are in `Measuring`.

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
