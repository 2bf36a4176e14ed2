"""The outlines and the marker's calls, which follow each change of the dots."""

from typing import NamedTuple

import numpy as np
from qtpy.QtCore import QSignalBlocker

import sau_net
from sau_net.viewer.channels import channel_words
from sau_net.viewer.jobs import Lane
from sau_net.viewer.layers import Layers
from sau_net.viewer.panel import SLIDER_STEPS, Panel, offer
from sau_net.viewer.session import Page, Session
from sau_net.viewer.workspace import MarkerLevel

MOST_OUTLINES = 20_000  # more make panning slow


class Measured(NamedTuple):
    outlines: np.ndarray = np.empty((0, 1, 2))
    intensities: np.ndarray = np.empty(0)
    level: float | None = None  # as `sau-net count` would choose it for this image


class Measuring:
    def __init__(self, panel: Panel, layers: Layers) -> None:
        self.lane, self._panel, self._layers = Lane(), panel, layers
        self._shown: tuple[Session, Page, np.ndarray] | None = None  # with the cells' intensities

    def offer_markers(self, session: Session, page: Page) -> None:
        panel, known, whole = self._panel, session.settings.markers, page.image.all_channels()
        markers = {None: "no markers", **channel_words(whole)}
        if whole.colour:
            markers["DAB"] = "DAB, the brown stain"
        wanted = [panel.markers.currentData(), *known]
        chosen = next((name for name in wanted if name in known and name in markers), None)
        offer(panel.markers, markers, chosen)
        panel.ring.setChecked(bool(chosen and known[chosen].ring))

    def choose_marker(self, session: Session, page: Page) -> None:
        marker, known = self._panel.markers.currentData(), session.settings.markers
        if marker is None:
            session.set_markers({})
        self._panel.ring.setChecked(marker in known and known[marker].ring)
        self.start(session, page)

    def start(self, session: Session, page: Page) -> None:
        marker, ring = self._panel.markers.currentData(), self._panel.ring.isChecked()

        def show(found: Measured) -> None:
            self._layers.show_outlines(page.cells.points[: len(found.outlines)], found.outlines)
            self._shown = session, page, found.intensities
            if found.level:
                known = session.settings.markers.get(marker)
                self._offer_level(known.level if known and known.ring == ring else found.level, found)
            self.call()

        self._shown = None
        self.lane.start(lambda _: _measure(page, marker, ring), show)

    def stop(self) -> None:
        self._shown = None
        self._panel.share.clear()
        self.lane.start(lambda _: None, lambda _: None)  # it takes the place of any answer that is to come

    def call(self) -> None:
        """Ring the cells that reach the level, and keep that level for the folder."""
        if self._shown is None:
            return
        (session, page, intensities), panel = self._shown, self._panel
        marker, level = panel.markers.currentData(), panel.level.value()
        positive, measured = np.flatnonzero(intensities >= level), np.isfinite(intensities).sum()
        self._layers.show_positive(page.cells.points[positive], float(page.cell_size[-1]))
        panel.share.clear()
        if measured:
            with QSignalBlocker(panel.slider):
                panel.slider.setValue(round(level / panel.level.singleStep()))
            markers = session.settings.markers | {
                marker: MarkerLevel(level=level, ring=panel.ring.isChecked())
            }
            levels = ", ".join(f"{name} ≥ {own.level:g}" for name, own in markers.items())
            panel.share.setText(
                f"{len(positive)} of {measured} cells are positive ({len(positive) / measured:.0%}). "
                f"The folder is counted with {levels}."
            )
            session.set_markers(markers)

    def _offer_level(self, level: float, found: Measured) -> None:
        box, top = self._panel.level, max(float(np.nanquantile(found.intensities, 0.99)), 1.1 * level)
        decimals = max(3 - int(np.floor(np.log10(level))), 0)
        with QSignalBlocker(box):
            box.setDecimals(decimals)
            box.setRange(10.0**-decimals, 100 * top)
            box.setSingleStep(top / SLIDER_STEPS)
            box.setValue(level)


def _measure(page: Page, marker: str | None, ring: bool) -> Measured:
    found, result = Measured(), page.measured
    if result and result.has_outlines and len(result.points) <= MOST_OUTLINES:
        found = Measured(result.outlines)
    if result and marker and (level := sau_net.choose_level([result], marker, ring=ring)):
        return Measured(found.outlines, result.intensities(marker, ring=ring), level.value)
    return found
