"""From the network's maps to colonies. Every array here is (y, x) at the size of the working copy."""

from typing import NamedTuple

import cv2
import numpy as np

from mil_net.card import ActivationOutline, Blend, LearntOutline
from mil_net.resizing import resize
from mil_net.texture import is_rough, texture_cue


class Found(NamedTuple):
    soft: np.ndarray  # from 0 to 1
    numbers: np.ndarray  # 0 outside the colonies, which count from 1, largest first
    empty: bool = False  # there are no cells at all
    indistinct: bool = False  # no colony stood out, so all the cells are outlined


def find_colonies(
    pixels: np.ndarray, cells: np.ndarray, colony: np.ndarray, outline: LearntOutline | ActivationOutline
) -> Found:
    """`pixels`: a working copy (y, x, channel). `cells` and `colony`: the network's maps, at any size."""
    shape = pixels.shape[:2]
    if isinstance(outline, ActivationOutline):
        soft = cv2.normalize(colony, np.empty(0), 0, 1, cv2.NORM_MINMAX)
        mask = resize(weak_mask(soft, outline.opening_px), shape) > 0.5
        return Found(resize(soft, shape).clip(0, 1), mask.astype(np.int32))

    cells, colony = resize(cells, shape), resize(colony, shape)
    cue = trusted_cue(pixels, cells, outline)
    if cue is None and is_rough(pixels, outline.texture):  # full, even of cells that the network never saw
        cells = np.maximum(cells, outline.sure_cells)
    log_odds = _log_odds(cells, cue, outline.cells)
    covered = _objects(log_odds > 0, outline)
    if np.count_nonzero(covered) < outline.empty_share * covered.size or (pixels == pixels[0, 0]).all():
        return Found(np.zeros(shape, np.float32), np.zeros_like(covered), empty=True)
    numbers = covered
    if outline.colony:
        log_odds = _log_odds(colony, cue, outline.colony)
        numbers = _objects(log_odds > 0, outline)
    soft = 0.5 + 0.5 * np.tanh(log_odds / 2)
    return Found(soft, numbers) if numbers.any() else Found(soft, covered, indistinct=True)


def trusted_cue(pixels: np.ndarray, cells: np.ndarray, outline: LearntOutline) -> np.ndarray | None:
    """The texture cue, unless the network sees cells in the smooth part too, as in a flattened colony."""
    cue = texture_cue(pixels, outline.texture)
    return None if cue is None or cells[cue < 0].mean() > outline.sure_cells else cue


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


def trace(mask: np.ndarray) -> np.ndarray:
    """The outer edge of one object: (n, 2) pixel corners as (y, x), with the first at 0."""
    padded = np.pad(mask, 1)
    corners = padded[1:, 1:] | padded[1:, :-1] | padded[:-1, 1:] | padded[:-1, :-1]
    edges = cv2.findContours(corners.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return max(edges, key=len)[:, 0, ::-1]


def _log_odds(network: np.ndarray, cue: np.ndarray | None, weights: Blend) -> np.ndarray:
    texture = 0 if cue is None else weights.texture_weight * cue + weights.texture_offset
    return weights.network_weight * network + texture


def _objects(mask: np.ndarray, outline: LearntOutline) -> np.ndarray:
    """Number what is left of `mask` once small holes are filled and debris is gone."""
    _, gaps, stats, _ = cv2.connectedComponentsWithStats((~mask).astype(np.uint8), connectivity=4)
    left, top, width, height, area = stats.T
    enclosed = (left > 0) & (top > 0) & (left + width < mask.shape[1]) & (top + height < mask.shape[0])
    mask = mask | (enclosed & (area < outline.hole_share * mask.size)).take(gaps)

    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (outline.opening_px,) * 2)
    opened = cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_OPEN, disc)
    count, numbers, stats, _ = cv2.connectedComponentsWithStats(opened)
    area = stats[:, cv2.CC_STAT_AREA]
    largest_first = 1 + np.argsort(-area[1:], kind="stable")
    smallest = min(outline.smallest_area_px, outline.smallest_share * mask.size)
    kept = largest_first[area[largest_first] >= smallest]
    renumbered = np.zeros(count, np.int32)
    renumbered[kept] = 1 + np.arange(len(kept))
    return renumbered.take(np.asarray(numbers, np.int32))
