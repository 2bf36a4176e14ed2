"""The section of docs/results.md on how many dots a model needs."""

from collections import Counter

import numpy as np

from experiments.markdown import table
from experiments.measurements import recorded

DOTS = ("25", "100", "400", "all")


def section() -> str:
    sets: dict[str, list[dict]] = {}
    for row in recorded("teaching").get("rows", ()):
        sets.setdefault(row["set"], []).append(row)
    rows = []
    for name, draws in sets.items():
        start = Counter(draw["starts"]["100"] for draw in draws).most_common(1)[0][0]
        errors = [[draw["errors"][key] for draw in draws if key in draw["errors"]] for key in (start, *DOTS)]
        cells = [f"{np.mean(own):.1%} ({max(own):.0%})" if own else "not run" for own in errors]
        rows.append(
            (f"`{name}`", f"`{start}`", *cells, f"{np.mean([draw['all_dots'] for draw in draws]):,.0f}")
        )
    return "\n".join(
        [
            "## How many dots to draw\n",
            "`experiments/run_teaching.py` splits each set's images in half. It draws four boxes round\n"
            "random cells of one half, teaches a model their dots with no options, and counts the other\n"
            "half. An error is the mean absolute error over the mean count: the mean over the draws, with\n"
            f"the worst in brackets. Draws per set: {min(map(len, sets.values()), default=0)}. "
            "Every model here starts from a bundled one;\n"
            "the table names the usual choice with 100 dots.\n",
            table(
                ("Set", "Starts from", "Untaught", "25 dots", "100 dots", "400 dots", "All dots", "All is"),
                rows,
            ),
        ]
    )
