"""`mil-net train`, `evaluate` and `export`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from cellcore.cli import Axes, Channel, Overwrite, PixelSize, Project, Seed
from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import ReadOptions
from cellcore.model_folder import check_destination, new_log_folder
from cellcore.recipes import pick
from mil_net.cli.outputs import Model
from mil_net.grader import load
from mil_net.labels.reading import from_folder
from mil_net.recipes import RECIPES, Scratch
from mil_net.training.evaluation import Evaluation, evaluate_images
from mil_net.training.stages import train_grader

Images = Annotated[Path, typer.Argument(help="Folder of labelled images.", show_default=False)]
Labels = Annotated[
    Path | None,
    typer.Option(
        "--labels", metavar="CSV", help="Columns image, label and optionally group. Else from names."
    ),
]
LabelPattern = Annotated[
    str | None,
    typer.Option(
        "--pattern",
        metavar="REGEX",
        help="Takes (?P<group>...) or (?P<label>...) from each name. The groups channel and z join files.",
    ),
]


def train(
    images: Images,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Model folder to write.")],
    labels: Labels = None,
    pattern: LabelPattern = None,
    masks: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Masks of a few of the images, to sharpen outlines.")
    ] = None,
    recipe: Annotated[str, typer.Option(metavar="|".join(RECIPES), help="How to train.")] = "tuned",
    epochs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="In place of the paper recipe's 300.")
    ] = None,
    encoder: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="A local copy of the encoder, in place of the download."),
    ] = None,
    seed: Seed = 0,
    axes: Axes = None,
    channel: Channel = None,
    project: Project = None,
    pixel_size: PixelSize = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a grader, and print its cross-validated scores."""
    check_destination(out, overwrite=overwrite)
    chosen = pick(recipe, RECIPES)
    if epochs:
        if not isinstance(chosen.encoder, Scratch):
            raise InputError(f"The {recipe} recipe has no epochs. Leave out --epochs, or add --recipe paper.")
        chosen = replace(chosen, encoder=replace(chosen.encoder, epochs=epochs))
    read, logs = ReadOptions(axes, channel, project, pixel_size), new_log_folder(out)
    labelled = from_folder(images, labels, pattern=pattern, masks=masks, read=read)
    grader, held_out = train_grader(labelled, seed=seed, recipe=chosen, encoder=encoder, log_dir=logs)
    grader.save(out, overwrite=overwrite)
    say(f'Saved {out}. For its logs: tensorboard --logdir "{logs.parent}"')
    _present(held_out, logs, f"{out.name}, cross-validated", {"input": images.name, "model": out.name})
    if grader.card.record.groups:
        print("Groups were known, and each was kept whole in one fold.")
    else:
        print(
            "Groups were not known. If several images come from one dish or patient, these scores flatter "
            "the model: give a column named group in --labels, or --pattern '(?P<group>...)'."
        )


def evaluate(
    images: Images,
    model: Model,
    labels: Labels = None,
    pattern: LabelPattern = None,
    axes: Axes = None,
    channel: Channel = None,
    project: Project = None,
    pixel_size: PixelSize = None,
) -> None:
    """Compare a model's grades with labels."""
    grader, read = load(model), ReadOptions(axes, channel, project, pixel_size)
    evaluation = evaluate_images(
        grader, from_folder(images, labels, pattern=pattern, read=read, classes=grader.classes)
    )
    about = {"input": images.name, "model": f"{model.name} (fingerprint {grader.fingerprint})"}
    _present(evaluation, new_log_folder(model), f"{model.name} against labels", about)
    if seen := evaluation.trained_on:
        say(
            f"The model was trained on {len(seen)} of these images, such as {seen[0]}, "
            "so the scores flatter it."
        )


def export(
    model: Annotated[Path, typer.Argument(help="Model folder.", show_default=False)],
    out: Annotated[Path, typer.Option(help="File or folder to write.")],
    format: Annotated[
        Literal["savedmodel", "keras", "onnx"], typer.Option(help="What to write.")
    ] = "savedmodel",
) -> None:
    """Write a model for use without this package. It takes raw images."""
    grader = load(model)
    say("Building the network, which takes about half a minute.")
    grader.export(out, format)
    say(f"Saved {out}")


def _present(evaluation: Evaluation, folder: Path, title: str, about: dict[str, str]) -> None:
    print("\n".join([f"{title}:", *(f"  {name}: {value}" for name, value in evaluation.facts().items())]))
    evaluation.write_page(folder / "report.html", title, about)
    say(f"Check it by eye: {folder / 'report.html'}")
