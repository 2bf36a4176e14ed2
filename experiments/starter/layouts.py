"""Where simulated cells lie and what shape they have, as a label image."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from cellcore.flaws import log_uniform, smooth_noise

SIDE, DIAMETER = 288, 24


@dataclass(frozen=True)
class Layout:
    kind: str
    labels: np.ndarray  # (y, x), from 1
    centres: np.ndarray  # (n, 2), in the order of the labels
    angles: np.ndarray
    widths: np.ndarray
    lengths: np.ndarray


def lay_out(kind: str, rng: np.random.Generator) -> Layout:
    """kind: nuclei, round, yeast, rods, spread (with processes) or sheet (an epithelium)."""
    longest = {"nuclei": 3, "round": 1.25, "yeast": 1.9, "rods": 6, "spread": 5, "sheet": 3}[kind]
    aspect = log_uniform(2, longest, rng) if kind == "rods" else longest ** (rng.random() ** 1.5)
    crowding = (
        rng.uniform(0.6, 1.05)
        if rng.random() < (0.9 if kind == "sheet" else 0.5)
        else log_uniform(0.03, 0.6, rng)
    )
    room = np.full((SIDE, SIDE), True)
    if rng.random() < 0.5:  # islands
        room = smooth_noise(room.shape, rng.uniform(3, 9) * DIAMETER, rng) > rng.uniform(-0.9, 0.7)
        room[SIDE // 2, SIDE // 2] = True
    width = DIAMETER / 1.7 if kind == "rods" else DIAMETER / np.sqrt(aspect)
    n = max(
        round(
            crowding
            * (0.85 if kind in ("nuclei", "round", "yeast") else 1)
            * room.sum()
            / (aspect * width**2 * 0.85)
        ),
        2,
    )
    sizes = np.exp(rng.normal(0, 0.03 if kind == "rods" else rng.uniform(0.04, 0.24), n))
    if kind == "yeast":
        sizes *= np.where(rng.random(n) < 0.25, rng.uniform(0.4, 0.8, n), 1.05)
    aspects = np.maximum(aspect * np.exp(rng.normal(0, 0.08 if kind == "round" else 0.24, n)), 1)
    widths = width * sizes * (1 if kind == "rods" else np.sqrt(aspect / aspects))
    centres = rng.choice(np.argwhere(room), n) + rng.random((n, 2))
    grain = smooth_noise(room.shape, 8 * DIAMETER, rng)[tuple(centres.astype(int).T)]
    angles = rng.uniform(0, np.pi) + grain + rng.normal(0, log_uniform(0.1, 2, rng), n)
    _push_apart(centres, angles, widths * rng.uniform(0.85, 1.12), widths * aspects)
    layout = Layout(kind, np.zeros(room.shape, np.int32), centres, angles, widths, widths * aspects)
    _draw(layout, rng)
    return layout


def _push_apart(centres: np.ndarray, angles: np.ndarray, widths: np.ndarray, lengths: np.ndarray) -> None:
    """Each cell is a row of beads. Those that overlap push and turn their cells, which packs them."""
    along = np.linspace(-0.5, 0.5, int(np.ceil(1.3 * np.median(lengths / widths))) + 1)
    owner, arms = (
        np.repeat(np.arange(len(centres)), len(along)),
        (np.maximum(lengths - widths, 0)[:, None] * along).ravel(),
    )
    for _ in range(16):
        axis = np.stack([np.sin(angles), np.cos(angles)], axis=1)[owner]
        beads = centres[owner] + arms[:, None] * axis
        pairs = KDTree(beads).query_pairs(widths.max(), output_type="ndarray")
        i, j = np.concatenate([pairs, pairs[:, ::-1]]).T
        gap = beads[i] - beads[j]
        distance = np.hypot(*gap.T) + 1e-6
        overlap = np.maximum((widths[owner[i]] + widths[owner[j]]) / 2 - distance, 0) * (owner[i] != owner[j])
        push = gap * (overlap / distance)[:, None]
        twist = arms[i] * (push[:, 0] * axis[i, 1] - push[:, 1] * axis[i, 0])
        contacts = np.sqrt(np.bincount(owner[i], overlap > 0, len(centres)) + 1) * np.sqrt(len(along))
        centres += (
            np.stack([np.bincount(owner[i], part, len(centres)) for part in push.T], 1) / contacts[:, None]
        )
        angles += np.bincount(owner[i], twist, len(centres)) / contacts / (lengths**2 / 8)


def _draw(layout: Layout, rng: np.random.Generator) -> None:
    """Each pixel goes to the cell that reaches it most easily."""
    kind, labels = layout.kind, layout.labels
    ragged = {"spread": 3.5, "sheet": 2.5, "nuclei": 1.5}.get(kind, 0.5) * rng.random()
    y, x = (
        grid + ragged * (smooth_noise(labels.shape, 22, rng) + 0.3 * smooth_noise(labels.shape, 7, rng))
        for grid in np.indices(labels.shape, np.float32)
    )
    nearest = np.ones(labels.shape, np.float32)
    swell = {"sheet": rng.uniform(1.2, 1.7), "spread": rng.uniform(0.8, 1.25)}.get(
        kind, rng.uniform(0.92, 1.05)
    )
    spikes = rng.uniform(0.3, 1.5) if kind == "spread" else 0
    cells = zip(
        layout.centres, layout.angles, layout.widths * swell / 2, layout.lengths * swell / 2, strict=True
    )
    for label, (centre, angle, across, along) in enumerate(cells, 1):
        reach = along * (1 + spikes) + 8
        box = tuple(slice(int(max(at - reach, 0)), int(max(at + reach, 0))) for at in centre)
        dy, dx = y[box] - np.float32(centre[0]), x[box] - np.float32(centre[1])
        sin, cos = float(np.sin(angle)), float(np.cos(angle))
        u, v = dy * sin + dx * cos, dy * cos - dx * sin
        v = v + float(rng.normal(0, 0.08 * (along > 1.3 * across)) / along) * u * u  # bent
        if kind == "rods":
            distance = np.hypot(np.maximum(np.abs(u) - float(along - across), 0), v) / float(across)
        else:
            distance = np.hypot(u / float(along), v / float(across))
        if spikes:
            turn, extent = np.arctan2(v / float(across), u / float(along)), np.float32(0.85)
            for tip in [rng.normal(0, 0.3), rng.normal(np.pi, 0.3), *rng.uniform(0, 7, rng.integers(4))]:
                off = np.abs((turn - float(tip) + np.pi) % (2 * np.pi) - np.pi)
                extent = extent + float(spikes * rng.random()) * np.exp(-off / float(rng.uniform(0.1, 0.4)))
            distance = distance / extent
        labels[box][distance < nearest[box]] = label
        np.minimum(nearest[box], distance, out=nearest[box])
