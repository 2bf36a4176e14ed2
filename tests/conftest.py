import os
from pathlib import Path

import pytest
from hypothesis import settings

from cellcore.console import on_terminal

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture
def capsys(capsys):
    """With the library's messages on standard error, as a command shows them."""
    with on_terminal():
        yield capsys


@pytest.fixture(scope="session")
def cell_data():
    if "CELL_DATA" not in os.environ:
        pytest.skip("CELL_DATA is not set")
    return Path(os.environ["CELL_DATA"])


@pytest.fixture(scope="session")
def model_folder():
    """A counter trained on `simulate_cells` with its default cell size, kept in model format 1."""
    return Path(__file__).parent / "fixtures" / "counting-v1"
