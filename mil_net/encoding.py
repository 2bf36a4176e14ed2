"""Running a grader's graph over an image: as one field, or field by field at the scale of training."""

import math
from typing import NamedTuple

import numpy as np

from cellcore.console import progress
from cellcore.engine import Engine
from cellcore.tiling import Window
from mil_net.card import FIELD_MARGIN, Card, Framing
from mil_net.outlines.coverage import coarser
from mil_net.resizing import resize, shrink
from mil_net.sample import Sample, framed

_FAR_OUTSIDE = -2  # in the map `colony`, where a field holds no cells and is not looked at

Place = tuple[int, ...]  # a field's row and column


class Outputs(NamedTuple):
    """The graph's outputs for one field, in its order, which is alphabetical."""

    cells: np.ndarray  # (row, column): near 1 on cells and -1 on bare dish
    colony: np.ndarray  # (row, column): high inside colonies
    evidence: np.ndarray  # (row, column, class): logits, whose weighted mean is the field's
    pooled: np.ndarray  # (feature,)
    probabilities: np.ndarray  # (class,)
    specimen: np.ndarray | None = None  # (row, column): those weights, unless all patches weigh the same

    @property
    def weights(self) -> np.ndarray:
        return np.ones_like(self.cells) if self.specimen is None else self.specimen


class Encoded(NamedTuple):
    """The outputs for a whole image."""

    colony: np.ndarray
    evidence: np.ndarray
    logits: np.ndarray  # (class,)
    fields: int
    is_familiar: bool
    is_magnified: bool


def encode(sample: Sample, card: Card, engine: Engine) -> Encoded:
    """An image with more pixels than in training shows a wider field, or the same one in more detail.

    Its pixel size says which. Without one, it is whichever looks more like the training images.
    """
    trained, side_um, framing = card.training_field, sample.side_um, card.framing
    field_px, is_measured = trained.side_px if trained else math.inf, False
    if trained and trained.side_um and side_um:
        field_px, is_measured = sample.side_px * trained.side_um / side_um, True
    fields = _Fields(sample, field_px, framing, engine) if sample.side_px > FIELD_MARGIN * field_px else None
    if trained and fields and is_measured:
        return fields.encode(card, FIELD_MARGIN * field_px < min(trained.side_px, math.sqrt(framing.area_px)))
    whole = _run(engine, framed(shrink(sample.image, framing.working_px), framing))
    if fields and card.familiar.distance(fields.fullest.pooled) < card.familiar.distance(whole.pooled):
        return fields.encode(card, is_magnified=False)
    is_magnified = bool(side_um and card.field_um and not card.field_um[0] <= side_um <= card.field_um[1])
    return _joined({(0, 0): whole}, (1, 1), card, is_magnified)


class _Fields:
    """An image in equal parts of about `field_px` a side, each seen at the scale of one of just that size."""

    def __init__(self, sample: Sample, field_px: float, framing: Framing, engine: Engine) -> None:
        self._image, self._framing, self._engine = sample.image, framing, engine
        shape, coverage = np.array(sample.image.shape), sample.coverage
        self._counts = np.ceil(shape / field_px - (FIELD_MARGIN - 1)).clip(1).astype(int)
        patches = shape / self._counts / field_px * math.sqrt(framing.area_px) / framing.step_px
        self._size = (patches.round().clip(1).astype(int) * framing.step_px).tolist()
        self._edges = [
            np.linspace(0, *axis).round().astype(int) for axis in zip(shape, self._counts + 1, strict=True)
        ]
        cells = {
            place: np.count_nonzero(coverage.log_odds[coarser(self._window(place), coverage.step)] > 0)
            for place in np.ndindex(*self._counts)
        }
        self._places = sorted(filter(cells.get, cells), key=cells.__getitem__, reverse=True) or [(0, 0)]
        self.fullest = self._outputs(self._places[0])

    def encode(self, card: Card, is_magnified: bool) -> Encoded:
        outputs = {self._places[0]: self.fullest}
        with progress("Grading fields", len(self._places), done=1) as advance:
            for place in self._places[1:]:
                outputs[place] = self._outputs(place)
                advance()
        return _joined(outputs, tuple(self._counts), card, is_magnified)

    def _window(self, place: Place) -> Window:
        return tuple(
            slice(*edges[at : at + 2].tolist()) for edges, at in zip(self._edges, place, strict=True)
        )

    def _outputs(self, place: Place) -> Outputs:
        pixels = shrink(self._image, self._framing.working_px, self._window(place))
        return _run(self._engine, resize(pixels, self._size))


def _run(engine: Engine, pixels: np.ndarray) -> Outputs:
    return Outputs(*(output[0] for output in engine(pixels[None])))


def _joined(outputs: dict[Place, Outputs], counts: Place, card: Card, is_magnified: bool) -> Encoded:
    rows, columns, classes = next(iter(outputs.values())).evidence.shape
    colony = np.full((counts[0] * rows, counts[1] * columns), _FAR_OUTSIDE, np.float32)
    evidence, logits = np.zeros((*colony.shape, classes), np.float32), np.zeros(classes)
    weight = familiar = 0.0
    for (row, column), own in outputs.items():
        window = np.s_[row * rows : (row + 1) * rows, column * columns : (column + 1) * columns]
        colony[window], evidence[window] = own.colony, own.evidence
        logits += (own.evidence * own.weights[..., None]).sum(axis=(0, 1), dtype=float)
        weight += float(own.weights.sum())
        familiar += float(own.weights.sum()) * card.familiar.includes(own.pooled)
    return Encoded(colony, evidence, logits / weight, math.prod(counts), familiar > weight / 2, is_magnified)
