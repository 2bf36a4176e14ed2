"""How good a set of grades is, with honest uncertainty, and how to calibrate their probabilities."""

from collections.abc import Callable, Sequence

import numpy as np

from mil_net.card import Estimate

RESAMPLES = 1000
NO_GRADE = -1


def score(
    true: np.ndarray, probabilities: np.ndarray, classes: Sequence[str], groups: Sequence[str] | None = None
) -> dict[str, Estimate]:
    """Accuracy, AUC and each class's recall, as far as `true`, the (n,) class numbers, allows.

    `probabilities` is (n, class). A row of NaN stands for no grade, and is an error.

    An interval covers both a bootstrap over groups, since a group's errors go together, and Wilson's
    interval, which stays wide where a few images happen to be all right.
    """
    from scipy.stats import binomtest
    from sklearn.metrics import roc_auc_score

    ungraded = np.isnan(probabilities).any(axis=1)
    right = np.where(ungraded, NO_GRADE, np.nan_to_num(probabilities).argmax(axis=1)) == true
    worst = np.where(ungraded[:, None], 1 - np.eye(len(classes))[true], probabilities)
    present, sizes = np.unique(true, return_counts=True)
    ranked = present[-1:] if len(classes) == 2 else present  # two classes have the same AUC

    def auc(chosen: np.ndarray) -> float:
        """Each class against the rest, averaged."""
        if len(np.unique(true[chosen])) < len(present):
            return np.nan
        return float(np.mean([roc_auc_score(true[chosen] == k, worst[chosen, k]) for k in ranked]))

    def recall(label: int) -> Callable[[np.ndarray], float]:
        return lambda chosen: hits.mean() if (hits := right[chosen][true[chosen] == label]).size else np.nan

    measures: dict[str, tuple[Callable[[np.ndarray], float], int]] = {
        "accuracy": (lambda chosen: right[chosen].mean(), len(true))
    }
    if len(present) > 1:
        measures["AUC"] = auc, sizes.min()  # it varies no more than a share of the smallest class does
    measures |= {f"recall of {classes[k]}": (recall(k), size) for k, size in zip(present, sizes, strict=True)}

    units = np.arange(len(true)) if groups is None else np.unique(groups, return_inverse=True)[1]
    draws = np.random.default_rng(0).integers(units.max() + 1, size=(RESAMPLES, units.max() + 1))
    resamples = [
        np.repeat(np.arange(len(true)), np.bincount(draw, minlength=len(draw))[units]) for draw in draws
    ]
    estimates = {}
    for name, (measure, size) in measures.items():
        value = float(measure(np.arange(len(true))))
        ends = [
            *np.nanquantile([measure(chosen) for chosen in resamples], [0.025, 0.975]),
            *binomtest(round(value * size), size).proportion_ci(method="wilson"),
        ]
        estimates[name] = Estimate(value=value, low=min(value, *ends), high=max(value, *ends))
    return estimates


def fit_sharpness(logits: np.ndarray, true: np.ndarray) -> float:
    """The factor that calibrates held-out `logits` (n, class): one over the temperature.

    The targets are smoothed as Platt's are, so that a few images without an error never mean certainty.
    """
    from scipy.optimize import minimize_scalar
    from scipy.special import log_softmax

    classes = logits.shape[1]
    sizes = np.bincount(true, minlength=classes)[true, None]
    targets = (np.eye(classes)[true] * sizes + 1) / (sizes + classes)
    scale = np.std(logits - logits.mean(axis=1, keepdims=True)) + 1e-12

    def loss(log_factor: float) -> float:
        return -(targets * log_softmax(logits * np.exp(log_factor) / scale, axis=1)).sum()

    return float(np.exp(minimize_scalar(loss, bounds=(-5, 4), method="bounded").x) / scale)
