"""Getting a benchmark's images and dots: from a folder, the authors' HDF5 file, or a download."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import h5py
import numpy as np
import pooch

from cellcore.annotations import Dots, DottedImage, load_annotated
from cellcore.console import progress, say
from cellcore.errors import InputError
from cellcore.images import as_image
from experiments.counting.benchmarks import Benchmark
from sau_net import find_points

SOURCE = "https://raw.githubusercontent.com/ieee8023/countception/8387c305642af22c10032c82120043075f7ebaa2/"
CHECKSUMS = Path(__file__).parent / "checksums"


def load(benchmark: Benchmark, data_dir: Path | None) -> list[DottedImage]:
    """`data_dir` is the data set's folder or HDF5 file, or a folder that holds it as `vgg` or `vgg.hdf5`."""
    place = download(benchmark) if data_dir is None else data_dir
    names = (benchmark.name, f"{benchmark.name}.hdf5", f"{benchmark.name}.h5")
    place = next((place / name for name in names if (place / name).exists()), place)
    annotated = _from_hdf5(place) if place.is_file() else _from_folders(benchmark, place)
    return [_resized(entry, benchmark.resize) for entry in annotated] if benchmark.resize else annotated


def download(
    benchmark: Benchmark, source: str = SOURCE, cache: Path | None = None, checksums: Path = CHECKSUMS
) -> Path:
    """Fetch the files that are missing or damaged, and return their folder."""
    if benchmark.download_folder is None:
        raise InputError(f"{benchmark.name.upper()} has no public download. Give its folder with --data_dir.")
    folder = (cache or pooch.os_cache("sau-mil-net")) / benchmark.name
    store = pooch.create(folder, f"{source}{benchmark.download_folder}/")
    store.load_registry(checksums / f"{benchmark.name}.txt")
    pooch.get_logger().setLevel("WARNING")
    if not all((folder / name).exists() for name in store.registry):
        say(f"Downloading {benchmark.name.upper()} from {store.base_url} to {folder}")
    with progress("Checking files", len(store.registry)) as advance:
        for name in store.registry:
            try:
                store.fetch(name)
            except (OSError, ValueError) as error:
                raise InputError(
                    f"Cannot download {name}: {error} If you have the data, use --data_dir."
                ) from error
            advance()
    return folder


def summary(annotated: Sequence[DottedImage]) -> str:
    """The data set's row of Table 1."""
    shapes = {entry.image.shape for entry in annotated}
    counts = [len(entry.dots.points) for entry in annotated]
    size = "×".join(map(str, shapes.pop())) if len(shapes) == 1 else "varied"
    return f"{size}, {len(counts)} images, {np.mean(counts):.1f} ± {np.std(counts):.1f}"


def _from_folders(benchmark: Benchmark, place: Path) -> list[DottedImage]:
    def matching(pattern: str) -> list[Path]:
        return [place] if pattern == "." else sorted(place.glob(pattern))

    images, dots = matching(benchmark.images_folder), matching(benchmark.dots_folder)
    if not images or [folder.parent for folder in images] != [folder.parent for folder in dots]:
        raise InputError(f"{place} must hold {benchmark.images_folder} and {benchmark.dots_folder}.")
    return [entry for pair in zip(images, dots, strict=True) for entry in load_annotated(*pair)]


def _from_hdf5(path: Path) -> list[DottedImage]:
    with h5py.File(path) as file:
        if not {"imgs", "counts"} <= set(file):
            raise InputError(f"{path} must hold the arrays imgs and counts.")
        return [
            DottedImage(f"{index:04}", as_image(pixels), Dots(_dots_of(np.reshape(counts, pixels.shape[:2]))))
            for index, (pixels, counts) in enumerate(zip(file["imgs"], file["counts"], strict=True))
        ]


def _dots_of(counts: np.ndarray) -> np.ndarray:
    """The dots behind a map that sums to their number, whether or not it has been blurred or resized."""
    if np.array_equal(counts, np.rint(counts)):
        return np.repeat(np.argwhere(counts), counts[counts != 0].astype(int), axis=0).astype(float)
    return find_points(counts[..., None].astype(np.float32), 0, round(float(counts.sum())), sigma=1)


def _resized(entry: DottedImage, side: int) -> DottedImage:
    """Resizing a density map would change its sum, so the dots move and are drawn afterwards."""
    pixels = cv2.resize(np.asarray(entry.image.pixels), (side, side), interpolation=cv2.INTER_AREA)
    points = (entry.dots.points + 0.5) * np.divide(side, entry.image.shape) - 0.5
    return replace(entry, image=as_image(pixels), dots=Dots(points))
