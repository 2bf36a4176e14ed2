"""`sau-net train` and `sau-net evaluate`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

import sau_net
from cellcore.annotations import DottedImage, load_annotated
from cellcore.cli import Axes, Channel, Overwrite, Pattern, PixelSize, Project, Seed
from cellcore.console import say
from cellcore.images import ReadOptions
from cellcore.model_folder import check_destination, new_log_folder
from sau_net.cli.count import Diameter
from sau_net.counter import STARTER

Images = Annotated[Path, typer.Argument(help="Folder of images.", show_default=False)]
DotsFolder = Annotated[Path, typer.Option("--dots", help="Folder with one dots file for each dotted image.")]
RegionsFolder = Annotated[
    Path | None, typer.Option("--regions", help="Only these areas of the images are dotted.")
]
AreMasks = Annotated[bool, typer.Option("--dots-are-masks", help="Take one dot from each object of a mask.")]


def train(
    images: Images,
    dots: DotsFolder,
    out: Annotated[Path, typer.Option(help="Model folder to write.")],
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="nuclei|cells|MODEL|scratch",
            help="What to start from. By default, the bundled model that fits the dots better.",
        ),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="By default, the length follows the number of dots."),
    ] = None,
    recipe: Annotated[str, typer.Option(metavar="|".join(sau_net.RECIPES), help="How to train.")] = "tuned",
    regions: RegionsFolder = None,
    are_masks: AreMasks = False,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Cross-validate, to give counts an interval.")
    ] = False,
    seed: Seed = 0,
    pattern: Pattern = None,
    axes: Axes = None,
    channel: Channel = None,
    project: Project = None,
    pixel_size: PixelSize = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a counter on images with one dot on each cell."""
    from sau_net.training.planning import dots_in

    check_destination(out, overwrite=overwrite)
    logs = new_log_folder(out)
    learner = sau_net.Learner(start, recipe=recipe, steps=steps, seed=seed, log_dir=logs)
    options = ReadOptions(axes, channel, project, pixel_size)
    dotted = load_annotated(images, dots, options, regions=regions, are_masks=are_masks, pattern=pattern)
    say(f"Training on {len(dotted)} image(s), {dots_in(dotted)} dots.")
    say(f'To watch it: tensorboard --logdir "{logs.parent}"')
    counter = learner.update(dotted, calibrate=calibrate)
    counter.save(out, overwrite=overwrite)
    width_px = counter.card.scale.diameter_px / counter.card.scale.zoom[-1]
    say(f"Saved {out}. These cells are {width_px:.1f} pixels wide, in the terms of --diameter.")

    scores = sau_net.evaluate(counter, dotted)
    facts = {"mean absolute error on these images": f"{scores.mae:.2f}", **_by_class(counter, scores)}
    say(f"Mean absolute error on the training images: {scores.mae:.2f} cells. Expect more on new images.")
    for name, text in _by_class(counter, scores).items():
        say(f"  {name}: {text}")
    if calibrate:
        facts["cross-validated error"] = f"{counter.card.scores['cross_validated_mae']:.2f}"
        say(f"Cross-validated mean absolute error: {facts['cross-validated error']} cells.")
    about = {"input": str(images), "model": str(out)}
    _write_page(logs / "report.html", f"{out.name} on its training images", dotted, scores, facts, about)


def evaluate(
    images: Images,
    dots: DotsFolder,
    model: Annotated[str, typer.Option(help="A model folder, or a bundled model.")] = STARTER,
    regions: RegionsFolder = None,
    are_masks: AreMasks = False,
    diameter: Diameter = None,
    pattern: Pattern = None,
    axes: Axes = None,
    channel: Channel = None,
    project: Project = None,
    pixel_size: PixelSize = None,
) -> None:
    """Compare a model's counts with dots."""
    counter = sau_net.load(model)
    options = ReadOptions(axes, channel, project, pixel_size)
    annotated = load_annotated(images, dots, options, regions=regions, are_masks=are_masks, pattern=pattern)
    scores = sau_net.evaluate_annotated(counter, annotated, diameter=diameter)
    facts = {
        "images": str(len(annotated)),
        "true cells per image": f"{scores.true.mean():.2f}",
        "mean absolute error": f"{scores.mae:.2f}",
        "bias": f"{scores.bias:+.2f}",
        "point F1": f"{scores.point_f1:.3f}",
    }
    for name, errors in zip(counter.classes, scores.class_errors.T, strict=False):
        facts[f"mean absolute error, {name}"] = f"{abs(errors).mean():.2f}"
    print("\n".join(f"{name}: {value}" for name, value in facts.items()))
    if seen := [name for name, trained in zip(scores.names, scores.trained_on, strict=True) if trained]:
        say(f"The model was trained on {len(seen)} of these, such as {seen[0]}, so the scores flatter it.")
    _write_page(
        new_log_folder(Path(model)) / "report.html",
        f"{Path(model).name} against dots",
        annotated,
        scores,
        facts,
        {"input": str(images), "model": f"{model} (fingerprint {counter.fingerprint})"},
    )


def _by_class(counter: sau_net.Counter, scores: "sau_net.Evaluation") -> dict[str, str]:
    found, dotted = (scores.class_true + scores.class_errors).sum(axis=0), scores.class_true.sum(axis=0)
    return {
        name: f"{n:.0f} counted, {true} dotted"
        for name, n, true in zip(counter.classes, found, dotted, strict=False)
    }


def _write_page(
    path: Path,
    title: str,
    annotated: Sequence[DottedImage],
    scores: "sau_net.Evaluation",
    facts: dict[str, str],
    about: dict[str, str],
) -> None:
    from cellcore.report import Overlay, write_count_evaluation

    def overlay(index: int) -> Overlay:
        entry, found = annotated[index], scores.results[index]
        return Overlay(
            entry.image, found.points, found.dots.classes, list(found.class_counts), entry.dots.points
        )

    notes = [
        "; ".join(filter(None, ("a training image" * bool(seen), result.note)))
        for seen, result in zip(scores.trained_on, scores.results, strict=True)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    write_count_evaluation(
        path,
        scores.names,
        scores.true,
        scores.predicted,
        title=title,
        facts=facts,
        about=about,
        notes=notes,
        overlay=overlay,
    )
    say(f"Check it by eye: {path}")
