"""Finding image files and reading them into arrays with known axes."""

from cellcore.images.channels import fit_channels, in_channel_order
from cellcore.images.display import encode_jpeg, encode_png, thumbnail
from cellcore.images.finding import Source, find_images, item_name
from cellcore.images.image import Image, ReadOptions
from cellcore.images.lazy import LazyArray, Pixels
from cellcore.images.reading import as_image, open_images

__all__ = [
    "Image",
    "LazyArray",
    "Pixels",
    "ReadOptions",
    "Source",
    "as_image",
    "encode_jpeg",
    "encode_png",
    "find_images",
    "fit_channels",
    "in_channel_order",
    "item_name",
    "open_images",
    "thumbnail",
]
