"""The files that are timed."""

import gzip
import json
import math
import shutil
import zlib
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
import zarr
from zarr.codecs import GzipCodec

from cellcore.errors import InputError
from cellcore.images import Image
from mil_net.simulate import simulate_field
from sau_net.simulate import simulate_cells

FIELD, SMALL, BLOCK = (520, 696), (128, 128), (512, 512)
NUCLEUS_PX, PIXELS_PER_NUCLEUS = 28, 3000  # about as in BBBC039

Writer = Callable[[Path, Any], object]


@cache
def simulated(shape: tuple[int, int]) -> list[np.ndarray]:
    cells = math.prod(shape) // PIXELS_PER_NUCLEUS
    return [simulate_cells(shape, cells, diameter_px=NUCLEUS_PX, seed=seed)[0] for seed in range(8)]


def simulated_stack() -> tuple[np.ndarray, np.ndarray]:
    return simulate_cells((32, 128, 128), 120, z_step=2.5)


def fields(data_dir: Path | None) -> list[np.ndarray]:
    if data_dir is None:
        return simulated(FIELD)
    if paths := sorted(data_dir.glob("bbbc039/images/*.tif")):
        return [tifffile.imread(path) for path in paths]
    raise InputError(f"{data_dir} must hold bbbc039/images. Leave out --data_dir for simulated fields.")


def _picture(path: Path, pixels: np.ndarray) -> None:
    cv2.imwrite(str(path), pixels)


def _eight_bit(path: Path, pixels: np.ndarray) -> None:
    _picture(path, (pixels / pixels.max() * 255).astype(np.uint8))


def _zarr_group(path: Path) -> zarr.Group:
    multiscale = {"axes": [{"name": "y"}, {"name": "x"}], "datasets": [{"path": "0"}]}
    return zarr.create_group(path, attributes={"ome": {"version": "0.5", "multiscales": [multiscale]}})


def _ome_zarr(path: Path, pixels: np.ndarray) -> None:
    _zarr_group(path).create_array("0", data=pixels, chunks=pixels.shape)


def z_stack(path: Path, pixels: np.ndarray) -> None:
    tifffile.imwrite(path, pixels, imagej=True, metadata={"axes": "ZYX"})


def hyperstack(path: Path, image: Image) -> None:
    """With all its planes and channels, and its pixel size, so that it is counted at the same scale."""
    assert image.spacing_um
    *depth, y_um, x_um = image.spacing_um
    metadata = {"axes": "Z" * len(depth) + "CYX", "unit": "um", "spacing": max(depth, default=1)}
    pixels = np.moveaxis(np.asarray(image.pixels), -1, -3)
    tifffile.imwrite(path, pixels, imagej=True, resolution=(1 / x_um, 1 / y_um), metadata=metadata)


def two_channels(path: Path, pixels: np.ndarray) -> None:
    tifffile.imwrite(path, np.stack([pixels, pixels]), imagej=True, metadata={"axes": "CYX"})


FORMATS: dict[str, tuple[str, Writer]] = {
    "TIFF, LZW": (".tif", partial(tifffile.imwrite, compression="lzw")),
    "OME-TIFF": (".ome.tif", tifffile.imwrite),
    "PNG, 16-bit": (".png", _picture),
    "JPEG, 8-bit": (".jpg", _eight_bit),
    "BMP, 8-bit": (".bmp", _eight_bit),
    "OME-Zarr": (".zarr", _ome_zarr),
}


def write_files(
    folder: Path,
    images: Sequence[object],
    files: int,
    suffix: str = ".tif",
    write: Writer = tifffile.imwrite,
) -> Path:
    """A folder of that many files, which repeat `images` as often as needed."""
    folder.mkdir(parents=True)
    paths = [folder / f"{index:05}{suffix}" for index in range(files)]
    for path, pixels in zip(paths, images, strict=False):
        write(path, pixels)
    for earlier, path in zip(paths, paths[len(images) :], strict=False):
        (shutil.copytree if earlier.is_dir() else shutil.copyfile)(earlier, path)
    return folder


def write_small_files(folder: Path, files: int) -> Path:
    return write_files(folder, simulated(SMALL), files)


