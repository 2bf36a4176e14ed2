"""The napari layers that show a page, and what the user does in them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from qtpy.QtCore import QObject, Qt, QTimer, Signal
from qtpy.QtWidgets import QApplication

from cellcore.report.overlay import CLASS_COLOURS
from sau_net import Dots
from sau_net.viewer.marks import Box, corners_of
from sau_net.viewer.session import Page
from sau_net.viewer.words import ADJUST, CORRECT, DRAW

OUTLINES, POSITIVE, MODEL, BOXES, DOTS = "Outlines", "Positive cells", "Model's points", "Boxes", "Your dots"
YELLOW = "#ffd400"
CLICK_PX = 4  # on the screen; a mouse that moves further pans the image


class Layers(QObject):
    boxes_edited = Signal(object)  # a list of corners
    dots_edited = Signal(object)  # Dots, after a change with napari's own tools
    clicked = Signal(object)  # a place in the image

    def __init__(self, viewer: Any) -> None:
        super().__init__()
        self._viewer, self._drawing = viewer, False
        self._images: list[Any] = []
        self._own: dict[str, Any] = {}
        self._shape: tuple[int, ...] = ()

    def __getitem__(self, name: str) -> Any:
        return self._own[name]

    def show_image(self, images: Sequence[dict[str, Any]], shape: tuple[int, ...]) -> None:
        """The view and the channels' colours stay as they are while the images are alike."""
        viewer = self._viewer
        kinds = [(image["name"], image["multiscale"]) for image in images]
        if shape == self._shape and kinds == [(layer.name, layer.multiscale) for layer in self._images]:
            for layer, image in zip(self._images, images, strict=True):
                layer.data = image["data"]
                layer.contrast_limits_range = layer.contrast_limits = image["contrast_limits"]
        else:
            self.clear()
            self._images = [viewer.add_image(**image) for image in images]
            self._add_own(len(shape))
            viewer.reset_view()
        self._shape = shape
        self._restore()

    def clear(self) -> None:
        for layer in (*self._own.values(), *self._images):
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)
        self._images, self._own, self._shape = [], {}, ()

    def show_marks(self, page: Page, classes: Sequence[str], label: str) -> None:
        """`label` is the class of the dots that napari's own tool adds."""
        size, boxes = float(page.cell_size[-1]), self[BOXES]
        with self._quietly():
            for name, dots, share in ((MODEL, page.remaining, 0.22), (DOTS, page.marks.dots, 0.36)):
                layer = self[name]
                layer.selected_data = set()
                layer.data = dots.points
                layer.features = {"class": np.array(dots.classes, object)}
                layer.feature_defaults = {"class": label}
                layer.size = layer.current_size = share * size
                if dots.classes:
                    layer.face_color = [colour_of(own, classes) for own in dots.classes]
                layer.current_face_color = colour_of(label, classes)
            self[OUTLINES].edge_width, boxes.current_edge_width = size / 30, size / 14
            # A box that is being dragged is left alone; letting go of it leads here again.
            is_dragged = QApplication.mouseButtons() != Qt.MouseButton.NoButton and boxes.mode != "pan_zoom"
            if not (is_dragged or _are_drawn(page.marks.boxes, boxes)):
                boxes.selected_data = set()
                boxes.data = []
                if page.marks.boxes:
                    boxes.add_rectangles(list(map(corners_of, page.marks.boxes)))

    def show_outlines(self, points: np.ndarray, outlines: np.ndarray) -> None:
        """outlines: (n, corners, 2), each in its point's plane."""
        planes = np.broadcast_to(points[:, None, :-2].round(), (*outlines.shape[:2], points.shape[1] - 2))
        starts = np.concatenate([planes, outlines], axis=2)
        sides = np.stack([starts, np.roll(starts, -1, axis=1) - starts], axis=2)
        self[OUTLINES].data = sides.reshape(-1, 2, points.shape[1])

    def show_positive(self, points: np.ndarray, size: float) -> None:
        self[POSITIVE].data = points
        self[POSITIVE].size = 1.15 * size
        self[POSITIVE].selected_data = set()

    def zoom_to(self, place: np.ndarray, side: int) -> None:
        """So that a box of this side round (y, x) fills about half the view."""
        self._viewer.reset_view()
        camera = self._viewer.scene.camera
        camera.center, camera.zoom = tuple(place), camera.zoom * max(min(self._shape[-2:]) / (2 * side), 1)

    def use(self, tool: str) -> None:
        self._restore()
        self[BOXES].visible = self[DOTS].visible = True
        self[BOXES].mode = {DRAW: "add_rectangle", ADJUST: "select", CORRECT: "pan_zoom"}[tool]
        self[DOTS].mode = "pan_zoom"
        self._viewer.layers.selection.active = self[DOTS if tool == CORRECT else BOXES]

    def _add_own(self, axes: int) -> None:
        viewer, deep = self._viewer, {"ndim": axes}
        layers = (
            viewer.add_vectors(name=OUTLINES, vector_style="line", edge_color="#9fe8ff", **deep),
            viewer.add_points(
                name=POSITIVE, face_color="transparent", border_color=YELLOW, border_width=0.06, **deep
            ),
            viewer.add_points(name=MODEL, border_width=0, **deep),
            viewer.add_shapes(name=BOXES, ndim=2, face_color="transparent", edge_color=YELLOW),
            viewer.add_points(name=DOTS, border_color="white", border_width=0.2, **deep),
        )
        self._own = {layer.name: layer for layer in layers}
        for name in (POSITIVE, MODEL):  # napari makes a layer editable again whenever its data is set
            self[name].events.data.connect(lambda event: setattr(event.source, "editable", False))
        self[BOXES].events.data.connect(self._on_boxes)
        self[DOTS].events.data.connect(self._on_dots)
        self[DOTS].mouse_drag_callbacks.append(self._on_mouse)

    def _restore(self) -> None:
        """Put back any layer that was deleted."""
        for place, layer in enumerate((*self._images, *self._own.values())):
            if layer not in self._viewer.layers:
                self._viewer.layers.insert(place, layer)

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        self._drawing = True
        try:
            yield
        finally:
            self._drawing = False

    def _is_edit(self, event: Any) -> bool:
        return not self._drawing and event.action in ("added", "changed", "removed")

    # napari is still in the middle of a change when it tells of it, so the answer waits until it is done.
    def _on_boxes(self, event: Any) -> None:
        if self._is_edit(event):
            QTimer.singleShot(0, lambda: self.boxes_edited.emit(list(self[BOXES].data)))

    def _on_dots(self, event: Any) -> None:
        if self._is_edit(event):
            layer = self[DOTS]
            QTimer.singleShot(
                0, lambda: self.dots_edited.emit(Dots(layer.data, tuple(layer.features["class"])))
            )

    def _on_mouse(self, layer: Any, event: Any) -> Iterator[None]:
        pressed, place = np.array(event.pos), layer.world_to_data(event.position)
        is_click = layer.mode == "pan_zoom" and event.button == 1 and self._viewer.dims.ndisplay == 2
        yield
        while event.type == "mouse_move":
            is_click = is_click and np.abs(event.pos - pressed).max() <= CLICK_PX
            yield
        if is_click:
            self.clicked.emit(place)


def colour_of(label: str, classes: Sequence[str]) -> str:
    return CLASS_COLOURS[classes.index(label) % len(CLASS_COLOURS)]


def _are_drawn(boxes: Sequence[Box], layer: Any) -> bool:
    """To within a pixel, so that a box that is being adjusted stays selected."""
    return list(layer.shape_type) == ["rectangle"] * len(boxes) and all(
        np.allclose(np.sort(corners, axis=0), np.sort(corners_of(box), axis=0), atol=1)
        for box, corners in zip(boxes, layer.data, strict=True)
    )
