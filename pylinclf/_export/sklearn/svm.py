"""A support vector machine as scikit-learn's own."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._model.access import kernel_of, model_of
from ..._model.kernel import LIBSVM_KERNELS, kernel_parameters
from .counterpart import counterpart


def svm_with_parameters(estimator: Any) -> Any:
    """The estimator need not be fitted."""
    other, kernel = counterpart(estimator), kernel_of(estimator)
    if other.set_params(**kernel_parameters(kernel)).kernel not in LIBSVM_KERNELS:
        raise ValueError(
            f"scikit-learn's {type(other).__name__} has no kernel like {kernel!r}. to_sklearn() "
            "needs a linear, polynomial, RBF, sigmoid or precomputed one; otherwise save the model "
            "with pickle."
        )
    if np.isfinite(estimator.cache_size):
        other.cache_size = float(estimator.cache_size)
    if not hasattr(estimator, "kernel_") and hasattr(estimator, "predict_proba"):
        other.probability = True
    return other


def svm_to_sklearn(estimator: Any) -> Any:
    model, other = model_of(estimator), svm_with_parameters(estimator)
    model = model.for_libsvm()
    other._gamma, other._sparse = other.gamma, (is_sparse := sp.issparse(model.vectors))
    # scikit-learn's own fit repeats the count of a machine that has no classes.
    other._n_support = np.array(model.sizes if model.classes else model.sizes[[0, 0]], np.int32)
    other._num_iter = np.array(estimator.n_iter_, ndmin=1)
    other._probA, other._probB = model.slopes.copy(), model.offsets.copy()
    other._effective_probability = bool(model.slopes.size)
    if model.slopes.size:
        other.probability = True
    vectors, coef = model.vectors, _fully_stored(model.coef) if is_sparse else model.coef
    other.support_ = model.support.copy()
    other.support_vectors_ = _libsvm_csr(vectors) if is_sparse else np.array(vectors, order="C")
    other._dual_coef_, other._intercept_ = coef, model.intercepts
    sign = -1 if model.classes and len(model.sizes) == 2 else 1
    other.dual_coef_, other.intercept_ = sign * coef, sign * model.intercepts
    return other


def _libsvm_csr(X: Any) -> Any:
    parts = (X.data.copy(), X.indices.astype(np.int32), X.indptr.astype(np.int32))
    return sp.csr_matrix(parts, shape=X.shape)


def _fully_stored(values: Any) -> Any:
    """LIBSVM reads the entries as a dense array, so zeros must be stored too."""
    matrix = sp.csr_matrix(np.ones_like(values))
    matrix.data = values.ravel()
    return matrix
