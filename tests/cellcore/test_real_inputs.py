"""Files as microscopes and tools wrote them."""

import numpy as np
import pytest

from cellcore.annotations import load_annotated, read_dots, read_regions
from cellcore.errors import InputError
from cellcore.images import Image, LazyArray, open_images

pytestmark = pytest.mark.data


def blank(*shape):
    return Image(LazyArray((*shape, 1), np.dtype("u1"), np.zeros))


@pytest.mark.parametrize(
    ("name", "images", "shape", "spacing_um"),
    [
        ("example-multichannel.nd2", 1, (256, 256, 4), (0.323, 0.323)),
        ("example-timelapse.nd2", 53, (64, 64, 1), (0.325, 0.325)),
        ("example-zstack.nd2", 1, (11, 128, 128, 1), (6, 0.323, 0.323)),
        ("cells.ome.tif", 1, (131, 93, 3), (0.25, 0.25)),
        ("cells-2c.ome.tif", 1, (131, 93, 2), (0.25, 0.25)),
        ("cells-2z.ome.tif", 1, (2, 131, 93, 1), (1, 0.25, 0.25)),
        ("xyc_16bit__nup_nuclei.tif", 1, (420, 476, 2), None),
        ("xyt_8bit_polyp.tif", 3, (313, 313, 1), None),
        ("xyz_8bit__nuclei_autothresh.tif", 1, (37, 118, 132, 1), (4, 0.829, 0.829)),
        ("xyzc_16bit__spots.tif", 1, (17, 88, 89, 2), (0.4, 0.094, 0.094)),
        ("s_1_t_1_c_1_z_1.czi", 1, (325, 475, 1), (1.083, 1.083)),
        ("xyz__multiple_images.czi", 2, (2, 251, 251, 1), (0.3, 0.196, 0.196)),
        ("xz-example.lif", 22, (128, 128, 2), (0.14, 0.14)),
    ],
)
def test_microscope_file_reads_whole_and_fails_when_cut(cell_data, tmp_path, name, images, shape, spacing_um):
    with open_images(cell_data / "formats" / name) as opened:
        first, *others = opened
    assert (1 + len(others), first.pixels.shape) == (images, shape)
    assert first.spacing_um == pytest.approx(spacing_um, abs=1e-3)
    assert first.colour == (name == "cells.ome.tif")

    content = (cell_data / "formats" / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match=f"^{name}: "), open_images(tmp_path / name) as opened:
        list(opened)


def test_nd2_tells_a_black_frame_from_a_missing_one(cell_data, tmp_path):
    content, path = (cell_data / "formats/example-timelapse.nd2").read_bytes(), tmp_path / "a.nd2"
    with open_images(cell_data / "formats/example-timelapse.nd2") as opened:
        first = next(opened).pixels.tobytes()
    path.write_bytes(content.replace(first, bytes(len(first))))
    with open_images(path) as opened:
        assert not next(opened).pixels.any()
    (path := tmp_path / "b.nd2").write_bytes(content.replace(b"ImageDataSeq|0!", b"ImageDataXxx|0!"))
    with pytest.raises(InputError, match="frame is missing"), open_images(path) as opened:
        next(opened)


@pytest.mark.parametrize(
    ("name", "axes", "count", "classes"),
    [
        ("cells.xml", 3, 65, {"Type 1"}),
        ("CellCounter_51715_glom6.xml", 3, 48, {"Type 3"}),
        ("multipoint.roi", 2, 14, set()),
        ("point.roi", 2, 1, set()),
        ("Results.csv", 2, 388, set()),
        ("cells3d_annotations.csv", 3, 15, set()),
        ("TD_01_verysmall_mIF.geojson", 2, 3, set()),
    ],
)
def test_annotation_file_gives_its_dots(cell_data, name, axes, count, classes):
    dots = read_dots(cell_data / "annotations" / name, blank(*[9000] * axes))
    assert (dots.points.shape, set(dots.classes or ())) == ((count, axes), classes)


@pytest.mark.parametrize(
    ("name", "count"), [("polygon.roi", 1), ("ijzip.zip", 2), ("TD_01_verysmall_mIF.geojson", 6)]
)
def test_annotation_file_gives_its_regions(cell_data, name, count):
    regions = read_regions(cell_data / "annotations" / name, blank(1000, 1000))
    assert len(list(regions.masks(np.s_[:, :]))) == count


@pytest.mark.parametrize(
    ("images", "dots", "are_masks", "count", "mean"),
    [
        ("vgg", "vgg", False, 200, 176.0),
        ("mbm", "mbm", False, 44, 126.2),
        ("adi/images", "adi/annotations", False, 200, 155.1),
        ("bbbc039/images", "bbbc039/masks", True, 40, 4751 / 40),
        ("embryo3d/images", "embryo3d/masks", True, 2, 12),
    ],
)
def test_data_set_gives_its_published_mean(cell_data, images, dots, are_masks, count, mean):
    loaded = load_annotated(cell_data / images, cell_data / dots, are_masks=are_masks)
    assert len(loaded) == count
    assert np.mean([len(item.dots.points) for item in loaded]) == pytest.approx(mean, abs=0.05)
