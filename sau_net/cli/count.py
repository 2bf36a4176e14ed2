"""`sau-net count`."""

from pathlib import Path
from typing import Annotated

import typer

from cellcore.cli import Axes, Channel, Cluster, Overwrite, Pattern, Pictures, PixelSize, PlateLayout, Project
from sau_net.cli.count_folder import count_folder
from sau_net.cli.count_options import SAVES
from sau_net.counter import STARTER

Diameter = Annotated[
    float | None, typer.Option("--diameter", metavar="PX", help="A typical cell's diameter in these images.")
]


def count(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Images, or folders of them.")],
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder for the results.")],
    model: Annotated[
        str, typer.Option("--model", metavar="MODEL", help="nuclei, cells, or the folder of your own model.")
    ] = STARTER,
    save: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help=f"Also write, joined by commas: {', '.join(SAVES)}."),
    ] = None,
    diameter: Diameter = None,
    border: Annotated[
        str, typer.Option(metavar="all|half|none", help="How cells that the border cuts are counted.")
    ] = "all",
    min_diameter: Annotated[
        float | None, typer.Option(metavar="PX", help="Leave out smaller cells, such as debris.")
    ] = None,
    max_diameter: Annotated[float | None, typer.Option(metavar="PX", help="Leave out larger cells.")] = None,
    regions: Annotated[
        Path | None,
        typer.Option(metavar="FILE|DIR", help="ImageJ ROIs, GeoJSON or label images: a row for each region."),
    ] = None,
    positive: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CHANNEL[:LEVEL]",
            help="Give the share of cells that this channel, or DAB, stains. Repeat it for more markers.",
        ),
    ] = None,
    ring: Annotated[
        list[str] | None,
        typer.Option(metavar="CHANNEL[:LEVEL]", help="The same for a marker that lies round the nucleus."),
    ] = None,
    corrected: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Dots files that replace the model's cells in their images."),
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
    """Count the cells in images, and write counts.csv and report.html."""
    status = count_folder(
        paths,
        out,
        model=model,
        save=save or (),
        diameter=diameter,
        border=border,
        min_diameter=min_diameter,
        max_diameter=max_diameter,
        regions=regions,
        positive=positive or (),
        ring=ring or (),
        corrected=corrected,
        pattern=pattern,
        layout=layout,
        pictures=pictures,
        cluster=cluster,
        axes=axes,
        channel=channel,
        project=project,
        pixel_size=pixel_size,
        overwrite=overwrite,
    )
    raise typer.Exit(status)
