"""How well the bundled models count, outline and doubt, with no options."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import sau_net
from cellcore.annotations import load_annotated
from experiments.starter.data import UNSEEN_SHAPES, Field

# Other labs' sets, by the model that suits them. None was trained on, or used to choose a setting.
CHECK = {
    "deepcell_nuclei": "nuclei",
    "fibroblast_fluor/nuclei": "nuclei",
    "deepliif_ki67": "nuclei",
    "deepcell_phase": "cells",
    "c2c12": "cells",
    "vicar_labelfree": "cells",
    "deepcell_ecoli": "cells",
    "fibroblast_fluor/whole_cell": "cells",
    "tcell_tissue": "cells",
}
SIZES_PX = (6, 10, 60, 100, 200)

Case = tuple[sau_net.Image, int]


def check_set(data_dir: Path, name: str) -> list[sau_net.DottedImage]:
    """A name with a slash is the part of a set whose files start so."""
    folder, _, start = name.partition("/")
    found = load_annotated(data_dir / "check" / folder / "images", data_dir / "check" / folder / "dots")
    return [entry for entry in found if entry.name.startswith(start)]


def score(
    counters: dict[str, sau_net.Counter],
    released: sau_net.Counter | None,
    held_out: Sequence[Field],
    data_dir: Path,
) -> dict[str, Any]:
    rows = []
    for use, name, model, cases in _groups(held_out, data_dir):
        row = {"use": use, "set": name, "model": model, **_errors(counters[model], cases)}
        row["released_error"] = released and _errors(released, cases)["error"]
        other = counters[next(own for own in counters if own != model)]
        rows.append(row | {"honest_with_other_model": _errors(other, cases)["honest"]})
    test = [field for field in held_out if field.set.folder == "bbbc039" and field.count]
    return {
        "sets": rows,
        "outlines": _outlines(counters["nuclei"], test),
        "sizes": {
            size: _errors(counters["nuclei"], _magnified(test[::2], size))["error"] for size in SIZES_PX
        },
        "models": {name: counter.fingerprint for name, counter in counters.items()},
    }


def _groups(held_out: Sequence[Field], data_dir: Path) -> Iterator[tuple[str, str, str, list[Case]]]:
    own: dict[tuple[str, str, str], list[Case]] = {}
    for field in held_out:
        use, name = (
            "test" if field.set.folder == "bbbc039" else "calibration",
            field.set.folder.removeprefix("open/"),
        )
        if name == "dsb2018/fluorescence" and field.labels.shape in UNSEEN_SHAPES:
            name += ", other experiments"
        own.setdefault((use, name, field.set.model), []).append((field.image, field.count))
    yield from ((*key, cases) for key, cases in sorted(own.items(), reverse=True) if len(cases) > 3)
    unseen = {(name, model): check_set(data_dir, name) for name, model in CHECK.items()}
    unseen["mbm (H&E)", "nuclei"] = load_annotated(data_dir / "mbm", data_dir / "mbm")
    for (name, model), dotted in unseen.items():
        yield "unseen", name, model, [(entry.image, len(entry.dots.points)) for entry in dotted]


def _errors(counter: sau_net.Counter, cases: Sequence[Case]) -> dict[str, Any]:
    results, true = [counter.count(image) for image, _ in cases], np.array([count for _, count in cases])
    errors, noted = (
        np.array([result.count for result in results]) - true,
        np.array([r.doubtful for r in results]),
    )
    low, high = np.transpose([result.interval or (np.nan, np.nan) for result in results])
    close = np.abs(errors) <= 0.1 * true
    return {
        "images": len(cases),
        "cells": float(true.mean()),
        "error": float(np.abs(errors).sum() / true.sum()),
        "bias": float(errors.sum() / true.sum()),
        "noted": float(noted.mean()),
        "honest": float(np.mean(noted | (low <= true) & (true <= high))),
        "close": int(close.sum()),
        "close_and_noted": int((close & noted).sum()),
        "interval_width": float(np.nanmean(high - low)) if np.isfinite(low).any() else None,
    }


def _outlines(counter: sau_net.Counter, fields: Sequence[Field]) -> dict[str, float]:
    """A cell and a mask match if they share over half of their union, so no cell matches twice."""
    pairs, objects, ratios = 0, 0, []
    for field in fields:
        found, true = counter.count(field.image).labels.ravel(), field.labels.ravel()
        both = np.zeros((found.max() + 1, true.max() + 1))
        np.add.at(both, (found, true), 1)
        ours, theirs, both = both.sum(axis=1)[1:, None], both.sum(axis=0)[1:], both[1:, 1:]
        matched = both > 0.5 * (ours + theirs - both)
        pairs, objects = (
            pairs + matched.sum(),
            objects + int(np.count_nonzero(ours) + np.count_nonzero(theirs)),
        )
        ratios += (ours / np.maximum(theirs, 1))[matched].tolist()
    return {"f1": float(2 * pairs / objects), "area_error": float(np.median(np.abs(np.subtract(ratios, 1))))}


def _magnified(fields: Sequence[Field], size_px: float) -> list[Case]:
    cases = []
    for field in fields:
        factor = size_px / field.diameter_px
        method = cv2.INTER_AREA if factor < 1 else cv2.INTER_CUBIC
        pixels = cv2.resize(field.pixels, None, fx=factor, fy=factor, interpolation=method)
        cases.append((sau_net.read_image(pixels), field.count))
    return cases
