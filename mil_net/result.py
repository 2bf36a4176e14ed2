"""What grading one image gives."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cellcore.notes import Note
from cellcore.novelty import unfamiliar_note
from mil_net.outlines.colonies import Colony, Outlines
from mil_net.outlines.pieces import Piece

NO_COLONY = Note("no colony", "no colony", doubtful=False)
BORDERLINE = Note("borderline", "borderline: check it by eye")
INDISTINCT = Note("indistinct", "no colony stands out, so all the cells are outlined: check it by eye")
UNFAMILIAR = Note("unfamiliar", unfamiliar_note("add images like it to the training set"))
MAGNIFIED = Note(
    "magnified", "the field of view is of another size than in training: check the magnification"
)

_SAMPLED_PX = 20_000  # of a colony, whose evidence is averaged


@dataclass(frozen=True, eq=False, kw_only=True)
class Result(Outlines):
    """An image's grade, and its colonies with theirs. The mask and the area are those of the colonies."""

    grade: str | None  # None for an empty field
    probabilities: dict[str, float]  # by class; empty without a grade
    _log_odds: np.ndarray = field(repr=False)  # of lying in a colony, at the size of the coverage's maps
    _evidence: np.ndarray = field(repr=False)  # (row, column, class): the logits of each patch

    @property
    def soft_mask(self) -> np.ndarray:
        """(y, x) from 0 to 1, at the image's size: the mask before its threshold and cleaning."""
        return np.asarray(self._at_full_size(0.5 + 0.5 * np.tanh(self._log_odds / 2)))

    @property
    def area_px(self) -> int:
        return sum(colony.area_px for colony in self.colonies)

    @property
    def percent_by_grade(self) -> dict[str, float]:
        """The share of the colonies' area that has each grade; empty without colonies."""
        return {
            grade: 100
            * sum(colony.area_px for colony in self.colonies if colony.grade == grade)
            / self.area_px
            for grade in (self.probabilities if self.colonies else ())
        }

    @cached_property
    def colonies(self) -> list[Colony]:
        """Largest first. Each is graded by the mean evidence of its own patches."""
        if not self._pieces:
            return []
        classes, colonies = list(self.probabilities), [self._measured(piece) for piece in self._pieces]
        second, best = np.argsort(list(self.probabilities.values()))[-2:]
        evidence = [self._evidence_in(piece) for piece in self._pieces]
        support = [
            colony.area_px * float((own[:, best] - own[:, second]).clip(1e-9).mean())
            for colony, own in zip(colonies, evidence, strict=True)
        ]
        graded = []
        for colony, own, part in zip(colonies, evidence, support, strict=True):
            grade, probabilities = decided(own.mean(axis=0), classes)
            share = part / sum(support)
            graded.append(replace(colony, grade=grade, probabilities=probabilities, evidence_share=share))
        return graded

    @property
    def _mask_map(self) -> np.ndarray:
        return self._numbers > 0

    def _evidence_in(self, piece: Piece) -> np.ndarray:
        """(pixel, class), for pixels spread over the piece."""
        inside = np.flatnonzero(piece.mask)
        places = np.unravel_index(inside[:: 1 + len(inside) // _SAMPLED_PX], piece.mask.shape)
        axes = zip(places, piece.window, self._evidence.shape, self._log_odds.shape, strict=False)
        return self._evidence[tuple((at + part.start) * patches // side for at, part, patches, side in axes)]


def decided(logits: np.ndarray, classes: list[str]) -> tuple[str, dict[str, float]]:
    """The grade, and each class's probability."""
    odds = np.exp(logits.astype(float) - logits.max())
    return classes[int(logits.argmax())], dict(zip(classes, (odds / odds.sum()).tolist(), strict=True))
