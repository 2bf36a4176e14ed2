"""How a grader is trained. The two recipes share head, folds and model folder, and differ in the encoder."""

from dataclasses import dataclass

from mil_net.architecture import Framing, Unet
from mil_net.card import ActivationOutline, Blend, LearntOutline, Texture

WORKING_PX = 640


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
    views: int  # turned and mirrored copies of each image that the head learns from
    penalty: float  # on the head's squared weights
    outline: LearntOutline  # training fills in its `colony`


@dataclass(frozen=True, kw_only=True)
class Recipe:
    name: str
    encoder: Scratch | Pretrained
    framing: Framing
    colour: bool  # colour images stay in colour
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
OUTLINE = LearntOutline(
    texture=Texture(
        contrast=1.6,
        smooth=0.012,
        clear_contrast=4,
        rough=0.008,
        noise_ratio=0.7,  # camera noise has under half of this
        smallest_share=0.003,
        floors=(1e-3, 1e-2, 0.35),
        median_px=11,
        rim_px=41,
    ),
    cells=Blend(network_weight=2, texture_weight=4, texture_offset=0),
    colony=None,
    sure_cells=0.5,
    opening_px=11,
    smallest_area_px=450,
    smallest_share=0.01,
    hole_share=0.02,
    empty_share=0.003,  # a dead cell or two
)
DINOV2_SMALL = Pretrained(
    repository="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    views=2,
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
