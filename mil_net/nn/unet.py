"""The paper's encoder: a U-Net of eight convolutions down and eight up, as in pix2pix."""

from collections.abc import Sequence

import keras
from keras import layers

from mil_net.nn.layers import Standardise

DROPOUT_LAYERS = 3


def build_unet(widths: Sequence[int], channels: int = 1) -> keras.Model:
    """Raw images (batch, y, x, channel) to features (batch, y, x, widths[0]).

    Each width is one halving, so y and x are multiples of 2 ** len(widths).
    """
    images = keras.Input((None, None, channels), name="images")
    features, skips = Standardise(name="standardise", dtype="float32")(images), []
    for level, width in enumerate(widths):
        features = layers.Conv2D(width, 4, 2, "same", name=f"down{level}")(features)
        if level:  # as in pix2pix, the first layer has no batch norm
            features = layers.BatchNormalization(momentum=0.9, name=f"down{level}_norm")(features)
        features = layers.LeakyReLU(0.2)(features)
        skips.append(features)
    for level, skip in enumerate(reversed(skips[:-1])):
        features = layers.Conv2DTranspose(skip.shape[-1], 4, 2, "same", name=f"up{level}")(features)
        features = layers.ReLU()(layers.BatchNormalization(momentum=0.9, name=f"up{level}_norm")(features))
        if level < DROPOUT_LAYERS:
            features = layers.Dropout(0.5)(features)
        features = layers.Concatenate()([features, skip])
    features = layers.Conv2DTranspose(widths[0], 4, 2, "same", activation="relu", name="features")(features)
    return keras.Model(images, features, name="encoder")
