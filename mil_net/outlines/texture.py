"""Settling the places that the network is unsure of, by those in the same image that it is sure of.

Far from any edge, the middle of a faint colony in one image can look like the bare dish in another.
"""

import cv2
import numpy as np

from mil_net.resizing import resize

SURE = 1.5  # log odds
WEIGHT = 4  # the most that the log odds move


def settled(log_odds: np.ndarray, grey: np.ndarray) -> np.ndarray:
    """`log_odds` and non-negative `grey` are (y, x), at half the image's size."""
    shape = [side // 2 for side in grey.shape]
    around = cv2.GaussianBlur(grey, (7, 7), 1.2)
    detail = resize(cv2.absdiff(grey, around), shape) / (resize(around, shape) + 0.1 * grey.mean() + 1e-20)
    texture, coarse = np.log(cv2.GaussianBlur(detail, (0, 0), 1) + 1e-4), resize(log_odds, shape)
    sides = [texture[::2, ::2][sign * coarse[::2, ::2] > SURE] for sign in (-1, 1)]
    if min(side.size for side in sides) <= 0.01 * texture[::2, ::2].size:
        return log_odds
    (dish, rough_dish), (smooth_cells, cells) = (
        np.quantile(sides[0], [0.5, 0.75]),
        np.quantile(sides[1], [0.25, 0.5]),
    )
    if smooth_cells <= rough_dish:  # in this image, texture does not tell them apart
        return log_odds
    vote = ((2 * texture - cells - dish) / (cells - dish)).clip(-1, 1)
    doubt = np.exp(-cv2.GaussianBlur(np.abs(coarse), (0, 0), 2) / 2)
    shift = WEIGHT * (smooth_cells - rough_dish) / (cells - dish) * vote * doubt
    return log_odds + cv2.resize(shift.astype(np.float32), grey.shape[::-1])
