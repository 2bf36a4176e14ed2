from dataclasses import replace

import keras
import numpy as np
import pytest

import mil_net
from cellcore.errors import InputError
from mil_net.card import Framing, Unet
from mil_net.nn import MILAveragePool, Standardise
from mil_net.nn.pretrained import download, read_dinov2
from mil_net.nn.scratch import Trainer, augmented_batch, build_mil_net
from mil_net.recipes import DINOV2_SMALL, PAPER, PAPER_ENCODER

SMALL = replace(PAPER_ENCODER, network=Unet(widths=(8, 8)), epochs=30, learning_rate=0.01)


def test_the_head_is_a_dense_layer_on_the_mean_and_the_mean_of_its_evidence():
    features = np.random.default_rng(0).normal(size=(2, 3, 4, 5)).astype(np.float32)
    layer = MILAveragePool.from_config(MILAveragePool(3, return_evidence=True).get_config())
    logits, evidence = layer(features)
    kernel, bias = layer.get_weights()
    np.testing.assert_allclose(logits, features.mean(axis=(1, 2)) @ kernel + bias, atol=1e-5)
    np.testing.assert_allclose(logits, np.mean(evidence, axis=(1, 2)), atol=1e-5)


def test_standardising_ignores_gain_offset_and_the_rest_of_the_batch():
    image = np.random.default_rng(0).random((20, 20, 3), np.float32)
    first, second, flat = np.asarray(Standardise()(np.stack([image, 4000 * image + 500, 0 * image])))
    np.testing.assert_allclose(first, second, atol=1e-3)
    assert not flat.any()


def test_the_papers_network_has_the_weights_of_pix2pix():
    with keras.StatelessScope(initialize_variables=False):
        model = build_mil_net(PAPER_ENCODER, 2)
    assert sum(np.prod(weight.shape) for weight in model.trainable_weights) == 54_543_554


def test_the_learning_rate_falls_by_a_tenth_every_20000_steps():
    optimizer = Trainer(build_mil_net(SMALL, 2), PAPER_ENCODER).model.optimizer
    for step, rate in {0: 1e-4, 19_999: 1e-4, 20_000: 9e-5, 40_000: 8.1e-5}.items():
        optimizer.iterations.assign(step)
        assert float(optimizer.learning_rate) == pytest.approx(rate)
    assert optimizer.beta_1 == 0.5


def test_an_epoch_shows_each_image_once_with_its_label():
    pixels, labels = np.arange(8.0).reshape(8, 1, 1, 1) + np.zeros((8, 2, 2, 1)), np.arange(8)
    batches = [augmented_batch(pixels, labels, 4, 0, step) for step in (0, 1)]
    assert sorted(np.concatenate([shown for _, shown in batches])) == list(range(8))
    assert all(np.array_equal(images[:, 0, 0, 0], shown) for images, shown in batches)


def test_the_paper_recipe_learns_and_its_model_saves_and_loads(tmp_path):
    rng, labels = np.random.default_rng(0), ["fine", "coarse"] * 6

    def field(label):
        grain = {"fine": 1, "coarse": 8}[label]
        return np.kron(rng.random((32 // grain,) * 2), np.ones((grain, grain)))

    recipe = replace(
        PAPER, encoder=SMALL, framing=Framing(working_px=640, area_px=32 * 32, step_px=32, square=True)
    )
    trained = mil_net.train(
        [field(label) for label in labels], labels, groups=range(12), recipe=recipe, log_dir=tmp_path / "logs"
    )
    assert trained.card.record.scores["accuracy"].value > 0.9
    assert list((tmp_path / "logs" / "fold 5").glob("events*"))
    trained.save(tmp_path / "model")
    grader = mil_net.load(tmp_path / "model")
    assert [grader.grade(field(label)).grade for label in labels] == labels

    grader.export(tmp_path / "model.keras", "keras")
    image = grader.take_in(mil_net.read_image(field("fine"))).image.pixels[..., 0].astype(np.float32)
    exported = keras.saving.load_model(tmp_path / "model.keras")(image[None, ..., None])["probabilities"]
    np.testing.assert_allclose(exported[0], list(grader.grade(image).probabilities.values()), atol=1e-4)


def test_a_grey_encoder_equals_a_colour_one_shown_grey(encoder, encoder_folder):
    grey = np.random.default_rng(0).random((42, 56, 1), np.float32)
    colour = read_dinov2(encoder_folder)[1](grey.repeat(3, axis=-1)[None])[0]
    np.testing.assert_allclose(encoder.model(grey[None])[0], colour, atol=1e-4)
    np.testing.assert_allclose(encoder.features(grey), colour, atol=0.05)


def test_a_folder_without_an_encoder_says_what_it_needs(tmp_path):
    with pytest.raises(InputError, match=r"config\.json and model\.safetensors"):
        read_dinov2(tmp_path)


def test_a_failed_download_was_announced_and_names_the_way_round(monkeypatch, capsys):
    def offline(*arguments, **options):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(InputError, match="--encoder"):
        download(replace(DINOV2_SMALL, revision="0" * 40))
    assert "Downloading the encoder facebook/dinov2-small" in capsys.readouterr().err


@pytest.mark.download
def test_the_encoder_gives_the_numbers_of_the_reference_implementation():
    image = np.random.default_rng(0).random((1, 266, 392, 3), np.float32)
    features = np.asarray(read_dinov2(download(DINOV2_SMALL))[1](image))[0]
    # From Dinov2Model of transformers 5.27.1, on that image at mean 0 and deviation 1.
    reference = [
        [0.6104, -3.1033, -0.7310, -2.1249],
        [0.8983, 3.9154, 1.8338, -2.6489],
        [1.7336, 2.1168, 0.7216, -2.0091],
    ]
    np.testing.assert_allclose(features[[0, 9, 18], [0, 14, 27], 384:388], reference, atol=2e-3)
