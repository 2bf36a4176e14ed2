"""`sau-net count`."""

import math
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from cellcore.batch import parse_save, run_batch
from cellcore.cli import Axes, Channel, Cluster, Overwrite, Pattern, Project
from cellcore.errors import InputError
from cellcore.images import ReadOptions
from sau_net.cli.count_job import SAVES, CountJob, CountOptions
from sau_net.counter import STARTER
from sau_net.measure.markers import Marker

Diameter = Annotated[
    float | None, typer.Option("--diameter", metavar="PX", help="A typical cell's diameter in these images.")
]


def count(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Images, or folders of them.")],
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for the results.")],
    model: Annotated[
        str, typer.Option("--model", metavar="MODEL", help="A model folder, or the starter model.")
    ] = STARTER,
    save: Annotated[
        str | None, typer.Option(metavar="LIST", help=f"Also write, joined by commas: {', '.join(SAVES)}.")
    ] = None,
    diameter: Diameter = None,
    regions: Annotated[
        Path | None,
        typer.Option(metavar="FILE|DIR", help="ImageJ ROIs, GeoJSON or label images: a row for each region."),
    ] = None,
    positive: Annotated[
        str | None,
        typer.Option(metavar="CHANNEL:LEVEL", help="Give the share of cells this bright in that channel."),
    ] = None,
    pattern: Pattern = None,
    cluster: Cluster = None,
    axes: Axes = None,
    channel: Channel = None,
    project: Project = None,
    overwrite: Overwrite = False,
) -> None:
    """Count the cells in images, and write counts.csv and report.html."""
    if diameter is not None and not 0 < diameter < math.inf:
        raise InputError(f"--diameter {diameter:g} is not a size. Give a cell's width in pixels.")
    options = CountOptions(
        model=str(Path(model).resolve()) if Path(model, "model.json").exists() else model,
        paths=[path.absolute() for path in paths],
        save=parse_save(save, SAVES),
        diameter=diameter,
        regions=regions.resolve() if regions else None,
        marker=Marker.parse(positive) if positive is not None else None,
    )
    status = run_batch(
        paths,
        partial(CountJob, options),
        out,
        read=ReadOptions(axes, channel, project),
        pattern=pattern,
        cluster=cluster,
        overwrite=overwrite,
    )
    raise typer.Exit(status)
