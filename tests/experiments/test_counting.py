import hashlib
import subprocess
import sys
import threading
from dataclasses import replace
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import h5py
import numpy as np
import pytest

from cellcore.annotations import Dots, DottedImage
from cellcore.errors import InputError
from cellcore.images import as_image, encode_png
from experiments.counting import data
from experiments.counting.benchmarks import ADI, DCC, MBM, VGG
from experiments.counting.trials import Protocol, kept
from sau_net.simulate import simulate_cells
from sau_net.training.density import density_map


def entries(names):
    return [
        DottedImage(name, as_image(np.full((4, 4), k)), Dots(np.zeros((1, 2))))
        for k, name in enumerate(names)
    ]


def write_pair(images, dots, name, dots_name, shape, cells, seed):
    image, points = simulate_cells(shape, cells, seed=seed)
    lit = np.zeros(shape, np.uint8)
    lit[tuple(np.rint(points).astype(int).T)] = 255
    for folder, file, pixels in ((images, name, (image // 16).astype(np.uint8)), (dots, dots_name, lit)):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(encode_png(pixels))


def test_download_fetches_once_and_checks_what_it_gets(tmp_path):
    (tmp_path / "cells").mkdir()
    (tmp_path / "cells" / "001cell.png").write_bytes(b"right")
    (tmp_path / "vgg.txt").write_text(f"001cell.png {hashlib.sha256(b'right').hexdigest()}\n")
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        download = partial(data.download, VGG, f"http://127.0.0.1:{server.server_port}/", checksums=tmp_path)
        try:
            assert (download(tmp_path / "cache") / "001cell.png").read_bytes() == b"right"
            (tmp_path / "cells" / "001cell.png").write_bytes(b"wrong")
            assert (download(tmp_path / "cache") / "001cell.png").read_bytes() == b"right"
            with pytest.raises(InputError, match="Cannot download 001cell"):
                download(tmp_path / "other cache")
        finally:
            server.shutdown()


def test_dcc_is_read_from_both_of_its_folders_and_resized_with_its_dots(tmp_path):
    for seed, (part, shape) in enumerate({"trainval": (90, 120), "test": (300, 280)}.items()):
        write_pair(
            tmp_path / part / "images", tmp_path / part / "GT", "a.png", "a.png", shape, 6 + seed, seed
        )
    loaded = data.load(DCC, tmp_path)
    assert sorted((entry.image.shape, len(entry.dots.points)) for entry in loaded) == [
        ((256, 256), 6),
        ((256, 256), 7),
    ]
    for entry in loaded:
        assert entry.image.pixels[tuple(np.rint(entry.dots.points).astype(int).T)].min() > 35


def test_hdf5_gives_dots_from_sharp_and_from_blurred_maps(tmp_path):
    dots, sharp = np.array([[5, 9], [20, 14]]), np.zeros((32, 32))
    sharp[tuple(dots.T)] = 1
    with h5py.File(tmp_path / "vgg.hdf5", "w") as file:
        file["imgs"] = np.zeros((2, 32, 32, 3), np.uint8)
        file["counts"] = np.stack([sharp, density_map(dots, (32, 32), 1.5)])[..., None]
    assert [entry.dots.points for entry in data.load(VGG, tmp_path)] == [pytest.approx(dots, abs=0.01)] * 2


def test_splits_are_disjoint_and_can_keep_sister_crops_together():
    crops = entries(f"BM_{source:04}_01_{crop:03}.png" for source in range(11) for crop in range(4))
    for grouped, test_size in ((False, 29), (True, 28)):
        training, test = (
            {e.name for e in part} for part in Protocol(MBM, MBM.paper, 15, grouped).split(crops, 0)
        )
        assert (len(training), len(test), training & test) == (15, test_size, set())
        assert bool({name[:10] for name in training} & {name[:10] for name in test}) != grouped


def test_a_trial_is_reused_only_for_the_same_recipe_and_data(tmp_path):
    protocol, images = Protocol(VGG, VGG.paper, 64), entries("abc")
    moved = [replace(images[0], dots=Dots(np.ones((1, 2)))), *images[1:]]
    longer = replace(protocol, recipe=replace(VGG.paper, steps=351))
    runs = [
        (protocol, images),
        (protocol, images),
        (protocol, moved),
        (protocol, images[:2]),
        (longer, images),
    ]
    found = [kept(p.folder(tmp_path, d), 0, lambda k=k: {"run": k})["run"] for k, (p, d) in enumerate(runs)]
    assert found == [0, 0, 2, 3, 4]


def test_the_paper_recipe_runs_from_any_directory_and_prints_the_papers_figure(tmp_path):
    for seed in range(66):
        write_pair(
            tmp_path / "vgg", tmp_path / "vgg", f"{seed:03}cell.png", f"{seed:03}dots.png", (24, 24), 2, seed
        )
    script = Path(__file__).parents[2] / "experiments" / "run_vgg.py"
    command = [sys.executable, script, "--data_dir=.", "--trials=1", "--steps=2", "--batch=2", "--crop=16"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    assert "2.6 ± 0.4" in process.stdout, process.stderr
    assert "`paper`, batch 2, crop 16, steps 2" in process.stdout
    assert "Device: " in process.stderr and "Expected time" in process.stderr
    assert {path.name for path in tmp_path.glob("runs/*/*")} >= {
        "table.md",
        "sample-0.png",
        "trial-0.json",
        "model-0",
    }


@pytest.mark.data
@pytest.mark.parametrize(
    ("benchmark", "summary"),
    [(VGG, "200 images, 176.0 ± 61.2"), (MBM, "44 images, 126.2 ± 33.1"), (ADI, "200 images, 155.1 ± 35.9")],
)
def test_the_benchmarks_match_their_checksums_and_counts(cell_data, benchmark, summary):
    assert data.summary(data.load(benchmark, cell_data)).endswith(summary)
    for line in (data.CHECKSUMS / f"{benchmark.name}.txt").read_text().splitlines():
        name, checksum = line.split()
        assert hashlib.sha256((cell_data / benchmark.name / name).read_bytes()).hexdigest() == checksum
