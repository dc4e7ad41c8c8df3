"""scikit-learn's class for each of ours, with the parameters and attributes that they share."""

import copy
import functools
import importlib
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import TransformerMixin

from ..._data.points import is_number
from ..._model.access import public_name

_LINEAR = "fit_intercept random_state"
_LASSO = f"{_LINEAR} alpha copy_X positive selection warm_start"
_SVM = "shrinking tol verbose"
_PAIRWISE = f"{_SVM} break_ties class_weight decision_function_shape random_state"
# Each class's package, and the parameters that mean the same in both libraries, in every release.
COUNTERPARTS: dict[str | None, tuple[str, str]] = {
    "ElasticNet": ("linear_model", f"{_LASSO} l1_ratio"),
    "KernelPCA": ("decomposition", "alpha fit_inverse_transform n_components remove_zero_eig"),
    "KernelRidge": ("kernel_ridge", "alpha"),
    "Lasso": ("linear_model", _LASSO),
    "LinearRegression": ("linear_model", "copy_X fit_intercept positive"),
    "LinearSVC": ("svm", f"{_LINEAR} C class_weight intercept_scaling loss penalty verbose"),
    "LinearSVR": ("svm", f"{_LINEAR} C epsilon intercept_scaling loss verbose"),
    "LogisticRegression": ("linear_model", f"{_LINEAR} class_weight verbose warm_start"),
    "NuSVC": ("svm", f"{_PAIRWISE} nu"),
    "NuSVR": ("svm", f"{_SVM} C nu"),
    "Nystroem": ("kernel_approximation", "n_components random_state"),
    "OneClassSVM": ("svm", f"{_SVM} nu"),
    "Perceptron": (
        "linear_model",
        f"{_LINEAR} class_weight eta0 n_iter_no_change shuffle tol verbose warm_start",
    ),
    "Ridge": ("linear_model", f"{_LINEAR} alpha copy_X positive"),
    "RidgeClassifier": ("linear_model", f"{_LINEAR} alpha class_weight copy_X positive"),
    "SVC": ("svm", f"{_PAIRWISE} C"),
    "SVR": ("svm", f"{_SVM} C epsilon"),
}
_ATTRIBUTES = (
    "X_fit_ X_transformed_fit_ class_weight_ classes_ component_indices_ components_ dual_coef_ "
    "dual_gap_ eigenvalues_ eigenvectors_ feature_names_in_ fit_status_ n_features_in_ n_iter_ "
    "normalization_ offset_ rank_ shape_fit_ singular_ t_"
)


@functools.cache
def stock(package: str, name: str) -> Any:
    """scikit-learn's own class or function, or None. Every export gets them here.

    A patch such as sklearnex's rebinds public names, so this looks where the name was defined.
    """
    path = importlib.import_module(f"sklearn.{package}").__name__
    for own, module in sys.modules.copy().items():
        if own == path or own.startswith(f"{path}."):
            value = vars(module).get(name)
            for candidate in getattr(value, "__mro__", [value]):
                if getattr(candidate, "__module__", None) == own and candidate.__name__ == name:
                    return candidate
    return None


def _like(default: Any, value: Any) -> Any:
    """scikit-learn is stricter about types: it refuses 1 for True, and 5.0 for 5."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, (list, tuple)):
        return np.array(value, dtype=np.float64)
    if isinstance(default, int) and is_number(value) and value == int(value):
        return type(default)(value)
    return copy.deepcopy(value)


def counterpart(estimator: Any) -> Any:
    """It has copies of the shared parameters, and of those shared attributes that are set."""
    name = public_name(estimator)
    package, parameters = COUNTERPARTS[name]
    other = stock(package, name)()
    for key in parameters.split():
        setattr(other, key, _like(getattr(other, key), getattr(estimator, key)))
    fill_shared(other, estimator)
    return with_output_of(estimator, other)


def fill_shared(other: Any, estimator: Any, dtype: Any = np.float64) -> None:
    """Copy the fitted attributes that mean the same in both libraries, the floats as ``dtype``."""
    for key in _ATTRIBUTES.split():
        # In scikit-learn 1.6, RidgeClassifier derives classes_ from its binarizer.
        if hasattr(estimator, key) and not isinstance(getattr(type(other), key, None), property):
            value = getattr(estimator, key)
            is_float = getattr(value, "dtype", None) == np.float64
            setattr(other, key, value.astype(dtype) if is_float else copy.deepcopy(value))


def with_output_of(estimator: Any, other: Any) -> Any:
    """Copy the choice of ``set_output``, but not to parts, which would renumber their columns."""
    if setting := getattr(estimator, "_sklearn_output_config", None):
        TransformerMixin.set_output(other, **setting)
    return other
