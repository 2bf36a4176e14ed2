"""A real window, worked by the mouse. Each step leaves a screenshot in the test's folder."""

import csv
import time
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

import sau_net
from sau_net.simulate import simulate_cells
from sau_net.viewer.session import Session
from sau_net.viewer.words import ADJUST, CHECK, CORRECT, DRAW, OUTSIDE
from tests.sau_net.drawn import drawn

pytestmark = pytest.mark.viewer


class User:
    def __init__(self, viewer, dock, folder):
        from qtpy.QtCore import Qt
        from qtpy.QtTest import QTest

        self.viewer, self.dock, self._folder = viewer, dock, folder
        self._qt = SimpleNamespace(test=QTest, keys=Qt.Key, left=Qt.MouseButton.LeftButton)
        self._canvas = viewer.window._qt_viewer.canvas.native

    def wait(self, until=None):
        deadline = time.monotonic() + 600
        self._qt.test.qWait(30)
        while not until() if until else self.dock.busy:
            assert time.monotonic() < deadline
            self._qt.test.qWait(30)

    def press(self, button, wait=True):
        assert button.isVisible() and button.isEnabled()
        self._qt.test.mouseClick(button, self._qt.left)
        if wait:
            self.wait()

    def key(self, name, widget=None):
        self._qt.test.keyClick(widget or self._canvas, getattr(self._qt.keys, f"Key_{name}"))
        self.wait()

    def click(self, place):
        self._qt.test.mouseClick(self._canvas, self._qt.left, pos=self._on_canvas(place))
        self.wait()

    def drag(self, start, end):
        self._qt.test.mousePress(self._canvas, self._qt.left, pos=self._on_canvas(start))
        for place in np.linspace(start, end, 4):
            self._qt.test.qWait(40)  # napari drops moves that come too quickly
            self._qt.test.mouseMove(self._canvas, self._on_canvas(place))
        self._qt.test.qWait(40)
        self._qt.test.mouseRelease(self._canvas, self._qt.left, pos=self._on_canvas(end))
        self.wait()

    def look(self, name):
        self.viewer.screenshot(self._folder / f"{name}.png", canvas_only=False, flash=False)

    def points(self, layer):
        return self.viewer.layers[layer].data

    def _on_canvas(self, place):
        from qtpy.QtCore import QPoint

        camera = self.viewer.scene.camera
        y, x = (np.asarray(place) - camera.center[-2:]) * camera.zoom
        return QPoint(round(x + self._canvas.width() / 2), round(y + self._canvas.height() / 2))


@pytest.fixture
def user(tmp_path, monkeypatch):
    """With the dock opened as napari's Plugins menu opens it."""
    monkeypatch.setenv("NAPARI_CONFIG", str(tmp_path / "napari.yaml"))
    import napari

    errors = []
    monkeypatch.setattr("sys.excepthook", lambda *error: errors.append(error[1]))
    viewer = napari.Viewer()
    viewer.window.resize(1400, 950)
    _, dock = viewer.window.add_plugin_dock_widget("sau-mil-net")
    user = User(viewer, dock, tmp_path)
    user.wait(dock.isVisible)
    yield user
    viewer.close()
    if errors:
        raise errors[0]


def answer(monkeypatch, dialog, value):
    monkeypatch.setattr(f"qtpy.QtWidgets.{dialog}", lambda *_, **__: value)


def test_counting_correcting_teaching_and_finishing(user, images, tmp_path, monkeypatch):
    dock = user.dock
    monkeypatch.setitem(vars(sau_net), "Learner", partial(sau_net.Learner, steps=30))
    user.look("0-empty")
    answer(monkeypatch, "QFileDialog.getExistingDirectory", str(images))
    user.press(dock.open_button)
    user.look("1-counted")
    counted = len(user.points("Model's points"))
    assert 17 <= counted <= 23 and dock.count.text().startswith(f"{counted} cells")
    assert dock.channels.currentData() == "DAPI" and not user.viewer.layers["Model's points"].editable

    user.drag((10, 10), (100, 90))
    assert dock.page.marks.boxes[0] == pytest.approx((10, 10, 100, 90), abs=1)
    assert dock.tools[CORRECT].isChecked()
    taken = user.points("Your dots").copy()
    assert len(taken) > 2 and len(taken) + len(user.points("Model's points")) == counted
    user.click(taken[0])
    assert len(user.points("Your dots")) == len(taken) - 1
    user.click(taken[0])
    assert user.points("Your dots")[-1] == pytest.approx(taken[0], abs=0.5)
    user.click((120, 150))
    assert dock.message.text() == OUTSIDE
    user.drag((50, 50), (55, 55))  # it pans
    own = user.points("Your dots").copy()
    assert len(own) == len(taken)
    user.look("2-corrected")

    user.press(dock.teach, wait=False)
    user.press(dock.cancel)
    assert dock.session.model == "nuclei" and not dock.session.taught_model
    before = user.points("Model's points").copy()
    user.press(dock.teach, wait=False)
    user.wait(lambda: dock.bar.maximum() > 0)
    user.look("3-teaching")
    user.wait()
    user.look("3-taught")
    assert dock.message.text().startswith(f"Learnt from {len(own)} dot(s) in 1 box(es).")
    assert user.points("Your dots") == pytest.approx(own)
    assert not np.array_equal(user.points("Model's points"), before)

    user.key("End", dock.markers)
    positive = user.points("Positive cells")
    assert len(positive) > 2 and (positive[:, 1] < 86).all()
    user.look("4-marker")
    user.key("End", dock.slider)
    assert len(user.points("Positive cells")) < len(positive)

    user.press(dock.next)
    user.press(dock.whole)
    user.click(user.points("Your dots")[0])
    corrected = len(user.points("Your dots"))
    answer(monkeypatch, "QFileDialog.getSaveFileName", (str(tmp_path / "mine"), ""))
    user.press(dock.save_model)
    user.press(dock.count_folder)
    user.look("5-finished")
    assert dock.report.isVisible()
    first, second = csv.DictReader(
        (tmp_path / "images-sau-net/results/counts.csv").open(encoding="utf-8-sig")
    )
    alone = sau_net.load(tmp_path / "mine").count(images / "day 2/b.tif", channel="DAPI").count
    assert float(second["count"]) == corrected and float(second["model_count"]) == pytest.approx(
        alone, abs=0.06
    )
    assert second["corrected"] != first["corrected"] and first["percent_positive"]

    user.press(dock.previous)
    assert user.points("Your dots") == pytest.approx(own)


