"""A confidence interval for the area under the ROC curve."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import brentq
from sklearn.exceptions import UndefinedMetricWarning

from .._runtime.warning import warn
from ._areas import roc_area
from ._inputs import Floats, Label, as_labels, as_numbers
from ._sweep import ranked_higher, sweep_binary

# The model of the variance counts as this many misplaced rows. Chosen by simulating the coverage.
_PRIOR_ROWS = 2


def roc_auc_interval(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    confidence: float = 0.95,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[float, float]:
    """Compute a confidence interval for the ROC AUC, in O(n log n).

    Parameters
    ----------
    {y_true/binary, y_score}
    confidence : float in (0, 1), default=0.95
        The interval's intended coverage.
    pos_label : label or None, default=None
        The class that ``y_score`` is for. None is the greater of two labels.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        How often each row was observed. The width depends on the sample size, so these must be
        whole numbers.

    Returns
    -------
    low, high : float
        Both are NaN, with a warning, if a class has fewer than two samples.

    Notes
    -----
    It is a score interval, like Wilson's for a proportion: it holds each value from which the
    observed AUC is within a normal quantile times that value's own standard error. The variance
    varies with the value as in Newcombe's model, and is scaled to match DeLong's estimate.

    Examples
    --------
    >>> from pylinclf.metrics import roc_auc_interval
    >>> low, high = roc_auc_interval([0, 1, 0, 1] * 25, [0.2, 0.3, 0.6, 0.9] * 25)
    >>> round(low, 2), round(high, 2)
    (0.64, 0.83)
    """
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, not {confidence!r}.")
    truth = as_labels(y_true, "y_true")
    sweep = sweep_binary(truth, y_score, ranked_higher(np.unique(truth), pos_label), sample_weight)
    if sample_weight is not None and (as_numbers(sample_weight, "sample_weight") % 1).any():
        raise ValueError("For an interval, sample_weight counts rows and must be whole numbers.")
    if min(sweep.positives, sweep.negatives) < 2:
        warn(
            "A class has fewer than two samples, so the interval is undefined (NaN).",
            UndefinedMetricWarning,
        )
        return np.nan, np.nan

    auc, m, n = roc_area(sweep), sweep.positives, sweep.negatives
    observed = _placement_variance(sweep.true_positives, sweep.false_positives)
    observed += _placement_variance(sweep.false_positives, sweep.true_positives)
    ratio = observed * m * n / (auc * (1 - auc) * _spread(auc, m, n)) if 0 < auc < 1 else 0
    # With few misplaced rows, a variance under the model's is more likely luck than fact.
    misplaced = min(m, n) * min(auc, 1 - auc)
    ratio = max(ratio, (misplaced * ratio + _PRIOR_ROWS) / (misplaced + _PRIOR_ROWS))
    scale = NormalDist().inv_cdf((1 - confidence) / 2) ** 2 * ratio / (m * n)

    def lower_end(area: float) -> float:
        def excess(end: float) -> float:
            # Over 1 - end, or else an area of 1 would be its own end.
            closeness = (area - end) / (1 - end) if area < 1 else 1
            return (area - end) * closeness - scale * end * _spread(end, m, n)

        return float(brentq(excess, 0, area, xtol=1e-15))

    return lower_end(auc), 1 - lower_end(1 - auc)


def _spread(auc: float, m: float, n: float) -> float:
    """Give Newcombe's model of the AUC's variance, in units of auc (1 - auc) / (m n)."""
    return 1 + ((m + n) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))


def _placement_variance(own: Floats, other: Floats) -> float:
    """Give the variance of one class's mean placement, from both classes' cumulative counts.

    A row's placement is the share of the other class that outscores it, with a tie as one half.
    """
    counts = np.diff(own, prepend=0.0)
    placements = (other - np.diff(other, prepend=0.0) / 2) / other[-1]
    deviations = placements - np.average(placements, weights=counts)
    return float(np.average(deviations**2, weights=counts) / (own[-1] - 1))
