"""Offline pages for checking results by eye."""

from cellcore.report.backdrop import thumbnail
from cellcore.report.evaluation import write_count_evaluation, write_grade_evaluation
from cellcore.report.overlay import Overlay, Stain, encode_overlay
from cellcore.report.svg import Chart

__all__ = [
    "Chart",
    "Overlay",
    "Stain",
    "encode_overlay",
    "thumbnail",
    "write_count_evaluation",
    "write_grade_evaluation",
]
