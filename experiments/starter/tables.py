"""The bundled models' section of docs/results.md."""

from experiments.markdown import table
from experiments.measurements import recorded

USES = {
    "unseen": "### Other labs' images\n\nNo model was trained on these sets.",
    "test": "### BBBC039\n\nThe models were trained on the other twenty fields of this set.",
    "calibration": "### Held-out images of the training sets\n\nThese set the intervals, and flatter them.",
}


def section() -> str:
    result, parts = recorded("starter"), []
    for use, heading in USES.items():
        rows = [
            (
                f"`{row['set']}`",
                f"`{row['model']}`",
                f"{row['images']} × {row['cells']:.0f}",
                f"{row['error']:.1%}",
                f"{row['bias']:+.1%}",
                "" if row["released_error"] is None else f"{row['released_error']:.1%}",
                f"{row['noted']:.0%}",
                "" if row["interval_width"] is None else f"{row['interval_width']:.0f}",
                f"{row['honest']:.0%}",
                f"{row['honest_with_other_model']:.0%}",
            )
            for row in result["sets"]
            if row["use"] == use
        ]
        columns = "Set, Model, Images × cells, Error, Bias, Error of 0.1.0, Noted, Interval's width, Honest"
        parts += [heading + "\n", table([*columns.split(", "), "Honest with the other model"], rows)]
    close, noted = (
        sum(row[key] for row in result["sets"] if row["use"] == "unseen")
        for key in ("close", "close_and_noted")
    )
    outlines, sizes = result["outlines"], result["sizes"]
    return "\n".join(
        [
            "## Bundled models\n",
            "`experiments/build_starter.py` measures these with no options, and [models.md](models.md)\n"
            "describes the data. The error is the mean absolute error over the mean count.\n"
            "Version 0.1.0 had only `nuclei`.\n"
            "A row is honest if it has a note, or an interval that holds the true count.\n",
            *parts,
            f"Of the {close} images of other labs that are counted within 10%, {noted} have a note.\n",
            "### Outlines and sizes\n",
            f"On the BBBC039 test fields, outlines have an F1 of {outlines['f1']:.3f} at an IoU of 0.5, and\n"
            f"the median cell's area is off by {outlines['area_error']:.1%}.\n"
            "Ten of those fields, resized, give these errors:\n",
            table(["Nuclei, px", *sizes], [["Error", *(f"{error:.1%}" for error in sizes.values())]]),
        ]
    )
