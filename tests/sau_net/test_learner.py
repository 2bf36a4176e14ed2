import logging
import random
from dataclasses import replace

import keras  # noqa: F401  (importing it draws from `random`, whose state is checked below)
import numpy as np
import pytest

import sau_net
from cellcore.model_folder import unpack_weights
from sau_net import Dots, Image
from sau_net.simulate import simulate_cells

SMALL_PAPER = replace(
    sau_net.RECIPES["paper"],
    architecture=replace(
        sau_net.RECIPES["paper"].architecture, widths=(4, 8), depths=(1, 1), decoder_depths=(1,)
    ),
    batch=2,
    crop=16,
    steps=8,
)


def live_and_dead(seed, dead=5):
    image, dots = simulate_cells((128, 128), 25, seed=seed)
    stain = np.random.default_rng(seed).normal(200, 36, image.shape).astype(image.dtype)
    for y, x in np.rint(dots[:dead]).astype(int):
        near = np.s_[max(y - 3, 0) : y + 4, max(x - 3, 0) : x + 4]
        stain[near] = image[near]
    return Image(np.dstack([image, stain])), Dots(dots, ("dead",) * dead + ("live",) * (25 - dead))


@pytest.fixture(scope="module")
def learner():
    """Taught two classes, in two updates."""
    learner, before = sau_net.Learner(), (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002
    for seeds in ((0, 1, 2), (3, 4, 5)):
        learner.update(*zip(*map(live_and_dead, seeds), strict=True))
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002
    return learner


def test_classes_are_counted_apart_and_outlines_are_kept(learner):
    (image, true), counter = live_and_dead(50), learner.counter
    result = counter.count(image)
    assert result.class_counts == pytest.approx({"dead": 5, "live": 20}, abs=1)
    assert (result.density.shape, result.note, counter.card.unlearnt) == ((128, 128, 2), "", ())
    assert np.median(result.cells["diameter_px"]) == pytest.approx(12, rel=0.2) and result.has_outlines
    swapped = Dots(true.points, tuple({"live": "dead", "dead": "live"}[name] for name in true.classes))
    assert sau_net.evaluate(counter, [image], [swapped]).class_errors[0] == pytest.approx([-15, 15], abs=1)


def test_an_update_adds_to_the_images_of_earlier_ones(learner):
    scores = sau_net.evaluate(learner.counter, *zip(*map(live_and_dead, (0, 5, 6)), strict=True))
    assert scores.trained_on.tolist() == [True, True, False]


def test_a_taught_model_saves_and_keeps_its_tolerance_of_flaws(learner, tmp_path):
    learner.counter.save(tmp_path / "model")
    counter, pixels = sau_net.load(tmp_path / "model"), live_and_dead(51)[0].pixels
    assert counter.count(pixels).count == learner.counter.count(pixels).count
    stuck = np.where(np.arange(128)[:, None] == 60, 65535, pixels)
    assert counter.count(stuck).count == pytest.approx(25, abs=2.5)


def test_a_cancelled_update_returns_the_model_before_it_and_forgets_its_dots(learner):
    before, seen = learner.counter, []

    def cancel_soon(now):
        seen.append(now)
        if now.done == 3:
            learner.cancel()

    assert learner.update(*zip(live_and_dead(60)), progress=cancel_soon) is before
    assert seen[-1] == ("Training", 3, sau_net.RECIPES["tuned"].steps_for(100, from_scratch=False))


def test_one_box_of_lone_cells_does_not_make_a_model_forget_crowded_ones():
    crowded, (sparse, dots) = (
        simulate_cells((200, 200), 150, seed=1)[0],
        simulate_cells((200, 200), 12, seed=2),
    )
    image = np.hstack([sparse, crowded])
    counter = sau_net.train([image], [dots], [[(0, 0, 200, 195)]])
    assert counter.count(image).count == pytest.approx(sau_net.load().count(image).count, rel=0.05)


def test_a_class_that_the_images_do_not_show_is_named_and_noted(caplog):
    images, dots = zip(*(simulate_cells((128, 128), 25, seed=seed) for seed in range(4)), strict=True)
    dots = [Dots(points, ("marked",) * 3 + ("plain",) * 22) for points in dots]
    with caplog.at_level(logging.WARNING):
        counter = sau_net.train(images, dots, steps=15)
    assert counter.card.unlearnt == ("marked",) and "fails on its own dots (marked)" in caplog.text
    assert [note.kind for note in counter.count(images[0]).notes] == ["unlearnt"]


def test_a_resumed_training_gives_the_weights_of_an_unbroken_one_and_adapts(tmp_path, monkeypatch):
    monkeypatch.setattr("cellcore.nn.training.CHECKPOINT_S", 0)
    images, dots = zip(*(simulate_cells((32, 32), 3, seed=seed) for seed in range(3)), strict=True)
    steps = []

    def stop(now):
        if now[:2] == ("Training", 5):
            raise KeyboardInterrupt

    unbroken = sau_net.train(images, dots, recipe=SMALL_PAPER)
    with pytest.raises(KeyboardInterrupt):
        sau_net.train(images, dots, recipe=SMALL_PAPER, checkpoints=tmp_path, progress=stop)
    resumed = sau_net.train(images, dots, recipe=SMALL_PAPER, checkpoints=tmp_path, progress=steps.append)
    assert [now.done for now in steps if now.stage == "Training"] == [5, 6, 7, 8]
    first, second, adapted = (
        unpack_weights(c.weights) for c in (unbroken, resumed, resumed.adapt([2 * images[0]]))
    )
    assert all(np.array_equal(first[name], second[name]) for name in first)
    changed = {name.split("/")[-1] for name in first if not np.array_equal(first[name], adapted[name])}
    assert changed == {"moving_mean", "moving_variance"}
