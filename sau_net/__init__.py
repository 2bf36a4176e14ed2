"""Count cells, learning from one dot per cell. The Keras layers are in `sau_net.nn`."""

from sau_net.counter import Counter, load
from sau_net.recipes import RECIPES, Recipe
from sau_net.result import Result
from sau_net.training.api import evaluate, train, train_annotated
from sau_net.training.evaluation import Evaluation, evaluate_annotated

__all__ = [
    "RECIPES",
    "Counter",
    "Evaluation",
    "Recipe",
    "Result",
    "evaluate",
    "evaluate_annotated",
    "load",
    "train",
    "train_annotated",
]
