"""Choose the score at which to call a row positive."""

import numpy as np
from numpy.typing import ArrayLike

from .._data.points import Array
from ._inputs import Label
from ._sweep import Sweep, sweep_binary


def best_threshold(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    min_precision: float | None = None,
    min_recall: float | None = None,
    false_positive_cost: float | None = None,
    false_negative_cost: float | None = None,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Find the best threshold for the rule ``y_score >= threshold``.

    By default it maximises F1. Choose it on rows that the model was not fitted on.

    Parameters
    ----------
    {y_true/binary, y_score}
    min_precision : float in [0, 1] or None, default=None
        Maximise recall among the thresholds with at least this precision.
    min_recall : float in [0, 1] or None, default=None
        Maximise precision among the thresholds with at least this recall. Together with
        ``min_precision``, maximise F1 among those that meet both.
    false_positive_cost, false_negative_cost : float or None, default=None
        Minimise the total cost of mistakes. Give both, and neither of the minimums.
    {pos_label, sample_weight/metric}

    Returns
    -------
    float
        One of the scores, or infinity if it is cheapest to call nothing positive. Ties go to the
        highest threshold, except that ``min_recall`` alone takes the one with more recall. Without
        costs, the result is NaN, with a warning, if there are no positives.

    Raises
    ------
    ValueError
        If no threshold meets the minimums.

    Examples
    --------
    >>> from pylinclf.metrics import best_threshold
    >>> y, scores = [0, 1, 0, 1], [0.2, 0.3, 0.6, 0.9]
    >>> best_threshold(y, scores), best_threshold(y, scores, min_precision=0.9)
    (0.3, 0.9)
    """
    for name, minimum in (("min_precision", min_precision), ("min_recall", min_recall)):
        if minimum is not None and not 0 <= minimum <= 1:
            raise ValueError(f"{name} must be between 0 and 1, not {minimum!r}.")
    sweep = sweep_binary(y_true, y_score, pos_label, sample_weight)
    if false_positive_cost is None and false_negative_cost is None:
        return _most_accurate(sweep, min_precision, min_recall)
    if false_positive_cost is None or false_negative_cost is None:
        raise ValueError("Give both false_positive_cost and false_negative_cost.")
    if min_precision is not None or min_recall is not None:
        raise ValueError("Give either costs or a minimum precision or recall, not both.")
    return _cheapest(sweep, false_positive_cost, false_negative_cost)


def _most_accurate(sweep: Sweep, min_precision: float | None, min_recall: float | None) -> float:
    if np.isnan(sweep.divisor("positive", "the best threshold")):
        return np.nan
    hits, precision = sweep.true_positives, sweep.precision
    recall = hits / sweep.positives
    recalls_enough = _reaches(recall, min_recall)
    allowed = np.flatnonzero(recalls_enough & _reaches(precision, min_precision))
    if len(allowed) == 0:
        condition = f" with a recall of {min_recall}" if min_recall else ""
        raise ValueError(
            f"No threshold reaches a precision of {min_precision}{condition}. "
            f"The highest is {precision[recalls_enough].max():.6g}."
        )

    if (min_precision is None) == (min_recall is None):
        merit = 2 * hits / (hits + sweep.false_positives + sweep.positives)
    elif min_recall is None:
        merit = recall
    else:
        # argmax takes the first of equals, and at equal precision more recall is better.
        merit, allowed = precision, allowed[::-1]
    return float(sweep.thresholds[allowed[np.argmax(merit[allowed])]])


def _reaches(rates: Array, minimum: float | None) -> Array:
    # Summed weights round, which must not disqualify a rate that is exactly the minimum.
    return rates >= (minimum or 0.0) * (1 - 4 * np.finfo(np.float64).eps)


def _cheapest(sweep: Sweep, false_positive_cost: float, false_negative_cost: float) -> float:
    prices = (false_positive_cost, false_negative_cost)
    if not (all(0 <= price < np.inf for price in prices) and any(prices)):
        raise ValueError(f"Costs must be finite, not negative and not both zero, but are {prices}.")
    misses = sweep.positives - sweep.true_positives
    costs = false_positive_cost * sweep.false_positives + false_negative_cost * misses
    best = np.argmin(costs)
    cost_of_flagging_nothing = false_negative_cost * sweep.positives
    return float(sweep.thresholds[best]) if costs[best] < cost_of_flagging_nothing else np.inf
