"""A support vector machine as scikit-learn's own."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._estimator.export import counterpart, public_name, stock
from .record import SvmRecord, standard_kernel

_SHARED = (
    "C break_ties class_weight decision_function_shape epsilon nu random_state shrinking tol "
    "verbose"
)
_COPIED = "class_weight_ fit_status_ intercept_ offset_ shape_fit_"


def svm_with_parameters(model: Any) -> Any:
    """scikit-learn's class with the model's parameters. The model need not be fitted."""
    name, is_fitted = public_name(model), model.__sklearn_is_fitted__()
    kernel = model.kernel_ if is_fitted else model._chosen_kernel()
    if (named := standard_kernel(kernel)) is None:
        raise ValueError(
            f"scikit-learn's {name} has no kernel like {kernel!r}. to_sklearn() needs a linear, "
            "polynomial, RBF, sigmoid or precomputed one; otherwise save the model with pickle."
        )
    kind = stock("svm", name)
    shared = " ".join(kind().get_params().keys() & _SHARED.split())
    other = counterpart(model, kind, shared, _COPIED).set_params(**named)
    if np.isfinite(model.cache_size):
        other.cache_size = float(model.cache_size)
    if not is_fitted and hasattr(model, "predict_proba"):
        other.probability = True
    return other


def svm_to_sklearn(model: Any) -> Any:
    other, record = svm_with_parameters(model), SvmRecord.of(model)
    other._gamma, other._sparse = other.gamma, sp.issparse(record.vectors)
    other.support_, other._intercept_ = record.support, record.intercepts
    # scikit-learn's own fit repeats the count of a machine that has no classes.
    other._n_support = record.sizes if hasattr(model, "classes_") else record.sizes[[0, 0]]
    other._n_support = other._n_support.astype(np.int32)
    other._num_iter = np.array(model.n_iter_, ndmin=1)
    other._probA, other._probB = record.slopes, record.offsets
    other._effective_probability = bool(record.slopes.size)
    if record.slopes.size:
        other.probability = True
    if other._sparse:
        other.support_vectors_ = _libsvm_csr(record.vectors)
        other._dual_coef_ = _fully_stored(record.coef)
    else:
        other.support_vectors_ = np.ascontiguousarray(record.vectors)
        other._dual_coef_ = record.coef
    other.dual_coef_ = model._sign() * other._dual_coef_
    return other


def _libsvm_csr(X: Any) -> Any:
    parts = (X.data, X.indices.astype(np.int32), X.indptr.astype(np.int32))
    return sp.csr_matrix(parts, shape=X.shape)


def _fully_stored(values: Any) -> Any:
    """LIBSVM reads the entries as a dense array, so zeros must be stored too."""
    matrix = sp.csr_matrix(np.ones_like(values))
    matrix.data = values.ravel()
    return matrix
