import keras
import numpy as np
import pytest
import tensorflow as tf

from cellcore.nn.export import load_weights, weights_of
from cellcore.nn.muon import orthogonalise
from sau_net.nn import OnlineBatchNorm, SelfAttention, build_network, density_loss, pool_statistics
from sau_net.nn.contrast import LocalContrast
from sau_net.nn.network import attach_network
from sau_net.nn.objective import learning_rate
from sau_net.recipes import PAPER, TUNED


def random(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("shape", [(6, 4), (2, 4, 4)])
def test_attention_is_equation_2_added_to_its_input(shape):
    x, layer = random(2, *shape, 5), SelfAttention(3, dropout=0.5)
    output = layer(x).numpy()
    halves = [part for size in shape for part in (size // 2, 2)]
    pooled = x.reshape(2, *halves, 5).max(axis=tuple(range(2, 2 * len(shape) + 1, 2))).reshape(2, -1, 5)
    f, g, h = (
        rows @ dense.kernel.numpy() + dense.bias.numpy()
        for rows, dense in ((x.reshape(2, -1, 5), layer.f), (pooled, layer.g), (pooled, layer.h))
    )
    weights = np.exp(f @ g.transpose(0, 2, 1) / np.sqrt(3))
    assert output == pytest.approx(
        x + (weights / weights.sum(-1, keepdims=True) @ h).reshape(x.shape), abs=1e-4
    )


def test_with_a_reach_no_value_however_large_is_felt_far_away():
    x, layer = random(1, 8, 64, 5), SelfAttention(3, reach=2)
    specked = x.copy()
    specked[0, 4, 2] = 1000
    assert layer(specked).numpy()[:, :, 24:] == pytest.approx(layer(x).numpy()[:, :, 24:], abs=1e-4)


@pytest.mark.parametrize("layer", [SelfAttention(3, dropout=0.2), OnlineBatchNorm(epsilon=0.1)])
def test_a_layer_survives_saving_in_someone_elses_model(layer, tmp_path):
    model = keras.Sequential([keras.Input((None, None, 4)), layer])
    model.save(tmp_path / "model.keras")
    x = random(1, 5, 7, 4)
    assert keras.models.load_model(tmp_path / "model.keras")(x).numpy() == pytest.approx(model(x).numpy())


@pytest.fixture
def two_norms():
    x = keras.Input((None, None, 2))
    return keras.Model(x, OnlineBatchNorm()(keras.layers.ReLU()(OnlineBatchNorm()(x))))


def test_online_batch_norm_treats_all_images_as_one_batch(two_norms):
    batches = [3 * random(2, 4, 4, 2) + 5, random(1, 8, 6, 2, seed=1)]
    pool_statistics(two_norms, batches)

    def normalised(rows):
        return (rows - rows.mean(0)) / np.sqrt(rows.var(0) + 1e-3)

    expected = normalised(
        np.maximum(normalised(np.concatenate([batch.reshape(-1, 2) for batch in batches])), 0)
    )
    found = np.concatenate([two_norms(batch).numpy().reshape(-1, 2) for batch in batches])
    assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("axes", [2, 3])
def test_folding_batch_norm_into_the_convolutions_changes_no_output(axes):
    images = keras.Input((*[None] * axes, 2))
    plain, folded = (
        keras.Model(images, attach_network(images, TUNED.architecture, 2, fixed=f)) for f in (False, True)
    )
    weights = {path: value + abs(random(*value.shape)) / 20 for path, value in weights_of(plain).items()}
    x = random(1, *[8] * axes, 2)
    for network in (plain, folded):
        load_weights(network, weights)
    assert np.asarray(folded(x, training=True)) == pytest.approx(np.asarray(plain(x)), rel=1e-3)


def test_local_contrast_is_changed_only_near_a_speck_and_not_by_what_was_not_imaged():
    x, layer = 10 * random(1, 40, 200, 1), LocalContrast(1)
    specked, padded = x.copy(), np.pad(x, [(0, 0), (0, 9), (0, 30), (0, 0)], constant_values=np.nan)
    specked[0, 10:20, 10:20] = 1e5
    assert layer(specked).numpy()[:, :, 90:] == pytest.approx(layer(x).numpy()[:, :, 90:], abs=1e-5)
    assert layer(padded).numpy() == pytest.approx(
        np.pad(layer(x), [(0, 0), (0, 9), (0, 30), (0, 0)]), abs=1e-4
    )


def test_loss_is_the_scaled_l2_of_the_weighted_pixels():
    output, density, weight = (
        random(2, 8, 8, 1),
        abs(random(2, 8, 8, 1, seed=1)),
        random(2, 8, 8, 1, seed=2) > 0,
    )
    loss = density_loss(100)(np.concatenate([density, weight], -1), output)
    assert float(loss) == pytest.approx(np.mean(weight * (output.clip(0) - 100 * density) ** 2), rel=1e-5)


def test_with_a_leak_a_window_that_counts_too_many_does_not_sink_its_background_without_end():
    def slope_at_depth(depth):
        output = tf.Variable(np.where(np.arange(64).reshape(1, 8, 8, 1) == 30, 5, -depth).astype(np.float32))
        with tf.GradientTape() as tape:
            loss = density_loss(10, window_weight=2, leak=0.3)(
                np.float32([0, 1]) * np.ones((1, 8, 8, 2), np.float32), output
            )
        return tape.gradient(loss, output).numpy()[0, 3, 3, 0]

    assert slope_at_depth(0.5) > 0 > slope_at_depth(30)


def test_paper_learning_rate_restarts_at_steps_50_and_150():
    rates = np.array([learning_rate(PAPER, step, 350) for step in range(350)])
    assert list(np.flatnonzero(np.diff(rates) > 0) + 1) == [50, 150]
    assert rates[[0, 25, 50, 100, 150, 250]] == pytest.approx([1e-3, 5e-4] * 3, rel=1e-3)


def test_paper_network_has_its_size_and_keeps_the_resolution():
    network = build_network()
    assert network.count_params() == 2_129_505
    assert network(random(1, 16, 24, 3)).shape == (1, 16, 24, 1)


def test_orthogonalising_keeps_directions_and_evens_their_sizes():
    matrix = random(40, 6) * np.geomspace(1, 0.02, 6, dtype=np.float32)
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    assert left.T @ orthogonalise(matrix).numpy() @ right.T == pytest.approx(np.eye(6), abs=0.35)
