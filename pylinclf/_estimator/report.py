"""What a fit says about its own result."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._data.points import Array
from .._runtime.warning import warn
from .saving import Saved

HISTORY_LENGTH = 128  # the most points that are kept for one subproblem, as in the core
_SUBPROBLEMS_IN_HISTORY = 64
# From the best outcome to the worst, each with its cause and remedy.
_ADVICE = {
    "converged": "",
    "max_iter": "it reached max_iter. Raise max_iter, or set it to None for no limit.",
    "stalled": (
        "progress stalled, as it does when the problem is too ill-conditioned for float64 at this "
        "tol. Scale the features (scaling with StandardScaler usually cures it), regularise more, "
        "or raise tol."
    ),
    "max_time": "it reached max_time. Allow more time, or go on from here with warm_start=True.",
    "unbounded": (
        "the classes are separable, wholly or in part, so with no penalty there is no optimum and "
        "the weights grow without bound. Use a finite C."
    ),
}


@dataclass(frozen=True)
class FitReport(Saved):
    """How a fit ended. It is an estimator's ``report_``.

    A fit may solve several subproblems, such as one for each pair of classes. They share one
    report.

    Attributes
    ----------
    converged : bool
        Whether the stopping rule holds for every subproblem, in float64.
    stop_reason : str
        The worst ending of any subproblem: "converged"; "max_iter"; "stalled" if progress ceased;
        "max_time"; or "unbounded" if there is no optimum.
    objective : float
        The dual objective for the kernel SVMs, the sum of the eigenvalues for ``KernelPCA``, and
        otherwise the primal objective. It is summed over subproblems. It is NaN if ``max_time``
        left no time to compute it.
    duality_gap : float or None
        An upper bound on the distance from ``objective`` to the optimum. None where there is no
        dual, as with no penalty or an indefinite kernel, and for a kernel SVR's hard tube. Infinite
        if ``max_time`` left no time to find a bound.
    kkt_violation : float or None
        The largest violation of the optimality conditions, if the solver measures one.
    history : dict of arrays
        ``subproblem``, ``iteration``, ``objective`` and ``criterion`` (what ``tol`` bounds, or a
        perceptron's share of mistakes), at up to 128 points in each of the first 64 subproblems.

    Examples
    --------
    >>> from pylinclf import LinearSVC
    >>> report = LinearSVC().fit([[0], [1], [3], [4]], [0, 0, 1, 1]).report_
    >>> report.converged, report.stop_reason, report.duality_gap < 1e-6
    (True, 'converged', True)
    """

    converged: bool
    stop_reason: str
    objective: float
    duality_gap: float | None
    kkt_violation: float | None
    history: dict[str, Array] = field(repr=False, compare=False)


class Outcome(Protocol):
    """The end of one subproblem. NaN stands for a quantity that it does not have."""

    @property
    def stop_reason(self) -> str: ...
    @property
    def iterations(self) -> int: ...
    @property
    def objective(self) -> float: ...
    @property
    def duality_gap(self) -> float: ...
    @property
    def kkt_violation(self) -> float: ...
    @property
    def history(self) -> Array:
        """Rows of (iteration, objective, criterion)."""


@dataclass(frozen=True)
class PythonOutcome:
    """An ``Outcome`` from a solver in Python. Those in C++ return a ``_core.Report``."""

    stop_reason: str
    iterations: int
    objective: float
    history: Array
    duality_gap: float = math.nan
    kkt_violation: float = math.nan


# With one class that has weight, there is nothing to minimise.
CONSTANT_MODEL = PythonOutcome("converged", 0, 0.0, np.zeros((1, 3)), 0.0, 0.0)


def worst_reason(reasons: Iterable[str]) -> str:
    return max(set(reasons), key=list(_ADVICE).index)


def summarise(outcomes: Sequence[Outcome], *, scale: float = 1, has_dual: bool = True) -> FitReport:
    """Merge the subproblems' outcomes. ``scale`` converts the solver's objective to the user's."""
    reason = worst_reason(outcome.stop_reason for outcome in outcomes)
    gap = scale * sum(outcome.duality_gap for outcome in outcomes)
    violation = scale * max(outcome.kkt_violation for outcome in outcomes)
    histories = [outcome.history for outcome in outcomes[:_SUBPROBLEMS_IN_HISTORY]]
    iteration, objective, criterion = np.concatenate(histories).T
    return FitReport(
        converged=reason == "converged",
        stop_reason=reason,
        objective=float(scale * sum(outcome.objective for outcome in outcomes)),
        duality_gap=float(gap) if has_dual and not math.isnan(gap) else None,
        kkt_violation=None if math.isnan(violation) else float(violation),
        history={
            "subproblem": np.arange(len(histories)).repeat([len(rows) for rows in histories]),
            "iteration": iteration.astype(np.int64),
            "objective": scale * objective,
            "criterion": criterion.copy(),
        },
    )


def warn_unless_converged(stop_reason: str, subject: str) -> None:
    if stop_reason != "converged":
        warn(f"{subject} did not converge: {_ADVICE[stop_reason]}", ConvergenceWarning)
