"""In place of LIBLINEAR, whose problems differ from our own classes' in two ways.

Its intercept is the coefficient of a constant column, and so is penalised. And with three classes
or more, a class's weight counts only in the problem that sets that class against the rest.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._data.points import Array
from .._estimator.posing import problem_of
from .._linear.logistic import LogisticRegression
from .._linear.svc import LinearSVC
from .._linear.svr import LinearSVR
from .substitute import decline_if
from .twins import (
    iterations_of,
    require_plain_run,
    require_size,
    require_weight_in_each,
    rows_for,
    solve,
    twin_of,
)

_CRAMMER_SINGER = 4
# By LIBLINEAR's number for each solver. Most problems have a primal one and a dual one.
_TWINS: dict[int, tuple[type, dict[str, Any]]] = {
    **dict.fromkeys([0, 7], (LogisticRegression, {})),
    6: (LogisticRegression, {"l1_ratio": 1}),
    **dict.fromkeys([1, 2, _CRAMMER_SINGER], (LinearSVC, {})),
    3: (LinearSVC, {"loss": "hinge"}),
    5: (LinearSVC, {"penalty": "l1"}),
    **dict.fromkeys([11, 12], (LinearSVR, {"loss": "squared_epsilon_insensitive"})),
    13: (LinearSVR, {}),
}


def class_name(X: Any, y: Array, is_sparse: bool, solver: int, *_: Any) -> str:
    return _TWINS[solver][0].__name__


def train(
    X: Any,
    y: Array,
    is_sparse: bool,
    solver: int,
    tol: float,
    bias: float,
    C: float,
    class_weight: Array,
    max_iter: int,
    seed: int,
    epsilon: float,
    weights: Array,
) -> tuple[Array, Array]:
    """A row of coefficients for each score, with that of ``bias`` last; and the steps of each."""
    kind, parameters = _TWINS[solver]
    decline_if(solver == _CRAMMER_SINGER, "pylinclf has no Crammer-Singer loss")
    decline_if(np.isinf(C), "C is infinite")
    require_plain_run(max_iter, 100 if kind is LogisticRegression else 1000)
    require_size(X, values=2000)
    twin = twin_of(kind, tol, C=C, fit_intercept=False, **parameters)
    if kind is LinearSVR:
        twin.epsilon, targets = epsilon, [(y, weights)]
    else:
        targets = _one_vs_rest(y.astype(np.int64), weights, class_weight, kind is LinearSVC)
    rows = rows_for(twin, _with_column(X, bias) if bias > 0 else X)
    paths = solve(twin, [problem_of(twin, rows, *each) for each in targets])
    coef = np.asfortranarray(np.vstack([model.dense_coef() for (model,) in paths]))
    steps = max(iterations_of(model, max_iter) for (model,) in paths)
    return coef, np.full(len(coef), steps, dtype=np.int32)


def _one_vs_rest(
    labels: Array, weights: Array, factors: Array, can_split: bool
) -> list[tuple[Array, Array]]:
    """y and the weights of each problem. A twin that ``can_split`` the classes is faster at it."""
    require_weight_in_each(labels, weighted := weights * factors[labels], len(factors))
    if len(factors) == 2 or (can_split and np.all(factors == 1)):
        return [(labels, weighted)]
    return [(labels == k, np.where(labels == k, weighted, weights)) for k in range(len(factors))]


def _with_column(X: Any, value: float) -> Any:
    rows, features = X.shape
    dtype = X.dtype if float(X.dtype.type(value)) == value else np.float64
    column = np.full((rows, 1), value, dtype)
    if not sp.issparse(X):
        return np.hstack([X, column])
    ends = X.indptr[1:]
    data = np.insert(X.data[: X.nnz].astype(dtype, copy=False), ends, value)
    indices, starts = np.insert(X.indices[: X.nnz], ends, features), X.indptr + np.arange(rows + 1)
    index = indices.dtype if starts[-1] < 2**31 else np.int64
    return sp.csr_array((data, indices, starts.astype(index)), shape=(rows, features + 1))
