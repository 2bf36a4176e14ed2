"""A counter as one graph from raw images to counts, for use without this package."""

from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import ops

from cellcore.model_folder import unpack_weights
from cellcore.nn.export import Endpoint, export, load_weights
from sau_net.card import Card
from sau_net.nn.graph import network_for, tile_graph
from sau_net.nn.resize import at_full_size, resize
from sau_net.predict import survey
from sau_net.predict.levels import measure_levels
from sau_net.predict.scaling import SAME_SIZE


@keras.saving.register_keras_serializable("sau_net")
class Serving(keras.Model):
    """Raw images (batch, [z,] y, x, channel) → count, and density at their size. Diameter 0 is none."""

    def __init__(self, card: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.describe = (
            described := Card.model_validate(card)
        ).model_copy  # Keras would track a card's fields
        self.network = network_for(described, fixed=True)
        self.tile = tile_graph(self.network, described)
        if described.surveyor:
            looking = described.model_copy(update={"architecture": described.surveyor})
            self.surveyor = network_for(looking, fixed=True)
            self.look = tile_graph(self.surveyor, looking)
        self.built = True

    def call(self, images: Any, diameter: Any = 0.0) -> dict[str, Any]:
        if self.describe().surveyor:  # each image has its own size
            density = _each(lambda image: self._density(image[None], diameter)[0], images)
        else:
            density = self._density(images, diameter)
        return {"count": ops.sum(density, axis=tuple(range(1, len(images.shape)))), "density": density}

    def resize(self, images: Any, diameter: Any = 0.0) -> Any:
        card = self.describe()
        diameter, zoom = ops.cast(diameter, "float32"), np.array(card.scale.zoom, np.float32)
        diameter = ops.where(diameter > 0, diameter, self.diameter(images))
        zoom = card.scale.diameter_px / diameter / zoom[-1] * zoom
        return resize(images, ops.where(ops.abs(zoom - 1) < SAME_SIZE, 1.0, zoom), card.preprocessing.retouch)

    def levels(self, images: Any) -> Any:
        return measure_levels(images, self.describe().preprocessing, ops)

    def diameter(self, images: Any) -> Any:
        """Of the first image's cells, as `survey.survey` finds it."""
        card, image = self.describe(), images[:1]
        usual = np.float32(card.scale.diameter_px / card.scale.zoom[-1])
        if not card.surveyor:
            return ops.convert_to_tensor(usual)
        middle = resize(image, np.full(2, survey.MIDDLE))
        views = {survey.MIDDLE: middle, survey.FAR: resize(middle, np.full(2, survey.FAR / survey.MIDDLE))}
        looks = {
            zoom: self.look([view, measure_levels(view, survey.PLAIN, ops)])["survey"][0]
            for zoom, view in views.items()
        }
        closer = looks | {
            survey.CLOSE: self.look([image, measure_levels(image, survey.PLAIN, ops)])["survey"][0]
        }
        area = ops.cast(ops.shape(image)[1] * ops.shape(image)[2], "float32")
        side = ops.cast(ops.minimum(ops.shape(image)[1], ops.shape(image)[2]), "float32")

        def judged(looks: survey.Looks) -> Any:
            diameter = survey.elect(survey.size_evidence(looks, side, ops), ops)
            cells = survey.cells_in(survey.clearest(looks, diameter, ops)[0] * area, diameter)
            return ops.where(cells < survey.FEWEST_CELLS, usual, diameter)

        return ops.where(survey.needs_close_look(looks, side, ops), judged(closer), judged(looks))

    def get_config(self) -> dict[str, Any]:
        return {"card": self.describe().model_dump(mode="json", exclude={"familiar"}), "name": self.name}

    def _density(self, images: Any, diameter: Any) -> Any:
        missing, space = ops.isnan(images), tuple(range(1, len(images.shape) - 1))
        known, share = ops.where(missing, 0.0, images), ops.cast(missing, "float32")
        mean = ops.sum(known, space, keepdims=True) / ops.maximum(ops.sum(1 - share, space, keepdims=True), 1)
        resized = self.resize(known + share * mean, diameter)
        density = self.tile([resized, self.levels(resized)])["density"]
        return at_full_size(density, resized, images, self.describe().architecture.stride)


def export_counter(card: Card, weights: bytes, surveyor: bytes | None, format: str, out: Path) -> None:
    model = Serving(card.model_dump())
    load_weights(model.network, unpack_weights(weights))
    if surveyor:
        load_weights(model.surveyor, unpack_weights(surveyor))
    images, optional = model.tile.inputs[:1], {"diameter": 0.0}
    endpoints = {
        "serve": Endpoint(model.call, images, optional),
        "resize": Endpoint(model.resize, images, optional),
        "diameter": Endpoint(model.diameter, images),
        "levels": Endpoint(model.levels, images),
        "tile": model.tile,
    }
    export(model, format, out, endpoints)


def _each(work: Any, images: Any) -> Any:
    if keras.backend.backend() != "tensorflow":
        return ops.stack([work(image) for image in images])
    import tensorflow as tf  # Keras's `map` needs static shapes

    maps = tf.map_fn(
        tf.autograph.experimental.do_not_convert(work),
        images,
        fn_output_signature=tf.TensorSpec([None, None, 1]),
    )
    # tf2onnx moves a last transpose out of the loop, and gets its shape wrong.
    return tf.reshape(maps, tf.concat([tf.shape(images)[:-1], [1]], 0))
