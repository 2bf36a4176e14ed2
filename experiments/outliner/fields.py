"""The fields that the network learns from, each a pure function of its seed, kept on disk."""

from pathlib import Path

import numpy as np

from cellcore.console import progress
from cellcore.flaws import draw_flaw
from experiments.outliner import dishes, optics
from experiments.outliner.cultures import culture
from experiments.outliner.drawing import SIDE, between, blur, chance
from experiments.outliner.real import RealCells

REAL_SHARE = 0.36
FAINTEST = 0.006  # the cells' median detail, as a share of the light
UNKNOWN = 255  # in a map that otherwise runs from 0 to FULL
FULL = 254
FIELD = np.dtype(
    [(name, np.uint8, (SIDE, SIDE)) for name in ("image", "covered", "floor")] + [("cell_px", "f4")]
)


def field(seed: int, real: RealCells | None) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The parts of one `FIELD`."""
    rng, floor = np.random.default_rng(seed), np.ones((SIDE, SIDE), np.float32)
    is_real = chance(rng, REAL_SHARE)
    if real and is_real:
        light, covered, cell_px = real.field(rng)
    else:
        cell_px = between(
            rng, *[(1.5, 8), (8, 24), (18, 64), (64, 150)][rng.choice(4, p=[0.2, 0.3, 0.42, 0.08])]
        )
        covered, phase, absorbed = culture(rng, cell_px)
        dirt_phase, dirt_absorbed = dishes.dirt(rng, cell_px)
        light = optics.microscope(rng, phase + dirt_phase, absorbed + dirt_absorbed, cell_px)
    # Cells that nobody could see would teach the network to guess at empty dishes.
    detail = np.abs(light - blur(light, 3))[covered > 0.5]
    signal = max(float(np.median(detail)), 1e-4) if detail.size else 1
    if signal < FAINTEST:
        light, signal = np.maximum(light, 0.05) ** min(FAINTEST / signal, 4), FAINTEST
    if real and not is_real and chance(rng, 0.25):
        light = light * real.dish(rng) ** min(1, signal / 0.03)
    elif chance(rng, 0.5):
        light = light * dishes.mottle(rng, min(between(rng, 0.001, 0.018), 0.4 * signal))
    light = (light * dishes.lighting(rng)).astype(np.float32)
    if chance(rng, 0.04):
        light, hidden = dishes.with_bubble(rng, light)
        covered = covered * (1 - hidden)
    if chance(rng, 0.5 if cell_px < 8 else 0.07):
        light, floor = dishes.in_well(rng, light, whole=cell_px < 8 and chance(rng, 0.55))
    if chance(rng, 0.22):
        change = (light[..., None] - 1).astype(np.float32) * 100
        hidden = draw_flaw(change, rng, float(np.clip(cell_px, 8, 20)), contrast=between(rng, 8, 40))
        light, floor = (1 + change[..., 0] / 100).clip(0, 3), floor * ~hidden
    covered = covered * np.nan_to_num(floor)
    maps = [np.nan_to_num(part.clip(0, 1) * FULL, nan=UNKNOWN).round() for part in (covered, floor)]
    return optics.camera(rng, light, most_noise=1.5 * signal), maps[0], maps[1], cell_px


def stored_fields(folder: Path, seeds: range, real: RealCells | None) -> np.ndarray:
    """The fields of `seeds`. Those that `folder` holds from an earlier run are not made again."""
    folder.mkdir(parents=True, exist_ok=True)
    chunks = [seeds[start : start + 250] for start in range(0, len(seeds), 250)]
    with progress("Simulating", len(chunks)) as advance:
        for chunk in chunks:
            if not (path := _path(folder, chunk)).exists():
                np.save(folder / "part.npy", np.array([field(seed, real) for seed in chunk], FIELD))
                (folder / "part.npy").replace(path)
            advance()
    return np.concatenate([np.load(_path(folder, chunk)) for chunk in chunks])


def _path(folder: Path, seeds: range) -> Path:
    return folder / f"fields-{seeds.start}-{seeds.stop}.npy"
