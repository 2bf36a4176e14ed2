"""Training a general model, as the bundled ones are: a counter with outlines, and a surveyor."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np

from cellcore.engine import Engine
from cellcore.images import Image
from cellcore.model_folder import pack_weights
from sau_net.card import Card, Preprocessing, Scale
from sau_net.counter import Counter, Surveyor
from sau_net.predict.levels import in_units, measure_levels
from sau_net.predict.plain import pad_to
from sau_net.recipes import CONDITIONS, KINDS, SIZE_BINS_PX, Recipe
from sau_net.training.augment import flipped_and_turned, spoil
from sau_net.training.density import peak_output
from sau_net.training.targets import Cells, Crop, cell_contrast, targets_of

Trained = tuple[Card, dict[str, np.ndarray]]


@dataclass(frozen=True, kw_only=True)
class Piece:
    """A small image at the network's scale, with all that is known of its cells."""

    pixels: np.ndarray  # (y, x, 1 or 3), no larger than the recipe's crop
    diameter_px: float  # of its typical cell

    # For a counter
    points: np.ndarray  # (n, 2)
    radii: np.ndarray  # (n, rays), NaN where not known
    margin_px: int = 0  # where cells at its border may lack their dots

    # For a surveyor. None stands where it could be called either.
    covered: np.ndarray  # (y, x): the share of each pixel that lies in a cell, from 0 to 255
    condition: str | None = "fine"
    kind: str | None = None


def train_general(
    pieces: Sequence[Piece],
    recipe: Recipe,
    scale: Scale,
    *,
    start: Trained | None = None,
    least_grain: float = 0,
    seed: int = 0,
    checkpoints: Path | None = None,
) -> Trained:
    """A counter or a surveyor, for `assemble`. `scale` holds the size at which cells are counted."""
    from sau_net.nn.trainer import Trainer

    card = Card(
        architecture=recipe.architecture,
        preprocessing=Preprocessing(contrast=recipe.contrast, least_grain=least_grain),
        channels=3,
        colour=True,
        also_grey=True,
        classes=(),
        scale=scale,
        sigma_px=recipe.sigma_px,
        tile=recipe.tile,
        tile_margin=recipe.tile_margin,
        faint_output=recipe.faint_density * peak_output(recipe, 2),
        least_peak=recipe.least_peak * peak_output(recipe, 2),
        cells_per_output=(1 / recipe.density_scale,),
        recipe=asdict(recipe),
        seed=seed,
        trained_on=(),
    )
    crops, trainer = _PieceCrops(pieces, card, recipe), Trainer(card, recipe)
    return card, trainer.fit(
        start[1] if start else trainer.fresh_weights(),
        recipe,
        crops,
        lambda: [crops(-k - 1)[0] for k in range(12)],
        checkpoints=checkpoints,
    )


def assemble(
    counter: Trained, surveyor: Trained, kind_of_cell: str, typical: Sequence[Image] = ()
) -> Counter:
    """With `typical` images, the counter gets 8-bit arithmetic that suits them."""
    from sau_net.nn.graph import Runner
    from sau_net.nn.quantise import quantise

    card = counter[0].model_copy(update={"surveyor": surveyor[0].architecture, "kind_of_cell": kind_of_cell})
    looking = Surveyor(pack_weights(surveyor[1]), Runner(surveyor[0])(*surveyor))
    weights, run = pack_weights(counter[1]), Runner(card)(card, counter[1])
    exact = Counter(card, weights, run, looking)
    if not typical or not isinstance(run, Engine):
        return exact
    scaled = (exact.predict(exact.read(image)[0])[0].scaled for image in typical)
    graph = quantise(
        run.graph, ((part.sample()[None, :256, :256].copy(), part.levels[None]) for part in scaled)
    )
    return Counter(card.model_copy(update={"arithmetic": "int8"}), weights, Engine(graph), looking)


class _PieceCrops:
    def __init__(self, pieces: Sequence[Piece], card: Card, recipe: Recipe) -> None:
        self._pieces, self._card, self._recipe = pieces, card, recipe
        self._levels: dict[int, tuple[np.ndarray, float]] = {}

    def __call__(self, step: int) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
        rng = np.random.default_rng([self._card.seed, step % 2**32])
        made = [self._crop(int(k), rng) for k in rng.integers(len(self._pieces), size=self._recipe.batch)]
        pixels, *targets = zip(*made, strict=True)
        return np.stack([np.broadcast_to(p, (*p.shape[:2], 3)) for p in pixels]), tuple(
            map(np.stack, targets)
        )

    def _crop(self, index: int, rng: np.random.Generator) -> list[np.ndarray]:
        piece, card, side, changes = (
            self._pieces[index],
            self._card,
            self._recipe.crop,
            self._recipe.augmentation,
        )
        raw, stride = piece.pixels.astype(np.float32)[None], card.architecture.stride
        if index not in self._levels:
            levels = measure_levels(raw, card.preprocessing)
            self._levels[index] = levels, cell_contrast(in_units(raw, levels)[0])
        levels, contrast = self._levels[index]
        (height, width), margin = piece.covered.shape, piece.margin_px // stride
        weight = np.zeros((side // stride,) * 2, np.float32)
        weight[margin : -(-height // stride) - margin, margin : -(-width // stride) - margin] = 1
        cells = Cells(piece.points, np.zeros(len(piece.points), int), piece.radii)
        pixels = pad_to(in_units(raw, levels)[0], (side, side))
        crop = Crop(
            pixels, contrast, piece.diameter_px, cells, weight, (slice(0, side),) * 2, (height, width)
        )
        assert changes
        hidden = spoil(crop, card, changes, rng)
        if not card.architecture.surveys:
            return flipped_and_turned([crop.pixels, *targets_of(crop, card)], rng, card.architecture.rays)
        covered: np.ndarray = np.zeros((side, side), np.float32)
        covered[:height, :width] = piece.covered * ~hidden[:height, :width]
        step = 1 / card.architecture.multiple
        covered = cv2.resize(covered, None, fx=step, fy=step, interpolation=cv2.INTER_AREA)[..., None] / 255
        cells = covered.sum() / step**2 / (np.pi / 4 * piece.diameter_px**2)
        return [*flipped_and_turned([crop.pixels, covered], rng), *_verdict(piece, min(cells / 0.5, 1))]


def _verdict(piece: Piece, seen: float) -> list[np.ndarray]:
    """The chances of each size, condition and kind. As less of a cell is `seen`, less can be told."""
    steps = np.log(SIZE_BINS_PX)
    size = np.maximum(
        1 - np.abs(np.clip(np.log(piece.diameter_px), steps[0], steps[-1]) - steps) / np.diff(steps)[0], 0
    )
    judged = seen * (size[1:-1].sum() > 0.9)
    named = ((piece.condition, CONDITIONS), (piece.kind, KINDS))
    chances = [
        seen * size + (1 - seen) / len(size),
        *(judged * (np.array(names) == own) for own, names in named),
    ]
    return [part.astype(np.float32) for part in chances]
