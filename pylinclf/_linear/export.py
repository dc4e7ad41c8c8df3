"""A linear model as scikit-learn's own."""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import clone

from .._estimator.export import counterpart, public_name, stock

# The parameters that mean the same in both libraries, in every release.
_COMMON = "class_weight fit_intercept random_state"
_SHARED = {
    "LinearSVC": "C intercept_scaling loss penalty verbose",
    "LogisticRegression": "verbose warm_start",
    "Perceptron": "eta0 n_iter_no_change shuffle tol verbose warm_start",
    "RidgeClassifier": "alpha copy_X",
}
# Our fits have no limit. At scikit-learn's default limits, a refit often stops short and warns.
_AMPLE_ITERATIONS = 100_000


def linear_with_parameters(model: Any) -> Any:
    name = public_name(model)
    kind = stock("svm" if name == "LinearSVC" else "linear_model", name)
    other = counterpart(model, kind, f"{_COMMON} {_SHARED[name]}", "intercept_ t_")
    if name == "LinearSVC":
        other.max_iter = _AMPLE_ITERATIONS
    elif name == "LogisticRegression":
        other.set_params(max_iter=_AMPLE_ITERATIONS, **_logistic_penalty(model, other.get_params()))
    elif name == "Perceptron" and (model.max_iter or 0) > 0:
        other.max_iter = int(model.max_iter)
    return other


def linear_to_sklearn(model: Any) -> Any:
    name, other = public_name(model), linear_with_parameters(model)
    if model._has_one_label:
        raise ValueError(
            f"This {name} was fitted to a one-hot y, so it gives each row one label, where "
            "scikit-learn's would give none or several. Fit it to y.argmax(axis=1), or use to_onnx."
        )
    other.coef_ = _in_sklearns_layout(model.coef_)
    if name == "RidgeClassifier":
        other._label_binarizer = _binarizer(model, neg_label=-1)
    is_split = model._is_one_vs_rest or (model._label_format and name != "RidgeClassifier")
    return _one_for_each_label(other, model) if is_split else other


def _in_sklearns_layout(coef: Any) -> Any:
    """scikit-learn multiplies by coef.T. Unless that is row-major, SciPy copies it in each call."""
    return sp.csr_matrix(coef, copy=True) if sp.issparse(coef) else np.array(coef, order="F")


def linear_svr_with_parameters(model: Any) -> Any:
    shared = "C epsilon fit_intercept intercept_scaling loss random_state verbose"
    return counterpart(model, stock("svm", "LinearSVR"), shared, "").set_params(
        max_iter=_AMPLE_ITERATIONS
    )


def linear_svr_to_sklearn(model: Any) -> Any:
    other = linear_svr_with_parameters(model)
    (coef,), intercepts = model._coefficients()
    other.coef_, other.intercept_, other.n_features_in_ = coef.copy(), intercepts.copy(), len(coef)
    return other


def _binarizer(model: Any, **parameters: Any) -> Any:
    """Fitted to a y of the form that the model was fitted to."""
    y = np.ones((2, len(model.classes_)), dtype=int) if model._label_format else model.classes_
    binarizer = stock("preprocessing", "LabelBinarizer")(**parameters)
    return binarizer.fit(sp.csr_array(y) if model._label_format == "sparse" else y)


def _one_for_each_label(whole: Any, model: Any) -> Any:
    wrapper = stock("multiclass", "OneVsRestClassifier")(clone(whole))
    wrapper.label_binarizer_ = _binarizer(model, sparse_output=True)
    wrapper.classes_, wrapper.n_features_in_ = whole.classes_, whole.n_features_in_
    wrapper.estimators_ = [copy.copy(whole) for _ in whole.classes_]
    coef, intercepts = model._stored_coefficients()
    for k, single in enumerate(wrapper.estimators_):
        single.classes_ = np.arange(2)
        single.coef_, single.intercept_ = _in_sklearns_layout(coef[[k]]), intercepts[[k]]
    return wrapper


def _logistic_penalty(model: Any, defaults: dict[str, Any]) -> dict[str, Any]:
    """The penalty, spelled as the installed scikit-learn wants it."""
    formulation = model._formulation()
    C, l1_ratio = formulation.C if formulation.is_penalised else np.inf, float(formulation.l1)
    if "alpha" in defaults:  # 1.10 and later, which also choose the solver
        is_given = formulation.is_penalised and model.alpha != 1
        return {"alpha": float(model.alpha) if is_given else 1 / C, "l1_ratio": l1_ratio}
    solver = "saga" if l1_ratio else "lbfgs"
    if defaults["penalty"] == "deprecated":  # 1.8 and 1.9
        return {"C": C, "l1_ratio": l1_ratio, "solver": solver}
    if not formulation.is_penalised:
        return {"penalty": None}
    if 0 < l1_ratio < 1:
        return {"C": C, "penalty": "elasticnet", "l1_ratio": l1_ratio, "solver": solver}
    return {"C": C, "penalty": "l1" if l1_ratio else "l2", "solver": solver}
