"""Measure colonies, and learn to grade them from one label per image. Keras layers are in `mil_net.nn`."""

from cellcore.errors import InputError
from cellcore.images import Image, read_image
from cellcore.notes import Note
from mil_net.grader import Grader, load
from mil_net.outlines.api import outline
from mil_net.outlines.colonies import Colony, Outlines
from mil_net.recipes import RECIPES, Recipe
from mil_net.result import Result
from mil_net.training.api import evaluate, train
from mil_net.training.evaluation import Evaluation

__all__ = [
    "RECIPES",
    "Colony",
    "Evaluation",
    "Grader",
    "Image",
    "InputError",
    "Note",
    "Outlines",
    "Recipe",
    "Result",
    "evaluate",
    "load",
    "outline",
    "read_image",
    "train",
]
