"""A linear model's coefficients along its regularisation path."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from ._style import GUIDE, axes_or_new, next_series
from ._text import draw_legend_beside, name_literally

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More grey lines than this would only fill the gaps between the others.
_MOST_LINES = 1000


def coefficient_path(
    path: Sequence[Any], *, feature_names: Any = None, top: int = 7, ax: Axes | None = None
) -> Axes:
    """Draw each coefficient against C, and name the largest.

    The others are grey. Those that are always zero are left out, and so are all but the 1,000
    largest. With several classes, each has its own line for a feature.

    Parameters
    ----------
    path : list of estimators
        Fitted linear models that differ in C or alpha, as ``regularization_path`` returns them.
    feature_names : list of str or None, default=None
        None is the names of the columns of X, or else their positions.
    top : int, default=7
        How many to name: those with the largest magnitude anywhere on the path.
    {ax}

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from pylinclf import LogisticRegression, plot, regularization_path
    >>> X, y = [[0, 1], [1, 0], [3, 1], [4, 1]], [0, 0, 1, 1]
    >>> path = regularization_path(LogisticRegression(l1_ratio=1), X, y)
    >>> plot.coefficient_path(path, feature_names=["size", "age"]).get_xlabel()
    'C'
    """
    if not isinstance(path, Sequence) or not path:
        raise TypeError("path must be a list of fitted models, as regularization_path returns.")
    if not (isinstance(top, (int, np.integer)) and top >= 0):
        raise ValueError(f"top must be an integer of at least 0, not {top!r}.")
    models = sorted((model for model in path if np.isfinite(_value_of_c(model))), key=_value_of_c)
    if len({_coefficients(model).shape for model in models}) != 1:
        raise ValueError("The models must have a finite C, and the same features and classes.")
    outputs, features = _coefficients(models[0]).shape
    if feature_names is None:
        feature_names = getattr(models[0], "feature_names_in_", None)
    elif len(feature_names) != features:
        raise ValueError(f"feature_names has {len(feature_names)} names, for {features} features.")

    sizes = np.zeros(outputs * features)
    for model in models:
        np.maximum(sizes, np.abs(_coefficients(model)).ravel(), out=sizes)
    drawn = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes), max(top, _MOST_LINES))]
    Cs = list(map(_value_of_c, models))
    lines = np.array([_coefficients(model).ravel()[drawn] for model in models])

    ax = axes_or_new(ax)
    ax.axhline(0, **GUIDE)
    ax.plot(Cs, lines[:, top:], color="#BBBBBB", linewidth=0.6, zorder=1)
    for place, values in zip(drawn[:top], lines.T, strict=False):
        output, feature = divmod(place, features)
        name = f"Feature {feature}" if feature_names is None else str(list(feature_names)[feature])
        if outputs > 1:
            name += f" ({_output_name(models[0], output)})"
        name_literally(ax.plot(Cs, values, linewidth=1.8, **next_series(ax))[0], name)
    ax.set(
        xscale="log",
        xlabel="C" if hasattr(models[0], "C") else "C = 1 / alpha",
        ylabel="Coefficient",
    )
    if drawn[:top].size:
        draw_legend_beside(ax, len(drawn[:top]))
    return ax


def _value_of_c(model: Any) -> float:
    check_is_fitted(model)
    C, alpha = getattr(model, "C", None), getattr(model, "alpha", None)
    if C is None and alpha is None:
        raise TypeError(f"{type(model).__name__} has no C or alpha to draw against.")
    if alpha is None or C not in (None, 1, "deprecated"):
        return float(C)  # type: ignore[arg-type]
    return 1 / float(alpha) if alpha else np.inf


def _coefficients(model: Any) -> NDArray[Any]:
    if (coef := getattr(model, "coef_", None)) is None:
        raise TypeError(
            f"{type(model).__name__} has no coef_. Only a linear model has a path of them."
        )
    return np.atleast_2d(coef.toarray() if sparse.issparse(coef) else coef)


def _output_name(model: Any, output: int) -> str:
    if (classes := getattr(model, "classes_", None)) is None:
        return f"target {output}"
    if not hasattr(model, "support_"):
        return str(classes[output])
    first, second = np.transpose(np.triu_indices(len(classes), 1))[output]
    return f"{classes[first]} or {classes[second]}"
