import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from mil_net.card import CoveredOutline
from mil_net.outlines.learnt import weak_mask
from mil_net.recipes import OUTLINE
from mil_net.simulate import simulate_colonies, simulate_field
from mil_net.training.maps import Bag, bare_parts_are_colonies, fit_to_labels

INSIDE = np.arange(100).reshape(10, 10) < 30
LABELS = np.array([0, 1] * 10)


def test_the_papers_mask_is_the_largest_object_that_survives_the_opening():
    activation = np.zeros((120, 120), np.float32)
    activation[10:50, 10:50] = activation[25:40, 50:120] = activation[80:105, 80:105] = 1
    expected = np.zeros((120, 120), bool)
    expected[10:50, 10:50] = True
    assert np.array_equal(weak_mask(activation, 20), expected)


def learnt_from_labels(covered, carries_the_class, colony_sign=1):
    rng, bags = np.random.default_rng(0), []
    for label in LABELS:
        features = rng.normal(0, 0.3, (10, 10, 12))
        features[..., :6] += colony_sign * INSIDE[..., None]
        features[..., 6] += (2 * label - 1) * carries_the_class
        features[..., 7] += 3
        bags.append(Bag(features, covered))
    blank = Bag(rng.normal(0, 0.3, (10, 10, 12)), np.zeros((10, 10)))
    return bags[0].features, *fit_to_labels(bags, LABELS, [blank], None, OUTLINE)


@pytest.mark.parametrize("colony_sign", [-1, 1])
@pytest.mark.parametrize("covered", [np.ones((10, 10)), np.indices((10, 10)).sum(axis=0) % 3 > 0])
def test_without_open_dish_the_colony_is_the_part_that_carries_the_class(colony_sign, covered):
    features, colony, outline = learnt_from_labels(covered, INSIDE, colony_sign)
    assert outline == OUTLINE
    assert np.mean((colony(features) > 0) == INSIDE) > 0.95


@pytest.mark.parametrize(("covered", "carries_the_class"), [(INSIDE, INSIDE), (np.ones((10, 10)), True)])
def test_on_a_dish_or_where_classes_differ_all_over_a_colony_is_what_is_covered(covered, carries_the_class):
    assert learnt_from_labels(covered, carries_the_class)[2] == CoveredOutline()


@pytest.mark.parametrize("is_island", [False, True])
@pytest.mark.parametrize("carries_the_class", [False, True])
def test_a_smooth_part_is_dish_unless_it_is_an_island_that_carries_the_class(is_island, carries_the_class):
    rng, bags = np.random.default_rng(0), []
    smooth = np.pad(np.ones((6, 6), bool), 2) == is_island
    for label in LABELS:
        features = rng.normal(0, 0.3, (10, 10, 12))
        features[..., 6] += (2 * label - 1) * (smooth == carries_the_class)
        bags.append(Bag(features, ~smooth))
    assert bare_parts_are_colonies(bags, LABELS) == (is_island and carries_the_class)


def test_simulated_classes_cannot_be_told_by_size_or_brightness():
    pairs = [simulate_field(label, seed, shape=(96, 128)) for seed in range(40) for label in ("good", "bad")]
    good = [field.label == "good" for field in pairs]
    assert roc_auc_score(good, [field.mask.sum() for field in pairs]) == pytest.approx(0.5, abs=0.15)
    assert roc_auc_score(good, [f.image[f.mask].mean() for f in pairs]) == pytest.approx(0.5, abs=0.15)
    assert np.array_equal(simulate_colonies(1, 5)[0].image, simulate_colonies(2, 5)[0].image)
