"""Notice when a user edits the arrays that a linear kernel's private coefficients came from.

With the linear kernel, a model also keeps w = sum_i dual_coef_i x_i. That predicts faster than the
sum over training rows, and without its cancellation. But the public attributes are the model, so w
may be used only while they are as the fit left them.

An array cannot change before someone has read or assigned its attribute. Its checksum is therefore
taken at the first access and compared at each prediction, and a model that nobody inspects pays
nothing.
"""

import zlib
from typing import Any, Self, overload

import numpy as np
import scipy.sparse as sp


def _checksum(value: Any) -> int:
    if sp.issparse(value):
        value = value.tocsr()
        parts = [value.data, value.indices, value.indptr]
    else:
        value = np.asarray(value, dtype=np.float64)
        parts = [value]
    total = zlib.crc32(np.array(value.shape, dtype=np.int64).data)
    for part in parts:
        total = zlib.crc32(part.ravel().data, total)
    return total


class Watched:
    """A descriptor for a fitted array that ``LinearCoef`` depends on. Access takes its checksum.

    The value is stored under its own name, so code that only reads it can use ``vars(model)`` and
    avoid the checksum.
    """

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def _start_watch(self, state: dict[str, Any]) -> None:
        if state.get("_linear_coef") is None or self.name not in state:
            return
        # Changed in place, since a shallow copy of the model shares it along with the arrays.
        if self.name not in (checksums := state["_checksums"]):
            checksums.setdefault(self.name, _checksum(state[self.name]))

    def __get__(self, model: object, owner: type | None = None) -> Any:
        if model is None:
            return self
        if self.name not in (state := vars(model)):
            raise AttributeError(f"{type(model).__name__!r} object has no attribute {self.name!r}")
        self._start_watch(state)
        return state[self.name]

    def __set__(self, model: object, value: Any) -> None:
        self._start_watch(vars(model))
        vars(model)[self.name] = value

    def __delete__(self, model: object) -> None:
        self.__get__(model)
        del vars(model)[self.name]


class LinearCoef:
    """The descriptor of ``_linear_coef``, which reads as None while a ``Watched`` array differs.

    Assign it after those arrays, and keep no other reference to them, or an edit could go unseen.
    Each read computes the checksums again, so read it once in a call.
    """

    @overload
    def __get__(self, model: None, owner: type | None = None) -> Self: ...
    @overload
    def __get__(self, model: object, owner: type | None = None) -> Any: ...
    def __get__(self, model: object, owner: type | None = None) -> Any:
        if model is None:
            return self
        state = vars(model)
        if state.get("_linear_coef") is None:
            return None
        checksums = state["_checksums"].copy()
        is_current = all(
            name in state and _checksum(state[name]) == checksums[name] for name in checksums
        )
        return state["_linear_coef"] if is_current else None

    def __set__(self, model: object, linear_coef: Any) -> None:
        vars(model).update(_linear_coef=linear_coef, _checksums={})
