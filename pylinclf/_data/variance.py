"""Variances, and telling a true one from rounding noise before anything is divided by it."""

import math
from collections.abc import Callable

import numpy as np

from .. import _core
from .centring import NO_CENTRE
from .points import Array, Points

# A float64 sum of ten thousand terms is off by up to about this share of its value. float32 has
# so few digits that true variation starts much closer to its last one.
_DOUBLE_NOISE = 1024 * float(np.finfo(np.float64).eps)
_SINGLE_NOISE = 4 * float(np.finfo(np.float32).eps)

Variance = Callable[[Points, Array, _core.Execution], float]


def is_rounding_noise(relative_spread: float, values: Array) -> bool:
    """Whether values are constant, given their standard deviation as a share of their size."""
    if relative_spread == 0:
        return True
    noise = _SINGLE_NOISE if values.dtype == np.float32 else _DOUBLE_NOISE
    if values.dtype.kind != "f" or not relative_spread <= noise:
        return False
    # Whole numbers that the type holds exactly, such as timestamps, have not been rounded.
    are_exact = np.abs(values).max() <= 2.0 * 2.0 ** np.finfo(values.dtype).nmant
    return not (are_exact and np.all(values == np.round(values)))


def entry_variance(points: Points, weights: Array, work: _core.Execution) -> float:
    """The weighted variance of all entries of X, or 0 if they differ only by rounding."""
    return _unless_noise(points.matrix.variance(weights, work), points, weights)


def entry_moments(
    points: Points, weights: Array, work: _core.Execution
) -> tuple[float, float, float]:
    """The total weight of a part of X, and the mean and variance of its entries."""
    total, variance = float(weights.sum()), points.matrix.variance(weights, work)
    if variance == 0:  # a sum would round, and equal parts would then seem to differ
        return total, float(points.table[weights.argmax(), 0]), 0.0
    design = _core.Design(points.without_empty_columns()[1].matrix, NO_CENTRE)
    means = design.weighted_sums(weights[:, None] / total, work)[0, :-1]
    return total, float(means.sum() / points.features), variance


def pooled_variance(moments: Array, sample: Points, weights: Array) -> float:
    """``entry_variance`` of X, from each part's ``entry_moments`` and some rows with weights."""
    totals, means, variances = moments.T
    with np.errstate(over="ignore"):
        variance = np.average(variances, weights=totals) + target_variance(means - means[0], totals)
    return _unless_noise(float(variance), sample, weights)


def _unless_noise(variance: float, points: Points, weights: Array) -> float:
    if math.sqrt(variance) >= _SINGLE_NOISE * points.magnitude:
        return variance
    # If the entries are all but equal, any row that has weight tells their size.
    size = float(abs(points.data[[weights.argmax()]]).max())
    if not math.sqrt(variance) < _SINGLE_NOISE * size:
        return variance
    counted = points.data[weights > 0]
    values = counted.data if points.is_sparse else counted
    return 0.0 if is_rounding_noise(math.sqrt(variance) / size, values) else variance


def target_variance(y: Array, weights: Array | None) -> float:
    """The mean over the targets, if y has a column for each."""
    deviations = y - np.average(y, 0, weights)
    return float(np.average(deviations**2, 0, weights).mean())
