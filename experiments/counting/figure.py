"""One test image with its true and predicted density, as in the paper's figures 5 to 8."""

from pathlib import Path

from matplotlib.figure import Figure

from cellcore.annotations import DottedImage
from cellcore.report import thumbnail
from sau_net import Result, density_map


def draw_sample(path: Path, entry: DottedImage, result: Result) -> None:
    true = density_map(entry.dots.points, entry.image.shape, result.grid.sigma * result.grid.step[-1])
    figure = Figure(figsize=(10.5, 3.8), layout="constrained")
    panels = {
        entry.name: thumbnail(entry.image, 1024),
        f"True density: {len(entry.dots.points)} cells": true,
        f"Predicted density: {result.count:.1f} cells": result.density,
    }
    for axis, (title, picture) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        axis.imshow(picture, cmap="magma", vmin=0, vmax=true.max() or 1)
        axis.set_title(title, fontsize=9)
        axis.set_axis_off()
    figure.savefig(path, dpi=120)
