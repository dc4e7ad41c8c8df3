"""Our fitted models as scikit-learn's own, for tools and servers that know only those."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import linear_model, svm
from sklearn.preprocessing import LabelBinarizer

from . import kernels
from ._parameters import is_number

_KERNEL_NAMES = {
    kernels.Linear: "linear",
    kernels.Polynomial: "poly",
    kernels.RBF: "rbf",
    kernels.Sigmoid: "sigmoid",
}
# The parameters that mean the same in both libraries, in every release.
_COMMON = ("class_weight", "fit_intercept", "random_state", "verbose")
_SHARED = {
    linear_model.LogisticRegression: (*_COMMON, "warm_start"),
    linear_model.Perceptron: (*_COMMON, "eta0", "n_iter_no_change", "shuffle", "tol", "warm_start"),
    linear_model.RidgeClassifier: (
        "alpha",
        "class_weight",
        "copy_X",
        "fit_intercept",
        "random_state",
    ),
    svm.LinearSVC: (*_COMMON, "C", "intercept_scaling", "loss", "penalty"),
    svm.SVC: (
        "C",
        "break_ties",
        "class_weight",
        "decision_function_shape",
        "random_state",
        "shrinking",
        "tol",
        "verbose",
    ),
}
# Our fits have no limit. At scikit-learn's default limits, a refit often stops short and warns.
_AMPLE_ITERATIONS = 100_000


def _like(default: Any, value: Any) -> Any:
    """scikit-learn is stricter about types: it refuses 1 for True, and 5.0 for 5."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (list, tuple)):
        return np.array(value, dtype=np.float64)
    if isinstance(default, int) and is_number(value) and value == int(value):
        return type(default)(value)
    return copy.deepcopy(value)


def _counterpart(model: Any, kind: type, attributes: tuple[str, ...]) -> Any:
    other = kind()
    for name in _SHARED[kind]:
        setattr(other, name, _like(getattr(other, name), getattr(model, name)))
    for name in (*attributes, "classes_", "n_iter_", "n_features_in_", "feature_names_in_"):
        # In scikit-learn 1.6, RidgeClassifier derives classes_ from its binarizer.
        if hasattr(model, name) and not isinstance(getattr(kind, name, None), property):
            setattr(other, name, copy.deepcopy(getattr(model, name)))
    return other


def linear_to_sklearn(model: Any) -> Any:
    name = next(kind.__name__ for kind in type(model).__mro__ if kind.__module__ == "pylinclf")
    kind = svm.LinearSVC if name == "LinearSVC" else getattr(linear_model, name)
    other = _counterpart(model, kind, ("coef_", "intercept_", "t_"))
    if name == "LinearSVC":
        other.max_iter = _AMPLE_ITERATIONS
    elif name == "LogisticRegression":
        other.set_params(max_iter=_AMPLE_ITERATIONS, **_logistic_penalty(model, other.get_params()))
    elif name == "Perceptron" and (model.max_iter or 0) > 0:
        other.max_iter = int(model.max_iter)
    elif name == "RidgeClassifier":
        other._label_binarizer = LabelBinarizer(neg_label=-1).fit(model.classes_)
    return other


def _logistic_penalty(model: Any, defaults: dict[str, Any]) -> dict[str, Any]:
    """The penalty, spelled as the installed scikit-learn wants it."""
    objective = model._objective()
    C, l1_ratio = objective.C if objective.is_penalised else np.inf, float(objective.l1)
    if "alpha" in defaults:  # 1.10 and later, which also choose the solver
        is_given = objective.is_penalised and model.alpha != 1
        return {"alpha": float(model.alpha) if is_given else 1 / C, "l1_ratio": l1_ratio}
    solver = "saga" if l1_ratio else "lbfgs"
    if defaults["penalty"] == "deprecated":  # 1.8 and 1.9
        return {"C": C, "l1_ratio": l1_ratio, "solver": solver}
    if not objective.is_penalised:
        return {"penalty": None}
    if 0 < l1_ratio < 1:
        return {"C": C, "penalty": "elasticnet", "l1_ratio": l1_ratio, "solver": solver}
    return {"C": C, "penalty": "l1" if l1_ratio else "l2", "solver": solver}


