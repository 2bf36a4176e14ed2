"""`mil-net outline`, and what it does with each image."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

import typer

from cellcore.batch import Done, Ending, Job, Outcome, Tables, parse_save, run_batch
from cellcore.cli import Axes, Channel, Cluster, Overwrite, Pattern, Pictures, PixelSize, PlateLayout, Project
from cellcore.images import Image, ReadOptions
from mil_net.cli.outputs import (
    COLONIES,
    COLONY_COLUMNS,
    OUTLINE_METHOD,
    SAVES,
    Out,
    Paths,
    Save,
    outcome,
    rounded,
)
from mil_net.outlines.api import check_min_diameter, outline_with
from mil_net.outlines.colonies import LEAST_COLONY_CELLS, LEAST_COLONY_UM
from mil_net.outlines.coverage import bundled

MEANINGS = {
    "percent_covered": "The share of the well's floor in the image that cells cover, in colonies or alone.",
    "colonies": "The number of colonies, with those that the border cuts.",
    "area_px": "The area that cells cover, in pixels.",
    "area_um2": "The same area in square micrometres.",
    "min_diameter_px": "A piece counted as a colony if it had the area of a disc this wide.",
}
DEFAULT_LEAST = (
    f"{LEAST_COLONY_UM} µm or, where the pixel size was not known, about {LEAST_COLONY_CELLS} cells"
)


def outline(
    paths: Paths,
    out: Out,
    save: Save = None,
    min_diameter: Annotated[
        float | None,
        typer.Option(
            metavar="PX",
            help=f"The smallest colony. Else {LEAST_COLONY_UM} µm, or {LEAST_COLONY_CELLS} cells.",
        ),
    ] = None,
    pattern: Pattern = None,
    layout: PlateLayout = None,
    pictures: Pictures = None,
    cluster: Cluster = None,
    axes: Axes = None,
    channel: Channel = None,
    project: Project = None,
    pixel_size: PixelSize = None,
    overwrite: Overwrite = False,
) -> None:
    """Measure confluence and colonies, with no training; write coverage.csv, colonies.csv and report.html."""
    check_min_diameter(min_diameter)
    status = run_batch(
        paths,
        partial(OutlineJob, parse_save(save, SAVES), min_diameter),
        out,
        read=ReadOptions(axes, channel, project, pixel_size),
        pattern=pattern,
        layout=layout,
        pictures=pictures,
        cluster=cluster,
        overwrite=overwrite,
    )
    raise typer.Exit(status)


class OutlineJob(Job):
    tables = Tables(
        table="coverage.csv",
        columns=tuple(MEANINGS),
        measure="percent_covered",
        weights={"percent_covered": "floor_px"},
        sums=("colonies", "area_px", "area_um2"),
        optional=("area_um2",),
        extra_tables={COLONIES: COLONY_COLUMNS},
        meanings=MEANINGS,
    )

    def __init__(self, save: Sequence[str], min_diameter_px: float | None, threads: int) -> None:
        self._outliner, self._save, self._min_diameter_px = bundled(threads), save, min_diameter_px
        self.model, self.fingerprint = "outliner", self._outliner.fingerprint
        self.options = {"save": list(save), "min_diameter": min_diameter_px}

    def __call__(self, image: Image, name: str) -> Outcome:
        found = outline_with(self._outliner, image, self._min_diameter_px)
        row = {
            "percent_covered": rounded(found.percent_covered, 2),
            "colonies": len(found.colonies),
            "area_px": found.area_px,
            "area_um2": rounded(found.area_um2, 1),
            "min_diameter_px": rounded(found.min_diameter_px, 0),
            "floor_px": found.floor_px,
        }
        return outcome(image, name, found, row, self._save)

    def finish(self, images: Sequence[Done]) -> Ending:
        least = f"{self._min_diameter_px:g} pixels" if self._min_diameter_px else DEFAULT_LEAST
        return Ending(
            methods=[
                OUTLINE_METHOD,
                "Percent covered is the area of all cells over that of the well's floor in the image.",
                f"A colony had at least the area of a disc whose diameter was {least}.",
            ]
        )
