"""The scores of a search over C and other parameters."""

from __future__ import annotations

import textwrap
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from ._style import INK, axes_or_new, colour
from ._text import show_literally

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Beyond this many columns or rows, numbers no longer fit in the cells.
_MAX_NUMBERED_COLUMNS, _MAX_NUMBERED_ROWS = 10, 20
_MOST_TICKS = 50  # beyond this, a heat map's labels overlap
# Candidates that fill less of their grid than this were drawn at random.
_LEAST_FILLED = 0.5
_LOG_SCALE_RATIO = 20
_COLOURED_LEADS = 10  # the colours' range, in leads of the best score over the median
_SCORE = "Mean test score"

Numbers = NDArray[np.float64]


def search_surface(search: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a search's mean test scores, with the best one marked.

    If one parameter varies, they are a curve, with a band of one standard deviation over the folds.
    A grid of several is a heat map. Each column is a value of C or alpha, and each row a value of
    gamma or a combination of the others; cells that failed or were not tried are blank. A
    randomised search, or a very fine grid, is a point for each candidate, coloured by its score.

    Parameters
    ----------
    search : estimator
        One of the CV classes, ``GridSearchCV`` or ``RandomizedSearchCV``, fitted, or a pipeline
        that ends in one.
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
    scores, spreads = _scores_and_spreads(search)
    candidates = search.cv_results_["params"]
    keys = sorted({key for each in candidates for key in each}, key=_penalty_first)
    varying = [key for key in keys if len({repr(each.get(key)) for each in candidates}) > 1]
    numbers = {
        key: np.array([each[key] for each in candidates], dtype=np.float64)
        for key in varying
        if all(_is_finite_number(each.get(key)) for each in candidates)
    }
    best = (
        getattr(search, "best_index_", np.nanargmax(scores)) if np.isfinite(scores).any() else None
    )
    cells = np.prod([len(set(values)) for values in numbers.values()], dtype=np.float64)
    is_random = hasattr(search, "param_distributions") or (
        len(numbers) > 1 and len(candidates) < _LEAST_FILLED * float(cells)
    )
    is_too_fine = len(numbers) == len(varying) == 2 and any(
        len(set(values)) > _MOST_TICKS for values in numbers.values()
    )
    if len(varying) == 1 and numbers:
        ax = _draw_curve(ax, *numbers.popitem(), scores, spreads, best, is_random)
    elif numbers and (is_random or is_too_fine):
        ax = _draw_points(ax, dict(list(numbers.items())[:2]), scores, best)
    else:
        ax = _draw_heat_map(ax, candidates, scores, best)
    if best is not None:
        ax.set_title(f"Best score {scores[best]:.4g}, outlined")
    return ax


def _draw_curve(
    ax: Axes | None,
    key: str,
    values: Numbers,
    scores: Numbers,
    spreads: Numbers,
    best: Any,
    is_random: bool,
) -> Axes:
    ax, order = axes_or_new(ax), np.argsort(values)
    x, y, spread = values[order], scores[order], spreads[order]
    if is_random:
        ax.errorbar(x, y, spread, fmt="o", color=colour(0), markersize=4, elinewidth=0.6)
    else:
        ax.plot(x, y, "o-", color=colour(0), markersize=4)
        ax.fill_between(x, y - spread, y + spread, color=colour(0), alpha=0.2, linewidth=0)
    _circle(ax, values, scores, best)
    ylabel = f"{_SCORE}, with its spread over folds" if spreads.any() else _SCORE
    ax.set(xlabel=_short_name(key), xscale=_scale_for(values), ylabel=ylabel)
    if x[0] == 0 and _scale_for(x[1:]) == "log":
        ax.set_xscale("symlog", linthresh=x[1])
    return ax


def _draw_points(ax: Axes | None, numbers: dict[str, Numbers], scores: Numbers, best: Any) -> Axes:
    """Against the first two parameters. If only one is a number, the score is the second axis."""
    ax = axes_or_new(ax)
    (x_key, x), (y_key, y), *_ = *numbers.items(), (_SCORE, scores)
    ax.figure.colorbar(ax.scatter(x, y, c=scores, cmap="viridis", s=40), ax=ax, label=_SCORE)
    _circle(ax, x, y, best)
    ax.set(xlabel=_short_name(x_key), xscale=_scale_for(x))
    ax.set(ylabel=_short_name(y_key), yscale=_scale_for(y))
    return ax


def _circle(ax: Axes, x: Numbers, y: Numbers, best: Any) -> None:
    if best is not None:
        ax.scatter(x[best], y[best], s=200, facecolors="none", edgecolors=INK, zorder=3)


def _scale_for(values: Numbers) -> str:
    return "log" if 0 < _LOG_SCALE_RATIO * values.min() < values.max() else "linear"


def _is_finite_number(value: Any) -> bool:
    return (
        isinstance(value, Real) and not isinstance(value, bool) and bool(np.isfinite(float(value)))
    )


def _draw_heat_map(
    ax: Axes | None, candidates: list[dict[str, Any]], scores: Numbers, best: Any
) -> Axes:
    c_key = _key_of_c(candidates)
    Cs, columns = np.unique([candidate[c_key] for candidate in candidates], return_inverse=True)
    settings = [{k: v for k, v in candidate.items() if k != c_key} for candidate in candidates]
    rows, row_labels, ylabel = _arrange_rows(settings)
    surface = np.full((len(row_labels), len(Cs)), np.nan)
    surface[rows, columns] = scores

    ax = axes_or_new(ax)
    image = ax.imshow(surface, cmap="viridis", origin="lower", aspect="auto")
    # A few ruinous scores, as R^2 can be, would take all the colours from the rest.
    if (finite := scores[np.isfinite(scores)]).size and (lead := finite.max() - np.median(finite)):
        image.set_clim(vmin=max(finite.min(), finite.max() - _COLOURED_LEADS * lead))
    ax.figure.colorbar(image, ax=ax, label=_SCORE)
    is_wide = len(Cs) > _MAX_NUMBERED_COLUMNS
    ax.set_xticks(range(len(Cs)), [_format(C) for C in Cs], rotation=90 if is_wide else 0)
    ax.set_yticks(range(len(row_labels)), row_labels)
    ax.set(xlabel=_short_name(c_key), ylabel=ylabel)
    show_literally(ax.yaxis.label, *ax.get_xticklabels(), *ax.get_yticklabels())
    ax.grid(False)
    if not is_wide and len(row_labels) <= _MAX_NUMBERED_ROWS:
        for row, column in np.argwhere(np.isfinite(surface)):
            score = surface[row, column]
            ink = "black" if np.asarray(image.norm(score)) > 0.55 else "white"
            ax.text(column, row, f"{score:.3f}", color=ink, ha="center", va="center", size="small")
    if best is not None:
        _outline(ax, columns[best], rows[best])
    return ax


def _scores_and_spreads(search: Any) -> tuple[Numbers, Numbers]:
    check_is_fitted(search)
    results = getattr(search, "cv_results_", None)
    if not isinstance(results, dict):
        raise TypeError(
            f"{type(search).__name__} has no cv_results_ that lists candidates. Pass a fitted "
            "search, such as SVCCV, and leave store_cv_results off."
        )
    # With several metrics, refit names the one that decides. "1se" goes by the first.
    deciding = getattr(search, "refit", None)
    if deciding == "1se":
        deciding = next(key for key in results if "mean_test_" in key).removeprefix("mean_test_")
    for metric in "score", deciding:
        if f"mean_test_{metric}" in results:
            means = np.asarray(results[f"mean_test_{metric}"], dtype=np.float64)
            return means, np.asarray(results.get(f"std_test_{metric}", 0 * means))
    raise ValueError("The search has several metrics. Name the one to draw as its refit.")


def _key_of_c(candidates: list[dict[str, Any]]) -> str:
    keys = [key for key in candidates[0] if _short_name(key) == "C"]
    keys = keys or [key for key in candidates[0] if _short_name(key) == "alpha"]
    if len(keys) != 1 or any(keys[0] not in candidate for candidate in candidates):
        raise ValueError("Every candidate of the search must set one parameter named C or alpha.")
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


def _penalty_first(key: str) -> tuple[bool, bool, str]:
    return _short_name(key) not in ("C", "alpha"), _short_name(key) != "gamma", key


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
