"""The pieces that experiments build on, beside `mil_net.nn` and `mil_net.simulate`. None needs Keras."""

from mil_net.card import Estimate, Unet
from mil_net.labels.reading import from_folder
from mil_net.outlines.contrast import contrasts, light_level
from mil_net.outlines.coverage import BUNDLED, SIZE_OFFSET, bundled
from mil_net.outlines.learnt import weak_mask
from mil_net.recipes import DINOV2_SMALL, PAPER, PAPER_ENCODER, TUNED, Scratch
from mil_net.resizing import resize, shrink
from mil_net.sample import framed
from mil_net.training.folds import FOLDS, assign_folds

__all__ = [
    "BUNDLED",
    "DINOV2_SMALL",
    "FOLDS",
    "PAPER",
    "PAPER_ENCODER",
    "SIZE_OFFSET",
    "TUNED",
    "Estimate",
    "Scratch",
    "Unet",
    "assign_folds",
    "bundled",
    "contrasts",
    "framed",
    "from_folder",
    "light_level",
    "resize",
    "shrink",
    "weak_mask",
]
