"""DeLong's confidence interval for the area under the ROC curve."""

from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from .._runtime.warning import warn
from ._areas import roc_area
from ._inputs import Floats, Label, as_numbers
from ._sweep import sweep_binary


def roc_auc_interval(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    confidence: float = 0.95,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> tuple[float, float]:
    """Compute a confidence interval for the ROC AUC by DeLong's method, in O(n log n).

    Parameters
    ----------
    {y_true/binary, y_score}
    confidence : float in (0, 1), default=0.95
        The interval's intended coverage.
    {pos_label}
    sample_weight : array-like of shape (n_samples,) or None, default=None
        How often each row was observed. The width depends on the sample size, so these must be
        whole numbers.

    Returns
    -------
    low, high : float
        The AUC minus and plus a normal quantile times its standard error, clipped to [0, 1].
        Both are NaN, with a warning, if a class has fewer than two samples.

    Notes
    -----
    The normal approximation is too narrow when a class is small and the AUC is near 0 or 1. For
    perfectly separated classes it has no width at all.

    Examples
    --------
    >>> from pylinclf.metrics import roc_auc_interval
    >>> low, high = roc_auc_interval([0, 1, 0, 1] * 25, [0.2, 0.3, 0.6, 0.9] * 25)
    >>> round(low, 2), round(high, 2)
    (0.65, 0.85)
    """
    if not 0 < confidence < 1:
        raise ValueError(f"confidence must be between 0 and 1, not {confidence!r}.")
    sweep = sweep_binary(y_true, y_score, pos_label, sample_weight)
    if sample_weight is not None and (as_numbers(sample_weight, "sample_weight") % 1).any():
        raise ValueError("For an interval, sample_weight counts rows and must be whole numbers.")
    if min(sweep.positives, sweep.negatives) < 2:
        warn(
            "A class has fewer than two samples, so the interval is undefined (NaN).",
            UndefinedMetricWarning,
        )
        return np.nan, np.nan

    variance = _placement_variance(sweep.true_positives, sweep.false_positives)
    variance += _placement_variance(sweep.false_positives, sweep.true_positives)
    half_width = -NormalDist().inv_cdf((1 - confidence) / 2) * float(np.sqrt(variance))
    auc = roc_area(sweep)
    return max(0.0, auc - half_width), min(1.0, auc + half_width)


def _placement_variance(own: Floats, other: Floats) -> float:
    """Give the variance of one class's mean placement, from both classes' cumulative counts.

    A row's placement is the share of the other class that outscores it, with a tie as one half.
    """
    counts = np.diff(own, prepend=0.0)
    placements = (other - np.diff(other, prepend=0.0) / 2) / other[-1]
    deviations = placements - np.average(placements, weights=counts)
    return float(np.average(deviations**2, weights=counts) / (own[-1] - 1))
