"""A trained counter: counting, adapting, saving and loading."""

from collections.abc import Iterable, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from cellcore.annotations import as_regions
from cellcore.console import OnProgress, reporting_to
from cellcore.engine import Engine, cores
from cellcore.errors import InputError
from cellcore.images import (
    Image,
    check_channel_names,
    fit_channels,
    in_channel_order,
    is_one_tint,
    read_image,
)
from cellcore.model_folder import load_model, save_model
from cellcore.notes import Note
from sau_net.card import KIND, Card
from sau_net.measure.intervals import interval
from sau_net.measure.notes import doubts
from sau_net.predict.density import Prediction, Run, predict
from sau_net.predict.plain import PLAIN_PIXELS
from sau_net.predict.scaling import ScaledImage, zoom_for
from sau_net.predict.survey import DIAMETERS_PX, Survey, survey
from sau_net.recipes import KINDS
from sau_net.result import Result

ImageLike = Image | np.ndarray | str | PathLike

SURVEYOR_GRAPH, SURVEYOR_WEIGHTS = "surveyor.onnx", "surveyor.npz"
BUNDLED = KINDS
STARTER = BUNDLED[0]
IN_THE_GRAPH = {
    "architecture",
    "surveyor",
    "arithmetic",
    "preprocessing",
    "channels",
    "also_grey",
    "faint_output",
    "least_peak",
    "cells_per_output",
}


class Surveyor(NamedTuple):
    weights: bytes
    run: Run


class Counter:
    """Made by `sau_net.train` or `sau_net.load`. Counting changes nothing in it, and is thread-safe."""

    def __init__(
        self,
        card: Card,
        weights: bytes,
        run: Run,
        surveyor: Surveyor | None = None,
        *,
        threads: int = 0,
        fingerprint: str = "",
        name: str = "",
    ) -> None:
        self.card, self.weights, self.fingerprint, self.name = card, weights, fingerprint, name
        self._run, self._surveyor, self._threads = run, surveyor, threads or cores()

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    @property
    def draws_outlines(self) -> bool:
        return bool(self.card.architecture.rays)

    @property
    def takes_channels(self) -> bool:
        """Whether it reads several channels that are not colours."""
        return self.card.channels > 1 and not self.card.colour

    def count(
        self,
        image: ImageLike,
        diameter: float | None = None,
        *,
        regions: Any = None,
        axes: str | None = None,
        channel: str | int | None = None,
        project: str | None = None,
        spacing_um: float | Sequence[float] | None = None,
        progress: OnProgress | None = None,
    ) -> Result:
        """image: a path, an `Image`, or an array as (y, x) or (y, x, channel), with z first for a 3D model.

        `diameter` is a typical cell's, in pixels. The bundled models find it; others keep the scale that they
        were taught at. `regions` is a file, a label array, or a list of polygons and of boxes as
        (top, left, bottom, right).
        """
        card = self.card
        axes = axes or array_axes(image, card.axes, self.takes_channels)
        given = read_image(image, axes=axes, channel=channel, project=project, spacing_um=spacing_um)
        regions = None if regions is None else as_regions(regions, given)
        image, channel_note = self.read(given)
        with reporting_to(progress):
            seen, surveyed = self.predict(image, diameter)
        count, notes = float(seen.counts.sum()), doubts(card, seen, surveyed)
        return Result(
            count=count,
            interval=interval(card.calibration, count, seen.smear)
            if card.calibration and not notes
            else None,
            notes=(*[Note("channels", channel_note)] * bool(channel_note), *notes),
            class_counts=dict(zip(card.classes, seen.counts.tolist(), strict=False)),
            grid=seen.grid,
            image=given,
            cell_size_px=np.round(card.scale.diameter_px / self._zoom(image, diameter, surveyed), 6),
            regions=regions,
        )

    def read(self, image: ImageLike) -> tuple[Image, str]:
        """The image as this model takes it, and a note if that lost something."""
        card = self.card
        image = read_image(image, axes=array_axes(image, card.axes, self.takes_channels))
        if card.preprocessing.retouch:
            from cellcore.artefacts import without_artefacts

            image = without_artefacts(image)
        image = in_channel_order(image, card.channel_names)
        grey = card.also_grey and (not image.colour or is_one_tint(image))
        fitted = fit_channels(image, 1 if grey else card.channels, card.colour and not grey, card.axes)
        check_channel_names(fitted[0], card.channel_names)
        return fitted

    def predict(self, image: Image, diameter: float | None = None) -> tuple[Prediction, Survey | None]:
        """What the networks make of an image that `read` gave."""
        surveyed = survey(self._surveyor.run, image) if self._surveyor else None
        return self.predict_at(image, self._zoom(image, diameter, surveyed)), surveyed

    def predict_at(self, image: Image, zoom: np.ndarray) -> Prediction:
        return predict(self._run, self.card, ScaledImage(image, zoom, self.card.preprocessing), self._threads)

    def changed(self, **fields: Any) -> "Counter":
        """The same graph with other card fields, such as `scale`, `tile` or `calibration`."""
        if fixed := IN_THE_GRAPH & set(fields):
            raise InputError(f"{min(fixed)} is part of the model's graph, and changes only by training.")
        try:
            card = Card.model_validate(dict(self.card) | fields)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(f"Cannot change {', '.join(fields)}: {problem['msg']}.") from error
        if card.axes != self.card.axes:
            raise InputError(f"Cannot change scale: the model has {self.card.axes} axes.")
        return Counter(card, self.weights, self._run, self._surveyor, threads=self._threads)

    def adapt(self, images: Iterable[ImageLike], diameter: float | None = None) -> "Counter":
        """A new, uncalibrated counter whose batch-norm statistics are pooled over `images`.

        It reads no more of them than pooling uses, so give them in a mixed order.
        """
        card, scaled = self.card, list[ScaledImage]()
        if card.preprocessing.contrast == "local":
            raise InputError(
                "adapt is for models of the paper recipe, and would make this one worse. "
                "Teach it with a few dots: sau-net train --from MODEL."
            )
        for image in images:
            image = self.read(image)[0]
            scaled.append(ScaledImage(image, zoom_for(card.scale, image, diameter), card.preprocessing))
            if sum(np.prod(entry.shape) for entry in scaled) >= PLAIN_PIXELS:
                break
        if not scaled:
            raise InputError("There are no images to adapt to.")
        from sau_net.nn.graph import adapted

        return Counter(
            card.model_copy(update={"calibration": None, "scores": {}}), *adapted(card, self.weights, scaled)
        )

    def save(self, folder: str | PathLike, *, overwrite: bool = False) -> None:
        if not isinstance(self._run, Engine):
            raise InputError("Saving a model needs Keras's TensorFlow backend.")
        more = {}
        if self._surveyor and isinstance(self._surveyor.run, Engine):
            more = {SURVEYOR_GRAPH: self._surveyor.run.graph, SURVEYOR_WEIGHTS: self._surveyor.weights}
        save_model(
            Path(folder), KIND, self.card, self._run.graph, self.weights, more=more, overwrite=overwrite
        )

    def export(self, out: str | PathLike, format: str = "savedmodel") -> None:
        """Write a `savedmodel`, `keras`, `onnx` or `bioimageio` file that takes raw images."""
        if format == "bioimageio":
            from sau_net.nn.model_zoo import export_package

            return export_package(self.card, self.name, partial(self.export, format="onnx"), Path(out))
        from sau_net.nn.serving import export_counter

        return export_counter(
            self.card, self.weights, self._surveyor and self._surveyor.weights, format, Path(out)
        )

    def _zoom(self, image: Image, diameter: float | None, surveyed: Survey | None) -> np.ndarray:
        if diameter is None and self._surveyor:
            diameter = surveyed.diameter_px if surveyed else self._usual_diameter(image)
        return zoom_for(self.card.scale, image, diameter)

    def _usual_diameter(self, image: Image) -> float:
        """For an image that shows no size: from its pixel size if that is plausible, else the model's own."""
        scale = self.card.scale
        if scale.spacing_um and image.spacing_um:
            diameter = scale.diameter_px * scale.spacing_um[-1] / image.spacing_um[-1]
            if DIAMETERS_PX[0] <= diameter <= DIAMETERS_PX[-1]:
                return diameter
        return scale.diameter_px / scale.zoom[-1]


