"""In place of the coordinate descent of Lasso, ElasticNet and their CV classes."""

from numbers import Number
from typing import Any

import numpy as np
from sklearn.base import _fit_context
from sklearn.utils.validation import validate_data

from .._data.points import Array
from .._estimator.posing import dressed
from .._export.sklearn.counterpart import fill_shared, stock
from .._export.sklearn.linear import fill_regression
from .._linear.elastic_net import ElasticNet
from .._runtime.memory import batches
from .substitute import NotCoveredError, decline_if
from .twins import model_for, path_for, require_plain_run, require_stock, twin_of

_USUAL_STEPS = 1000


def _twin(params: dict[str, Any], fit_intercept: bool, l1_ratio: float) -> Any:
    """``params`` are those of scikit-learn's estimator."""
    require_plain_run(params["max_iter"], _USUAL_STEPS, params.get("verbose"))
    decline_if(np.ndim(params["precompute"]), "it is given a Gram matrix")
    own = {"fit_intercept": fit_intercept, "l1_ratio": l1_ratio, "positive": params["positive"]}
    return twin_of(ElasticNet, params["tol"], **own)


@_fit_context(prefer_skip_nested_validation=True)  # type: ignore[untyped-decorator]
def fit(self: Any, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Any:
    require_stock(self, "path", "_set_intercept")
    decline_if(not check_input, "check_input is off, as in its own inner loops")
    decline_if(self.alpha == 0, "alpha is 0")
    twin = _twin(vars(self), self.fit_intercept, self.l1_ratio)
    X, y = validate_data(
        self,
        X,
        y,
        accept_sparse=["csr", "csc"],
        accept_large_sparse=False,
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
        multi_output=True,
        y_numeric=True,
    )
    twin.alpha, start = self.alpha, None
    if self.warm_start and hasattr(self, "coef_"):
        coef = np.atleast_2d(self.coef_)
        decline_if(coef.shape != (y[0].size, X.shape[1]), "the warm start has another shape")
        start = np.zeros((len(coef), X.shape[1] + 1))
        start[:, :-1], start[:, -1] = coef, self.fit_intercept * getattr(self, "intercept_", 0)
    weights = None if isinstance(sample_weight, Number) else sample_weight
    fitted = dressed(twin, model_for(twin, X, y, weights, start))
    fitted.n_iter_ = np.minimum(fitted.n_iter_, (self.max_iter or _USUAL_STEPS) - 1).tolist()
    fill_shared(self, fitted, X.dtype)
    fill_regression(self, fitted, X.dtype)
    return self


def class_name(*arguments: Any, **_: Any) -> str:
    return "ElasticNetCV" if "l1_ratio" in arguments[7] else "LassoCV"


def fold_errors(
    X: Any,
    y: Array,
    sample_weight: Array | None,
    train: Array,
    test: Array,
    fit_intercept: bool,
    path: Any,
    path_params: dict[str, Any],
    alphas: Any = None,
    l1_ratio: float = 1,
    **_: Any,
) -> Array:
    """The mean squared error on one fold's test rows, at each of ``alphas``."""
    if y.ndim > 1:  # the multi-task classes
        raise NotCoveredError
    is_stock = path in (stock("linear_model", "lasso_path"), stock("linear_model", "enet_path"))
    decline_if(not is_stock, "path is overridden")
    decline_if(not np.all(alphas), "one of the values has no penalty")
    twin = _twin(path_params, fit_intercept, float(l1_ratio))
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    models = path_for(twin, X[train], y[train], weights[train], 1 / np.asarray(alphas, np.float64))
    X, y, errors = X[test], y[test, None], []
    for part in map(models.__getitem__, batches(len(models), max(X.shape))):
        coef = np.vstack([model.dense_coef() for model in part]).astype(X.dtype, copy=False)
        residuals = X @ coef.T + np.hstack([model.intercepts for model in part]) - y
        errors.append(np.average(np.square(residuals), axis=0, weights=weights[test]))
    return np.hstack(errors).astype(np.result_type(X.dtype, y.dtype))
