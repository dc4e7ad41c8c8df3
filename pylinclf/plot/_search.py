"""The scores of a search over C, gamma and kernels."""

from __future__ import annotations

import textwrap
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._style import axes_or_new
from ._text import show_literally

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Beyond this many columns or rows, numbers no longer fit in the cells.
_MAX_NUMBERED_COLUMNS, _MAX_NUMBERED_ROWS = 10, 20


def search_surface(search: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a search's mean test scores as a heat map, with the best one outlined.

    Each column is a value of C. Each row is a value of gamma or, if other parameters vary too, a
    combination such as a kernel and its gamma. Cells that failed or were not tried are blank.

    Parameters
    ----------
    search : SVCCV or GridSearchCV
        A fitted search over C, or a pipeline that ends in one.
    {ax}

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pylinclf import SVCCV, plot
    >>> search = SVCCV(Cs=3, gammas=2).fit(*load_iris(return_X_y=True))
    >>> ax = plot.search_surface(search)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('C', 'gamma')
    """
    while isinstance(search, Pipeline):
        search = search[-1]
    scores = _mean_scores(search)
    candidates = search.cv_results_["params"]
    c_key = _key_of_c(candidates)
    Cs, columns = np.unique([candidate[c_key] for candidate in candidates], return_inverse=True)
    settings = [{k: v for k, v in candidate.items() if k != c_key} for candidate in candidates]
    rows, row_labels, ylabel = _arrange_rows(settings)
    surface = np.full((len(row_labels), len(Cs)), np.nan)
    surface[rows, columns] = scores

    ax = axes_or_new(ax)
    image = ax.imshow(surface, cmap="viridis", origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax, label="Mean test score")
    is_wide = len(Cs) > _MAX_NUMBERED_COLUMNS
    ax.set_xticks(range(len(Cs)), [_format(C) for C in Cs], rotation=90 if is_wide else 0)
    ax.set_yticks(range(len(row_labels)), row_labels)
    ax.set(xlabel="C", ylabel=ylabel)
    show_literally(ax.yaxis.label, *ax.get_xticklabels(), *ax.get_yticklabels())
    ax.grid(False)
    if not is_wide and len(row_labels) <= _MAX_NUMBERED_ROWS:
        for row, column in np.argwhere(np.isfinite(surface)):
            score = surface[row, column]
            ink = "black" if np.asarray(image.norm(score)) > 0.55 else "white"
            ax.text(column, row, f"{score:.3f}", color=ink, ha="center", va="center", size="small")
    if np.isfinite(scores).any():
        best = getattr(search, "best_index_", np.nanargmax(scores))
        _outline(ax, columns[best], rows[best])
        ax.set_title(f"Best score {scores[best]:.4g}, outlined")
    return ax


def _mean_scores(search: Any) -> NDArray[np.float64]:
    check_is_fitted(search)
    if not hasattr(search, "cv_results_"):
        raise TypeError(f"{type(search).__name__} has no cv_results_. Pass a fitted SVCCV.")
    # With several metrics, refit names the one that decides.
    for key in ("mean_test_score", f"mean_test_{getattr(search, 'refit', None)}"):
        if key in search.cv_results_:
            return np.asarray(search.cv_results_[key], dtype=np.float64)
    raise ValueError("The search has several metrics. Name the one to draw as its refit.")


def _key_of_c(candidates: list[dict[str, Any]]) -> str:
    keys = [key for key in candidates[0] if _short_name(key) == "C"]
    if len(keys) != 1 or any(keys[0] not in candidate for candidate in candidates):
        raise ValueError("Every candidate of the search must set one parameter named C.")
    return keys[0]


def _arrange_rows(settings: list[dict[str, Any]]) -> tuple[list[int], list[str], str]:
    """Give each candidate's row, the rows' labels, and the name of their axis."""
    keys = sorted({key for setting in settings for key in setting}, key=_kernel_first)
    varying = [key for key in keys if len({repr(s.get(key)) for s in settings}) > 1] or keys
    ranks = [tuple(_rank(setting.get(key)) for key in varying) for setting in settings]
    setting_of = dict(zip(ranks, settings, strict=True))
    row_of = {rank: row for row, rank in enumerate(sorted(setting_of))}

    labels = []
    for rank in row_of:
        values = [setting_of[rank].get(key) for key in varying]
        label = ", ".join(_format(value) for value in values if value is not None)
        labels.append(textwrap.fill(label, width=32))
    axis_name = ", ".join(map(_short_name, varying)) or "Model"
    return [row_of[rank] for rank in ranks], labels, axis_name


def _outline(ax: Axes, column: int, row: int) -> None:
    xs = column + np.array([-0.5, 0.5, 0.5, -0.5])
    ys = row + np.array([-0.5, -0.5, 0.5, 0.5])
    # Black on white shows against both ends of the colour map.
    for ink, width in (("white", 4), ("black", 2)):
        ax.fill(xs, ys, fill=False, edgecolor=ink, linewidth=width, clip_on=False, zorder=3)


def _short_name(key: str) -> str:
    return key.rpartition("__")[2]


def _kernel_first(key: str) -> tuple[bool, str]:
    return _short_name(key) != "kernel", key


def _rank(value: Any) -> tuple[str, float]:
    """Order numbers by size, ahead of anything else by its repr."""
    return ("", float(value)) if isinstance(value, Real) else (repr(value), 0.0)


def _format(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        # Three digits would turn 2048 into 2.05e+03.
        return f"{number:.0f}" if 100 <= number < 1e6 else f"{number:.3g}"
    return str(getattr(value, "__name__", value))
