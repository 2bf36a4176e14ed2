import numpy as np
import pytest
import tifffile

import sau_net
from sau_net.simulate import simulate_cells


@pytest.fixture
def images(tmp_path):
    """Two fields of 20 nuclei. In their second channel, the left half is stained."""
    folder = tmp_path / "images"
    (folder / "day 2").mkdir(parents=True)
    for seed, name in enumerate(("a.tif", "day 2/b.tif")):
        nuclei, _ = simulate_cells((128, 160), 20, seed=seed)
        marker = np.where(np.arange(160) < 80, nuclei, nuclei.min())
        metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "EdU"]}}
        tifffile.imwrite(folder / name, np.stack([nuclei, marker]), ome=True, metadata=metadata)
    return folder


@pytest.fixture
def lessons(monkeypatch, model_folder):
    """What each update of a learner was given. It learns nothing, and returns a saved model."""
    given = []

    class Learner:
        def __init__(self, start_from):
            pass

        def update(self, images, dots, regions, **_):
            given.append((images, dots, regions))
            return sau_net.load(model_folder)

    monkeypatch.setitem(vars(sau_net), "Learner", Learner)
    return given
