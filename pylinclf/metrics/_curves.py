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
    {y_true/binary, y_score, pos_label, sample_weight/metric}
    drop_intermediate : bool, default=True
        Leave out points midway between their neighbours. The curve keeps its shape.

    Returns
    -------
    fpr, tpr : ndarray of shape (n_thresholds,)
        False and true positive rates of ``y_score >= threshold``. The rate of an absent class is
        NaN, with a warning.
    thresholds : ndarray of shape (n_thresholds,)
        Decreasing, from infinity.

    Examples
    --------
    >>> from pylinclf.metrics import roc_curve
    >>> fpr, tpr, thresholds = roc_curve([0, 1, 0, 1], [0.2, 0.3, 0.6, 0.9])
    >>> fpr.tolist(), tpr.tolist()
    ([0.0, 0.0, 0.5, 0.5, 1.0], [0.0, 0.5, 0.5, 1.0, 1.0])
    """
    sweep = sweep_binary(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        sweep = sweep.corners(
            (np.diff(sweep.false_positives, 2) != 0) | (np.diff(sweep.true_positives, 2) != 0)
        )
    return *sweep.roc("their rate"), np.append(np.inf, sweep.thresholds.astype(np.float64))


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
    {y_true/binary, y_score, pos_label, sample_weight/metric}
    drop_intermediate : bool, default=False
        Leave out points whose recall equals that of both neighbours.

    Returns
    -------
    precision, recall : ndarray of shape (n_thresholds + 1,)
        Those of ``y_score >= threshold``, followed by precision 1 at recall 0. With no positives,
        recall is NaN, with a warning.
    thresholds : ndarray of shape (n_thresholds,)
        Increasing.

    Examples
    --------
    >>> from pylinclf.metrics import precision_recall_curve
    >>> precision, recall, thresholds = precision_recall_curve([0, 1, 0, 1], [0.2, 0.3, 0.6, 0.9])
    >>> precision.round(2).tolist(), recall.tolist()
    ([0.5, 0.67, 0.5, 1.0, 1.0], [1.0, 1.0, 0.5, 0.5, 0.0])
    """
    sweep = sweep_binary(y_true, y_score, pos_label, sample_weight)
    if drop_intermediate:
        sweep = sweep.corners(sweep.true_positives[:-2] != sweep.true_positives[2:])
    return (
        np.append(sweep.precision[::-1], 1.0),
        np.append(sweep.true_positives[::-1], 0.0) / sweep.divisor("positive", "recall"),
        sweep.thresholds[::-1],
    )
