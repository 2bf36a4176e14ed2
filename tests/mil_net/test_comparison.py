from dataclasses import replace

import numpy as np
import pytest

from experiments.mil import data, methods, tables
from experiments.mil.compare import compare
from experiments.mil.features import haralick
from experiments.mil.trials import splits

BUDGET = methods.Budget(epochs=1, max_steps=1, seed=0)


def test_every_image_is_tested_in_exactly_one_fold():
    tests = splits(data.Dataset("any", [], ["a", "b"] * 47, "a"), 0)
    assert len(tests.pop(tables.HOLD_OUT)) in (18, 19, 20)
    assert sorted(np.concatenate(list(tests.values()))) == list(range(94))


def test_haralick_features_of_one_grey_level():
    energy, contrast, _, variance, homogeneity, *_ = haralick(np.full((5, 5), 3), np.ones((5, 5), bool))
    assert (energy, contrast, variance, homogeneity) == (1, 0, 0, 1)


def test_a_comparison_resumes_but_never_reuses_trials_of_other_data(tmp_path, monkeypatch):
    colonies = data.simulated(100, 10)
    result = compare(colonies, ["svm"], BUDGET, tmp_path)
    assert "| SVM | in full |" in tables.comparison_text(result | {"device": "CPU", "processor": "any"})
    assert (tmp_path / "roc-simulated.png").exists()

    quick = compare(colonies, ["svm"], BUDGET, tmp_path / "quick", folds=False)
    assert [path.name for path in (tmp_path / "quick").rglob("*.npz")] == ["hold-out.npz"]
    assert quick["methods"]["svm"][tables.HOLD_OUT] == result["methods"]["svm"][tables.HOLD_OUT]
    assert "five folds" not in tables.comparison_text(quick | {"device": "CPU", "processor": "any"})

    monkeypatch.setitem(methods.METHODS, "svm", lambda budget: 1 / 0)
    assert compare(colonies, ["svm"], BUDGET, tmp_path) == result
    with pytest.raises(ZeroDivisionError):
        compare(replace(colonies, images=colonies.images[::-1]), ["svm"], BUDGET, tmp_path)
