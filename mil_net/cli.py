"""The `mil-net` command."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from cellcore.batch import parse_save, run_batch
from cellcore.cli import Axes, Channel, Cluster, Overwrite, Pattern, Project, Seed, new_app
from cellcore.console import say
from cellcore.errors import InputError
from cellcore.images import ReadOptions
from cellcore.model_folder import check_destination, new_log_folder
from cellcore.recipes import pick
from mil_net.evaluation import Evaluation, evaluate_examples
from mil_net.examples import load_examples
from mil_net.grade_job import SAVES, GradeJob
from mil_net.grader import Grader, load
from mil_net.recipes import RECIPES, Scratch
from mil_net.training import train_examples

app = new_app("Grade and outline colonies in microscope images, learning from one label per image.")

Images = Annotated[Path, typer.Argument(help="Folder of labelled images.", show_default=False)]
Model = Annotated[Path, typer.Option("--model", metavar="MODEL", help="The folder that training wrote.")]
Labels = Annotated[
    Path | None,
    typer.Option(
        "--labels", metavar="CSV", help="Columns image, label and optionally group. Else from names."
    ),
]
LabelPattern = Annotated[
    str | None,
    typer.Option("--pattern", metavar="REGEX", help="Takes (?P<group>...) or (?P<label>...) from each name."),
]


@app.command()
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
    overwrite: Overwrite = False,
) -> None:
    """Train a grader, and print its cross-validated scores."""
    check_destination(out, overwrite=overwrite)
    chosen = pick(recipe, RECIPES)
    if epochs:
        if not isinstance(chosen.encoder, Scratch):
            raise InputError(f"The {recipe} recipe has no epochs. Leave out --epochs, or add --recipe paper.")
        chosen = replace(chosen, encoder=replace(chosen.encoder, epochs=epochs))
    read, logs = ReadOptions(axes, channel, project), new_log_folder(out)
    examples = load_examples(
        images, labels, pattern=pattern, masks=masks, read=read, working_px=chosen.framing.working_px
    )
    grader, held_out = train_examples(examples, seed=seed, recipe=chosen, encoder=encoder, log_dir=logs)
    grader.save(out, overwrite=overwrite)
    say(f'Saved {out}. For its logs: tensorboard --logdir "{logs.parent}"')
    _present(held_out, grader, logs, f"{out.name}, cross-validated")
    if grader.card.record.groups:
        print("Groups were known, and each was kept whole in one fold.")
    else:
        print(
            "Groups were not known. If several images come from one dish or patient, these scores flatter "
            "the model: give a column named group in --labels, or --pattern '(?P<group>...)'."
        )


@app.command()
def grade(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Images, or folders of them.")],
    model: Model,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")],
    save: Annotated[
        str | None, typer.Option(metavar="LIST", help=f"Also write, joined by commas: {', '.join(SAVES)}.")
    ] = None,
    pattern: Pattern = None,
    cluster: Cluster = None,
    axes: Axes = None,
    channel: Channel = None,
    project: Project = None,
    overwrite: Overwrite = False,
) -> None:
    """Grade images and outline their colonies; write grades.csv, colonies.csv and report.html."""
    job = partial(GradeJob, model.resolve(), parse_save(save, SAVES))
    read = ReadOptions(axes, channel, project)
    raise typer.Exit(
        run_batch(paths, job, out, read=read, pattern=pattern, cluster=cluster, overwrite=overwrite)
    )


@app.command()
def evaluate(
    images: Images,
    model: Model,
    labels: Labels = None,
    pattern: LabelPattern = None,
    axes: Axes = None,
    channel: Channel = None,
    project: Project = None,
) -> None:
    """Compare a model's grades with labels."""
    grader, read = load(model), ReadOptions(axes, channel, project)
    side_px = grader.card.framing.working_px
    examples = load_examples(
        images, labels, pattern=pattern, read=read, classes=grader.classes, working_px=side_px
    )
    evaluation = evaluate_examples(grader, examples)
    _present(evaluation, grader, new_log_folder(model), f"{model.name} against labels")
    if seen := evaluation.trained_on:
        say(
            f"The model was trained on {len(seen)} of these images, such as {seen[0]}, "
            "so the scores flatter it."
        )


@app.command()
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


def _present(evaluation: Evaluation, grader: Grader, folder: Path, title: str) -> None:
    print("\n".join([f"{title}:", *(f"  {name}: {value}" for name, value in evaluation.facts().items())]))
    evaluation.write_page(folder / "report.html", title, grader)
    say(f"Check it by eye: {folder / 'report.html'}")