def load(folder: str | PathLike = STARTER, *, threads: int = 0) -> Counter:
    """A saved counter, or the bundled `nuclei` or `cells`. `threads` work on one image; 0 means all cores."""
    name, folder = str(folder), Path(folder)
    if name in BUNDLED and not (folder / "model.json").exists():
        folder = Path(__file__).parent / "models" / folder
    if not folder.exists():
        raise InputError(
            f"{folder} is not a model folder: it does not exist. Give {' or '.join(BUNDLED)}, or the folder "
            "that training wrote."
        )
    stored = load_model(folder, KIND, Card)
    engine, surveyor = Engine(stored.graph, threads), None
    if stored.card.surveyor:
        surveyor = Surveyor(stored.more[SURVEYOR_WEIGHTS], Engine(stored.more[SURVEYOR_GRAPH], threads))
    return Counter(
        stored.card,
        stored.weights,
        engine,
        surveyor,
        threads=threads,
        fingerprint=stored.fingerprint,
        name=folder.name,
    )


def array_axes(image: ImageLike, spatial: int, as_channels: bool = False) -> str | None:
    """The axes of a bare array. In 2D, a last axis of 3 is colour, unless `as_channels`."""
    if not isinstance(image, np.ndarray):
        return None
    if spatial == 3 and image.ndim in (3, 4):
        return "ZYXC"[: image.ndim]
    return "YXC" if image.ndim == 3 and (image.shape[-1] == 2 or as_channels) else None
