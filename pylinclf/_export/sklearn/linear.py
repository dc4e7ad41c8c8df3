"""A linear model as scikit-learn's own."""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import clone

from ..._model.access import model_of, objective_of
from ..._model.classes import Classes
from ..._model.linear import LinearModel
from .counterpart import counterpart, stock

# Our fits have no limit. At scikit-learn's default limits, a refit often stops short and warns.
_AMPLE_ITERATIONS = 100_000


def linear_with_parameters(estimator: Any) -> Any:
    """The estimator need not be fitted."""
    name = type(other := counterpart(estimator)).__name__
    if name in ("ElasticNet", "Lasso", "LinearSVC", "LinearSVR"):
        other.max_iter = _AMPLE_ITERATIONS
    elif name == "LogisticRegression":
        penalty = _logistic_penalty(estimator, other.get_params())
        other.set_params(max_iter=_AMPLE_ITERATIONS, **penalty)
    elif name == "Perceptron" and (estimator.max_iter or 0) > 0:
        other.max_iter = int(estimator.max_iter)
    return other


def linear_to_sklearn(estimator: Any) -> Any:
    model, other = model_of(estimator), linear_with_parameters(estimator)
    name = type(other).__name__
    other.intercept_, other.n_features_in_ = model.intercepts.copy(), model.features
    if (classes := model.classes) is None:
        fill_regression(other, copy.copy(estimator).densify())
        if name == "LinearSVR":
            other.coef_, other.intercept_ = other.coef_.ravel(), model.intercepts.copy()
        return other
    if classes.has_one_label:
        raise ValueError(
            f"This {name} was fitted to a one-hot y, so it gives each row one label, where "
            "scikit-learn's would give none or several. Fit it to y.argmax(axis=1), or use to_onnx."
        )
    is_flat = name == "RidgeClassifier" and model.coef.shape[0] == 1 and not sp.issparse(model.coef)
    other.coef_ = _in_sklearns_layout(model.coef[0] if is_flat else model.coef)
    if np.ndim(estimator.intercept_) == 0 and name != "LogisticRegression":
        other.intercept_ = float(model.intercepts[0])
    if "classes_" in vars(other):
        other.classes_ = classes.labels
    if name == "RidgeClassifier":
        other._label_binarizer = _binarizer(classes, neg_label=-1)
    is_split = classes.is_one_vs_rest or (classes.label_format and name != "RidgeClassifier")
    return _one_for_each_label(other, model, classes) if is_split else other


def fill_regression(other: Any, estimator: Any, dtype: Any = np.float64) -> None:
    """Copy a regressor's dense coefficients, and its intercepts."""
    intercept = estimator.intercept_
    other.coef_ = np.array(estimator.coef_, dtype=dtype)
    other.intercept_ = intercept if type(intercept) is float else np.array(intercept, dtype)[()]


def _in_sklearns_layout(coef: Any) -> Any:
    """scikit-learn multiplies by coef.T. Unless that is row-major, SciPy copies it in each call."""
    return sp.csr_matrix(coef, copy=True) if sp.issparse(coef) else np.array(coef, order="F")


def _binarizer(classes: Classes, **parameters: Any) -> Any:
    """Fitted to a y of the form that the model was fitted to."""
    y = np.ones((2, len(classes.labels)), dtype=int) if classes.label_format else classes.labels
    binarizer = stock("preprocessing", "LabelBinarizer")(**parameters)
    return binarizer.fit(sp.csr_array(y) if classes.label_format == "sparse" else y)


def _one_for_each_label(whole: Any, model: LinearModel, classes: Classes) -> Any:
    wrapper = stock("multiclass", "OneVsRestClassifier")(clone(whole))
    wrapper.label_binarizer_ = _binarizer(classes, sparse_output=True)
    wrapper.classes_, wrapper.n_features_in_ = whole.classes_, whole.n_features_in_
    wrapper.estimators_ = [copy.copy(whole) for _ in whole.classes_]
    coef, intercepts = model.coef, model.intercepts
    for k, single in enumerate(wrapper.estimators_):
        single.classes_ = np.arange(2)
        single.coef_, single.intercept_ = _in_sklearns_layout(coef[[k]]), intercepts[[k]]
    return wrapper


def _logistic_penalty(estimator: Any, defaults: dict[str, Any]) -> dict[str, Any]:
    """The penalty, spelled as the installed scikit-learn wants it."""
    objective = objective_of(estimator)
    C, l1_ratio = objective.C if objective.is_penalised else np.inf, float(objective.l1)
    if "alpha" in defaults:  # 1.10 and later, which also choose the solver
        is_given = objective.is_penalised and estimator.alpha != 1
        return {"alpha": float(estimator.alpha) if is_given else 1 / C, "l1_ratio": l1_ratio}
    solver = "saga" if l1_ratio else "lbfgs"
    if defaults["penalty"] == "deprecated":  # 1.8 and 1.9
        return {"C": C, "l1_ratio": l1_ratio, "solver": solver}
    if not objective.is_penalised:
        return {"penalty": None}
    if 0 < l1_ratio < 1:
        return {"C": C, "penalty": "elasticnet", "l1_ratio": l1_ratio, "solver": solver}
    return {"C": C, "penalty": "l1" if l1_ratio else "l2", "solver": solver}
