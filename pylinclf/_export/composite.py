"""Replacing each of our objects in a model, however deep it lies.

Meta-estimators keep their parts in lists, tuples and helper objects of many kinds. pickle can walk
them all, so the model is copied through it, and our objects are swapped on the way.
"""

import io
import pickle
from types import FunctionType
from typing import Any

from sklearn import clone
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from .._estimator.saving import Saved
from ..preprocessing import TableEncoder
from .encoder import encoder_to_sklearn
from .kernel_methods import CONVERTERS


def to_sklearn(model: Any) -> Any:
    """Convert a fitted model, pipeline or search, for use where pylinclf is not installed.

    Each of our estimators in it becomes scikit-learn's class of the same name, the table encoder
    becomes a ``ColumnTransformer``, and a search becomes its best model. The rest is copied.

    Parameters
    ----------
    model : estimator
        Fitted. It is left as it was.

    Returns
    -------
    estimator
        Fitted, with the same predictions, and with nothing of pylinclf in it.

    Raises
    ------
    ValueError
        If scikit-learn has nothing like one of its parts, such as a composed kernel.

    Examples
    --------
    >>> from sklearn.pipeline import make_pipeline
    >>> from pylinclf import SVC, to_sklearn
    >>> from pylinclf.preprocessing import make_table_encoder
    >>> rows = [[23, "cook"], [51, "pilot"], [30, "cook"], [38, "pilot"]]
    >>> model = make_pipeline(make_table_encoder(), SVC()).fit(rows, [0, 1, 0, 1])
    >>> exported = to_sklearn(model)
    >>> [type(step).__name__ for step in exported], exported.predict([[45, "pilot"]]).tolist()
    (['ColumnTransformer', 'SVC'], [1])
    """
    if isinstance(model, type) or not hasattr(model, "fit"):
        raise TypeError(f"to_sklearn needs a fitted estimator, not a {type(model).__name__}.")
    stream = io.BytesIO()
    splitter = _Splitter(stream)
    splitter.dump(model)
    stream.seek(0)
    return _Joiner(stream, _converted(splitter.parts)).load()


class _Splitter(pickle.Pickler):
    """Sets aside our objects, and functions and classes, which may be local and so not pickle."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.parts: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, BaseEstimator) and "cv_results_" in vars(value):
            if "best_estimator_" in vars(value):
                return (value.best_estimator_,)  # which is pickled in its turn
            if not getattr(value, "refit", True):
                raise NotFittedError(
                    f"This {type(value).__name__} was fitted with refit=False, so it has no best "
                    "model to export."
                )
        if isinstance(value, (Saved, FunctionType, type)):
            self.parts[id(value)] = value
            return id(value)
        return None


class _Joiner(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, parts: dict[int, Any]) -> None:
        super().__init__(stream)
        self.parts = parts

    def persistent_load(self, key: Any) -> Any:
        return key[0] if isinstance(key, tuple) else self.parts[key]


def _is_template(part: Any) -> bool:
    """A meta-estimator keeps the unfitted estimator that its fitted ones were cloned from."""
    return isinstance(part, BaseEstimator) and not part.__sklearn_is_fitted__()


def _converted(parts: dict[int, Any]) -> dict[int, Any]:
    fitted = {key: part for key, part in parts.items() if not _is_template(part)}
    origins = {key: _fitted_clone(parts[key], fitted) for key in parts.keys() - fitted.keys()}
    exports = {key: _counterpart(part) for key, part in fitted.items()}
    return exports | {key: clone(exports[origin]) for key, origin in origins.items()}


def _fitted_clone(template: Any, fitted: dict[int, Any]) -> int:
    """The key of a model that was fitted from the template, whose export gives it parameters."""
    kind = getattr(template, "_kind", type(template))  # a search is replaced by its best model
    clones = [key for key, part in fitted.items() if type(part) is kind]
    if not clones:
        raise NotFittedError(f"This {type(template).__name__} is not fitted. Call fit first.")
    return max(clones, key=lambda key: repr(fitted[key]) == repr(template))


def _counterpart(part: Any) -> Any:
    if not isinstance(part, Saved):
        if (part.__module__ or "").partition(".")[0] != "pylinclf":
            return part
        name = part.__name__
    elif hasattr(part, "to_sklearn"):
        return part.to_sklearn()
    elif isinstance(part, TableEncoder):
        return encoder_to_sklearn(part)
    else:
        for kind, convert in CONVERTERS.items():
            if isinstance(part, kind):
                return convert(part)
        name = type(part).__name__
    raise ValueError(
        f"The model holds pylinclf's {name}, and scikit-learn has nothing like it. Use another, or "
        "save the model with pickle and install pylinclf where it is to run."
    )
