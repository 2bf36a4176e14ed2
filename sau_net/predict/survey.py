"""A first look at an image, by a small network: its cells' size, their kind, and what is wrong with it.

The arithmetic takes `ops`, which is NumPy or `keras.ops`, so that it serves the exported graphs too.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from cellcore.images import Image
from sau_net.card import Preprocessing
from sau_net.predict.density import Run
from sau_net.predict.scaling import ScaledImage, part_of
from sau_net.recipes import CONDITIONS, KINDS, SIZE_BINS_PX

Tensor = Any
Looks = dict[
    float, Tensor
]  # by zoom: the share of the image in cells, then the chances of each size, condition and kind

DIAMETERS_PX = np.geomspace(5, 240, 96, dtype=np.float32)
PLAIN = Preprocessing(contrast="local", least_grain=1.5)  # how a surveyor takes its images
CLOSE, MIDDLE, FAR = 1, 1 / 3, 1 / 9  # zooms of the looks
SMALL_PX = 15  # cells below this size need the close look, which costs most
SPARSE = 0.002  # and so does an image in which less than this share seems to be cells
DOUBT = 0.01  # added to each chance, so that no one look can rule a size out
FILLING = 1.5  # the log odds against cells that are half as wide as the image
ROUGH = 0.6  # how far, in log size, the exact diameter may lie from the rough one
FEWEST_CELLS = 1.5  # less than this is a nearly empty field, whose size is not known
WHOLE_PX, PIECE_PX, ENOUGH_CELLS = 1200, 768, 100
FEWEST_PIECES, MOST_PIECES = 6, 192  # of a large image, so that no one place decides


@dataclass(frozen=True)
class Survey:
    diameter_px: float  # of a typical cell
    cells: float  # roughly how many were seen
    conditions: dict[str, float]  # chances
    kinds: dict[str, float]


def survey(run: Run, image: Image) -> Survey | None:
    """None for an image with next to no cells. Of a large image, only parts are looked at."""

    def look(scaled: ScaledImage) -> np.ndarray:
        return run(np.ascontiguousarray(scaled.sample()[None]), scaled.levels[None])[0][0]

    evidence, covered_px, verdicts = np.zeros_like(DIAMETERS_PX), 0.0, []
    for piece in _pieces(image):
        middle = ScaledImage(piece, [MIDDLE] * 2, PLAIN)
        far = ScaledImage(Image(middle.sample()), [FAR / MIDDLE] * 2, PLAIN)
        looks = {MIDDLE: look(middle), FAR: look(far)}
        if needs_close_look(looks, side := min(piece.shape)):
            looks[CLOSE] = look(ScaledImage(piece, [CLOSE] * 2, PLAIN))
        verdicts.append(clearest(looks, elect(own := size_evidence(looks, side))))
        verdicts[-1][0] *= np.prod(piece.shape)
        evidence, covered_px = evidence + own * verdicts[-1][0], covered_px + verdicts[-1][0]
        diameter = float(elect(evidence / (covered_px or 1)))
        if (cells := cells_in(covered_px, diameter)) >= ENOUGH_CELLS and len(verdicts) >= FEWEST_PIECES:
            break
    if cells < FEWEST_CELLS:
        return None
    mean = np.average(verdicts, axis=0, weights=[verdict[0] for verdict in verdicts])
    chances = dict(zip(CONDITIONS + KINDS, mean[1 + len(SIZE_BINS_PX) :].tolist(), strict=True))
    return Survey(
        round(diameter, 1),
        float(cells),
        *({name: chances[name] for name in names} for names in (CONDITIONS, KINDS)),
    )


def size_evidence(looks: Looks, side_px: Tensor, ops: Any = np) -> Tensor:
    """The log chance of each of `DIAMETERS_PX`. A look's end bins stand for all sizes beyond them."""
    each = [
        ops.log(ops.matmul(verdict[None, 1 : 1 + len(SIZE_BINS_PX)], _between_bins(zoom))[0] + DOUBT)
        for zoom, verdict in looks.items()
    ]
    # One cell rarely fills an image, as an eyepiece's disc does.
    rough = elect(sum(each) - FILLING * ops.minimum((2 * DIAMETERS_PX / side_px) ** 4, 1), ops)
    # All looks gave the rough size. Those that show it best tell it exactly.
    near = -(((np.log(DIAMETERS_PX) - ops.log(rough)) / ROUGH) ** 4)
    weights = ops.maximum(1 - _from_best_size(looks, rough, ops) / float(np.log(3)), 0.02)
    return near + ops.sum(ops.stack(each) * (weights / ops.sum(weights))[:, None], axis=0)


def elect(evidence: Tensor, ops: Any = np) -> Tensor:
    """The mean of the likely diameters near the likeliest, to a tenth of a pixel."""
    sizes = np.log(DIAMETERS_PX)
    near = ops.maximum(1 - ((sizes - ops.sum(sizes * _highest(evidence, ops))) / 0.7) ** 2, 0)
    weights = ops.exp(evidence - ops.max(evidence)) * near
    return ops.round(10 * ops.exp(ops.sum(weights * sizes) / ops.sum(weights))) / 10


def needs_close_look(looks: Looks, side_px: Tensor, ops: Any = np) -> Tensor:
    return ops.logical_or(
        elect(size_evidence(looks, side_px, ops), ops) < SMALL_PX, looks[MIDDLE][0] < SPARSE
    )


def clearest(looks: Looks, diameter: Tensor, ops: Any = np) -> Tensor:
    """The verdict of the look that shows cells of this diameter at the best size."""
    return ops.sum(
        ops.stack(list(looks.values())) * _highest(-_from_best_size(looks, diameter, ops), ops)[:, None],
        axis=0,
    )


def cells_in(covered_px: Tensor, diameter: Tensor) -> Tensor:
    return covered_px / (np.pi / 4 * diameter * diameter)


def _from_best_size(looks: Looks, diameter: Tensor, ops: Any) -> Tensor:
    return ops.abs(ops.log(np.array(list(looks), np.float32) * diameter / SIZE_BINS_PX[4]))


@cache
def _between_bins(zoom: float) -> np.ndarray:
    """(bin, diameter): interpolates from a look's bins."""
    sizes, bins = np.log(DIAMETERS_PX * zoom), np.log(SIZE_BINS_PX)
    return np.array([np.interp(sizes, bins, row) for row in np.eye(len(bins))], np.float32)


def _highest(values: Tensor, ops: Any) -> Tensor:
    """Weights that pick the highest value. Keras's `argmax` has no ONNX form."""
    chosen = 1 + ops.sign(values - ops.max(values))
    return chosen / ops.sum(chosen)


def _pieces(image: Image) -> Iterator[Image]:
    """The image itself if it is small, else parts of it in a fixed, scattered order."""
    if np.prod(image.shape) <= WHOLE_PX**2:
        yield image
        return
    rows, columns = (np.linspace(0, size, max(size // PIECE_PX, 1) + 1).astype(int) for size in image.shape)
    places = np.random.default_rng(0).permutation((len(rows) - 1) * (len(columns) - 1))[:MOST_PIECES]
    for row, column in zip(*np.divmod(places, len(columns) - 1), strict=True):
        yield part_of(image, (slice(rows[row], rows[row + 1]), slice(columns[column], columns[column + 1])))
