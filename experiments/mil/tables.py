"""The grading section of docs/results.md, from the files in experiments/results/mil."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from experiments.markdown import mean_and_spread, table
from mil_net.parts import Estimate

RESULTS = Path(__file__).parents[1] / "results" / "mil"
HOLD_OUT, FOLDS = "hold-out", "five folds"
TITLES = {
    "tuned": "Default recipe",
    "mil_net": "MIL-net",
    "dense_unet": "U-Net, dense head",
    "patch_net": "Patch network",
    "resnet50": "ResNet-50",
    "v_cnn": "V-CNN",
    "svm": "SVM",
}
NAMES = {"glas": "GlaS", "simulated": "Simulated colonies", "mamaeva": "Mamaeva colonies"}
MEASURES = ("accuracy", "precision", "recall", "F1", "AUC")

Result = dict[str, Any]


def quality_text(result: Result) -> str:
    folds, plain = result["cross_validated"], result["labels_only"]
    apart = f"{folds['groups']} groups kept apart" if folds["groups"] else "no groups"
    rows = [(f"Five folds: {name}", str(Estimate(**value))) for name, value in folds["scores"].items()]
    rows += [
        (
            "Test images: accuracy; mean probability of the grade",
            f"{plain['accuracy']:.3f}; {plain['confidence']:.3f}",
        ),
        ("Pixel average precision, labels alone", f"{plain['pixel_ap']:.1f}"),
        ("Dice, labels alone", f"{plain['dice']:.3f}"),
    ]
    if draws := result.get("with_masks"):
        masks = f"{result['masks']} masks, {len(draws)} draws"
        precisions = [draw["pixel_ap"] for draw in draws]
        extremes = f" ({min(precisions):.1f} to {max(precisions):.1f})"
        rows += [
            (f"Pixel average precision, {masks}", mean_and_spread(precisions, 1) + extremes),
            (f"Dice, {masks}", mean_and_spread([draw["dice"] for draw in draws], 3)),
        ]
    notes = f"{plain['no_colony']}; {plain['borderline']}; {plain['unfamiliar']}"
    rows.append(("Test images noted as no colony; borderline; unlike the training images", notes))
    rows += _robustness_rows(result)
    if gap := result.get("export_gap"):
        gaps = f"{gap['mean']:.3f}; {gap['largest']:.3f}; {gap['grades_changed']}"
        rows.append(("Export against `grade`: mean and largest change in probability; grades changed", gaps))
    if "empty_fields" in result:
        rows.append(
            (
                "Empty fields given a grade, half of them inside a dark rim",
                f"{result['empty_fields_graded']} of {result['empty_fields']}",
            )
        )
        rows += [
            (f"AUC of colony {name} alone", f"{auc:.2f}") for name, auc in result["shortcut_auc"].items()
        ]
    return (
        f"{NAMES[result['data']]}: {folds['images']} images in the folds, {apart}; "
        f"{plain['images']} test images. "
        f"{result['processor']}.\n\n{table(('Measure', 'Default recipe'), rows)}"
    )


def _robustness_rows(result: Result) -> Iterator[tuple[str, str]]:
    for way, changed in result.get("glass", {}).items():
        yield f"Grades that change with 40% glass, {way}", f"{changed} of {result['labels_only']['images']}"
    if turned := result.get("turned"):
        yield (
            f"Largest change in area over the turns and mirror images of {turned['images']} images",
            f"{turned['largest_change']:.1%}",
        )
    for key, where in {"mixed": "fields that mix the grades", "wells": "whole wells"}.items():
        if own := result.get(key):
            yield (
                f"Colonies in {where}: found; graded rightly",
                f"{own['found']} of {own['colonies']}; {own['right']}",
            )
            yield "Mean error in their percent of good area", f"{own['percent_error']:.1f} points"
    if (real := result.get("real")) and real["images"]:
        yield (
            "Real images graded without the note that they are unlike the training images",
            f"{real['unnoted']} of {real['images']}",
        )


def comparison_text(result: Result) -> str:
    def training(done: Result) -> str:
        if "steps" not in done:
            return f"{done['epochs']} epochs" if done else "in full"
        stopped = f"**undertrained**: {done['steps']} steps of {done['batch']}, " * done["stopped_early"]
        return f"{stopped}{done['epochs']:g} epochs, {done['precision']}"

    has_folds = all(FOLDS in own for own in result["methods"].values())
    rows = [
        (
            TITLES[method],
            training(own["training"]),
            *(
                (f"{own[FOLDS][name]:.3f} / " if has_folds else "") + f"{own[HOLD_OUT][name]:.2f}"
                for name in MEASURES
            ),
        )
        for method in TITLES
        if (own := result["methods"].get(method))
    ]
    held = result["hold_out_images"]
    return (
        f"{NAMES[result['data']]}: {'five folds pooled / ' * has_folds}a hold-out split of "
        f"{result['images'] - held} and {held} images{', groups kept apart' * result['grouped']}. "
        f"The positive class is {result['positive']}. "
        f"{result['device']}: {result['processor']}.\n\n{table(('Method', 'Training', *MEASURES), rows)}"
    )


def timing_text(result: Result) -> str:
    paper_s = result["paper_step_s"] * result["paper_steps"]
    rows = [
        ("Default recipe, whole process", f"{result['tuned_s']:.0f} s"),
        (
            f"Paper recipe, estimated: {result['paper_steps']:,} steps of {result['paper_step_s']:.2f} s",
            f"{paper_s / 3600:.1f} h",
        ),
        ("Ratio", f"{paper_s / result['tuned_s']:.0f}×"),
    ]
    return (
        f"`mil-net train` on {NAMES[result['data']]}, {result['images']} images: five folds and the "
        f"final model, without the download. {result['processor']}.\n\n{table(('Training', 'Time'), rows)}"
    )


WRITERS: dict[str, Callable[[Result], str]] = {
    "quality": quality_text,
    "compare": comparison_text,
    "timing": timing_text,
}


def section() -> str:
    def texts(task: str) -> str:
        found = [json.loads(path.read_bytes()) for path in sorted(RESULTS.glob(f"{task}-*.json"))]
        return "\n".join(map(WRITERS[task], found)) or "Not run.\n"

    return f"""## Grading

