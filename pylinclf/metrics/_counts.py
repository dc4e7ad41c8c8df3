"""Counts of right and wrong predictions."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .._data.labels import positions_in
from .._data.points import Array
from .._runtime.warning import warn
from ._inputs import as_label_choice, as_target_pair, as_weights, check_option


def confusion_matrix(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    labels: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
    normalize: Literal["true", "pred", "all"] | None = None,
) -> Array:
    """Count the rows of each true class (down) and predicted class (across).

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The true and the predicted labels.
    labels : array-like of shape (n_classes,) or None, default=None
        The classes to count, in order. None is all that occur, sorted.
    {sample_weight/metric}
    normalize : {"true", "pred", "all"} or None, default=None
        Divide by the total of each row, of each column, or of the matrix. An empty one stays 0.

    Returns
    -------
    ndarray of shape (n_classes, n_classes)
        Integers, unless it is normalised or the weights are floats.

    Examples
    --------
    >>> from pylinclf.metrics import confusion_matrix
    >>> confusion_matrix(["cat", "cat", "dog"], ["cat", "dog", "dog"]).tolist()
    [[1, 1], [0, 1]]
    """
    check_option("normalize", normalize, ("true", "pred", "all", None))
    truth, predicted = as_target_pair(y_true, y_pred)
    if truth.ndim != 1:
        raise ValueError("confusion_matrix takes vectors of labels, not multilabel matrices.")
    weights = as_weights(sample_weight, len(truth))
    classes = np.union1d(truth, predicted) if labels is None else as_label_choice(labels, truth)
    rows, columns = positions_in(classes, truth), positions_in(classes, predicted)
    if (rows == len(classes)).all():
        raise ValueError(f"None of the labels {classes.tolist()} occurs in y_true.")
    if labels is None and len(classes) == 1:
        warn("Only one label occurs, so the matrix is 1 x 1. Pass labels to list all.")

    # One more row and column collect the classes that labels leaves out.
    size = len(classes) + 1
    counts = np.bincount(rows * size + columns, weights, size**2).reshape(size, size)[:-1, :-1]
    if normalize is None:
        return counts.astype(np.int64 if weights is None else weights.dtype)
    totals = counts.sum(axis={"true": 1, "pred": 0, "all": None}[normalize], keepdims=True)
    shares: Array = counts / np.where(totals == 0, 1, totals)
    return shares


def accuracy_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    normalize: bool = True,
    sample_weight: ArrayLike | None = None,
) -> float:
    """Compute the share of rows that are predicted correctly.

    A multilabel row must match in full.

    Parameters
    ----------
    {y_true, y_pred}
    normalize : bool, default=True
        If false, give the number or weight of correct rows.
    {sample_weight/metric}

    Returns
    -------
    float

    Examples
    --------
    >>> from pylinclf.metrics import accuracy_score
    >>> accuracy_score([0, 1, 1, 2], [0, 1, 2, 2])
    0.75
    """
    truth, predicted = as_target_pair(y_true, y_pred)
    weights = as_weights(sample_weight, truth.shape[0])
    correct = truth == predicted if truth.ndim == 1 else (truth != predicted).sum(axis=1) == 0
    if normalize:
        return float(np.average(correct, weights=weights))
    return float(correct.sum() if weights is None else weights[correct].sum())
