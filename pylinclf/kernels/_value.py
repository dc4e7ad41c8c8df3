"""An object that is no more than its parameters: it compares, copies and prints by them."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from .._api.parameters import Rule, check_parameters
from .._api.saving import Saved


def _defaults(kind: type) -> dict[str, Any]:
    return {name: each.default for name, each in inspect.signature(kind).parameters.items()}


def _same(a: Any, b: Any) -> bool:
    if isinstance(a, np.ndarray) or isinstance(b, np.ndarray):
        return np.array_equal(a, b)
    return bool(a is b or a == b)


def describe(value: Any) -> str:
    if isinstance(value, (np.ndarray, np.generic)) and value.size <= 100:
        return repr(value.tolist())
    return str(getattr(value, "__name__", repr(value)))


class Value(Saved):
    """Its attributes are its parameters, and nothing else."""

    _rules: ClassVar[Mapping[str, Rule]] = {}

    def __init__(self, **params: Any) -> None:
        vars(self).update(params)
        self._check()

    def _check(self) -> None:
        check_parameters(self, self._rules)

    def _with(self, **params: Any) -> Self:
        """A shallow copy with these parameters changed."""
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **params)
        return changed

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters, as a dict by name.

        Parameters
        ----------
        deep : bool, default=True
            Whether to add those of the kernels inside this one, as ``part__name``.
        """
        params = dict(vars(self))
        for name, part in vars(self).items():
            if deep and isinstance(part, Value):
                params.update({f"{name}__{key}": each for key, each in part.get_params().items()})
        return params

    def set_params(self, **params: Any) -> Self:
        """Set parameters in place, and return the kernel. If one is invalid, none is changed.

        Parameters
        ----------
        **params : object
            The new values, under the names that ``get_params`` gives.
        """
        changed = self._with()
        nested: dict[str, dict[str, Any]] = {}
        for key, value in params.items():
            name, _, rest = key.partition("__")
            owner = params.get(name, vars(self).get(name))
            if name not in vars(self) or (rest and not isinstance(owner, Value)):
                raise ValueError(
                    f"Invalid parameter {key!r} for {self!r}. "
                    f"Valid parameters are {list(self.get_params())}."
                )
            if rest:
                nested.setdefault(name, {})[rest] = value
            else:
                setattr(changed, name, value)
        # A part may be shared with other expressions, so it is replaced and not changed.
        for name, inner in nested.items():
            setattr(changed, name, getattr(changed, name)._with().set_params(**inner))
        changed._check()
        vars(self).update(vars(changed))
        return self

    def __sklearn_clone__(self) -> Self:
        def duplicate(value: Any) -> Any:
            if isinstance(value, Value):
                return value.__sklearn_clone__()
            return copy.deepcopy(value) if isinstance(value, (list, dict, np.ndarray)) else value

        return self._with(**{name: duplicate(value) for name, value in vars(self).items()})

    def __eq__(self, other: object) -> bool:
        return (
            type(other) is type(self)
            and vars(self).keys() == vars(other).keys()
            and all(_same(value, vars(other)[name]) for name, value in vars(self).items())
        )

    def __hash__(self) -> int:
        return hash(type(self))  # the parameters can change

    def __repr__(self) -> str:
        arguments = [
            describe(value) if default is inspect.Parameter.empty else f"{name}={describe(value)}"
            for name, default in _defaults(type(self)).items()
            if not _same(value := vars(self)[name], default)
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"
