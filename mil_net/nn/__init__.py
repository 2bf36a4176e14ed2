"""The Keras side of grading. The layers and network builders can be used in any Keras model."""

import cellcore.nn  # noqa: F401  (quietens TensorFlow before it loads)
from mil_net.nn.layers import MILAveragePool, Standardise
from mil_net.nn.pretrained import FrozenEncoder, download, load_encoder
from mil_net.nn.scratch import Trainer, build_mil_net, count_steps
from mil_net.nn.unet import build_unet
from mil_net.nn.vit import build_vit

__all__ = [
    "FrozenEncoder",
    "MILAveragePool",
    "Standardise",
    "Trainer",
    "build_mil_net",
    "build_unet",
    "build_vit",
    "count_steps",
    "download",
    "load_encoder",
]
