"""What a fit says about its own result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import _core
from .._api.saving import Saved
from .._core import Report as Report
from .._data.points import Array
from .._runtime.warning import warn

HISTORY_LENGTH = 128  # the most points that are kept for one subproblem, as in the core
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


class NoMarginError(ValueError):
    """The problem has no solution: no margin between classes, no hard tube, or no boundary."""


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
    route : str, default="unknown"
        The solvers that ran, in order, joined by "+". It is "none" if there was nothing to solve.
        The names are for diagnosis, and may change. Models saved before 0.2.0 have the default.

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
    route: str = field(default="unknown", compare=False)

    def _upgrade(self, version: int) -> None:
        vars(self).setdefault("route", "unknown")


# With one class that has weight, there is nothing to minimise.
CONSTANT_MODEL = Report("", "converged", 0, 0.0, np.zeros((1, 3)), 0.0, 0.0)


def worst_reason(reasons: Iterable[str]) -> str:
    return max(set(reasons), key=list(_ADVICE).index)


def summarise(reports: Sequence[Report], *, has_dual: bool = True) -> FitReport:
    """Merge the subproblems' reports."""
    report = FitReport.__new__(FitReport)  # a frozen class is slow to set its own fields
    vars(report).update(zip(FitReport.__match_args__, _core.summarise(reports), strict=True))
    return report if has_dual else replace(report, duality_gap=None)


def warn_unless_converged(stop_reason: str, subject: str) -> None:
    if stop_reason != "converged":
        warn(f"{subject} did not converge: {_ADVICE[stop_reason]}", ConvergenceWarning)
