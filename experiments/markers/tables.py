"""The section on markers in docs/results.md."""

import numpy as np

from experiments.markdown import table
from experiments.measurements import recorded


def section() -> str:
    if not (figures := recorded("markers")):
        return ""
    simulated, ki67 = figures["simulated"], figures["ki67"]
    shares = list(next(iter(simulated.values())))
    errors = table(
        ["Marker", *(f"{share} positive" for share in shares)],
        (
            [marker, *(f"{np.abs(runs).mean():.1f} ({np.abs(runs).max():.0f})" for runs in by_share.values())]
            for marker, by_share in simulated.items()
        ),
    )
    images = table(
        [
            "Image",
            "Nuclei labelled",
            "Found",
            "Positive in the labels",
            "Called, in one run",
            "Called, alone",
        ],
        (
            [
                name,
                own["true_cells"],
                own["cells"],
                *(f"{own[k]:.1f}%" for k in ("true", "called", "called_alone")),
            ]
            for name, own in ki67["images"].items()
        ),
    )
    return f"""## Markers

`python experiments/run_markers.py` measures `--positive` with the bundled model and no level given.

**Simulated markers on real nuclei.** Fluorescent markers are painted on the nuclei of BBBC039, the 2018 Data
Science Bowl and DAPI tissue sections, with one run for each set. A run has four conditions with the same
share of positive cells, whose backgrounds range from 50 to 1,200 photons, and each field has its own
brightness. DAB is painted on sections of the TNBC set. The model was trained on nuclei from these sets, and
the marker settings were chosen on another draw of the same simulation. Each entry is a condition's error in
percentage points: the mean, and in brackets the worst. It includes the model's own mistakes, since a false
point counts as a negative cell. A run whose cells form one weakly stained group can be read the wrong way
round; it then says that there are no two groups.

{errors}
**Real Ki67 immunostains.** These are DeepLIIF's three sample images with nearly complete labels (Ghahremani
et al. 2022). Neither the model nor any setting was fitted to them. The run's level was an optical density of
{ki67["level"]:g}.

{images}"""
