"""What a counting run says about itself: the sentences of methods.txt, and its warnings."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from sau_net.cli.count_options import CountOptions
from sau_net.counter import Counter
from sau_net.measure.channels import is_dab
from sau_net.measure.filters import Filter
from sau_net.measure.levels import DEVIATIONS, UNSTAINED, Level
from sau_net.measure.markers import MOST_COMBINED, Marker

SAU_NET = (
    "Guo Y, Stein J, Wu G, Krishnamurthy A (2019). SAU-Net: A Universal Deep Network for Cell Counting. "
    "Proceedings of ACM-BCB 2019, 299–306. doi:10.1145/3307339.3342153"
)
DECONVOLUTION = (
    "Ruifrok AC, Johnston DA (2001). Quantification of histochemical staining by color deconvolution. "
    "Analytical and Quantitative Cytology and Histology 23, 291–299."
)
BORDERS = {"all": "were counted", "half": "were counted as half", "none": "were left out"}
BASES = {
    "given": "was set by the user",
    "controls": f"lies at least {DEVIATIONS} robust deviations above the cells of the negative controls",
    "valley": "was placed in the valley between the dim and the bright cells of the whole run",
    "negatives": f"lies at least {DEVIATIONS} robust deviations above the dim cells of the whole run",
    "all positive": f"is {UNSTAINED:.0%} of the typical cell's intensity, or the background's noise if that "
    "is higher, since nearly all cells were stained",
}


def methods(
    options: CountOptions, counter: Counter, levels: Mapping[str, Level | None], corrected: int
) -> Iterator[str]:
    is_own = Path(options.model).is_absolute()
    model = (
        f"the trained model '{Path(options.model).name}'"
        if is_own
        else f"the bundled model '{options.model}'"
    )
    size = f", for cells {options.diameter:g} pixels wide" if options.diameter else ""
    yield f"Cells were counted with SAU-Net (Guo et al., 2019), using {model}{size}."
    if corrected:
        yield f"In {corrected} image(s), the user's corrected dots replaced the model's cells."
    yield f"Cells cut by the border {BORDERS[options.filter.border]}; in cells per mm², they count half."
    if options.filter.by_size:
        yield f"Only cells with an equivalent diameter {_limits(options.filter)} pixels were kept."
    if options.regions:
        yield "Cells were counted separately in each of the given regions."
    if options.markers or options.filter.by_size or "cells" in options.save:
        shape = "the outline that the model drew" if counter.draws_outlines else f"a {_round(counter)}"
        yield f"Each cell was measured by {shape}."
    for marker in options.markers:
        if level := levels[marker.channel]:
            what = f"Channel {marker.channel}"
            if is_dab(marker.channel):
                what = "The optical density of DAB, from colour deconvolution (Ruifrok and Johnston, 2001),"
            yield (
                f"{what} was measured {'in a ring round' if marker.ring else 'inside'} each cell, above the "
                f"local background, and a cell was called positive at {level.value:g} or more. That level "
                f"{BASES[level.basis]}."
            )


def citations(options: CountOptions) -> Iterator[str]:
    yield SAU_NET
    if any(is_dab(marker.channel) for marker in options.markers):
        yield DECONVOLUTION


def histogram_caption(level: Level, calls: np.ndarray) -> str:
    measured = calls[~np.isnan(calls)]
    return (
        f"The line is the level, {level.value:g}, which {BASES[level.basis]}. It makes {measured.mean():.1%} "
        f"of {len(measured):,} cells positive."
    )


def level_warnings(marker: Marker, level: Level, intensities: np.ndarray) -> Iterator[str]:
    if not level.two_groups:
        warning = (
            f"The cells do not fall into two groups in {marker.channel}, so the percentage depends on the "
            f"level, {level.value:g}. Check the histogram and the calls in the report."
        )
        if guess := {"negatives": "negative", "all positive": "positive"}.get(level.basis):
            example = f"{'--ring' if marker.ring else '--positive'} {marker.channel}:{level.value:g}"
            warning += (
                f" Most cells were taken to be {guess}. If that is wrong, give a level other than "
                f"{example}, or "
                "name negative controls in --layout."
            )
        yield warning
    if missed := int(np.isnan(intensities).sum()):
        yield (
            f"{missed:,} of {len(intensities):,} cells had no pixel in which to measure {marker.channel}, "
            "and are left out of its percentages."
        )


def run_warnings(options: CountOptions, counter: Counter, unused: Sequence[Path]) -> Iterator[str]:
    if not counter.draws_outlines and {"cells", "masks", "outlines"}.intersection(options.save):
        yield f"This model draws no outlines, so each cell's size and shape are those of a {_round(counter)}."
    if len(options.markers) > MOST_COMBINED:
        yield f"Combinations are given for up to {MOST_COMBINED} markers. --save cells gives all calls."
    if unused:
        yield (
            f"{len(unused)} file(s) of --corrected, such as {unused[0].name}, corrected no image. Give each "
            "its image's name and subfolder."
        )


def _round(counter: Counter) -> str:
    return f"{'ball' if counter.card.axes == 3 else 'disc'} as wide as a typical cell"


def _limits(filter: Filter) -> str:
    least, most = filter.min_diameter, filter.max_diameter
    if most is None:
        return f"of at least {least:g}"
    return f"of at most {most:g}" if least is None else f"from {least:g} to {most:g}"
