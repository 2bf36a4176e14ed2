"""Before the work: what the run holds, what is done already, and what names show to be wrong."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cellcore.batch.folder import ResultsFolder
from cellcore.batch.inputs import carried_over
from cellcore.batch.job import Job
from cellcore.batch.journal import Entry, File
from cellcore.batch.layout import Layout
from cellcore.batch.repeats import describe, repeated_fields
from cellcore.batch.request import Request
from cellcore.batch.resume import earlier_results, take_over
from cellcore.batch.stamps import sampled_stamp
from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import Reader, ReadOptions, Source, join_fields
from cellcore.images.names import EXAMPLE
from cellcore.tables import natural_order


def plan(
    folder: ResultsFolder, files: Mapping[str, File], job: Job, request: Request, settings: Mapping[str, Any]
) -> dict[str, Source]:
    """Leave in the journal one entry for each input, holding only the items that need not be done again."""
    journal = folder.journal
    old = earlier_results(folder, settings, overwrite=request.overwrite)
    if not request.overwrite:
        before = {name: file for entry in old.values() for name, file in entry["files"].items()}
        files = {**files, **carried_over(folder.path, before, files)}
    sources = join_fields(
        [Source(Path(file["path"]), name) for name, file in files.items()],
        request.pattern,
        join_channels=job.joins_channels or request.read.channel is not None,
    )
    sources.sort(key=lambda source: (natural_order(source.name), source.name))
    new = {source.name: _fresh(source, files, job) for source in sources}
    if repeats := repeated_fields(new):
        if request.layout or (request.names and "well" in request.names.groups):
            raise InputError(describe(repeats))
        # Nobody asked for wells. Fields that were picked from several plates still get their rows.
        say(f"Error: {describe(repeats)} Going on without totals for such wells.")
    if request.layout:
        _check_layout(request.layout, sources, request.read)

    if journal.run.get("settings") == settings:
        renamed = journal.run.get("pattern") != request.pattern
        for source in sources:
            if source.name in old:
                take_over(old[source.name], new[source.name], source, folder, request.read, renamed=renamed)
    journal.files.clear()
    journal.files.update(new)
    journal.run.update(settings=settings, pattern=request.pattern, finished=False)
    journal.save()
    return {source.name: source for source in sources}


def _fresh(source: Source, files: Mapping[str, File], job: Job) -> Entry:
    return Entry(
        files={name: files[name] for name in source.names},
        companions={path.name: sampled_stamp(path) for path in sorted(job.companions(source))},
        identity=source.identity(),
        complete=False,
        items={},
    )


def _has_wells(source: Source, read: ReadOptions) -> bool:
    """Inside the file, as a CZI or an OME-Zarr may."""
    try:
        reader = Reader(source, read)
    except InputError:  # the file gets a failed row
        return False
    return any("well" in item.identity for item in reader.items)


def _check_layout(layout: Layout, sources: Sequence[Source], read: ReadOptions) -> None:
    named = [identity for source in sources if "well" in (identity := source.identity())]
    if named and not any(layout.treatments(named)):
        where = " of ".join(filter(None, [named[0]["well"], named[0].get("plate")]))
        plates = f" Its plates are {', '.join(layout.plates.values())}." if layout.plates else ""
        raise InputError(f"--layout {layout.path} names none of the images' wells, such as {where}.{plates}")
    if not named and not any(_has_wells(source, read) for source in sources):
        raise InputError(
            f"--layout names wells, but no well is known for {sources[0].name} or any other image. "
            f'Say where the names have it, as in --pattern "{EXAMPLE}".'
        )
