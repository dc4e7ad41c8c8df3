"""Replacing each of our objects in a model, however deep it lies.

Meta-estimators keep their parts in lists, tuples and helper objects of many kinds. pickle can walk
them all, so the model is copied through it, and our objects are swapped on the way.
"""

import io
import pickle
from types import FunctionType
from typing import Any, NoReturn

from sklearn import clone
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..._api.saving import Saved
from ..._model.access import public_name
from ..parts import exported_part, is_search, is_table_encoder, library_of
from .counterpart import COUNTERPARTS, stock
from .encoder import encoder_to_sklearn
from .kernel_methods import kernel_method_to_sklearn
from .linear import linear_with_parameters
from .svm import svm_with_parameters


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
    estimators = [part for part in splitter.parts.values() if isinstance(part, BaseEstimator)]
    if estimators and all(map(_is_template, estimators)):
        check_is_fitted(model)
    return _Joiner(stream, _converted(splitter.parts)).load()


class _Splitter(pickle.Pickler):
    """Sets aside our objects, searches, and functions and classes, which may not pickle."""

    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream, pickle.HIGHEST_PROTOCOL)
        self.parts: dict[int, Any] = {}

    def persistent_id(self, value: Any) -> int | None:
        if not (isinstance(value, (Saved, FunctionType, type)) or is_search(value)):
            return None
        self.parts[id(value)] = value
        return id(value)


class _Joiner(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO, parts: dict[int, Any]) -> None:
        super().__init__(stream)
        self.parts = parts

    def persistent_load(self, key: int) -> Any:
        return self.parts[key]


def _is_template(part: Any) -> bool:
    """A meta-estimator keeps the unfitted estimator that its fitted ones were cloned from."""
    if is_search(part) and not isinstance(part, Saved):
        return not hasattr(part, "cv_results_")
    return isinstance(part, BaseEstimator) and not part.__sklearn_is_fitted__()


def _converted(parts: dict[int, Any]) -> dict[int, Any]:
    exports = {key: _counterpart(part) for key, part in parts.items() if not _is_template(part)}
    pairs = [(parts[key], export) for key, export in exports.items()]
    return exports | {key: _unfitted(parts[key], pairs) for key in parts.keys() - exports.keys()}


def _unfitted(template: Any, pairs: list[tuple[Any, Any]]) -> Any:
    """A template's counterpart. ``pairs`` holds each fitted part with its export."""
    if hasattr(template, "to_sklearn") and not is_search(template):
        has_kernel = hasattr(template, "kernel")
        return (svm_with_parameters if has_kernel else linear_with_parameters)(template)
    # What a search or a transformer becomes depends on the data.
    clones = [pair for pair in pairs if type(pair[0]) is type(template)]
    if not clones:
        raise ValueError(
            f"The model holds an unfitted {type(template).__name__}, and none that was fitted from "
            "it. If it is not used, take it out, and refit."
        )
    return clone(max(clones, key=lambda pair: repr(pair[0]) == repr(template))[1])


def _counterpart(part: Any) -> Any:
    if isinstance(part, (FunctionType, type)):
        if library_of(part) != "pylinclf":
            return part
        return stock("metrics", part.__name__) or _refuse(part.__name__)
    if (best := exported_part(part)) is not part:
        return to_sklearn(best)
    if hasattr(part, "to_sklearn"):
        return part.to_sklearn()
    if is_table_encoder(part):
        return encoder_to_sklearn(part)
    if public_name(part) in COUNTERPARTS:
        return kernel_method_to_sklearn(part)
    _refuse(type(part).__name__)


def _refuse(name: str) -> NoReturn:
    raise ValueError(
        f"The model holds pylinclf's {name}, and scikit-learn has nothing like it. Use another, or "
        "save the model with pickle and install pylinclf where it is to run."
    )
