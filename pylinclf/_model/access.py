"""The one way from an estimator to its records, and back, for files and exports."""

from typing import Any

from sklearn.exceptions import NotFittedError


def require_fitted(estimator: Any) -> None:
    if not estimator.__sklearn_is_fitted__():
        raise NotFittedError(f"This {type(estimator).__name__} is not fitted yet. Call fit first.")


def model_of(estimator: Any) -> Any:
    """What the fitted attributes say, as a record of this folder. It may share their arrays."""
    require_fitted(estimator)
    return estimator._model()


def with_model(estimator: Any, model: Any) -> Any:
    """Make a new estimator the owner of a model that was trained elsewhere, and return it."""
    estimator._first_index = model.first_index
    estimator._is_first_index_known = model.is_first_index_known
    estimator._restore(model)
    return estimator


def kernel_of(estimator: Any) -> Any:
    """The fitted kernel, or before a fit the one that the parameters ask for."""
    return estimator.kernel_ if estimator.__sklearn_is_fitted__() else estimator._chosen_kernel()


def objective_of(estimator: Any) -> Any:
    """The loss and penalty that a linear estimator's parameters ask for."""
    return estimator._objective()


def public_name(estimator: Any) -> str | None:
    """The name of one of our estimators' class, also for a user's subclass of it."""
    kinds = type(estimator).__mro__
    return next((kind.__name__ for kind in kinds if kind.__module__ == "pylinclf"), None)
