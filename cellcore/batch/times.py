"""Placing the time points of a run on an axis, from the texts of its `time` column."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from cellcore.tables import natural_order

HOURS = {"d": 24, "day": 24, "h": 1, "hr": 1, "m": 1 / 60, "min": 1 / 60, "s": 1 / 3600}
DATE = "%Yy%mm%dd_%Hh%Mm"  # as Incucyte writes it

_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_SPAN = re.compile(rf"({_NUMBER})[ _]?(day|hr|min|[dhms])s?[ _]?", re.IGNORECASE)


def place_times(texts: Collection[str]) -> tuple[dict[str, float], str]:
    """Each text's place, and the unit: "h", or nothing where the texts only number the time points."""
    with suppress(ValueError):
        dates = {text: datetime.strptime(text, DATE) for text in texts}
        start = min(dates.values())
        return {text: (date - start).total_seconds() / 3600 for text, date in dates.items()}, "h"
    if not any(_SPAN.sub("", text) for text in texts):
        return {text: _hours(text) for text in texts}, "h"
    if len({re.sub(_NUMBER, "#", text, count=1) for text in texts}) == 1 and len(texts) > 1:
        return {text: float(re.findall(_NUMBER, text)[0]) for text in texts}, ""  # such as day1, day3, day7
    return {text: number for number, text in enumerate(sorted(texts, key=natural_order), 1)}, ""


def _hours(text: str) -> float:
    return sum(float(number) * HOURS[unit.lower()] for number, unit in _SPAN.findall(text))
