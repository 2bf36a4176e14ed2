"""`sau-net count` as a function."""

from collections.abc import Sequence
from functools import partial
from os import PathLike
from pathlib import Path

from cellcore.batch import parse_save, run_batch
from cellcore.console import OnProgress
from cellcore.errors import InputError
from cellcore.images import ReadOptions
from sau_net.cli.count_job import CountJob
from sau_net.cli.count_options import SAVES, CountOptions
from sau_net.counter import STARTER
from sau_net.measure.filters import Filter
from sau_net.measure.markers import parse_markers

Place = str | PathLike


def count_folder(
    paths: Place | Sequence[Place],
    out: Place,
    *,
    model: Place = STARTER,
    save: str | Sequence[str] = (),
    diameter: float | None = None,
    border: str = "all",
    min_diameter: float | None = None,
    max_diameter: float | None = None,
    regions: Place | None = None,
    positive: str | Sequence[str] = (),
    ring: str | Sequence[str] = (),
    corrected: Place | None = None,
    pattern: str | None = None,
    layout: Place | None = None,
    pictures: int | None = None,
    cluster: str | None = None,
    axes: str | None = None,
    channel: str | int | None = None,
    project: str | None = None,
    pixel_size: float | None = None,
    overwrite: bool = False,
    progress: OnProgress | None = None,
) -> int:
    """Count images, or folders of them, into the results folder `out`. The options are the command's.

    Returns the command's exit status: 0 if all is done, 1 if some images failed, and 2 if all did.
    An exception that `progress` raises stops the run, and the same call takes it up again.
    """
    if not isinstance(model, str | PathLike):
        raise InputError("Give model as a bundled model's name, or save the counter and give its folder.")
    given = [Path(path) for path in ([paths] if isinstance(paths, str | PathLike) else paths)]
    options = CountOptions(
        model=str(Path(model).resolve() if Path(model, "model.json").exists() else model),
        paths=[path.absolute() for path in given],
        save=parse_save(save, SAVES),
        diameter=diameter,
        filter=Filter(border=border, min_diameter=min_diameter, max_diameter=max_diameter),
        regions=Path(regions).resolve() if regions else None,
        markers=parse_markers(_listed(positive), _listed(ring)),
        corrected=Path(corrected).resolve() if corrected else None,
    )
    if options.corrected in (Path(out).resolve(), Path(out, "points").resolve()):
        raise InputError(
            f"--corrected {corrected} is where this run writes the model's own points. Copy the files that "
            "you corrected to a folder of their own, and give that."
        )
    return run_batch(
        given,
        partial(CountJob, options),
        Path(out),
        read=ReadOptions(axes, None if channel is None else str(channel), project, pixel_size),
        pattern=pattern,
        layout=Path(layout) if layout else None,
        pictures=pictures,
        cluster=cluster,
        overwrite=overwrite,
        progress=progress,
    )


def _listed(given: str | Sequence[str]) -> list[str]:
    return [str(one) for one in ([given] if isinstance(given, str | int) else given)]
