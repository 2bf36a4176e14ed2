"""What a user should know about how the run's names and layout were read."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from cellcore.batch.listing import Listed
from cellcore.batch.repeats import describe
from cellcore.batch.request import Request
from cellcore.batch.wells import Wells
from cellcore.images.names import ORIGIN


def warnings_for(
    images: Sequence[Listed], request: Request, wells: Wells | None, repeats: Sequence[Sequence[str]]
) -> Iterator[str]:
    if repeats:
        yield f"wells.csv lacks totals: {describe(repeats)}"
    if pattern := request.names:
        unmatched = [one.item["name"] for one in images if not pattern.search(one.file, one.item["scene"])]
        if unmatched:
            yield f"--pattern does not match {len(unmatched)} name(s): {some(unmatched)}"
    if wells and ORIGIN in wells.keys:
        yield (
            f"Names differ before the well, so wells.csv keeps them apart, by its column '{ORIGIN}'. "
            "Give that part a group in --pattern: `plate` names it, and `field` pools it."
        )
    if request.layout:
        places = (
            " ".join(str(image.known[key]) for key in ("plate", "well") if key in image.known) or image.file
            for image in images
            if "condition" not in image.known
        )
        if left := list(dict.fromkeys(places)):
            yield f"--layout gives no condition for {some(left)}, which conditions.csv leaves out."
        plates = list(dict.fromkeys(str(one.known["plate"]) for one in images if "plate" in one.known))
        if plates[1:] and not request.layout.plates:
            yield f"--layout names no plate, so it holds for each of {some(plates)}, as replicates."
    spellings = defaultdict(list)
    for condition in dict.fromkeys(str(image.known.get("condition", "")) for image in images):
        spellings["".join(condition.casefold().split())].append(f"'{condition}'")
    for alike in spellings.values():
        if alike[1:]:
            yield f"The conditions {' and '.join(alike)} are kept apart. If they are one, spell them alike."


def some(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (" and more" if names[5:] else "")
