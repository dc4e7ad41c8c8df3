"""A support vector machine as scikit-learn's own."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import get_config

from ..._model.access import kernel_of, model_of
from ..._model.kernel import LIBSVM_KERNELS, kernel_parameters
from ..._model.svm import SvmModel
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
    fill_as_libsvm(other, model, estimator.n_iter_)
    other._gamma, other._sparse = other.gamma, sp.issparse(model.vectors)
    other._effective_probability = bool(model.slopes.size)
    if model.slopes.size:
        other.probability = True
    # scikit-learn turns a binary classifier round, and keeps LIBSVM's signs in private.
    other._dual_coef_, other._intercept_ = other.dual_coef_, other.intercept_
    sign = -1 if model.classes and len(model.sizes) == 2 else 1
    other.dual_coef_, other.intercept_ = sign * other.dual_coef_, sign * other.intercept_
    return other


def fill_as_libsvm(other: Any, model: SvmModel, iterations: Any) -> None:
    """Set the attributes that scikit-learn takes from LIBSVM, with LIBSVM's signs."""
    vectors, is_sparse = model.vectors, sp.issparse(model.vectors)
    other.support_ = model.support.copy()
    other.support_vectors_ = _libsvm_csr(vectors) if is_sparse else np.array(vectors, order="C")
    other.dual_coef_ = _fully_stored(model.coef) if is_sparse else model.coef
    other.intercept_, other.fit_status_ = model.intercepts, int(not model.is_converged)
    # scikit-learn's own fit repeats the count of a machine that has no classes.
    other._n_support = np.array(model.sizes if model.classes else model.sizes[[0, 0]], np.int32)
    other._num_iter = np.array(iterations, ndmin=1).clip(max=2**31 - 1).astype(np.int32)
    other._probA, other._probB = model.slopes.copy(), model.offsets.copy()


def _csr(*arguments: Any, **options: Any) -> Any:
    """From 1.9, scikit-learn has a setting for its type of sparse result."""
    wants_arrays = get_config().get("sparse_interface") == "sparray"
    return (sp.csr_array if wants_arrays else sp.csr_matrix)(*arguments, **options)


def _libsvm_csr(X: Any) -> Any:
    parts = (X.data.copy(), X.indices.astype(np.int32), X.indptr.astype(np.int32))
    return _csr(parts, shape=X.shape)


def _fully_stored(values: Any) -> Any:
    """LIBSVM reads the entries as a dense array, so zeros must be stored too."""
    matrix = _csr(np.ones_like(values))
    matrix.data = values.ravel()
    return matrix
