"""A grader's colonies: those on a bare dish, those that it was taught, or the paper's one."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from mil_net.card import ActivationOutline, CoveredOutline, Outline
from mil_net.outlines.colonies import disc_area, least_colony_px
from mil_net.outlines.coverage import OFF_FLOOR, Coverage
from mil_net.outlines.pieces import Piece, filled, find_pieces
from mil_net.resizing import resize

EMPTY_SHARE = 0.01  # of the floor: without a colony, fewer cells than this are debris


class ColonyMap(NamedTuple):
    log_odds: np.ndarray  # (y, x), at the size of the coverage's maps
    pieces: list[Piece]
    min_diameter_px: float


def is_empty(coverage: Coverage, spacing_um: tuple[float, ...] | None, outline: Outline) -> bool:
    """Whether an image gets no grade. The paper's method grades them all."""
    if isinstance(outline, ActivationOutline):
        return False
    return coverage.covered_px <= EMPTY_SHARE * coverage.floor_px and not on_dish(coverage, spacing_um).pieces


def on_dish(coverage: Coverage, spacing_um: tuple[float, ...] | None) -> ColonyMap:
    diameter_px = least_colony_px(coverage, spacing_um)
    pieces = find_pieces(coverage.log_odds > 0, disc_area(diameter_px, coverage))
    return ColonyMap(coverage.log_odds, pieces, diameter_px)


def all_cells(coverage: Coverage) -> ColonyMap:
    diameter_px = coverage.cell_px / 2
    pieces = find_pieces(coverage.log_odds > 0, disc_area(diameter_px, coverage), split=False)
    return ColonyMap(coverage.log_odds, pieces, diameter_px)


def find_colonies(
    coverage: Coverage,
    spacing_um: tuple[float, ...] | None,
    colony: np.ndarray,
    outline: Outline,
    fields: int,
) -> ColonyMap:
    """`colony` is the grader's map (row, column) of an image that holds this many `fields`."""
    if isinstance(outline, CoveredOutline):
        return on_dish(coverage, spacing_um)
    shape = coverage.floor.shape
    if isinstance(outline, ActivationOutline):
        soft = cv2.normalize(colony, np.empty(0), 0, 1, cv2.NORM_MINMAX)
        mask = resize(weak_mask(soft, outline.opening_px), shape) > 0.5
        log_odds = 2 * np.arctanh((2 * resize(soft, shape) - 1).clip(-0.9999, 0.9999))
        return ColonyMap(log_odds, find_pieces(mask, 1, split=False)[:1], 0)
    log_odds = outline.colony_weight * resize(colony, shape) + outline.offset
    log_odds += outline.covered_weight * covered_cue(coverage.log_odds)
    log_odds[~coverage.floor] = OFF_FLOOR
    field_area = log_odds.size / fields
    least_area = outline.smallest_share * field_area
    pieces = find_pieces(filled(log_odds > 0, outline.hole_share * field_area), least_area)
    return ColonyMap(log_odds, pieces, 2 * coverage.step * math.sqrt(least_area / math.pi))


def covered_cue(log_odds: np.ndarray) -> np.ndarray:
    """From -1 on bare dish to 1 on cells."""
    return np.tanh(log_odds / 2)


def weak_mask(activation: np.ndarray, opening_px: int) -> np.ndarray:
    """The paper's mask: Otsu's threshold, an opening with a square, and the largest object."""
    square, anchor = np.ones((opening_px, opening_px), np.uint8), (opening_px - 1) // 2
    eroded = cv2.erode(above_otsu(activation).astype(np.uint8), square)
    opened = cv2.dilate(eroded, square, anchor=(anchor, anchor))  # or an even square would shift the mask
    count, numbers, stats, _ = cv2.connectedComponentsWithStats(opened)
    return numbers == (1 + stats[1:, cv2.CC_STAT_AREA].argmax() if count > 1 else -1)


def above_otsu(values: np.ndarray) -> np.ndarray:
    levels = cv2.normalize(values, np.empty(0), 0, 255, cv2.NORM_MINMAX).astype(np.uint8)
    return cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1] > 0
