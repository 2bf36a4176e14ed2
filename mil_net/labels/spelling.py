"""Labels and groups as people and their programs write them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

# What R, pandas and Excel put in a cell without a value. "none" and "-" may well be classes.
_MISSING = {"na", "<na>", "n/a", "#n/a", "nan", "null"}


def as_text(value: object) -> str:
    """A cell's value, or "" if it has none."""
    text = "" if value is None else str(value).strip()
    if word_key(text) in _MISSING:
        return ""
    return re.sub(r"^(\d+)\.0$", r"\1", text)  # pandas writes whole numbers so


def plain(text: str) -> str:
    """The same for any letter case, and however accents and wide letters are encoded."""
    return unicodedata.normalize("NFKC", text).casefold()


def word_key(word: str) -> str:
    """The same for `Dish 1` and `dish1`."""
    return "".join(plain(word).split())


def spelt_alike(words: Sequence[str]) -> list[str]:
    """Each word in its commonest spelling."""
    commonest = {word_key(word): word for word, _ in reversed(Counter(words).most_common())}
    return [commonest[word_key(word)] for word in words]
