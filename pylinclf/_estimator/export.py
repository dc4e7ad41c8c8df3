"""Our fitted models as scikit-learn's own, for tools and servers that know only those."""

import copy
import functools
import importlib
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._data.points import is_number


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


def public_name(model: Any) -> str:
    """The name of our class, also for a user's subclass of it."""
    return next(kind.__name__ for kind in type(model).__mro__ if kind.__module__ == "pylinclf")


def counterpart(model: Any, kind: type, parameters: str, attributes: str) -> Any:
    """Make an instance of ``kind``, and copy some of the model's values to it.

    ``parameters`` and ``attributes`` list their names, separated by spaces.
    """
    other = kind()
    for name in parameters.split():
        setattr(other, name, _like(getattr(other, name), getattr(model, name)))
    for name in f"{attributes} classes_ n_iter_ n_features_in_ feature_names_in_".split():
        # In scikit-learn 1.6, RidgeClassifier derives classes_ from its binarizer.
        if hasattr(model, name) and not isinstance(getattr(kind, name, None), property):
            setattr(other, name, copy.deepcopy(getattr(model, name)))
    setting = getattr(model, "_sklearn_output_config", None)
    return other.set_output(**setting) if setting else other
