"""Precision, recall and F1: three ratios of the same tallies."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import UndefinedMetricWarning

from .._data.labels import is_label, positions_in
from .._data.points import Array
from .._runtime.warning import warn
from ._inputs import (
    Floats,
    Label,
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
    return _ratio("precision", *tally, average, zero_division)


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
    return _ratio("recall", *tally, average, zero_division)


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
    return _ratio("F1", *tally, average, zero_division)


def _tally(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    labels: ArrayLike | None,
    pos_label: Label | None,
    average: Average,
    sample_weight: ArrayLike | None,
) -> tuple[Array, Array]:
    """The hits, predicted and actual positives of each class or row, and its share of the mean."""
    truth, predicted = as_target_pair(y_true, y_pred)
    weights = as_weights(sample_weight, truth.shape[0])
    if weights is None:
        weights = np.ones(truth.shape[0])
    if average != "binary" and pos_label not in (None, 1):
        warn(f"pos_label is unused with average={average!r}. Pass labels instead.")

    if truth.ndim == 2:
        check_option("average", average, ("micro", "macro", "weighted", "samples", None))
        if labels is not None:
            columns, width = as_label_choice(labels, truth), truth.shape[1]
            if columns.min() < 0 or columns.max() >= width:
                raise ValueError(f"For multilabel input, labels are columns from 0 to {width - 1}.")
            truth, predicted = truth[:, columns.astype(int)], predicted[:, columns.astype(int)]
        matrices = truth.multiply(predicted), predicted, truth
        if average == "samples":
            return np.array([matrix.sum(axis=1) for matrix in matrices]), weights
        counts = np.array([weights @ matrix for matrix in matrices])
    else:
        check_option("average", average, ("binary", "micro", "macro", "weighted", None))
        labels = None if average == "binary" else labels
        classes = np.union1d(truth, predicted) if labels is None else as_label_choice(labels, truth)
        counts = _count(classes, truth, predicted, weights)
        if average == "binary":
            if len(classes) > 2:
                raise ValueError(
                    f"There are {len(classes)} classes, but average='binary'. "
                    "Choose 'micro', 'macro', 'weighted' or None."
                )
            counts = counts[:, is_label(classes, positive_label(classes, pos_label))]

    if average in ("micro", "binary"):
        counts = counts.sum(axis=1, keepdims=True)
    return counts, counts[2] if average == "weighted" else np.ones(counts.shape[1])


def _count(classes: Array, truth: Array, predicted: Array, weights: Array) -> Array:
    flagged, actual = positions_in(classes, predicted), positions_in(classes, truth)
    tallies = (actual, weights * (actual == flagged)), (flagged, weights), (actual, weights)
    # One more bin collects the classes that labels leaves out.
    return np.array([np.bincount(codes, own, len(classes) + 1)[:-1] for codes, own in tallies])


def _ratio(
    name: str, counts: Array, shares: Array, average: Average, zero_division: ZeroDivision
) -> float | Floats:
    hits, predicted, actual = counts
    totals, absent = {
        "precision": (predicted, "predicted"),
        "recall": (actual, "true"),
        "F1": ((actual + predicted) / 2, "true or predicted"),
    }[name]
    is_nan = zero_division != zero_division
    if not (is_nan or zero_division in ("warn", 0, 1)):
        raise ValueError(f"zero_division must be 'warn', 0, 1 or nan, not {zero_division!r}.")
    if zero_division == "warn" and not totals.all():
        warn(
            f"Where there are no {absent} positives, {name} is undefined, and is set to 0. "
            "Choose the value with zero_division.",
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
