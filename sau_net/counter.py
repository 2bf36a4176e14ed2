"""A trained counter: counting tile by tile, adapting, saving and loading."""

import math
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from cellcore.artefacts import without_artefacts
from cellcore.console import progress
from cellcore.engine import Engine, cores
from cellcore.errors import InputError
from cellcore.images import Image, ReadOptions, as_image, fit_channels, in_channel_order
from cellcore.model_folder import load_model, save_model
from cellcore.notes import Note
from cellcore.novelty import unfamiliar_note
from cellcore.tiling import Tile, Window, tiles
from sau_net.card import KIND, Card
from sau_net.predict.grid import DensityGrid
from sau_net.predict.scaling import ScaledImage
from sau_net.result import Result
from sau_net.training.examples import PLAIN_PIXELS
from sau_net.training.planning import unlabelled

ImageLike = Image | np.ndarray | str | PathLike
Run = Callable[..., list[np.ndarray]]  # (images, levels) → [density, features]

STARTER = "nuclei"
FEW_CELLS = 3  # too few to judge their sharpness
GRID_IN_MEMORY = 2**25  # values; a bigger density map goes to a temporary folder
UNFAMILIAR = unfamiliar_note("give --diameter if cell or pixel size is off, or train on a few such images")
SHRUNK = "almost no cells at the scale that the file's pixel size gives: if that is wrong, give --diameter"


class Counter:
    """Made by `sau_net.train` or `sau_net.load`. Counting changes nothing in it, and is thread-safe."""

    def __init__(
        self, card: Card, weights: bytes, run: Run, *, threads: int = 0, fingerprint: str = ""
    ) -> None:
        self.card, self.weights, self.fingerprint = card, weights, fingerprint
        self._run, self._threads = run, threads or cores()

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    def count(self, image: ImageLike, diameter: float | None = None) -> Result:
        """image: a path, or an array as (y, x) or (y, x, channel), with z first for a 3D model.

        `diameter` is a typical cell's, in pixels, for images at another magnification than the model's.
        """
        card = self.card
        given = as_counted(image, card.axes, as_channels=card.channels > 1 and not card.colour)
        image, channel_note = self.read(given)
        scaled = ScaledImage(image, card.scale.zoom_for(image, diameter))
        values, counts, squares, features = self._predict(scaled)
        count = float(counts.sum())
        sharpness = squares / count if count else 0
        is_sharp = count < FEW_CELLS or sharpness >= card.least_sharpness
        doubt = "" if is_sharp and (card.familiar is None or card.familiar.includes(features)) else UNFAMILIAR
        if diameter is None and count < FEW_CELLS and scaled.zoom[-1] < card.scale.zoom[-1] / 4:
            doubt = SHRUNK
        return Result(
            count=count,
            interval=card.calibration.interval(count) if card.calibration and not doubt else None,
            notes=tuple(
                Note(*pair) for pair in (("channels", channel_note), ("unfamiliar", doubt)) if pair[1]
            ),
            class_counts=dict(zip(card.classes, counts.tolist(), strict=False)),
            image=given,
            cell_size_px=self.diameter_px(image, diameter),
            grid=DensityGrid(
                values,
                card.architecture.stride / scaled.zoom,
                image.shape,
                card.sigma_px / card.architecture.stride,
            ),
        )

    def read(self, image: ImageLike) -> tuple[Image, str]:
        """The image with the channels that this model takes, and a note if that lost something."""
        card = self.card
        image = as_counted(image, card.axes, as_channels=card.channels > 1 and not card.colour)
        image = in_channel_order(without_artefacts(image), card.channel_names)
        return fit_channels(image, card.channels, card.colour, card.axes)

    def diameter_px(self, image: Image, diameter: float | None = None) -> np.ndarray:
        """A typical cell's diameter in the pixels of `image`, along each axis."""
        return self.card.scale.diameter_px / self.card.scale.zoom_for(image, diameter)

    def changed(self, **fields: Any) -> "Counter":
        """The same graph with other card fields, such as `scale`, `tile` or `calibration`."""
        return Counter(self.card.model_copy(update=fields), self.weights, self._run, threads=self._threads)

    def adapt(self, images: Iterable[ImageLike], diameter: float | None = None) -> "Counter":
        """A new, uncalibrated counter whose batch-norm statistics are pooled over `images`.

        It reads no more of them than pooling uses, so give them in a mixed order.
        """
        card, examples, pixels = self.card, [], 0.0
        for image in images:
            examples.append(unlabelled(self.read(image)[0], card, diameter))
            pixels += np.prod(examples[-1].zoom * examples[-1].image.shape)
            if pixels >= PLAIN_PIXELS:
                break
        if not examples:
            raise InputError("There are no images to adapt to.")
        from sau_net.nn.fitting import adapt_counter

        return Counter(*adapt_counter(card, self.weights, examples))

    def save(self, folder: str | PathLike, *, overwrite: bool = False) -> None:
        if not isinstance(self._run, Engine):
            raise InputError("Saving a model needs Keras's TensorFlow backend.")
        save_model(Path(folder), KIND, self.card, self._run.graph, self.weights, overwrite=overwrite)

    def export(self, out: str | PathLike, format: str = "savedmodel") -> None:
        """Write a `savedmodel`, `keras` or `onnx` file that takes raw images."""
        from sau_net.nn.graph import export_counter

        export_counter(self.card, self.weights, format, Path(out))

    def _predict(self, scaled: ScaledImage) -> tuple[Any, np.ndarray, float, np.ndarray]:
        """The density map, its sum for each class, its sum of squares, and the image's mean features."""
        card, stride = self.card, self.card.architecture.stride
        levels = card.levels_for(scaled)[None]
        core = card.tile - 2 * card.tile_margin
        parts = list(tiles(scaled.shape, [core] * card.axes, [card.tile_margin] * card.axes))
        values = _empty_grid(
            (*(math.ceil(size / stride) for size in scaled.shape), len(card.cells_per_output)), core // stride
        )

        def predict(tile: Tile) -> tuple[np.ndarray, float, np.ndarray]:
            density, features = self._run(np.ascontiguousarray(scaled.read(tile.read)[None]), levels)
            values[_coarse(tile.core, stride)] = kept = density[0][_coarse(tile.keep, stride)]
            return (
                kept.reshape(-1, kept.shape[-1]).sum(axis=0, dtype=np.float64),
                np.square(kept).sum(),
                features[0],
            )

        counts, squares, features = zip(*self._each(predict, parts), strict=True)
        sizes = [math.prod(part.stop - part.start for part in tile.core) for tile in parts]
        return (
            values,
            np.sum(counts, axis=0),
            float(sum(squares)),
            np.average(features, axis=0, weights=sizes),
        )

    def _each(self, work: Callable[[Tile], Any], parts: list[Tile]) -> list:
        """Tiles go through several threads, so that reading one overlaps with computing another."""
        if len(parts) == 1 or self._threads == 1:  # one thread each: the caller counts many files at once
            return list(map(work, parts))
        results = []
        with (
            ThreadPoolExecutor(self._threads) as pool,
            progress("Tiles", len(parts)) as advance,
        ):
            for result in pool.map(work, parts):
                results.append(result)
                advance()
        return results


