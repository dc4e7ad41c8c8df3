"""In place of KernelRidge's and KernelPCA's work. ``self`` is scikit-learn's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import _fit_context
from sklearn.utils._set_output import _wrap_method_output
from sklearn.utils.validation import check_is_fitted, validate_data

from .._data.points import Array, as_table
from .._estimator.base import require_finite
from .._estimator.kernel import named_kernel
from .._export.sklearn.counterpart import fill_shared
from .._export.sklearn.kernel_methods import centerer_of
from .._kernel_methods.pca import KernelPCA
from .._kernel_methods.ridge import KernelRidge
from .._kernel_methods.rows import in_row_order
from .._model.access import model_of
from .._model.report import Report
from .substitute import decline_if
from .twins import (
    DIRECT_TOL,
    require_converged,
    require_numpy,
    require_size,
    require_stock,
    twin_of,
    work,
)

# The kernels that we have, and that are positive semi-definite.
_KERNELS = ("linear", "poly", "polynomial", "rbf", "laplacian", "chi2", "cosine")
# Beside the largest eigenvalue, one under this is zero or not by each library's own rule.
_DOUBTFUL_EIGENVALUE = 1e-6
_MOST_OUTPUTS = 32  # beyond these, a stored K and one matrix product beat our fused sums


class _Quiet:
    def _conclude(self, outcomes: Sequence[Report], *, has_dual: bool = True) -> None:
        """Where our class would warn, the call is declined."""
        require_converged(outcomes)
        self.report_ = None


class _QuietRidge(_Quiet, KernelRidge):  # type: ignore[misc]
    pass


class _QuietPCA(_Quiet, KernelPCA):  # type: ignore[misc]
    pass


def _kernel_parameters(self: Any, X: Any, gamma: float | None) -> dict[str, Any]:
    require_numpy(X)
    require_stock(self, "_get_kernel")
    name, is_polynomial = self.kernel, self.kernel in ("poly", "polynomial")
    decline_if(callable(name) or name == "precomputed", "it has the kernel's values")
    is_indefinite = name not in _KERNELS or (is_polynomial and (self.coef0 < 0 or self.degree % 1))
    decline_if(is_indefinite, "the kernel may be indefinite")
    decline_if(name == "chi2" and (sp.issparse(X) or gamma is None), "it has its own rule for chi2")
    return {"kernel": name, "gamma": gamma, "degree": int(self.degree), "coef0": self.coef0}


def _kernel_type(*tables: Any) -> Any:
    return np.float32 if all(each.dtype == np.float32 for each in tables) else np.float64


@_fit_context(prefer_skip_nested_validation=True)  # type: ignore[untyped-decorator]
def fit_ridge(self: Any, X: Any, y: Any, sample_weight: Any = None) -> Any:
    require_size(X, values=10_000, rows=200)
    twin = twin_of(
        _QuietRidge, DIRECT_TOL, alpha=self.alpha, **_kernel_parameters(self, X, self.gamma)
    )
    decline_if(not np.all(self.alpha), "with alpha=0, its solver chooses among equally good models")
    X, y = validate_data(
        self, X, y, accept_sparse=("csr", "csc"), multi_output=True, y_numeric=True
    )
    has_one_alpha = np.ptp(self.alpha) == 0
    dtype = np.result_type(_kernel_type(X), *[y.dtype] * has_one_alpha.item())
    del twin.fit(X, y, sample_weight).n_iter_, twin.X_fit_
    fill_shared(self, twin, dtype)
    self.X_fit_ = X
    return self


@_fit_context(prefer_skip_nested_validation=True)  # type: ignore[untyped-decorator]
def fit_pca(self: Any, X: Any, y: Any = None) -> Any:
    require_stock(self, "_fit_transform_in_place")
    parameters, count = _kernel_parameters(self, X, self.gamma), self.n_components
    X = validate_data(self, X, accept_sparse="csr", copy=self.copy_X)
    decline_if(count is None or 2 * count > X.shape[0], "it is faster for so many components")
    decline_if(self.max_iter is not None, "max_iter is lowered, to stop early")
    twin, dtype = twin_of(_QuietPCA, n_components=count, **parameters).fit(X), _kernel_type(X)
    values, means = twin.eigenvalues_, model_of(twin).means
    decline_if(values[-1] <= _DOUBTFUL_EIGENVALUE * values[0], "an eigenvalue is about zero")
    del twin.n_iter_, twin.X_fit_
    fill_shared(self, twin, dtype)
    self.gamma_ = 1 / X.shape[1] if self.gamma is None else self.gamma
    self.X_fit_, self._centerer = X, centerer_of(means.astype(dtype))
    if self.fit_inverse_transform:
        self._fit_inverse_transform(self.eigenvectors_ * np.sqrt(self.eigenvalues_), X)
    return self


def predict(self: Any, X: Any) -> Array:
    check_is_fitted(self)
    coef = self.dual_coef_
    sums, dtype = _sums(self, X, self.gamma, coef.reshape(len(coef), -1))
    return sums.reshape(-1, *coef.shape[1:]).astype(np.result_type(dtype, coef), copy=False)


def _components(self: Any, X: Any) -> Array:
    """Centring the kernel values centres the projection's columns, and shifts the sums."""
    check_is_fitted(self)
    values, centerer = self.eigenvalues_.astype(np.float64), self._centerer
    projection = self.eigenvectors_ / np.sqrt(np.where(values, values, np.inf))
    shifts = (centerer.K_fit_rows_.astype(np.float64) - centerer.K_fit_all_) @ projection
    sums, dtype = _sums(self, X, self.gamma_, projection - projection.mean(axis=0))
    return np.asarray(sums - shifts, np.result_type(dtype, self.eigenvectors_))


transform = _wrap_method_output(_components, "transform")  # which obeys set_output


def _sums(self: Any, X: Any, gamma: float | None, coef: Array) -> tuple[Array, Any]:
    """K(X, X_fit_) @ coef, without forming K; and the type that their K would have."""
    parameters = _kernel_parameters(self, X, gamma)
    decline_if(not 0 < coef.shape[1] <= _MOST_OUTPUTS, "it is faster for so many outputs")
    if parameters["gamma"] is None:
        parameters["gamma"] = 1 / self.X_fit_.shape[1]
    kernel: Any = named_kernel(parameters.pop("kernel"), **parameters)
    X = validate_data(self, X, accept_sparse=("csr", "csc"), reset=False, ensure_all_finite=False)
    threads = work()
    new, kept = (in_row_order(as_table(each, threads), kernel) for each in (X, self.X_fit_))
    expression = kernel._bind(new, kept, threads)
    sums = expression.product(np.arange(len(coef)), np.array(coef, np.float64, order="C"), threads)
    return require_finite(sums), _kernel_type(X, self.X_fit_)
