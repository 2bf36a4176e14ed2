"""The batch runner: from a function of one image to a results folder.

A job says what its tables hold and what one image gives. The runner does the rest: finding files,
threads or Dask, failed rows, resuming, wells, conditions, `report.html` and `run.json`.

    class BrightnessJob(Job):
        def __init__(self, model: Path, save: list[str], threads: int) -> None:
            self.meter = load(model, threads=threads)
            self.model, self.fingerprint = str(model), self.meter.fingerprint
            self.options = {"save": sorted(save)}
            self.tables = Tables(table="brightness.csv", columns=("level",), measure="level")

        def __call__(self, image: Image, name: str) -> Outcome:
            result = self.meter.measure(image)
            return Outcome(
                rows=[{"level": f"{result.level:.2f}"}],
                files={f"masks/{name}.png": encode_png(result.mask)},
                overlay=lambda: Overlay(image, outlines=result.outlines),
            )

    status = run_batch(paths, partial(BrightnessJob, model.resolve(), save), out)
    raise typer.Exit(status)

The second argument makes the job from a number of engine threads. It is called once in each process,
and is all that is pickled for a cluster, so give it absolute paths.

What depends on all images together, such as a marker's level, belongs in `Job.finish`. Each outcome keeps the
`arrays` that this needs on disk, so that a resumed, extended or distributed run ends like an unbroken one.

A run goes through `plan` (with `inputs` and `resume`), `worker` (on `threads` or a `cluster`), `ending` and
`summary`. Its state is the `journal` of its `folder`.
"""

from cellcore.batch.disk import Content
from cellcore.batch.job import Done, Ending, Final, Job, Outcome, Tables, parse_save
from cellcore.batch.run import run_batch

__all__ = [
    "Content",
    "Done",
    "Ending",
    "Final",
    "Job",
    "Outcome",
    "Tables",
    "parse_save",
    "run_batch",
]
