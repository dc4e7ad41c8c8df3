"""The kernel methods that scikit-learn has too, as its own."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..._model.access import model_of
from ..._model.kernel import kernel_parameters
from .counterpart import counterpart, stock


def kernel_method_to_sklearn(estimator: Any) -> Any:
    model, other = model_of(estimator), counterpart(estimator)
    name = type(other).__name__
    if other.set_params(**kernel_parameters(model.kernel)).kernel in (None, "precomputed"):
        raise ValueError(
            f"A {name} with the kernel {model.kernel!r} cannot be exported. It needs one that "
            "scikit-learn computes by name; otherwise save the model with pickle."
        )
    if other.kernel == "chi2" and sp.issparse(model.vectors):  # it takes no sparse rows
        setattr(other, "components_" if name == "Nystroem" else "X_fit_", model.vectors.toarray())
    if name == "Nystroem":
        other._n_features_out = len(model.coef)
    elif name == "KernelPCA":
        other.gamma_, other._centerer = other.gamma, centerer_of(model.means)
    elif model.intercepts.any():
        raise ValueError(
            "scikit-learn's KernelRidge has no intercept. To export, fit with fit_intercept=False."
        )
    elif model.linear_coef is not None:  # the sum over rows could cancel
        other.X_fit_ = model.linear_coef.copy()
        other.dual_coef_ = np.eye(len(model.coef)) if other.dual_coef_.ndim > 1 else np.ones(1)
    return other


def centerer_of(means: Any) -> Any:
    centerer = stock("preprocessing", "KernelCenterer")().set_output(transform="default")
    centerer.K_fit_rows_, centerer.K_fit_all_ = means.copy(), means.mean()
    centerer.n_features_in_ = len(means)
    return centerer
