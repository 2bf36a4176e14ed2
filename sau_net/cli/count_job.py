"""What `sau-net count` does with one image: rows by region and class, and the files asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from cellcore.batch import Done, Ending, Job, Outcome
from cellcore.batch.disk import Content
from cellcore.errors import InputError
from cellcore.images import Image, Source
from cellcore.report import Overlay, Stain
from sau_net.cli.count_ending import end_run, kept_arrays
from sau_net.cli.count_inputs import Annotations
from sau_net.cli.count_options import CountOptions
from sau_net.cli.count_outputs import Marks, write_density, write_mask
from sau_net.cli.count_tables import count_rows, count_tables
from sau_net.counter import load
from sau_net.measure.channels import marker_channel
from sau_net.measure.filters import NO_SIZES
from sau_net.result import Result


class CountJob(Job):
    def __init__(self, options: CountOptions, threads: int) -> None:
        self._options, self._annotations = options, Annotations(options)
        self._counter = counter = load(options.model, threads=threads)
        if options.filter.by_size and not counter.draws_outlines:
            raise InputError(NO_SIZES)
        if "outlines" in options.save and counter.card.axes == 3:
            raise InputError("--save outlines writes flat shapes, and the model is 3D. Use --save masks.")
        self.model, self.fingerprint = options.model, counter.fingerprint
        self.options, self.final_options = options.for_each_image(), options.free_to_change()
        self.tables = count_tables(options, bool(counter.classes))
        self.joins_channels = bool(options.markers) or counter.takes_channels

    def __call__(self, image: Image, name: str) -> Outcome:
        options = self._options
        if image.read_channel:  # the file's other channels are read once
            image = replace(image, read_channel=cache(image.read_channel))
        # What is cheap and may fail comes before the count.
        regions, correction = self._annotations.regions(image), self._annotations.correction(image)
        channels = [marker_channel(image, marker.channel) for marker in options.markers]

        counted = replace(self._counter.count(image, options.diameter), regions=regions)
        result = by_model = counted.filtered(**vars(options.filter))
        memo = {}
        if correction:
            result, memo = by_model.corrected(correction[1]), {"corrected": str(correction[0])}
        return Outcome(
            rows=list(count_rows(result, by_model)),
            note=result.note,
            doubtful=result.doubtful,
            files=dict(self._files(result, name)),
            arrays=kept_arrays(result, options),
            memo=memo,
            overlay=partial(self._picture, result, channels),
        )

    def inputs_among(self, sources: list[Source]) -> list[Source]:
        labels = {path.resolve() for source in sources for path in self.companions(source)}
        if not labels:
            return sources
        if images := [source for source in sources if source.path.resolve() not in labels]:
            return images
        raise InputError(f"{min(labels)} holds regions or dots, and is the only image given. Name the image.")

    def companions(self, source: Source) -> set[Path]:
        return self._annotations.related(source)

    def finish(self, images: Sequence[Done]) -> Ending:
        return end_run(images, self._options, self._counter, self._annotations)

    def _files(self, result: Result, name: str) -> Iterator[tuple[str, Content]]:
        save = self._options.save
        if "density" in save:
            yield f"density/{name}.tif", partial(write_density, result)
        if "masks" in save:
            yield f"masks/{name}.tif", partial(write_mask, result)
        if save and not self._options.markers:  # with markers, these wait for the calls
            marks = Marks.of(result, discs="outlines" in save)
            yield from marks.files(name, save, lambda: (result.image, result.regions), {}, {})

    def _picture(self, result: Result, channels: Sequence[Image]) -> Overlay:
        markers = self._options.markers
        stains = [
            Stain(marker.channel, channel, readings.intensities)
            for marker, channel, readings in zip(markers, channels, result.readings(markers), strict=True)
        ]
        return Marks.of(result).picture(result.image, result.regions, stains)