**No figure here comes from labelled real colonies.** The MIL-net paper's images are private, so its 95%
cannot be checked. GlaS is colon histology (Sirinukunwattana et al. 2017), at half resolution. The simulated
colonies come from `mil_net.simulate`, and are easier than real ones. Mamaeva et al. report 89% on their
colony set, which `--data mamaeva` reads and which was not run.

### The default recipe

`python experiments/run_mil.py --task quality`, and again with `--data glas --data_dir DIR`.

{texts("quality")}
- "No colony" counts as an error. Pixel average precision pools the soft masks of all test images, and uses
  no test label. Dice is the mean over images. Masks are drawn at random from the training split, half from
  each class.
- GlaS's test images are its official split, which shares patients with its training split. The simulator's
  come from another seed.
- The recipe was chosen on GlaS's training split and on other simulator seeds. GlaS's five folds include that
  training split, so they may flatter it.
- Glass is an even light grey with a little noise. A colony counts as found if one outline covers half of it.
  The whole wells are nine mixed fields inside a dark rim, with no pixel size. The real images are the first
  five of each folder given with `--real`: iPSC colonies, phase contrast, bright field and histology.
- The best published average precision on GlaS from image labels is 82.0, and 96.8 from all masks (Rony et
  al. 2023, with a different split and protocol).

### Training time

`python experiments/run_mil.py --task timing --data glas --data_dir DIR`

{texts("timing")}
### The paper's comparison

`python experiments/run_mil.py --methods tuned,svm,v_cnn`, and again with `--data glas --data_dir DIR`. It
also draws the ROC curves and the masks.

**MIL-net and the three other image networks have no rows, because they have not been trained for long enough
to say anything about them.** The paper's 300 epochs take hours a fold on a CPU. `--nofolds --epochs 60`
compares them all on the hold-out split at one equal budget.

{texts("compare")}"""
