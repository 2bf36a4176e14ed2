"""What a new model takes from its training set before any learning: channels, classes, scale and levels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cellcore.annotations import DottedImage
from cellcore.artefacts import without_artefacts
from cellcore.console import say
from cellcore.digest import digest
from cellcore.errors import InputError
from cellcore.images import Image, fit_channels, in_channel_order
from sau_net.card import Card, Scale
from sau_net.predict.levels import has_light_ground
from sau_net.predict.scaling import ScaledImage
from sau_net.recipes import Recipe
from sau_net.training.cell_size import training_scale
from sau_net.training.density import peak_height
from sau_net.training.examples import Example, in_regions


def plan(annotated: Sequence[DottedImage], recipe: Recipe, seed: int) -> tuple[Card, list[Example]]:
    if not any(len(entry.dots.points) for entry in annotated):
        raise InputError("There are no dots to learn from: every image's dots are empty.")
    if not any(in_regions(entry.dots.points, entry.regions).any() for entry in annotated):
        raise InputError("No dot lies inside the regions. See how both are read: sau-net check --draw.")
    annotated = _with_one_kind_of_image(annotated)
    images = [entry.image for entry in annotated]
    classes, scale = _classes(annotated), training_scale(annotated, recipe.diameter_px)
    peak = peak_height(recipe.sigma_px, len(scale.zoom), recipe.architecture.stride)
    card = Card(
        architecture=recipe.architecture,
        channels=images[0].channels,
        colour=images[0].colour,
        channel_names=images[0].channel_names,
        classes=classes,
        scale=scale,
        sigma_px=recipe.sigma_px,
        tile=recipe.tile,
        tile_margin=recipe.tile_margin,
        levels=None if recipe.levels_per_image else _mean_and_deviation(images),
        light_ground=recipe.levels_per_image and _mostly_light(images, scale),
        faint_output=recipe.faint_density * peak * recipe.density_scale,
        cells_per_output=(1 / recipe.density_scale,) * max(len(classes), 1),
        seed=seed,
        trained_on=tuple(map(digest, images)),
    )
    return card, [example_of(entry, card) for entry in annotated]


def example_of(entry: DottedImage, card: Card) -> Example:
    points, labels = entry.dots.points, np.array(entry.dots.classes or (), str)
    by_class = tuple(points[labels == name] for name in card.classes) or (points,)
    return replace(unlabelled(entry.image, card), points_by_class=by_class, regions=entry.regions)


def unlabelled(image: Image, card: Card, diameter_px: float | None = None) -> Example:
    zoom = card.scale.zoom_for(image, diameter_px)
    return Example(image, zoom, card.levels_for(ScaledImage(image, zoom)))


def _with_one_kind_of_image(annotated: Sequence[DottedImage]) -> list[DottedImage]:
    """Grey and colour images together train a grey model, unless colour may tell classes apart."""
    plainest = min(annotated, key=lambda entry: entry.image.channels)
    model, fitted, notes = plainest.image, [], set()
    for entry in annotated:
        try:
            image = in_channel_order(without_artefacts(entry.image), model.channel_names)
            image, note = fit_channels(image, model.channels, model.colour, len(model.shape))
        except InputError as error:
            raise InputError(f"{entry.name} is not like {plainest.name}: {error}") from error
        fitted.append(replace(entry, image=image))
        notes.add(note)
    if model.channels == 1 and any(notes):
        if _classes(annotated):
            raise InputError(
                f"{plainest.name} is grey, and other images have colour. Leave it out, or use --channel."
            )
        say(f"Training a grey model, because {plainest.name} is grey. Leave it out to train on colour.")
    return fitted


def _classes(annotated: Sequence[DottedImage]) -> tuple[str, ...]:
    """The class names, if the dots have more than one."""
    names = sorted({name for entry in annotated for name in entry.dots.classes or ()})
    return tuple(names) if len(names) > 1 else ()


def _mostly_light(images: Sequence[Image], scale: Scale) -> bool:
    light = [has_light_ground(ScaledImage(image, scale.zoom).sample()) for image in images[:32]]
    return 2 * sum(light) > len(light)


def _mean_and_deviation(images: Sequence[Image]) -> tuple[tuple[float, ...], ...]:
    """For each channel, over all pixels of the training set."""
    size, (total, squares) = 0, np.zeros((2, images[0].channels))
    for image in images:
        pixels = (
            ScaledImage(image, np.ones(len(image.shape))).sample().reshape(-1, image.channels).astype(float)
        )
        size, total, squares = (
            size + len(pixels),
            total + pixels.sum(axis=0),
            squares + (pixels**2).sum(axis=0),
        )
    mean = total / size
    deviation = np.sqrt(np.maximum(squares / size - mean**2, 0))
    return tuple(mean.tolist()), tuple(np.where(deviation > 0, deviation, 1).tolist())
