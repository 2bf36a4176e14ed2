"""A trained grader. Grading runs on ONNX Runtime, and needs neither TensorFlow nor the internet."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from cellcore.console import OnProgress, reporting_to
from cellcore.engine import Engine
from cellcore.images import Image, read_image
from cellcore.images.reading import ImageLike
from cellcore.model_folder import load_model, save_model, unpack_weights
from cellcore.notes import Note
from mil_net.card import KIND, ActivationOutline, Card
from mil_net.encoding import encode
from mil_net.outlines.coverage import bundled
from mil_net.outlines.learnt import ColonyMap, all_cells, find_colonies, is_empty
from mil_net.result import BORDERLINE, INDISTINCT, MAGNIFIED, NO_COLONY, UNFAMILIAR, Result, decided
from mil_net.sample import Sample, take_in


class Grader:
    """It may be called from several threads at once."""

    def __init__(
        self, card: Card, graph: bytes, weights: bytes, *, threads: int = 0, fingerprint: str = ""
    ) -> None:
        self.card, self.fingerprint = card, fingerprint
        self._engine, self._weights, self.outliner = Engine(graph, threads), weights, bundled(threads)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.card.classes

    def grade(
        self,
        image: ImageLike,
        *,
        axes: str | None = None,
        channel: int | str | None = None,
        project: str | None = None,
        spacing_um: float | Sequence[float] | None = None,
        progress: OnProgress | None = None,
    ) -> Result:
        """Grade a field or a whole well, given as for `read_image`, and each colony in it."""
        found = read_image(image, axes=axes, channel=channel, project=project, spacing_um=spacing_um)
        with reporting_to(progress):
            return self.grade_sample(self.take_in(found))

    def take_in(self, image: Image) -> Sample:
        return take_in(image, self.card.channels, self.card.preprocessing, self.outliner)

    def grade_sample(self, sample: Sample) -> Result:
        card, coverage, spacing = self.card, sample.coverage, sample.image.spacing_um
        if is_empty(coverage, spacing, card.outline):
            return _result(sample, ColonyMap(coverage.log_odds, [], 0), [NO_COLONY])
        seen = encode(sample, card, self._engine)
        found = find_colonies(coverage, spacing, seen.colony, card.outline, seen.fields)
        grade, probabilities = decided(seen.logits, list(self.classes))
        second, best = sorted(probabilities.values())[-2:]
        doubts = {
            BORDERLINE: best - second < card.clear_lead,
            UNFAMILIAR: not seen.is_familiar,
            MAGNIFIED: seen.is_magnified,
            INDISTINCT: not found.pieces and not isinstance(card.outline, ActivationOutline),
        }
        if doubts[INDISTINCT]:
            found = all_cells(coverage)._replace(log_odds=found.log_odds)
        notes = [note for note, applies in doubts.items() if applies]
        return _result(sample, found, notes, grade, probabilities, seen.evidence)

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


def _result(
    sample: Sample,
    found: ColonyMap,
    notes: Sequence[Note],
    grade: str | None = None,
    probabilities: dict[str, float] | None = None,
    evidence: np.ndarray | None = None,
) -> Result:
    return Result(
        grade=grade,
        probabilities=probabilities or {},
        notes=(*notes, *sample.notes),
        min_diameter_px=found.min_diameter_px,
        _view=sample.view,
        _spacing_um=sample.image.spacing_um,
        _coverage=sample.coverage,
        _pieces=found.pieces,
        _log_odds=found.log_odds,
        _evidence=np.zeros((0, 0, 0)) if evidence is None else evidence,
    )
