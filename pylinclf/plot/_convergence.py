"""A solver's progress towards its tolerance."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from ._models import is_kind_of, unwrap
from ._style import COLOURS, GUIDE, axes_or_new, colour, next_series

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def convergence(estimator: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the quantity that ``tol`` bounds against the iteration, on a logarithmic scale.

    There is a line for each subproblem (pair of classes, or class against the rest). A solver that
    recorded no finite value of that quantity shows its objective, and a direct solver a note.

    Parameters
    ----------
    estimator : estimator or FitReport
        A fitted estimator with ``report_``, a pipeline or search that ends in one, or the report.
    {ax}

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> from pylinclf import LogisticRegression, plot
    >>> model = LogisticRegression().fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> plot.convergence(model).get_title()
    'Converged'
    """
    _, model = unwrap(estimator)
    report = _report_of(model)
    history = {key: np.asarray(values) for key, values in report.history.items()}
    ax = axes_or_new(ax)
    ax.set(xlabel="Iteration", ylabel=_criterion_name(model, report))
    ax.set_title("Converged" if report.converged else f"Not converged: {report.stop_reason}")

    if len(history.get("iteration", ())) == 0:
        ax.text(0.5, 0.5, "No iterations were recorded", ha="center", transform=ax.transAxes)
        ax.set(xticks=[], yticks=[])
        return ax
    if np.isfinite(history["criterion"]).any():
        tol = getattr(model, "tol", None)
        _draw_subproblems(ax, history, "criterion")
        # A perceptron's tol is a fall in its loss, and so has no place on this axis.
        tol = None if is_kind_of(model, "Perceptron", "KernelPerceptron") else tol
        if tol:
            ax.axhline(tol, label=f"tol = {tol:g}", **GUIDE)
        _use_log_scale(ax, np.append(history["criterion"], tol or np.nan))
    else:
        _draw_subproblems(ax, history, "objective")
        ax.set_ylabel("Objective")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="best", fontsize="small")
    return ax


def _report_of(model: Any) -> Any:
    if hasattr(model, "history") and hasattr(model, "stop_reason"):
        return model
    if hasattr(model, "report_"):
        return model.report_
    if hasattr(model, "fit"):
        check_is_fitted(model)
    raise TypeError(
        f"{type(model).__name__} has no report_. Pass a FitReport, or an estimator that pylinclf "
        "has fitted."
    )


def _criterion_name(model: Any, report: Any) -> str:
    if is_kind_of(model, "SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"):
        return "KKT violation"
    if is_kind_of(model, "Perceptron", "KernelPerceptron"):
        return "Share of mistakes"
    if model is not report and report.duality_gap is not None:
        return "Relative duality gap"
    return "Stopping criterion"


def _draw_subproblems(ax: Axes, history: dict[str, NDArray[Any]], key: str) -> None:
    subproblems = np.unique(history["subproblem"])
    for index, subproblem in enumerate(subproblems):
        if len(subproblems) > len(COLOURS):
            label = f"{len(subproblems)} subproblems" if index == 0 else None
            style: dict[str, Any] = {"color": colour(0), "alpha": 0.4, "linewidth": 1}
        else:
            label = f"Subproblem {subproblem}" if len(subproblems) > 1 else None
            style = next_series(ax)
        rows = (history["subproblem"] == subproblem) & np.isfinite(history[key])
        iterations, values = history["iteration"][rows], history[key][rows]
        # The dot marks the end, and is all there is to see of a one-step solve.
        end = [-1] if len(values) else None
        ax.plot(iterations, values, label=label, marker="o", markersize=4, markevery=end, **style)


def _use_log_scale(ax: Axes, values: NDArray[Any]) -> None:
    values = values[np.isfinite(values)]
    positive = values[values > 0]
    if len(positive) == len(values):
        ax.set_yscale("log")
    elif len(positive):
        # Zero is the best outcome, so it gets a place below the smallest decade.
        smallest_decade = 10 ** np.floor(np.log10(positive.min()))
        ax.set_yscale("symlog", linthresh=smallest_decade)
        ax.set_ylim(min(values.min(), -0.2 * smallest_decade), 2 * positive.max())