def test_classes_and_naparis_own_tools_are_saved(user, images, monkeypatch):
    dock = user.dock

    def saved():
        return Session([images]).open(0).marks

    dock.start(Session([images]))
    user.wait()
    user.drag((-3, -3), (100, 90))
    assert saved().boxes[0][:2] == (0, 0)
    first, second, *_ = user.points("Your dots").copy()
    answer(monkeypatch, "QInputDialog.getText", ("dead", True))
    user.press(dock.add_class)
    user.click(first)
    assert saved().dots.classes.count("dead") == 1 and "1 dead" in dock.count.text()

    user.viewer.layers["Your dots"].mode = "add"
    user.click((120, 150))
    assert saved().dots.classes.count("dead") == 2
    user.look("classes")
    count = len(saved().dots.points)
    user.viewer.layers["Your dots"].mode = "select"
    user.click(second)
    user.key("Delete")
    assert len(saved().dots.points) == count - 1

    user.press(dock.tools[DRAW])
    user.click((110, 20))
    assert len(saved().boxes) == len(user.viewer.layers["Boxes"].data) == 1

    user.press(dock.tools[ADJUST])
    user.drag((50, 50), (60, 60))
    assert saved().boxes[0][:2] == pytest.approx((10, 10), abs=1)
    user.key("Delete")
    assert saved().boxes == () and set(saved().dots.classes) == {"dead"}

    user.viewer.layers.clear()
    user.press(dock.tools[DRAW])
    user.drag((10, 10), (40, 40))
    assert len(saved().boxes) == 1


def test_every_kind_of_image_is_shown_and_a_bad_file_is_passed(user, tmp_path, monkeypatch):
    monkeypatch.setattr("sau_net.viewer.channels.LONGEST_PX", 200)
    folder, dock = tmp_path / "mixed", user.dock
    folder.mkdir()
    grey = simulate_cells((96, 96), 10)[0]
    tifffile.imwrite(folder / "1 colour.tif", (grey[..., None] >> [4, 5, 6]).astype("u1"), photometric="rgb")
    (folder / "2 broken.tif").write_bytes(b"II*\0")
    tifffile.imwrite(folder / "3 large.tif", np.tile(grey, (3, 3)))
    tifffile.imwrite(
        folder / "4 series.tif", np.array([[grey] * 3] * 2), imagej=True, metadata={"axes": "TZYX"}
    )
    dock.start(Session([folder]))
    user.wait()
    assert user.viewer.layers[0].rgb and len(user.points("Model's points"))
    user.press(dock.next)
    assert dock.message.text().startswith("2 broken.tif") and not user.viewer.layers
    user.press(dock.next)
    assert user.viewer.layers[0].multiscale
    user.look("large")
    for name in ("4 series.tif_t001", "4 series.tif_t002", "1 colour.tif"):
        user.press(dock.next)
        assert dock.page.name == name and len(user.points("Model's points"))
    user.press(dock.previous)
    assert "time 2" in dock.count.text()


def test_a_3d_model_shows_the_stack_and_a_click_lands_in_its_plane(user, tmp_path, monkeypatch):
    (folder := tmp_path / "stacks").mkdir()
    stack, points = simulate_cells((9, 64, 64), 4)
    tifffile.imwrite(folder / "a.tif", stack, imagej=True, metadata={"axes": "ZYX"})
    counter = SimpleNamespace(
        card=SimpleNamespace(axes=3, channels=1), classes=(), count=lambda image, **_: drawn(points, image)
    )
    monkeypatch.setattr(sau_net, "load", lambda _: counter)
    user.dock.start(Session([folder], "solid"))
    user.wait()
    user.drag((-2, -2), (66, 66))
    user.viewer.dims.set_point(0, 2)
    user.click((2, 60))
    user.look("stack")
    marks = Session([folder], "solid").open(0).marks
    assert marks.is_whole and len(marks.dots.points) == 5
    assert np.abs(marks.dots.points - (2, 2, 60)).max(axis=1).min() < 0.5


def test_the_view_goes_to_the_place_to_check(user, images):
    user.dock.start(Session([images]))
    user.wait()
    user.press(user.dock.whole)
    user.press(user.dock.suggest)
    user.look("suggested")
    assert user.dock.page.name == "day 2/b.tif" and user.dock.tools[DRAW].isChecked()
    assert user.dock.message.text() == CHECK
