"""Finding image files and reading them into arrays with known axes."""

from cellcore.images.channels import check_channel_names, fit_channels, in_channel_order, is_one_tint
from cellcore.images.fields import join_fields
from cellcore.images.finding import find_files, find_images, item_name
from cellcore.images.image import Image, ReadOptions
from cellcore.images.lazy import LazyArray, Pixels
from cellcore.images.png import encode_png
from cellcore.images.reading import Reader, as_image, open_images, read_image
from cellcore.images.source import Source

__all__ = [
    "Image",
    "LazyArray",
    "Pixels",
    "ReadOptions",
    "Reader",
    "Source",
    "as_image",
    "check_channel_names",
    "encode_png",
    "find_files",
    "find_images",
    "fit_channels",
    "in_channel_order",
    "is_one_tint",
    "item_name",
    "join_fields",
    "open_images",
    "read_image",
]
