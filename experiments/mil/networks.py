"""The networks that the paper compares MIL-net with. Each gives two logits."""

import keras
from keras import layers

from mil_net.nn import Standardise, build_unet
from mil_net.parts import PAPER_ENCODER

SIDE_PX, PATCH_PX = 256, 48


def dense_unet() -> keras.Model:
    """The U-Net with dense layers for a head. Pooling to 9×9×64 gives the paper's 5,000 inputs, nearly."""
    return keras.Sequential(
        [
            keras.Input((SIDE_PX, SIDE_PX, 1)),
            build_unet(PAPER_ENCODER.network.widths),
            layers.AveragePooling2D(SIDE_PX // 9),
            layers.Flatten(),
            layers.Dense(1000, activation="relu"),
            layers.Dense(2),
        ]
    )


def resnet50() -> keras.Model:
    """From scratch, like every network in the paper."""
    body = keras.applications.ResNet50(
        weights=None, input_shape=(SIDE_PX, SIDE_PX, 1), classes=2, classifier_activation=None
    )
    for layer in body.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.9  # as in the U-Net
    return keras.Sequential([keras.Input((SIDE_PX, SIDE_PX, 1)), Standardise(dtype="float32"), body])


def v_cnn(features: int) -> keras.Model:
    """A small CNN on a feature vector folded into a square (Kavitha et al. 2017)."""
    side = round(features**0.5)
    return keras.Sequential(
        [
            keras.Input((features,)),
            layers.Reshape((side, side, 1)),
            layers.Conv2D(16, 3, padding="same", activation="relu"),
            layers.Conv2D(32, 3, padding="same", activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dropout(0.5),
            layers.Dense(64, activation="relu"),
            layers.Dense(2),
        ]
    )
