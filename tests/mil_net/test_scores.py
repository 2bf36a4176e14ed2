import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from mil_net.training.scores import fit_sharpness, score


def test_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    true = rng.integers(3, size=60)
    chances = softmax(np.eye(3)[true] + rng.normal(size=(60, 3)), axis=1)
    scores = score(true, chances, "abc")
    assert scores["AUC"].value == pytest.approx(roc_auc_score(true, chances, multi_class="ovr"))
    assert scores["accuracy"].value == np.mean(chances.argmax(axis=1) == true)
    assert scores["recall of b"].value == np.mean(chances[true == 1].argmax(axis=1) == 1)


def test_ten_right_answers_do_not_mean_certainty():
    true = np.arange(10) % 2
    assert all(estimate.low < 0.75 for estimate in score(true, np.eye(2)[true], "ab").values())


def test_errors_that_share_a_group_widen_the_interval():
    true = np.arange(100) % 2
    chances = np.eye(2)[np.where(np.arange(100) < 20, 1 - true, true)]
    grouped = score(true, chances, "ab", [str(index // 20) for index in range(100)])
    assert grouped["accuracy"].low < score(true, chances, "ab")["accuracy"].low - 0.2


def test_no_grade_is_an_error():
    scores = score(np.array([0, 0, 1, 1]), np.array([[np.nan] * 2, [1, 0], [0, 1], [0, 1]]), "ab")
    assert (scores["accuracy"].value, scores["recall of a"].value) == (0.75, 0.5)


def test_calibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(4000, 3))
    true = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_sharpness(7 * logits, true) == pytest.approx(1 / 7, rel=0.1)


def test_calibration_on_a_few_right_answers_stays_modest():
    true = np.arange(10) % 2
    logits = np.eye(2)[true]
    assert softmax(logits * fit_sharpness(logits, true), axis=1).max() == pytest.approx(6 / 7, abs=0.01)
