"""The ROC and precision-recall plots."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from .. import metrics
from ..metrics._areas import area_under
from ..metrics._inputs import Label
from ._style import GUIDE, axes_or_new, count_series, next_series
from ._text import draw_legend, name_literally

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def roc(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a ROC curve, with its area in the legend.

    Parameters
    ----------
    {y_true/binary, y_score, pos_label, sample_weight/metric, label, ax}

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    Pass the same axes again to compare models.

    >>> from pylinclf import plot
    >>> ax = plot.roc([0, 1, 0, 1], [0.2, 0.3, 0.6, 0.9], label="old")
    >>> ax = plot.roc([0, 1, 0, 1], [0.2, 0.7, 0.6, 0.9], label="new", ax=ax)
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['Chance', 'old (AUC 0.750)', 'new (AUC 1.000)']
    """
    fpr, tpr, _ = metrics.roc_curve(
        y_true, y_score, pos_label=pos_label, sample_weight=sample_weight
    )
    ax = axes_or_new(ax)
    if count_series(ax) == 0:
        ax.plot([0, 1], [0, 1], label="Chance", **GUIDE)
    (curve,) = ax.plot(fpr, tpr, **next_series(ax))
    name_literally(curve, _legend_entry(label, f"AUC {area_under(fpr, tpr):.3f}"))
    _frame_unit_square(ax, "False positive rate", "True positive rate")
    draw_legend(ax, loc="lower right")
    return ax


def precision_recall(
    y_true: ArrayLike,
    y_score: ArrayLike,
    *,
    pos_label: Label | None = None,
    sample_weight: ArrayLike | None = None,
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a precision-recall curve, with its average precision in the legend.

    The curve is drawn in steps, so that the area under it is the average precision. The chance
    line is the share of positives for the first curve on the axes.

    Parameters
    ----------
    {y_true/binary, y_score, pos_label, sample_weight/metric, label, ax}

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from pylinclf import plot
    >>> ax = plot.precision_recall([0, 1, 0, 1], [0.2, 0.3, 0.6, 0.9])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['Chance', 'AP 0.833']
    """
    precision, recall, _ = metrics.precision_recall_curve(
        y_true, y_score, pos_label=pos_label, sample_weight=sample_weight, drop_intermediate=True
    )
    area = -np.sum(np.diff(recall) * precision[:-1])
    ax = axes_or_new(ax)
    if count_series(ax) == 0:
        ax.axhline(precision[0], label="Chance", **GUIDE)
    (curve,) = ax.plot(recall, precision, drawstyle="steps-post", **next_series(ax))
    name_literally(curve, _legend_entry(label, f"AP {area:.3f}"))
    _frame_unit_square(ax, "Recall", "Precision")
    draw_legend(ax, loc="best")
    return ax


def _legend_entry(label: str | None, score: str) -> str:
    return score if label is None else f"{label} ({score})"


def _frame_unit_square(ax: Axes, xlabel: str, ylabel: str) -> None:
    limits = (-0.02, 1.02)
    ax.set(xlabel=xlabel, ylabel=ylabel, xlim=limits, ylim=limits, aspect="equal")
