"""Areas under the curves, and their averages over classes."""

from collections.abc import Callable
from functools import partial
from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._data.labels import positions_in
from .._data.points import Array
from ._inputs import (
    Floats,
    Label,
    as_label_choice,
    as_numbers,
    as_target,
    as_weights,
    check_option,
    check_same_shape,
)
from ._sweep import Sweep, ranked_higher, sweep_labels, sweep_scores

Average: TypeAlias = Literal["micro", "macro", "weighted", "samples"] | None
_AVERAGES = ("micro", "macro", "weighted", "samples", None)


def roc_auc_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average = "macro",
    sample_weight: ArrayLike | None = None,
    max_fpr: float | None = None,
    multi_class: Literal["raise", "ovr", "ovo"] = "raise",
    labels: ArrayLike | None = None,
    pos_label: Label | None = None,
) -> float | Floats:
    """Compute the area under the ROC curve.

    It is the chance that a random positive outscores a random negative, with a tie as one half.

    Parameters
    ----------
    {y_true}
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        The positive class's scores, or a column per class. Multiclass scores are probabilities.
    {average/area, sample_weight/metric}
    max_fpr : float in (0, 1] or None, default=None
        Give the area up to this false positive rate, rescaled so that chance is 0.5 and a perfect
        ranking is 1. Not for multiclass problems.
    multi_class : {"raise", "ovr", "ovo"}, default="raise"
        "ovr" compares each class with the rest, and "ovo" each pair of classes, which needs a
        "macro" or "weighted" average. With "raise", a multiclass problem is an error.
    labels : array-like of shape (n_classes,) or None, default=None
        The class of each column of a multiclass ``y_score``. None is the sorted labels.
    pos_label : label or None, default=None
        The class that a vector ``y_score`` is for. None is the greater of two labels.

    Returns
    -------
    float, or ndarray of shape (n_classes,)
        NaN, with a warning, where positives or negatives are absent.

    Examples
    --------
    >>> from pylinclf.metrics import roc_auc_score
    >>> roc_auc_score([0, 1, 0, 1], [0.2, 0.3, 0.6, 0.9])
    0.75
    """
    check_option("average", average, _AVERAGES)
    check_option("multi_class", multi_class, ("raise", "ovr", "ovo"))
    if max_fpr is not None and not 0 < max_fpr <= 1:
        raise ValueError(f"max_fpr must be in (0, 1], not {max_fpr!r}.")
    area = partial(roc_area, max_fpr=max_fpr or 1.0)
    truth, scores = as_target(y_true, "y_true"), as_numbers(y_score, "y_score")
    weights = as_weights(sample_weight, truth.shape[0])
    if truth.ndim == 2:
        _reject_pos_label(pos_label)
        return _average_columns(area, truth.toarray(), scores, weights, average)

    classes = np.unique(truth)
    if _is_binary(classes, scores, pos_label):
        return area(
            sweep_labels(truth, classes, scores, ranked_higher(classes, pos_label), weights)
        )

    _reject_pos_label(pos_label)
    if labels is not None:
        classes = as_label_choice(labels, truth)
    membership = _class_membership(truth, classes, scores)
    if multi_class == "raise":
        raise ValueError("A multiclass problem needs multi_class='ovr' or multi_class='ovo'.")
    if max_fpr not in (None, 1):
        raise ValueError("max_fpr is not available for a multiclass problem.")
    if not np.allclose(scores.sum(axis=1), 1):
        raise ValueError("Multiclass y_score must hold probabilities, with rows that sum to 1.")
    if multi_class == "ovo":
        check_option("average", average, ("macro", "weighted"))
        return _average_pairs(membership, scores, weights, by_size=average == "weighted")
    check_option("average", average, ("micro", "macro", "weighted", None))
    return _average_columns(area, membership, scores, weights, average)


def average_precision_score(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    average: Average = "macro",
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
) -> float | Floats:
    """Compute the sum over thresholds of precision times the gain in recall.

    Parameters
    ----------
    {y_true}
    y_score : array-like of shape (n_samples,) or (n_samples, n_classes)
        The positive class's scores, or a column per class, in sorted order.
    {average/area, pos_label, sample_weight/metric}

    Returns
    -------
    float, or ndarray of shape (n_classes,)
        NaN, with a warning, where there are no positives.

    Examples
    --------
    >>> from pylinclf.metrics import average_precision_score
    >>> round(average_precision_score([0, 1, 0, 1], [0.2, 0.3, 0.6, 0.9]), 2)
    0.83
    """
    check_option("average", average, _AVERAGES)
    truth, scores = as_target(y_true, "y_true"), as_numbers(y_score, "y_score")
    weights = as_weights(sample_weight, truth.shape[0])
    if truth.ndim == 2:
        membership = truth.toarray()
    else:
        classes = np.unique(truth)
        if _is_binary(classes, scores, pos_label):
            return _precision_area(sweep_labels(truth, classes, scores, pos_label, weights))
        membership = _class_membership(truth, classes, scores)
    _reject_pos_label(pos_label)
    return _average_columns(_precision_area, membership, scores, weights, average)


