"""Dots, regions and masks: reading them, pairing them with images, and writing them for other tools."""

from cellcore.annotations.annotated import DottedImage, load_annotated
from cellcore.annotations.companions import Companions
from cellcore.annotations.dots import as_dots, read_dots
from cellcore.annotations.labels import read_labels
from cellcore.annotations.marks import Dots
from cellcore.annotations.regions import Regions, RegionsLike, as_regions, read_regions
from cellcore.annotations.writing import OUTLINE_FORMATS, POINT_FORMATS, encode_outlines, encode_points

__all__ = [
    "OUTLINE_FORMATS",
    "POINT_FORMATS",
    "Companions",
    "Dots",
    "DottedImage",
    "Regions",
    "RegionsLike",
    "as_dots",
    "as_regions",
    "encode_outlines",
    "encode_points",
    "load_annotated",
    "read_dots",
    "read_labels",
    "read_regions",
]
