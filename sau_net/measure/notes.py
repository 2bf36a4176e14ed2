"""Why a count may be wrong, and what to do about it. All doubt about a count is decided here."""

from cellcore.notes import Note
from cellcore.novelty import unfamiliar_note
from sau_net.card import Card
from sau_net.predict.density import Prediction
from sau_net.predict.survey import Survey

BLANK = Note("blank", "blank: the image holds no signal, so check the channel, the shutter and the export")
UNFAMILIAR = Note(
    "unfamiliar",
    unfamiliar_note("give --diameter if the cells' size is off, or dot a few such images and train"),
)
BY_CONDITION = {
    "blurred": Note("out of focus", "out of focus: touching cells merge, so refocus or choose another plane"),
    "noisy": Note("too noisy", "too noisy: faint cells are lost, so expose for longer or bin the pixels"),
    "saturated": Note("saturated", "saturated: touching cells merge, so expose for less time"),
}
SURE_SHARE = 0.5  # below this chance that the image is fine, its likeliest fault is named
SURE_KIND = 0.7
MOST_SMEAR = 0.45
FEWEST_CELLS = 2  # fewer say nothing of the image's condition


def doubts(card: Card, seen: Prediction, surveyed: Survey | None) -> list[Note]:
    notes = [] if (doubt := _about_the_image(card, seen, surveyed)) is None else [doubt]
    if card.unlearnt:
        missed = ", ".join(card.unlearnt)
        notes.append(
            Note("unlearnt", f"the model fails on its own dots ({missed}): dot more, and train again")
        )
    return notes


def _about_the_image(card: Card, seen: Prediction, surveyed: Survey | None) -> Note | None:
    if seen.counts.sum() < 1 and seen.scaled.is_blank:
        return BLANK
    if surveyed and min(surveyed.cells, seen.counts.sum()) >= FEWEST_CELLS:
        if surveyed.conditions["fine"] < SURE_SHARE:
            return BY_CONDITION[max(BY_CONDITION, key=surveyed.conditions.__getitem__)]
        for kind, share in surveyed.kinds.items():
            if kind != card.kind_of_cell and share > SURE_KIND:
                return Note("other model", f"better suited to the other model: try --model {kind}")
    # A general model finds most images familiar. Where it is lost, it spreads its cells thin.
    is_lost = card.surveyor and seen.smear > MOST_SMEAR and seen.counts.sum() >= FEWEST_CELLS
    return UNFAMILIAR if is_lost or (card.familiar and not card.familiar.includes(seen.features)) else None
