"""The figures in the README, from the same files as the tables."""

import json
import re
import textwrap

import numpy as np

from experiments.counting.benchmarks import ADI, MBM, SAU_NET, VGG
from experiments.counting.results import TRIALS
from experiments.markdown import table
from experiments.measurements import recorded

LABEL_FREE = ("deepcell_phase", "c2c12", "vicar_labelfree", "deepcell_ecoli")


def readme(text: str) -> str:
    """The README, with today's figures between its two marks."""
    return re.sub(r"(?s)(<!-- figures -->\n).*(<!-- end -->)", lambda m: m[1] + _figures() + m[2], text)


def _figures() -> str:
    error = {row["set"]: row["error"] for row in recorded("starter")["sets"]}
    nuclei = error["deepcell_nuclei"], error["fibroblast_fluor/nuclei"]
    count, teach = recorded("speed/count"), recorded("speed/teach")
    taught: dict[str, list[float]] = {}
    for row in recorded("teaching")["rows"]:
        taught.setdefault(row["set"], []).append(row["errors"]["100"])
    grading = recorded("mil/quality-glas")["labels_only"]
    label_free = np.mean([error[name] for name in LABEL_FREE])
    within = sum(np.mean(own) <= 0.1 for own in taught.values())
    ratio = count["rivals"]["stardist"]["seconds"] / count["ours_s"]
    lines = [
        f"With no training, `nuclei` is off by {error['bbbc039']:.1%} on the test fields of BBBC039, and by "
        f"{min(nuclei):.0%} and {max(nuclei):.0%} on two other labs' fluorescent nuclei. `cells` is off by "
        f"{label_free:.0%} on average on four label-free sets of other labs.",
        f"Taught with 100 dots, a model is within 10% on {within} of {len(taught)} sets. The command takes "
        f"{teach['ours_s']:.0f} seconds, and a further update {teach['further_s']:.0f}.",
        f"Counting {count['files']} fields of 520×696, with the report, takes {count['ours_s']:.1f} seconds. "
        f"StarDist's network alone takes {ratio:.1f} times as long.",
        f"Grading is {grading['accuracy']:.0%} accurate on the {grading['images']} test images of GlaS.",
    ]
    fill = textwrap.TextWrapper(110, initial_indent="- ", subsequent_indent="  ").fill
    sets = (VGG, MBM, ADI)
    rows = [
        ["SAU-Net paper", *(own.published[SAU_NET].split()[0] for own in sets)],
        ["Default recipe", *(_mean(own.name) for own in sets)],
    ]
    return "\n".join(
        [
            *map(fill, lines),
            f"\nTimes are on {count['processor']}.",
            "On the paper's benchmarks, the mean absolute error in cells per image is:\n",
            table(["", *(own.name.upper() for own in sets)], rows),
        ]
    )


def _mean(data: str) -> str:
    trials = [json.loads(path.read_bytes()) for path in TRIALS.glob(f"{data}-tuned-*")]
    usual = [t["mae"] for t in trials if not (t["grouped"] or t["start"] or t["intervals"])]
    return f"{np.mean(usual):.1f} ({len(usual)} split{'s' * (len(usual) > 1)})"
