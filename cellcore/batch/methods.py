"""`methods.txt`: a paragraph for a paper, and its references."""

from collections import Counter
from collections.abc import Iterator, Sequence

from cellcore.batch.results import Results
from cellcore.images.image import RGB


def write_methods(results: Results) -> str:
    ending = results.ending
    paragraph = " ".join([*_reading(results), *ending.methods, *_pooling(results), *_checking(results)])
    references = "\n".join(["References", *dict.fromkeys(ending.citations)]) if ending.citations else ""
    return "\n\n".join(filter(None, [paragraph, references])) + "\n"


def _reading(results: Results) -> Iterator[str]:
    record, options = results.record, results.record["options"]
    yield (
        f"We analysed {_some(record['images'] - record['failed'], 'image')} with {record['program']} "
        f"{record['version']} (model fingerprint {record['model']['fingerprint']})."
    )
    if record["failed"]:
        yield f"We left out {_some(record['failed'], 'further image')} that could not be processed."
    channels = [name for name in record["channels_read"] if name != "all"]
    if channels and set(channels) != set(RGB):
        yield f"The model was given channel{'s' * (len(channels) > 1)} {_listed(channels)}."
    if options.get("project"):
        yield "Z-stacks were first flattened by maximum-intensity projection."
    if options.get("pixel_size"):
        yield f"Where a file stated no pixel size, it was taken to be {options['pixel_size']:g} µm."


def _pooling(results: Results) -> Iterator[str]:
    if results.wells and results.wells.rows:
        fields = [len(pool.images) for pool in results.wells.pools]
        if max(fields) > 1:
            yield f"The {_span(fields)} fields of each well were pooled."
    points = [
        point for comparison in results.comparisons[:1] for point in comparison.points if point.condition
    ]
    if points:
        groups = Counter((point.condition, point.time) for point in points)
        unit, timed = results.comparisons[0].replicate, points[0].time is not None
        yield (
            f"Each {unit} was one replicate, and results are given as the mean and standard deviation of the "
            f"replicates (n = {_span(list(groups.values()))} for each condition{' and time point' * timed})."
        )


def _checking(results: Results) -> Iterator[str]:
    if doubtful := sum(item["doubtful"] for item in results.items):
        yield f"Images that the program marked for checking by eye ({doubtful:,}) were not excluded."


def _some(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _span(numbers: Sequence[int]) -> str:
    return " to ".join(map(str, sorted({min(numbers), max(numbers)})))


def _listed(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
