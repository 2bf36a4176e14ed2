"""Markers: telling the cells that a channel stains from those that it does not."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from cellcore.errors import InputError
from sau_net.measure.channels import is_dab
from sau_net.measure.levels import Level, find_level

PLAIN = 20  # times the background's noise: hardly any unstained cell is so bright
# Optical densities. Haematoxylin's hue varies by enough to pass for the first; the second is plainly brown.
DAB_NOISE, DAB_PLAIN = 0.1, 0.3
MOST_COMBINED = 5  # markers, which have 32 combinations


class Readings(NamedTuple):
    """A marker in the cells of one image."""

    intensities: np.ndarray  # above the background; NaN where it could not be measured
    noise: np.ndarray  # of each cell's background


@dataclass(frozen=True)
class Marker:
    channel: str  # a name, a number from 1, or DAB
    level: float | None = None  # above the background, in the file's own pixel values
    ring: bool = False  # it is measured round the cell's outline, not inside

    @classmethod
    def parse(cls, text: str, option: str = "--positive") -> Self:
        channel, colon, number = text.rpartition(":") if ":" in text else (text, "", "")
        try:
            level = float(number) if colon else None
        except ValueError:
            level = math.nan
        if not channel.strip() or not (level is None or 0 < level < math.inf):
            raise InputError(
                f"{option} {text} is not CHANNEL or CHANNEL:LEVEL. Give a channel's number or name and, if "
                "you like, a level above zero, such as EdU, 2:500 or DAB:0.25."
            )
        return cls(channel.strip(), level, ring=option == "--ring")

    def choose_level(self, images: Iterable[Readings], controls: Iterable[Readings] = ()) -> Level | None:
        """One level for all `images`: its own if it has one. None if it has none and there are no cells."""
        intensities, noises = _pooled(images)
        noises = noises[np.isfinite(noises)]
        noise = float(np.median(noises)) if noises.size else 0
        scale = (max(noise, DAB_NOISE), DAB_PLAIN) if is_dab(self.channel) else (noise, PLAIN * noise)
        found = find_level(intensities, *scale, _pooled(controls).intensities)
        return found if self.level is None else Level(self.level, "given", not found or found.two_groups)


def parse_markers(positive: Sequence[str], ring: Sequence[str]) -> tuple[Marker, ...]:
    """`--ring` moves a marker of `--positive` to the ring, or adds one."""
    markers: dict[str, Marker] = {}
    for option, texts in (("--positive", positive), ("--ring", ring)):
        for text in texts:
            new = Marker.parse(text, option)
            if old := markers.get(key := new.channel.casefold()):
                if old.ring == new.ring or (old.level and new.level and old.level != new.level):
                    raise InputError(
                        f"{option} {text} names {old.channel} again. Give each marker one level."
                    )
                new = Marker(old.channel, old.level or new.level, ring=True)
            markers[key] = new
    return tuple(markers.values())


def call(intensities: np.ndarray, level: Level | None) -> np.ndarray:
    """1 for a positive cell, 0 for a negative one, and NaN for one that was not measured."""
    is_positive = intensities.astype(float) >= (level.value if level else math.nan)
    return np.where(np.isnan(intensities), np.nan, is_positive)


def percent_columns(names: Sequence[str]) -> dict[str, dict[str, bool]]:
    """The columns of counts.csv for these markers, each with the calls that a cell needs to count in it."""
    if len(names) < 2:
        return {"percent_positive": {names[0]: True}} if names else {}
    alone = {f"percent_{name}": {name: True} for name in names}
    return alone | {f"percent_{_phenotype(calls)}": calls for calls in _combinations(names)}


def phenotypes(calls: Mapping[str, np.ndarray]) -> tuple[list[str], list[str]]:
    """A word for each cell's calls, and the words in a fixed order. `calls` are by marker."""

    def word(own: Mapping[str, bool]) -> str:
        return _phenotype(own) if len(own) > 1 else "positive" if all(own.values()) else "negative"

    kinds, kind_of = np.unique(np.nan_to_num(list(calls.values()), nan=-1).T, axis=0, return_inverse=True)
    words = [
        "not measured" if (kind < 0).any() else word(dict(zip(calls, (kind > 0).tolist(), strict=True)))
        for kind in kinds
    ]
    possible = dict.fromkeys([*map(word, _combinations(list(calls))), *words])
    return [words[kind] for kind in kind_of.ravel().tolist()], list(possible)


def _phenotype(calls: Mapping[str, bool]) -> str:
    """Such as EdU+Ki67-."""
    return "".join(name + "-+"[is_positive] for name, is_positive in calls.items())


def _combinations(names: Sequence[str]) -> Iterator[dict[str, bool]]:
    if len(names) <= MOST_COMBINED:
        for calls in product((True, False), repeat=len(names)):
            yield dict(zip(names, calls, strict=True))


def _pooled(images: Iterable[Readings]) -> Readings:
    nothing = np.empty(0, np.float32)
    return Readings(*map(np.concatenate, zip((nothing, nothing), *images, strict=True)))
