"""What a new model takes from its training set before any learning: start, channels, classes, scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cellcore.annotations import DottedImage
from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import Image, check_channel_names, fit_channels, in_channel_order
from sau_net.card import Card, Preprocessing
from sau_net.counter import Counter
from sau_net.predict.plain import round_up
from sau_net.predict.scaling import ScaledImage
from sau_net.recipes import TUNED, Recipe
from sau_net.training.cell_size import training_scale
from sau_net.training.density import peak_output
from sau_net.training.examples import in_regions
from sau_net.training.start import Start, best_start


@dataclass(frozen=True)
class Plan:
    card: Card
    recipe: Recipe
    start: Start | None
    dots: int  # that it rests on


def plan(dotted: Sequence[DottedImage], recipe: Recipe, starts: Sequence[Counter], seed: int) -> Plan:
    """`dotted` are alike, as `alike` leaves them. With no `starts`, the model is trained from scratch."""
    image, classes = dotted[0].image, classes_of(dotted)
    axes, scale, start = len(image.shape), training_scale(dotted, recipe.diameter_px), None
    preprocessing = Preprocessing(contrast=recipe.contrast)
    if starts:
        _check_start(starts[0].card, recipe, axes)
        asked_px = recipe.diameter_px if recipe.diameter_px != TUNED.for_axes(axes).diameter_px else None
        start = (
            best_start(starts, dotted, scale, asked_px) if recipe.diameter_px else Start(starts[0], scale, 0)
        )
        recipe, scale = _going_on_from(start.counter.card, recipe), start.scale
        preprocessing = start.counter.card.preprocessing.model_copy(update={"retouch": False})
    if preprocessing.contrast == "fixed":
        preprocessing = Preprocessing(contrast="fixed", levels=_mean_and_deviation([e.image for e in dotted]))
    if preprocessing.contrast == "local":
        preprocessing = preprocessing.model_copy(update={"unit_by_channel": not image.colour})
    card = Card(
        architecture=recipe.architecture,
        preprocessing=preprocessing,
        channels=image.channels,
        colour=image.colour,
        channel_names=image.channel_names,
        classes=classes,
        scale=scale,
        sigma_px=recipe.sigma_px,
        tile=recipe.tile,
        tile_margin=recipe.tile_margin,
        faint_output=recipe.faint_density * peak_output(recipe, axes),
        least_peak=recipe.least_peak * peak_output(recipe, axes),
        cells_per_output=(1 / recipe.density_scale,) * max(len(classes), 1),
        started_from=(start.counter.name or "another model") if start else None,
        seed=seed,
        trained_on=start.counter.card.trained_on if start else (),
    )
    return Plan(card, recipe, start, dots_in(dotted))


def alike(dotted: Sequence[DottedImage]) -> list[DottedImage]:
    """Grey and colour images together train a grey model, unless colour may tell classes apart."""
    if not any(len(entry.dots.points) for entry in dotted):
        raise InputError("There are no dots to learn from: every image's dots are empty.")
    if not dots_in(dotted):
        raise InputError("No dot lies inside the regions. See how both are read: sau-net check --draw.")
    plainest = min(dotted, key=lambda entry: entry.image.channels)
    model, fitted, notes = plainest.image, [], set()
    for entry in dotted:
        try:
            image = in_channel_order(entry.image, model.channel_names)
            image, note = fit_channels(image, model.channels, model.colour, len(model.shape))
            check_channel_names(image, model.channel_names)
        except InputError as error:
            raise InputError(f"{entry.name} is not like {plainest.name}: {error}") from error
        fitted.append(replace(entry, image=image))
        notes.add(note)
    if model.channels == 1 and any(notes):
        if classes_of(dotted):
            raise InputError(
                f"{plainest.name} is grey, and other images have colour. Leave it out, or use --channel."
            )
        say(f"Training a grey model, because {plainest.name} is grey. Leave it out to train on colour.")
    return fitted


def dots_in(dotted: Sequence[DottedImage]) -> int:
    """Those that are learnt from."""
    return sum(int(in_regions(entry.dots.points, entry.regions).sum()) for entry in dotted)


def classes_of(dotted: Sequence[DottedImage]) -> tuple[str, ...]:
    """The class names, if the dots have more than one."""
    names = sorted({name for entry in dotted for name in entry.dots.classes or ()})
    return tuple(names) if len(names) > 1 else ()


def _check_start(card: Card, recipe: Recipe, axes: int) -> None:
    if card.axes != axes:
        raise InputError(
            f"The model to start from is {card.axes}D, and the images are {axes}D. Train without --from."
        )
    if (card.preprocessing.contrast == "fixed") != (recipe.contrast == "fixed"):
        suited = "tuned" if recipe.contrast == "fixed" else "paper"
        raise InputError(f"The model to start from is normalised as in --recipe {suited}, so use that.")


def _going_on_from(card: Card, recipe: Recipe) -> Recipe:
    """The recipe for fine-tuning: the model's own network and statistics, and gentler steps."""
    crop, tile, margin = round_up([recipe.crop, recipe.tile, recipe.tile_margin], card.architecture.multiple)
    return replace(
        recipe,
        architecture=card.architecture,
        contrast=card.preprocessing.contrast,
        tile=tile,
        tile_margin=margin,
        crop=crop,
        learning_rate=recipe.learning_rate / 3,
        online_at=0,
    )


def _mean_and_deviation(images: Sequence[Image]) -> tuple[tuple[float, ...], ...]:
    """For each channel, over all pixels of the training set."""
    size, (total, squares) = 0, np.zeros((2, images[0].channels))
    for image in images:
        whole = ScaledImage(image, np.ones(len(image.shape)), Preprocessing(contrast="fixed"))
        pixels = whole.sample().reshape(-1, image.channels).astype(float)
        size, total, squares = (
            size + len(pixels),
            total + pixels.sum(axis=0),
            squares + (pixels**2).sum(axis=0),
        )
    mean = total / size
    deviation = np.sqrt(np.maximum(squares / size - mean**2, 0))
    return tuple(mean.tolist()), tuple(np.where(deviation > 0, deviation, 1).tolist())
