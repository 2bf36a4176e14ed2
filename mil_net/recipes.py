"""How a grader is trained. The two recipes share head, folds and model folder, and differ in the encoder."""

from dataclasses import dataclass

from mil_net.card import ActivationOutline, Framing, LearntOutline, Preprocessing, Unet

WORKING_PX = 640
PREPROCESSING = Preprocessing(paint_over=False, upright=True)


@dataclass(frozen=True, kw_only=True)
class Scratch:
    """An encoder that is trained with its head, by Adam."""

    network: Unet
    epochs: int
    batch: int
    learning_rate: float
    beta_1: float
    weight_decay: float  # the share of each weight lost in a step, at the first learning rate
    decay: float  # multiplies the learning rate every `decay_steps`
    decay_steps: int
    outline: ActivationOutline


@dataclass(frozen=True, kw_only=True)
class Pretrained:
    """A frozen encoder. Its features are computed once, and the head is a logistic regression on them."""

    repository: str  # on the Hugging Face Hub
    revision: str
    penalty: float  # on the head's squared weights
    outline: LearntOutline  # where there is no bare dish; masks may change its weights


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str
    encoder: Scratch | Pretrained
    framing: Framing
    colour: bool  # colour images stay in colour
    preprocessing: Preprocessing = PREPROCESSING
    clear_lead: float = 0.5  # with two classes, a probability of 0.75


PAPER_ENCODER = Scratch(
    network=Unet(widths=(64, 128, 256, 512, 512, 512, 512, 512)),
    epochs=300,
    batch=4,  # not stated
    learning_rate=1e-4,
    beta_1=0.5,
    weight_decay=1e-6,
    decay=0.9,
    decay_steps=20_000,
    outline=ActivationOutline(opening_px=20),
)
OUTLINE = LearntOutline(colony_weight=4, covered_weight=0, offset=0, smallest_share=0.0015, hole_share=0.02)
DINOV2_SMALL = Pretrained(
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    penalty=0.1,
    outline=OUTLINE,
)

PAPER = Recipe(
    name="paper",
    encoder=PAPER_ENCODER,
    # 250 in the paper; eight halvings need 256
    framing=Framing(working_px=WORKING_PX, area_px=256 * 256, step_px=256, square=True),
    colour=False,
)
TUNED = Recipe(
    name="tuned",
    encoder=DINOV2_SMALL,
    framing=Framing(working_px=WORKING_PX, area_px=392 * 266, step_px=14, square=False),
    colour=True,
)
RECIPES = {recipe.name: recipe for recipe in (TUNED, PAPER)}
