"""Draw docs/example.png: the model `nuclei` on a BBBC039 field (CC0) that it was not trained on.

python experiments/make_picture.py FIELD.tif
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure

import sau_net
from cellcore.report import thumbnail

if __name__ == "__main__":
    image = sau_net.read_image(sys.argv[1])
    result = sau_net.load().count(image)
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    points, density = figure.subplots(1, 2)
    points.imshow(thumbnail(image, max(image.shape)))
    points.scatter(*result.points.T[::-1], s=7, color="#ff3d7f")
    points.set_title(f"{len(result.points)} nuclei, with no training")
    density.imshow(result.density, cmap="magma")
    density.set_title(f"Their density sums to {result.count:.2f}")
    for axis in (points, density):
        axis.set_axis_off()
    figure.savefig(Path(__file__).parents[1] / "docs" / "example.png", dpi=90)
