"""`mil-net grade`, and what it does with each image."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import typer

from cellcore.batch import Done, Ending, Job, Outcome, Tables, parse_save, run_batch
from cellcore.cli import Axes, Channel, Cluster, Overwrite, Pattern, Pictures, PixelSize, PlateLayout, Project
from cellcore.images import Image, ReadOptions
from mil_net.card import Card, CoveredOutline, Vit
from mil_net.cli.outputs import (
    COLONIES,
    COLONY_COLUMNS,
    OUTLINE_METHOD,
    SAVES,
    Model,
    Out,
    Paths,
    Save,
    outcome,
    probability_columns,
    rounded,
)
from mil_net.grader import load

MIL_NET = (
    "Yudistira N, et al. (2022). Attention-effective multiple instance learning on weakly stem cell colony "
    "segmentation."
)
DINOV2 = (
    "Oquab M, et al. (2023). DINOv2: Learning robust visual features without supervision. arXiv:2304.07193."
)


def grade(
    paths: Paths,
    model: Model,
    out: Out,
    save: Save = None,
    pattern: Pattern = None,
    layout: PlateLayout = None,
    pictures: Pictures = None,
    cluster: Cluster = None,
    axes: Axes = None,
    channel: Channel = None,
    project: Project = None,
    pixel_size: PixelSize = None,
    overwrite: Overwrite = False,
) -> None:
    """Grade images and each colony in them; write grades.csv, colonies.csv and report.html."""
    status = run_batch(
        paths,
        partial(GradeJob, model.resolve(), parse_save(save, SAVES)),
        out,
        read=ReadOptions(axes, channel, project, pixel_size),
        pattern=pattern,
        layout=layout,
        pictures=pictures,
        cluster=cluster,
        overwrite=overwrite,
    )
    raise typer.Exit(status)


class GradeJob(Job):
    def __init__(self, model: Path, save: Sequence[str], threads: int) -> None:
        self._grader, self._save = load(model, threads=threads), save
        self.model, self.fingerprint = str(model), self._grader.fingerprint
        self.options = {"save": list(save), "outliner": self._grader.outliner.fingerprint}
        classes = self._grader.classes
        chances = {f"p_{name}": f"The probability that the image as a whole is {name}." for name in classes}
        shares = {
            f"percent_{name}": f"The share of the colonies' area that is graded {name}." for name in classes
        }
        meanings = {
            "grade": "The grade of the image as a whole.",
            **chances,
            "area_px": "The area of all its colonies, in pixels.",
            "colonies": "The number of colonies.",
            **shares,
        }
        self.tables = Tables(
            table="grades.csv",
            columns=tuple(meanings),
            measure="area_px",
            sums=("colonies",),
            rates=tuple(shares),
            category="grade",
            extra_tables={COLONIES: (*COLONY_COLUMNS, "grade", *chances, "evidence_share")},
            meanings=meanings,
        )

    def __call__(self, image: Image, name: str) -> Outcome:
        result = self._grader.grade(image)
        row = {
            "grade": result.grade,
            **probability_columns(result.probabilities),
            "area_px": result.area_px,
            "colonies": len(result.colonies),
            **{f"percent_{grade}": rounded(share, 1) for grade, share in result.percent_by_grade.items()},
        }
        return outcome(image, name, result, row, self._save, self._grader.classes)

    def finish(self, images: Sequence[Done]) -> Ending:
        card = self._grader.card
        return Ending(methods=_methods(card), citations=[MIL_NET, *[DINOV2] * isinstance(card.encoder, Vit)])


def _methods(card: Card) -> list[str]:
    is_frozen = isinstance(card.encoder, Vit)
    return [
        f"Images were graded as {' or '.join(card.classes)} by multiple-instance learning (Yudistira et al., "
        f"2022) on the features of {'a frozen DINOv2 (Oquab et al., 2023)' if is_frozen else 'a U-Net'}, "
        f"averaged over {'the specimen' if card.pooling == 'specimen' else 'the image'}.",
        f"The model had learnt from {card.record.images} labelled images, with a cross-validated accuracy of "
        f"{card.record.scores['accuracy']}.",
        OUTLINE_METHOD
        if isinstance(card.outline, CoveredOutline)
        else f"Colonies were outlined as learnt from {'masks' if card.record.masks else 'the labels'}.",
        "Each colony was graded by the mean evidence inside its outline.",
    ]