def roc_area(sweep: Sweep, max_fpr: float = 1.0) -> float:
    """Integrate the ROC curve up to ``max_fpr``."""
    fpr, tpr = sweep.roc("ROC AUC")
    if max_fpr == 1 or np.isnan(fpr[0]):
        return area_under(fpr, tpr)
    end = int(np.searchsorted(fpr, max_fpr, side="right"))
    last_tpr = np.interp(max_fpr, fpr[end - 1 : end + 1], tpr[end - 1 : end + 1])
    area = area_under(np.append(fpr[:end], max_fpr), np.append(tpr[:end], last_tpr))
    # McClish's standardisation.
    chance = max_fpr**2 / 2
    return 0.5 + 0.5 * (area - chance) / (max_fpr - chance)


def area_under(x: Floats, y: Floats) -> float:
    return float(np.minimum(1.0, np.sum(np.diff(x) * (y[1:] + y[:-1])) / 2))


def _precision_area(sweep: Sweep) -> float:
    area = np.sum(np.diff(sweep.true_positives, prepend=0.0) * sweep.precision)
    return float(np.minimum(1.0, area / sweep.divisor("positive", "average precision")))


def _average_columns(
    area: Callable[[Sweep], float],
    membership: Array,
    scores: Array,
    weights: Array | None,
    average: Average,
) -> float | Floats:
    check_same_shape(membership, scores, "y_score")
    if average == "micro":
        repeated = None if weights is None else np.repeat(weights, scores.shape[1])
        return area(sweep_scores(membership.ravel(), scores.ravel(), repeated))

    row_weights = np.ones(len(scores)) if weights is None else weights
    if average == "samples":
        rows = np.flatnonzero(row_weights)
        areas = [area(sweep_scores(membership[row], scores[row], None)) for row in rows]
        return float(np.average(areas, weights=row_weights[rows]))

    shares = np.ones(scores.shape[1])
    # With no positives at all, equal shares lead to NaN and its warning.
    if average == "weighted" and (sizes := row_weights @ membership).any():
        shares = sizes
    columns = np.flatnonzero(shares)
    areas = [area(sweep_scores(membership[:, j], scores[:, j], weights)) for j in columns]
    return np.array(areas) if average is None else float(np.average(areas, weights=shares[columns]))


def _average_pairs(membership: Array, scores: Array, weights: Array | None, by_size: bool) -> float:
    """Average over the pairs of classes that are present, as Hand and Till do."""
    sizes = membership.sum(axis=0) if weights is None else weights @ membership
    present = np.flatnonzero(sizes)
    if len(present) == 1:
        return roc_area(sweep_scores(membership[:, present[0]], scores[:, present[0]], weights))
    areas, shares = [], []
    for pair in combinations(present, 2):
        rows = membership[:, pair].any(axis=1)
        pair_weights = None if weights is None else weights[rows]
        for j in pair:
            areas.append(roc_area(sweep_scores(membership[rows, j], scores[rows, j], pair_weights)))
            shares.append(sizes[list(pair)].sum())
    return float(np.average(areas, weights=shares if by_size else None))


def _is_binary(classes: Array, scores: Array, pos_label: Label | None) -> bool:
    if scores.ndim == 1:
        return len(classes) <= 2 or pos_label is not None
    return len(classes) <= 2 and scores.shape[1] == 2


def _class_membership(truth: Array, classes: Array, scores: Array) -> Array:
    if scores.shape != (len(truth), len(classes)):
        raise ValueError(
            f"y_score has shape {scores.shape}, but {len(truth)} rows of {len(classes)} classes "
            "need one column per class."
        )
    columns = positions_in(classes, truth)
    unknown = np.unique(truth[columns == len(classes)])
    if len(unknown):
        raise ValueError(f"y_true holds {unknown.tolist()}, which labels does not list.")
    membership: Array = columns[:, np.newaxis] == np.arange(len(classes))
    return membership


def _reject_pos_label(pos_label: Label | None) -> None:
    # 1 is scikit-learn's default, so code written for it may pass that.
    if pos_label not in (None, 1):
        raise ValueError("pos_label applies only when y_score is a vector.")
