"""A support vector machine as scikit-learn's own."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import svm

from .. import kernels
from .._estimator.export import counterpart, public_name

_SHARED = (
    "C break_ties class_weight decision_function_shape epsilon nu random_state shrinking tol "
    "verbose"
)
_COPIED = "class_weight_ fit_status_ intercept_ offset_ shape_fit_ support_"
_KERNEL_NAMES = {
    kernels.Linear: "linear",
    kernels.Polynomial: "poly",
    kernels.RBF: "rbf",
    kernels.Sigmoid: "sigmoid",
}


def svm_to_sklearn(model: Any) -> Any:
    kernel, name = model.kernel_, public_name(model)
    if not isinstance(kernel, str) and type(kernel) not in _KERNEL_NAMES:
        raise ValueError(
            f"scikit-learn's {name} has no kernel like {kernel!r}. to_sklearn() needs a linear, "
            "polynomial, RBF, sigmoid or precomputed one; otherwise save the model with pickle."
        )
    kind = getattr(svm, name)
    shared = " ".join(kind().get_params().keys() & _SHARED.split())
    other = counterpart(model, kind, shared, _COPIED)
    other.kernel = kernel if isinstance(kernel, str) else _KERNEL_NAMES[type(kernel)]
    other.gamma = other._gamma = float(getattr(kernel, "gamma", 1))
    other.degree = int(getattr(kernel, "degree", 3))
    other.coef0 = float(getattr(kernel, "coef0", 0))
    if np.isfinite(model.cache_size):
        other.cache_size = float(model.cache_size)
    other.support_vectors_ = model.support_vectors_.copy()
    other._sparse = sp.issparse(model.support_vectors_)
    other.dual_coef_ = np.array(model.dual_coef_, order="C")
    other._n_support = np.array(model.n_support_)
    other._num_iter = np.array(getattr(model, "n_iter_", 0), ndmin=1)
    other._probA, other._probB = (np.array(getattr(model, f"prob{p}_", [])) for p in "AB")
    other._effective_probability = bool(other._probA.size)
    if other._probA.size:
        other.probability = True
    linear_coef = model._linear_coef
    if linear_coef is not None and not _sum_gives_coef(model):
        _use_coef_as_vectors(other, linear_coef, model._class_count())
    if not hasattr(model, "classes_"):
        other._n_support = other._n_support[[0, 0]]  # as scikit-learn's own fit leaves it
    if other._sparse:
        other.support_vectors_ = _libsvm_csr(other.support_vectors_)
        other.dual_coef_ = _fully_stored(other.dual_coef_)
    elif not isinstance(kernel, str):
        other.support_vectors_ = np.ascontiguousarray(other.support_vectors_)
    # scikit-learn predicts from private copies, which have LIBSVM's signs.
    other._dual_coef_ = model._sign() * other.dual_coef_
    other._intercept_ = model._sign() * other.intercept_
    return other


def _sum_gives_coef(model: Any) -> bool:
    """Whether scikit-learn can recover the linear kernel's w by summing over support vectors.

    That sum loses its digits to cancellation if the rows are far from the origin. After a fit that
    did not converge, w may also be nearer the optimum than the dual coefficients are.
    """
    if model.fit_status_:
        return False
    if not model.dual_coef_.size:
        return True
    largest_term = abs(model.support_vectors_).max() ** 2 * np.abs(model.dual_coef_).sum()
    return bool(largest_term * np.finfo(float).eps <= 1e-6)


def _use_coef_as_vectors(other: Any, linear_coef: Any, classes: int) -> None:
    """The same model, with each pair's w as one support vector of the pair's first class."""
    first, second = np.triu_indices(classes, 1)
    other.support_vectors_ = linear_coef.copy()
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
