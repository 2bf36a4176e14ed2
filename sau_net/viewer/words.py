"""What the window tells its user."""

from collections import Counter

from sau_net.viewer.session import Page

DRAW, CORRECT, ADJUST = "Draw a box", "Correct dots", "Change boxes"  # the tools
HINTS = {
    DRAW: "Where the points are wrong, drag a box round some cells. Scroll to zoom, and hold Space to pan.",
    CORRECT: "In the box, click each cell that has no dot, and each wrong dot. Then press Teach.",
    ADJUST: "Click a box. Then drag it or its corners, or press Delete.",
}
CHECK = (
    "The model is unsure in the middle of this view. Drag a box there, some six cells wide, and correct it."
)
OUTSIDE = f"Only dots in a box can be corrected. Press “{DRAW}”, and drag one over these cells."
# By the exit status of the count.
COUNTED = (
    "Every image is counted.",
    "Some images need a look: the report says why.",
    "No image was counted.",
)


def count_words(page: Page) -> str:
    """The count as the points on the screen have it, and the model's own if that differs."""
    result, marks, labels = page.result, page.marks, Counter(page.cells.classes)
    words = f"{labels.total():,} cells"
    if marks.is_whole:
        words += ", corrected by you"
    elif marks.boxes:
        words += " with your dots"
    elif result and result.interval:
        words += " (likely {:,.0f} to {:,.0f})".format(*result.interval)
    lines = [words]
    if len(labels) > 1:
        lines.append(", ".join(f"{count:,} {label}" for label, count in sorted(labels.items())))
    if result and marks.boxes:
        lines.append(f"The model alone counts {result.count:,.0f}.")
    if page.items > 1:
        which = [page.image.scene, page.image.time and f"time {page.image.time}"]
        lines.insert(
            0,
            f"Image {page.item + 1} of {page.items} in this file: {', '.join(map(str, filter(None, which)))}",
        )
    return "\n".join(lines)
