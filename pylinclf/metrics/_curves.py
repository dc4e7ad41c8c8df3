"""The ROC and precision-recall curves."""

import numpy as np
from numpy.typing import ArrayLike

from .._data.points import Array
from ._inputs import Floats, Label
from ._sweep import sweep_binary


def roc_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = True,
) -> tuple[Floats, Floats, Floats]:
    """Compute the receiver operating characteristic.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels. More than two classes need ``pos_label``.
    y_score : array-like of shape (n_samples,)
        Probabilities or decision values, greater for the positive class.
    pos_label : label, optional
        The positive class. By default, the greater label.
    sample_weight : array-like of shape (n_samples,), optional
        Non-negative weights.
    drop_intermediate : bool, default=True
        Leave out points midway between their neighbours. The curve keeps its shape.

    Returns
    -------
    fpr, tpr : ndarray of shape (n_thresholds,)
        False and true positive rates of ``y_score >= threshold``. The rate of an absent class is
        NaN, with a warning.
    thresholds : ndarray of shape (n_thresholds,)
        Decreasing, from infinity.
    """
    sweep = sweep_binary(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        sweep = sweep.corners(
            (np.diff(sweep.false_positives, 2) != 0) | (np.diff(sweep.true_positives, 2) != 0)
        )
    negatives = sweep.negatives if sweep.require_negatives("the false positive rate") else np.nan
    positives = sweep.positives if sweep.require_positives("the true positive rate") else np.nan
    return (
        np.append(0.0, sweep.false_positives) / negatives,
        np.append(0.0, sweep.true_positives) / positives,
        np.append(np.inf, sweep.thresholds.astype(np.float64)),
    )


def precision_recall_curve(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    drop_intermediate: bool = False,
) -> tuple[Floats, Floats, Array]:
    """Compute precision and recall at every threshold.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        True labels. More than two classes need ``pos_label``.
    y_score : array-like of shape (n_samples,)
        Probabilities or decision values, greater for the positive class.
    pos_label : label, optional
        The positive class. By default, the greater label.
    sample_weight : array-like of shape (n_samples,), optional
        Non-negative weights.
    drop_intermediate : bool, default=False
        Leave out points whose recall equals that of both neighbours.

    Returns
    -------
    precision, recall : ndarray of shape (n_thresholds + 1,)
        Those of ``y_score >= threshold``, followed by precision 1 at recall 0. With no positives,
        recall is NaN, with a warning.
    thresholds : ndarray of shape (n_thresholds,)
        Increasing.
    """
    sweep = sweep_binary(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        sweep = sweep.corners(sweep.true_positives[:-2] != sweep.true_positives[2:])
    positives = sweep.positives if sweep.require_positives("recall") else np.nan
    return (
        np.append(sweep.precision[::-1], 1.0),
        np.append(sweep.true_positives[::-1], 0.0) / positives,
        sweep.thresholds[::-1],
    )