def svc_to_sklearn(model: Any) -> Any:
    kernel = model.kernel_
    if not isinstance(kernel, str) and type(kernel) not in _KERNEL_NAMES:
        raise ValueError(
            f"scikit-learn's SVC has no kernel like {kernel!r}. to_sklearn() needs a linear, "
            "polynomial, RBF, sigmoid or precomputed one; otherwise save the model with pickle."
        )
    other = _counterpart(
        model, svm.SVC, ("class_weight_", "fit_status_", "intercept_", "shape_fit_", "support_")
    )
    other.kernel = kernel if isinstance(kernel, str) else _KERNEL_NAMES[type(kernel)]
    other.gamma = other._gamma = float(getattr(kernel, "gamma", 1))
    other.degree = int(getattr(kernel, "degree", 3))
    other.coef0 = float(getattr(kernel, "coef0", 0))
    if np.isfinite(model.cache_size):
        other.cache_size = float(model.cache_size)
    other.support_vectors_ = model.support_vectors_.copy()
    other._sparse = sp.issparse(model.support_vectors_)
    other.dual_coef_ = np.array(model.dual_coef_, order="C")
    other._n_support, other._num_iter = np.array(model.n_support_), np.array(model.n_iter_)
    other._probA, other._probB = np.array(model.probA_), np.array(model.probB_)
    other._effective_probability = bool(model.probA_.size)
    if model.probA_.size:
        other.probability = True
    weights = model._weights
    if weights is not None and not _sum_gives_weights(model):
        _use_weights_as_vectors(other, weights)
    if other._sparse:
        other.support_vectors_ = _libsvm_csr(other.support_vectors_)
        other.dual_coef_ = _fully_stored(other.dual_coef_)
    elif not isinstance(kernel, str):
        other.support_vectors_ = np.ascontiguousarray(other.support_vectors_)
    # It keeps LIBSVM's own signs beside the public ones.
    other._dual_coef_ = model._sign() * other.dual_coef_
    other._intercept_ = model._sign() * other.intercept_
    return other


def _sum_gives_weights(model: Any) -> bool:
    """Whether the linear kernel's sum over support vectors is as good as the model's weights.

    It cancels far from zero. A fit that ends early may also have better weights than duals.
    """
    if not model.report_.converged:
        return False
    if not model.dual_coef_.size:
        return True
    largest_term = abs(model.support_vectors_).max() ** 2 * np.abs(model.dual_coef_).sum()
    return bool(largest_term * np.finfo(float).eps <= 1e-6)


def _use_weights_as_vectors(other: Any, weights: Any) -> None:
    """The same model, with each pair's w as one support vector of the pair's first class."""
    classes = len(other.classes_)
    first, second = np.triu_indices(classes, 1)
    other.support_vectors_ = weights.copy()
    if other._sparse:
        other.support_vectors_ = sp.csr_matrix(other.support_vectors_)
    other.support_ = np.arange(len(first), dtype=np.int32)
    other._n_support = np.bincount(first, minlength=classes).astype(np.int32)
    other.dual_coef_ = np.zeros((classes - 1, len(first)))
    other.dual_coef_[second - 1, other.support_] = 1


def _libsvm_csr(X: Any) -> Any:
    parts = (X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32))
    return sp.csr_matrix(parts, shape=X.shape)


def _fully_stored(values: Any) -> Any:
    """LIBSVM reads the entries as a dense array, so zeros must be stored too."""
    matrix = sp.csr_matrix(np.ones_like(values))
    matrix.data = values.ravel()
    return matrix
