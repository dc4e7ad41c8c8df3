"""In place of LIBLINEAR, whose problems differ from our own classes' in two ways.

Its intercept is the coefficient of a constant column, and so is penalised. And with three classes
or more, a class's weight counts only in the problem that sets that class against the rest.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.svm._base import _get_liblinear_solver_type
from sklearn.utils import check_random_state

from .._data.points import Array
from .._data.targets import encode_targets
from .._estimator.posing import problem_of
from .._linear.logistic import LogisticRegression
from .._linear.svc import LinearSVC
from .._linear.svr import LinearSVR
from .substitute import decline_if
from .twins import (
    class_factors,
    iterations_of,
    require_plain_run,
    require_size,
    require_weight_in_each,
    rows_for,
    solve,
    twin_of,
)

_LOGISTIC = "logistic_regression"
_TWINS: dict[str, type] = {
    _LOGISTIC: LogisticRegression,
    "hinge": LinearSVC,
    "squared_hinge": LinearSVC,
    "epsilon_insensitive": LinearSVR,
    "squared_epsilon_insensitive": LinearSVR,
}


def fit(
    X: Any,
    y: Array,
    C: float,
    fit_intercept: bool,
    intercept_scaling: float,
    class_weight: Any,
    penalty: str,
    dual: bool,
    verbose: int,
    max_iter: int,
    tol: float,
    random_state: Any = None,
    multi_class: str = "ovr",
    loss: str = _LOGISTIC,
    epsilon: float = 0.1,
    sample_weight: Any = None,
) -> tuple[Array, Array | float, Array]:
    """The coefficients, the intercepts and the steps of each score."""
    kind = _TWINS[loss]
    require_size(X, values=2000)
    require_plain_run(max_iter, 100 if kind is LogisticRegression else 1000, verbose)
    decline_if(multi_class != "ovr", "pylinclf has no Crammer-Singer loss")
    decline_if(np.isinf(C), "C is infinite")
    _get_liblinear_solver_type(multi_class, penalty, loss, dual)  # refuses some combinations
    twin = twin_of(kind, tol, C=C, fit_intercept=False)
    if kind is LinearSVR:
        twin.loss, twin.epsilon, targets = loss, epsilon, [(y, sample_weight)]
    else:
        twin.set_params(penalty=penalty, **{} if loss == _LOGISTIC else {"loss": loss})
        targets = _one_vs_rest(y, sample_weight, class_weight, can_split=kind is LinearSVC)
    rows = rows_for(twin, _with_column(X, intercept_scaling) if fit_intercept else X)
    models = [
        model for (model,) in solve(twin, [problem_of(twin, rows, *each) for each in targets])
    ]
    parts = [model.dense_coef() for model in models]
    coef = np.asfortranarray(np.vstack(parts) if parts[1:] else parts[0])
    steps = np.full(len(coef), max(iterations_of(model, max_iter) for model in models), np.int32)
    check_random_state(random_state).randint(2**31 - 1)  # their seed, so that later draws agree
    if fit_intercept:
        return coef[:, :-1], intercept_scaling * coef[:, -1], steps
    return coef, 0.0, steps


def _one_vs_rest(
    y: Array, sample_weight: Any, class_weight: Any, *, can_split: bool
) -> list[tuple[Array, Array]]:
    """y and the weights of each problem. A twin that ``can_split`` the classes is faster at it."""
    targets = encode_targets(y, sample_weight, None, len(y))
    labels, weights, count = targets.labels, targets.weights, len(targets.classes)
    weighted = weights
    if class_weight is not None:
        weighted = weights * class_factors(class_weight, targets.classes, y, weights)[labels]
    require_weight_in_each(labels, weighted, count)
    if count == 2 or (can_split and class_weight is None):
        return [(labels, weighted)]
    return [(labels == k, np.where(labels == k, weighted, weights)) for k in range(count)]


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
