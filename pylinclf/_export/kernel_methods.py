"""The kernel methods that scikit-learn has too, as its own."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import kernels
from .._estimator.export import counterpart, public_name, stock
from .._kernel_methods.nystroem import Nystroem
from .._kernel_methods.pca import KernelPCA
from .._kernel_methods.ridge import KernelRidge
from .._svm.record import standard_kernel

_NAMES_BEYOND_LIBSVM = {kernels.Laplacian: "laplacian", kernels.ExpChiSquare: "chi2"}


def _kernel_parameters(model: Any) -> dict[str, Any]:
    kernel = model.kernel_
    if name := _NAMES_BEYOND_LIBSVM.get(type(kernel)):
        return {"kernel": name, "gamma": float(kernel.gamma)}
    if kernel == kernels.Linear().normalized():
        return {"kernel": "cosine"}
    if isinstance(kernel, str) or (parameters := standard_kernel(kernel)) is None:
        raise ValueError(
            f"A {public_name(model)} with the kernel {kernel!r} cannot be exported. It needs one "
            "that scikit-learn computes by name; otherwise save the model with pickle."
        )
    return parameters


def _with_kernel(other: Any, model: Any, rows: str) -> Any:
    """``rows`` names the attribute that holds training rows."""
    other.set_params(**_kernel_parameters(model))
    if other.kernel == "chi2" and sp.issparse(getattr(other, rows)):  # it takes no sparse rows
        setattr(other, rows, getattr(other, rows).toarray())
    return other


def _nystroem(model: Nystroem) -> Any:
    fitted = "components_ component_indices_ normalization_ _n_features_out"
    kind = stock("kernel_approximation", "Nystroem")
    other = counterpart(model, kind, "n_components random_state", fitted)
    return _with_kernel(other, model, "components_")


def _kernel_pca(model: KernelPCA) -> Any:
    other = counterpart(
        model,
        stock("decomposition", "KernelPCA"),
        "alpha fit_inverse_transform n_components remove_zero_eig",
        "X_fit_ X_transformed_fit_ dual_coef_ eigenvalues_ eigenvectors_",
    )
    other.gamma_ = _with_kernel(other, model, "X_fit_").gamma
    centerer = other._centerer = stock("preprocessing", "KernelCenterer")()
    centerer.set_output(transform="default")
    centerer.K_fit_rows_, centerer.K_fit_all_ = model._means.copy(), model._means.mean()
    centerer.n_features_in_ = len(model._means)
    return other


def _kernel_ridge(model: KernelRidge) -> Any:
    if np.any(model.intercept_):
        raise ValueError(
            "scikit-learn's KernelRidge has no intercept. To export, fit with fit_intercept=False."
        )
    other = counterpart(model, stock("kernel_ridge", "KernelRidge"), "alpha", "X_fit_ dual_coef_")
    if (weights := model._linear_coef) is not None:  # the sum over rows could cancel
        other.X_fit_ = weights.copy()
        other.dual_coef_ = np.eye(len(weights)) if other.dual_coef_.ndim > 1 else np.ones(1)
    return _with_kernel(other, model, "X_fit_")


CONVERTERS: dict[type, Callable[[Any], Any]] = {
    Nystroem: _nystroem,
    KernelPCA: _kernel_pca,
    KernelRidge: _kernel_ridge,
}
