"""Count cells, learning from one dot per cell. The Keras layers are in `sau_net.nn`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cellcore.annotations import Dots, DottedImage
from cellcore.console import Progress
from cellcore.errors import InputError
from cellcore.images import Image, read_image
from cellcore.notes import Note
from sau_net.card import Scale
from sau_net.counter import BUNDLED, Counter, load
from sau_net.measure.channels import channel_names
from sau_net.measure.intervals import fit_calibration
from sau_net.measure.levels import Level
from sau_net.measure.subtotals import Subtotal
from sau_net.predict.points import find_points
from sau_net.recipes import RECIPES, Recipe
from sau_net.result import Result, choose_level

if TYPE_CHECKING:
    from sau_net.cli.count_folder import count_folder
    from sau_net.training.api import evaluate, train, train_annotated
    from sau_net.training.cell_size import measure_diameter
    from sau_net.training.density import density_map
    from sau_net.training.evaluation import Evaluation, evaluate_annotated
    from sau_net.training.general import Piece, assemble, train_general
    from sau_net.training.learner import Learner

# These are imported on first use, so that counting never imports training.
_LATER = {
    "count_folder": "cli.count_folder",
    "evaluate": "training.api",
    "train": "training.api",
    "train_annotated": "training.api",
    "measure_diameter": "training.cell_size",
    "density_map": "training.density",
    "Evaluation": "training.evaluation",
    "evaluate_annotated": "training.evaluation",
    "Piece": "training.general",
    "assemble": "training.general",
    "train_general": "training.general",
    "Learner": "training.learner",
}

__all__ = [
    "BUNDLED",
    "RECIPES",
    "Counter",
    "Dots",
    "DottedImage",
    "Evaluation",
    "Image",
    "InputError",
    "Learner",
    "Level",
    "Note",
    "Piece",
    "Progress",
    "Recipe",
    "Result",
    "Scale",
    "Subtotal",
    "assemble",
    "channel_names",
    "choose_level",
    "count_folder",
    "density_map",
    "evaluate",
    "evaluate_annotated",
    "find_points",
    "fit_calibration",
    "load",
    "measure_diameter",
    "read_image",
    "train",
    "train_annotated",
    "train_general",
]


def __getattr__(name: str) -> Any:
    if name not in _LATER:
        raise AttributeError(f"module 'sau_net' has no attribute '{name}'")
    return getattr(import_module(f"sau_net.{_LATER[name]}"), name)


def __dir__() -> list[str]:
    return __all__
