"""Precision, recall and F1: three ratios of the same tallies."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from .._data.labels import is_label, positions_in
from .._data.points import Array
from .._runtime.warning import warn
from ._inputs import (
    Floats,
    Label,
    Target,
    as_label_choice,
    as_target_pair,
    as_weights,
    check_option,
    positive_label,
)

Average: TypeAlias = Literal["binary", "micro", "macro", "weighted", "samples"] | None
ZeroDivision: TypeAlias = Literal["warn"] | float


def precision_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = None,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Floats:
    """Compute the share of predicted positives that are right: tp / (tp + fp).

    Parameters
    ----------
    {y_true, y_pred, labels/ratio, pos_label, average/ratio, sample_weight/metric, zero_division}

    Returns
    -------
    float, or ndarray of shape (n_classes,) if ``average`` is None

    Examples
    --------
    >>> from pylinclf.metrics import precision_score
    >>> precision_score([0, 0, 0, 1], [0, 0, 1, 1])
    0.5
    """
    tally = _tally(y_true, y_pred, labels, pos_label, average, sample_weight)
    cause = "Precision is undefined where nothing is predicted positive"
    return _average_ratio(tally.hits, tally.predicted, tally.shares, average, zero_division, cause)


def recall_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = None,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Floats:
    """Compute the share of positives that are found: tp / (tp + fn).

    Parameters
    ----------
    {y_true, y_pred, labels/ratio, pos_label, average/ratio, sample_weight/metric, zero_division}

    Returns
    -------
    float, or ndarray of shape (n_classes,) if ``average`` is None

    Examples
    --------
    >>> from pylinclf.metrics import recall_score
    >>> recall_score(["a", "a", "b", "c"], ["a", "b", "b", "b"], average=None).tolist()
    [0.5, 1.0, 0.0]
    """
    tally = _tally(y_true, y_pred, labels, pos_label, average, sample_weight)
    cause = "Recall is undefined where there are no positive samples"
    return _average_ratio(tally.hits, tally.actual, tally.shares, average, zero_division, cause)


def f1_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    pos_label: Label | None = None,
    average: Average = "binary",
    sample_weight: ArrayLike | None = None,
    zero_division: ZeroDivision = "warn",
) -> float | Floats:
    """Compute the harmonic mean of precision and recall: 2 tp / (2 tp + fp + fn).

    Parameters
    ----------
    {y_true, y_pred, labels/ratio, pos_label, average/ratio, sample_weight/metric, zero_division}

    Returns
    -------
    float, or ndarray of shape (n_classes,) if ``average`` is None

    Examples
    --------
    >>> from pylinclf.metrics import f1_score
    >>> round(f1_score([0, 0, 0, 1], [0, 0, 1, 1]), 2)
    0.67
    """
    tally = _tally(y_true, y_pred, labels, pos_label, average, sample_weight)
    cause = "F1 is undefined where there are no true or predicted positives"
    mean_size = (tally.actual + tally.predicted) / 2
    return _average_ratio(tally.hits, mean_size, tally.shares, average, zero_division, cause)


class _Tally(NamedTuple):
    """Counts for each class or row that is scored, and its share of the average."""

    hits: Array
    predicted: Array
    actual: Array
    shares: Array


def _tally(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    labels: ArrayLike | None,
    pos_label: Label | None,
    average: Average,
    sample_weight: ArrayLike | None,
) -> _Tally:
    truth, predicted = as_target_pair(y_true, y_pred)
    weights = as_weights(sample_weight, truth.shape[0])
    if weights is None:
        weights = np.ones(truth.shape[0])
    if average != "binary" and pos_label not in (None, 1):
        warn(f"pos_label is unused with average={average!r}. Pass labels instead.")

    if truth.ndim == 2:
        check_option("average", average, ("micro", "macro", "weighted", "samples", None))
        matrices = _indicators(truth, predicted, labels)
        if average == "samples":
            hits, flagged, actual = (matrix.sum(axis=1) for matrix in matrices)
            return _Tally(hits, flagged, actual, shares=weights)
        counts = [weights @ matrix for matrix in matrices]
    elif average == "binary":
        counts = _count_positives(truth, predicted, pos_label, weights)
    else:
        check_option("average", average, ("binary", "micro", "macro", "weighted", None))
        counts = _count_classes(truth, predicted, labels, weights)

    if average == "micro":
        counts = [count.sum(keepdims=True) for count in counts]
    hits, flagged, actual = counts
    return _Tally(hits, flagged, actual, actual if average == "weighted" else np.ones(len(hits)))


def _indicators(truth: Target, predicted: Target, labels: ArrayLike | None) -> list[Target]:
    if labels is not None:
        columns, width = as_label_choice(labels, truth), truth.shape[1]
        if columns.min() < 0 or columns.max() >= width:
            raise ValueError(f"For multilabel input, labels are columns from 0 to {width - 1}.")
        truth, predicted = truth[:, columns.astype(int)], predicted[:, columns.astype(int)]
    return [truth.multiply(predicted), predicted, truth]


def _count_positives(
    truth: Array, predicted: Array, pos_label: Label | None, weights: Array
) -> list[Array]:
    classes = np.union1d(truth, predicted)
    if len(classes) > 2:
        raise ValueError(
            f"There are {len(classes)} classes, but average='binary'. "
            "Choose 'micro', 'macro', 'weighted' or None."
        )
    positive = positive_label(classes, pos_label)
    flagged, actual = is_label(predicted, positive), is_label(truth, positive)
    return [weights[rows].sum(keepdims=True) for rows in (flagged & actual, flagged, actual)]


def _count_classes(
    truth: Array, predicted: Array, labels: ArrayLike | None, weights: Array
) -> list[Array]:
    classes = np.union1d(truth, predicted) if labels is None else as_label_choice(labels, truth)
    flagged, actual = positions_in(classes, predicted), positions_in(classes, truth)
    # One more bin collects the classes that labels leaves out.
    bins = len(classes) + 1
    return [
        np.bincount(actual, weights * (actual == flagged), bins)[:-1],
        np.bincount(flagged, weights, bins)[:-1],
        np.bincount(actual, weights, bins)[:-1],
    ]


def _average_ratio(
    hits: Array,
    totals: Array,
    shares: Array,
    average: Average,
    zero_division: ZeroDivision,
    cause: str,
) -> float | Floats:
    is_nan = zero_division != zero_division
    if not (is_nan or zero_division in ("warn", 0, 1)):
        raise ValueError(f"zero_division must be 'warn', 0, 1 or nan, not {zero_division!r}.")
    if zero_division == "warn" and not totals.all():
        warn(
            f"{cause}, and is set to 0. Choose the value with zero_division.",
            UndefinedMetricWarning,
        )
    ratios = np.full(len(hits), 0.0 if zero_division == "warn" else float(zero_division))
    np.divide(hits, totals, out=ratios, where=totals > 0)
    if average is None:
        return ratios
    defined = ~np.isnan(ratios)
    if not defined.any():
        return np.nan
    shares = shares[defined]
    return float(np.average(ratios[defined], weights=shares if shares.any() else None))
