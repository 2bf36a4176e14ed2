"""The end of a run: the job sees all images together, and has its last word on each."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

from cellcore.batch.arrays import load_arrays
from cellcore.batch.disk import CannotWrite, Staged, checksum, new_path, stage_all, writing
from cellcore.batch.folder import ResultsFolder
from cellcore.batch.job import Done, Ending, Job
from cellcore.batch.listing import Listed
from cellcore.batch.worker import failed
from cellcore.console import progress
from cellcore.errors import InputError
from cellcore.images import Image, Reader, ReadOptions, Source
from cellcore.tables import streamed_table


class Ended(NamedTuple):
    ending: Ending
    images: list[Listed]  # with their final rows, which the journal never holds
    outputs: list[str]  # the images' files that were written only now


def end_run(
    job: Job,
    folder: ResultsFolder,
    images: Sequence[Listed],
    leading: Sequence[str],
    sources: Mapping[str, Source],
    read: ReadOptions,
) -> Ended:
    """Write the big tables, whose first columns are `leading`, and the files that waited for the end."""
    done = {
        place: _done(image, leading, folder, sources[image.file], read)
        for place, image in enumerate(images)
        if not image.item["failed"]
    }
    ended = Ended(job.finish(list(done.values())), list(images), [])
    for table, columns in ended.ending.big_columns.items():
        if clash := set(leading) & set(columns):
            raise InputError(f"--pattern: {table} already has a column '{min(clash)}'. Rename that group.")
    paths = {table: new_path(folder.staging) for table in job.tables.big_tables}
    with writing(folder.path), ExitStack() as stack:
        add_rows = {
            table: stack.enter_context(
                streamed_table(path, [*leading, *ended.ending.big_columns.get(table, ())])
            )
            for table, path in paths.items()
        }
        advance = stack.enter_context(progress("Tables", len(done)))
        for place, one in done.items():
            image = images[place]
            item = image.item
            try:
                final = ended.ending.final(one)
                for name, staged in stage_all(folder.staging, final.files).items():
                    folder.place(name, staged)
            except CannotWrite:
                raise
            except Exception as error:
                item = failed(item, error, sources[image.file].path)
                folder.journal.put("files", image.file, "items", str(item["index"]), value=item)
            else:
                ended.outputs.extend(final.files)
                item = item if final.rows is None else {**item, "rows": list(final.rows)}
                for table, rows in final.big_rows.items():
                    add_rows[table](image.known, rows)
            ended.images[place] = image._replace(item=item)
            advance()
    for table, path in paths.items():
        folder.publish(table, Staged(path, checksum(path)))
    return ended


def _done(
    image: Listed, leading: Sequence[str], folder: ResultsFolder, source: Source, read: ReadOptions
) -> Done:
    item = image.item
    return Done(
        name=item["name"],
        identity={key: value for key in leading if (value := image.known.get(key))},
        negative_control=image.negative_control,
        rows=item["rows"],
        memo=item["memo"],
        arrays=partial(load_arrays, folder.arrays, item["arrays"]),
        image=partial(_read_again, source, read, item["index"]),
    )


def _read_again(source: Source, read: ReadOptions, index: int) -> Image:
    return Reader(source, read).read(index)
