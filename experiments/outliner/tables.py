"""The section of docs/results.md on covered area."""

from experiments.markdown import table
from experiments.measurements import recorded

KINDS = {
    "check/deepcell_phase": "Five cell lines in phase contrast and bright field (Van Valen et al. 2016)",
    "check/vicar_labelfree": "Phase contrast, DIC and quantitative phase (Vicar et al. 2019)",
    "check/brightfield_area": "Spindle-shaped cells in faint bright field (anonymusUID/DL_BrightField)",
    "check/gastruloid_area": "Stem-cell aggregates in bright field (Rito et al. 2025)",
    "simulated": "Fresh simulated fields",
    "open/usiigaci": "Fibroblasts in phase contrast (Tsai et al. 2019), **trained on**",
    "open/marsnet_area": "An epithelial island in phase contrast (Jang et al. 2021), **trained on**",
}


def section() -> str:
    if not (result := recorded("outliner")):
        return "## Covered area\n\nNot run.\n"
    rows = [
        (kind, own["images"], f"{own['iou']:.2f}", f"{own['error']:.1f}", f"{own['bias']:+.1f}")
        for name, kind in KINDS.items()
        if (own := result["sets"].get(name))
    ]
    empty, slanted = result["empty"], result["slanted"]
    return f"""## Covered area

`python experiments/build_outliner.py --data_dir DATA --notrain` measures `mil-net outline` with no options.

{table(("Images", "Number", "IoU", "Error in percent covered", "Bias"), rows)}
- IoU is the area that both masks cover over the area that either covers. All figures are means over images,
  and errors are in percentage points.
- The first four sets come from other labs. The network was neither trained nor tuned on them.
- Of {empty["fields"]} simulated empty fields with dirt, scratches, text or a rim,
  {empty["over_1_percent"]} came out more than 1% covered. The worst had been stretched to full contrast.
- Quarter turns and mirror images change nothing. A turn of {slanted["degrees"]}°, which resamples the
  pixels, changed percent covered by {slanted["points"]:.1f} points on average over
  {slanted["images"]} images.
"""
