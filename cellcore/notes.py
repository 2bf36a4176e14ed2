"""What a result says about itself."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    kind: str  # a stable word for programs, such as "blank" or "unfamiliar"
    text: str  # the cause and the remedy, for people
    doubtful: bool = True  # the result may be wrong; otherwise the note only says how the image was read

    def __str__(self) -> str:
        return self.text


def as_text(notes: Iterable[Note]) -> str:
    return "; ".join(note.text for note in notes)
