"""What the substitutes share. A twin is our estimator for the problem that theirs poses."""

import math
import re
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
import scipy.sparse as sp
import sklearn
from sklearn.utils.class_weight import compute_class_weight

from .. import _core
from .._data.points import Array, Points
from .._estimator import posing
from .._model.report import Report
from .._runtime.run import Run, execution
from .._runtime.threads import thread_count
from .substitute import DeclinedError, decline_if

OLDEST_RELEASE, NEWEST_RELEASE = (1, 6), (1, 10)
# A relative duality gap under this is mostly rounding. A fit that is asked for less may stall.
_ROUNDED_GAP = 1e-13
_LEAST_GAP = 1e-18
DIRECT_TOL = 1e-7  # stands for a direct solve of theirs, where ours may iterate
LEAST_SIZE = 1  # scales every limit in ``require_size``. Tests set it to 0.

# In one of joblib's tasks, its part of the cores.
thread_share: ContextVar[int | None] = ContextVar("thread_share", default=None)


def release() -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", sklearn.__version__)[:2]))


def is_release_tested() -> bool:
    return OLDEST_RELEASE <= release() <= NEWEST_RELEASE


def threads() -> int:
    allowed = thread_count(None)
    return min(thread_share.get() or allowed, allowed)


def work() -> _core.Execution:
    return execution(threads())


def twin_of(kind: type, tol: float | None = None, **parameters: Any) -> Any:
    """``tol`` is scikit-learn's. It can only tighten ours, which bounds about its square."""
    twin = kind(n_jobs=threads(), **parameters)
    if tol is not None:
        twin.tol = min(twin.tol, max(tol**2, _LEAST_GAP))
    return twin


def require_plain_run(max_iter: int | None, usual: int, verbose: object = False) -> None:
    """A limit under the usual one is taken as a wish to stop early, at their solver's iterate."""
    decline_if(max_iter is not None and max_iter < usual, "max_iter is lowered, to stop early")
    decline_if(verbose, "verbose asks for its solver's own output")


def require_numpy(*arrays: Any) -> None:
    if sklearn.get_config()["array_api_dispatch"]:
        is_other = (hasattr(X, "__dlpack__") and not isinstance(X, np.ndarray) for X in arrays)
        decline_if(any(is_other), "the input is from another array library")


def require_stock(estimator: Any, *names: str) -> None:
    """Their code would call these methods, and ours does not."""
    for name in names:
        if not getattr(getattr(estimator, name), "__module__", "").startswith("sklearn."):
            raise DeclinedError(f"{name} is overridden")


def class_factors(class_weight: Any, classes: Array, y: Array, weights: Array) -> Array:
    """Before 1.7, "balanced" counts rows, and not their weights."""
    counted = {"sample_weight": weights} if release() >= (1, 7) else {}
    return np.asarray(compute_class_weight(class_weight, classes=classes, y=y, **counted))


def require_weight_in_each(labels: Array, weights: Array | None, classes: int) -> None:
    """Without it there is no optimum, and each solver has its own way to end."""
    totals = np.bincount(labels, weights, classes)
    decline_if(not np.all(totals > 0), "a class has no weight")


def require_converged(reports: Sequence[Report]) -> None:
    for report in reports:
        gap = np.inf if report.duality_gap is None else report.duality_gap
        is_exact = report.stop_reason == "stalled" and gap <= _ROUNDED_GAP * abs(report.objective)
        if report.stop_reason != "converged" and not is_exact:
            raise DeclinedError(f"pylinclf's fit ended as {report.stop_reason!r}")


def stored_values(X: Any) -> int:
    return int(X.nnz if sp.issparse(X) else math.prod(X.shape))


def require_size(X: Any, values: int, rows: float = math.inf) -> None:
    """Under both, our solver saves less than the tenths of a millisecond that it costs to call."""
    X = X if hasattr(X, "shape") else np.asarray(X)
    is_tiny = stored_values(X) < LEAST_SIZE * values and X.shape[:1] < (rows,)
    decline_if(is_tiny, "it is faster on so small a problem")


def rows_for(twin: Any, X: Any) -> Points:
    return posing.read_rows(posing.checked(twin), X, work())


def solve(twin: Any, problems: Sequence[posing.Problem]) -> list[list[Any]]:
    """As ``fit_many``. Unlike the twin's ``fit`` it never warns, and declines a doubtful result."""
    with Run(twin) as run:
        paths = posing.fit_many(problems, run)
    require_converged([each for path in paths for model in path for each in model.reports])
    return paths


def model_for(twin: Any, X: Any, y: Any, weights: Any, start: Array | None = None) -> Any:
    problem = posing.problem_of(twin, rows_for(twin, X), y, weights)
    problem.start = start
    return solve(twin, [problem])[0][0]


def path_for(
    twin: Any, X: Any, y: Any, weights: Any, Cs: Any, start: Array | None = None
) -> list[Any]:
    """The model at each of ``Cs``, which may be in any order."""
    rising, places = np.unique(np.asarray(Cs, dtype=np.float64), return_inverse=True)
    decline_if(len(rising) > 1 and np.isinf(rising[-1]), "one of the values has no penalty")
    decline_if(not rising[0] > 0, "a value of the grid is out of range")
    problem = posing.pose(twin, rows_for(twin, X), y, weights, rising.tolist())
    problem.start = start
    (path,) = solve(twin, [problem])
    return [path[place] for place in places]


def iterations_of(model: Any, max_iter: int) -> int:
    """Our steps, kept under their limit, since reaching it is how callers tell a failure."""
    return max(min(max(each.iterations for each in model.reports), max_iter - 1), 1)
