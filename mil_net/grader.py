"""A trained grader. Grading runs on ONNX Runtime, and needs neither TensorFlow nor the network."""

from os import PathLike
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cellcore.engine import Engine
from cellcore.images import Image, as_image
from cellcore.model_folder import load_model, save_model, unpack_weights
from cellcore.novelty import unfamiliar_note
from mil_net.card import KIND, Card
from mil_net.outlines import find_colonies
from mil_net.resizing import field_um, framed, working_copy
from mil_net.result import NO_COLONY, Result

BORDERLINE = "borderline: check it by eye"
INDISTINCT = "no colony stands out, so all the cells are outlined: check it by eye"
UNFAMILIAR = unfamiliar_note("add images like it to the training set")
MAGNIFIED = "the field of view is of another size than in training: check the magnification"


class Outputs(NamedTuple):
    """The graph's outputs, in its order, which is alphabetical."""

    cells: np.ndarray  # (row, column): near 1 on cells and -1 on bare dish
    colony: np.ndarray  # (row, column): high inside colonies
    evidence: np.ndarray  # (row, column, class): logits, whose mean is the image's
    pooled: np.ndarray  # (feature,)
    probabilities: np.ndarray  # (class,)


class Grader:
    """It may be called from several threads at once."""

    def __init__(
        self, card: Card, graph: bytes, weights: bytes, *, threads: int = 0, fingerprint: str = ""
    ) -> None:
        self.card, self.fingerprint = card, fingerprint
        self._engine, self._weights = Engine(graph, threads), weights

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    def grade(self, image: Image | np.ndarray | str | PathLike) -> Result:
        """An array is (y, x) or colour (y, x, 3), of any size and type."""
        card, image = self.card, as_image(image)
        small, channel_note = working_copy(image, card.channels, card.framing.working_px)
        pixels = np.asarray(small.pixels)
        outputs = Outputs(*(output[0] for output in self._engine(framed(pixels, card.framing)[None])))
        found = find_colonies(pixels, outputs.cells, outputs.colony, card.outline)
        if found.empty:
            return Result(None, {}, NO_COLONY, False, image.shape, found, np.zeros((1, 1)))

        best, second = np.argsort(-outputs.probabilities, kind="stable")[:2]
        field, usual = field_um(image), card.field_um
        doubts = {
            BORDERLINE: outputs.probabilities[best] - outputs.probabilities[second] < card.clear_lead,
            UNFAMILIAR: not card.familiar.includes(outputs.pooled),
            MAGNIFIED: field and usual and not usual[0] <= field <= usual[1],
            INDISTINCT: found.indistinct,
        }
        notes = [note for note, applies in doubts.items() if applies]
        return Result(
            self.classes[best],
            dict(zip(self.classes, outputs.probabilities.tolist(), strict=True)),
            "; ".join(filter(None, [*notes, channel_note])),
            bool(notes),
            image.shape,
            found,
            outputs.evidence[..., best] - outputs.evidence[..., second],
        )

    def save(self, folder: str | PathLike, *, overwrite: bool = False) -> None:
        save_model(Path(folder), KIND, self.card, self._engine.graph, self._weights, overwrite=overwrite)

    def export(self, out: str | PathLike, format: str = "savedmodel") -> None:
        """Write the network, in floating point, as `savedmodel`, `keras` or `onnx`."""
        from mil_net.nn.graph import export_grader

        export_grader(self.card, unpack_weights(self._weights), format, Path(out))


def load(folder: str | PathLike, *, threads: int = 0) -> Grader:
    """`threads` work on each image; 0 means all cores."""
    stored = load_model(Path(folder), KIND, Card)
    return Grader(stored.card, stored.graph, stored.weights, threads=threads, fingerprint=stored.fingerprint)
