"""Choosing a recipe by name."""

from collections.abc import Mapping
from typing import TypeVar

from cellcore.errors import InputError

Recipe = TypeVar("Recipe")


def pick(recipe: Recipe | str, recipes: Mapping[str, Recipe]) -> Recipe:
    if not isinstance(recipe, str):
        return recipe
    if recipe not in recipes:
        raise InputError(f"There is no recipe '{recipe}'. Choose one of: {', '.join(recipes)}.")
    return recipes[recipe]