def load(folder: str | PathLike = STARTER, *, threads: int = 0) -> Counter:
    """A saved counter, or the starter model `nuclei`. `threads` work on one image; 0 means all cores."""
    if str(folder) == STARTER and not Path(STARTER, "model.json").exists():
        folder = Path(__file__).parent / "models" / STARTER
    stored = load_model(Path(folder), KIND, Card)
    engine = Engine(stored.graph, threads)
    return Counter(stored.card, stored.weights, engine, threads=threads, fingerprint=stored.fingerprint)


def as_counted(image: ImageLike, axes: int, *, as_channels: bool = False) -> Image:
    """A bare array has `axes` spatial axes. A last axis of 3 or 4 is colour, unless `as_channels`."""
    if isinstance(image, np.ndarray):
        if axes == 3 and image.ndim in (3, 4):
            return as_image(image, ReadOptions(axes="ZYXC"[: image.ndim]))
        if image.ndim == 3 and (image.shape[-1] == 2 or as_channels):
            return as_image(image, ReadOptions(axes="YXC"))
    return as_image(image)


def _coarse(window: Window, stride: int) -> Window:
    return tuple(slice(part.start // stride, math.ceil(part.stop / stride)) for part in window)


def _empty_grid(shape: tuple[int, ...], core: int) -> Any:
    if math.prod(shape) <= GRID_IN_MEMORY:
        return np.empty(shape, np.float32)
    import zarr

    folder = tempfile.mkdtemp(prefix="sau-net-")
    # One chunk a tile, so that threads never write to the same chunk.
    chunks = [core] * (len(shape) - 1) + [shape[-1]]
    grid = zarr.create_array(folder, shape=shape, chunks=tuple(chunks), dtype="float32")
    weakref.finalize(grid, shutil.rmtree, folder, ignore_errors=True)
    return grid