def write_colonies(folder: Path, files: int, labels: Sequence[str] = ("good", "bad")) -> Path:
    """Grey fields in the proportions that the default recipe frames as 392×266."""
    seeds = range(min(files, 6))
    images = [simulate_field(labels[seed % len(labels)], seed, shape=(522, 775)).image for seed in seeds]
    return write_files(folder, images, files, ".png", _picture)


def _slide_tiles(side_px: int, compress: Callable[[bytes, int], bytes]) -> list[list[bytes]]:
    """By row and column: a few simulated tiles, each compressed once, in random order."""
    blocks = [compress(block.tobytes(), 1) for block in simulated(BLOCK)]
    order = np.random.default_rng(0).integers(len(blocks), size=[math.ceil(side_px / BLOCK[0])] * 2)
    return [[blocks[index] for index in row] for row in order]


def write_slide(path: Path, side_px: int) -> Path:
    tiles = (tile for row in _slide_tiles(side_px, zlib.compress) for tile in row)
    tifffile.imwrite(path, tiles, shape=(side_px, side_px), dtype="uint16", tile=BLOCK, compression="zlib")
    return path


def write_zarr_slide(path: Path, side_px: int) -> Path:
    """The pixels of `write_slide`. Chunks go straight to their files, which saves compressing each."""
    _zarr_group(path).create_array(
        "0", shape=(side_px, side_px), dtype="uint16", chunks=BLOCK, compressors=GzipCodec()
    )
    for y, row in enumerate(_slide_tiles(side_px, gzip.compress)):
        (folder := path / "0" / "c" / str(y)).mkdir(parents=True)
        for x, tile in enumerate(row):
            (folder / str(x)).write_bytes(tile)
    return path


def write_quarters(path: Path) -> Path:
    """GeoJSON with four regions that tile a field."""
    height, width = (side // 2 for side in FIELD)
    rings = [
        [[x, y], [x + width, y], [x + width, y + height], [x, y + height], [x, y]]
        for y in (0, height)
        for x in (0, width)
    ]
    features = [{"type": "Feature", "geometry": {"type": "Polygon", "coordinates": [ring]}} for ring in rings]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")
    return path


def write_dotted(folder: Path, images: int) -> Path:
    """Images with the size and cell count of VGG's, and their dots beside them."""
    folder.mkdir()
    for seed in range(images):
        pixels, dots = simulate_cells((256, 256), 174, diameter_px=10, seed=seed)
        tifffile.imwrite(folder / f"{seed}.tif", pixels)
        np.savetxt(folder / f"{seed}.csv", dots, "%.1f", ",", header="y,x", comments="")
    return folder


def write_boxes(scratch: Path) -> tuple[Path, Path, Path]:
    """Folders of images, dots and regions: four fields, each dotted in one box that holds about 25 cells."""
    images, dots, boxes = folders = scratch / "images", scratch / "dots", scratch / "boxes"
    for folder in folders:
        folder.mkdir()
    box = np.zeros((520, 696), np.uint8)
    box[100:375, 200:475] = 1
    for seed in range(4):
        image, points = simulate_cells(box.shape, 120, diameter_px=26, seed=seed)
        inside = points[box[tuple(np.rint(points).astype(int).T)] > 0]
        tifffile.imwrite(images / f"{seed}.tif", image)
        tifffile.imwrite(boxes / f"{seed}.tif", box)
        np.savetxt(dots / f"{seed}.csv", inside, "%.2f", ",", header="y,x", comments="")
    return folders


def write_plate(folder: Path, images: Sequence[np.ndarray], wells: int) -> tuple[Path, Path]:
    """Named as ImageXpress names them, with a layout of four conditions."""
    folder.mkdir()
    names = [f"{'ABCDEFGH'[k // 12]}{k % 12 + 1:02}" for k in range(wells)]
    for k, name in enumerate(names):
        for channel in (1, 2):
            tifffile.imwrite(folder / f"plate_{name}_s1_w{channel}.tif", images[k % len(images)])
    layout = folder.with_suffix(".csv")
    layout.write_text("well,condition\n" + "".join(f"{name},dose {k % 4}\n" for k, name in enumerate(names)))
    return folder, layout
