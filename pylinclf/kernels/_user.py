"""Kernels that run the user's own code."""

import importlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from .._api.parameters import CALLABLE, Rule
from .._data.points import Array, Points, is_number
from ._base import Kernel
from ._binding import Binding

_NAME = Rule("a string", lambda value: isinstance(value, str))


def each_pair(function: Callable[[Any, Any], Any], X: Any, Z: Any) -> Array:
    """The block of a function that takes one pair of points."""

    def split(points: Any) -> list[Any]:
        return (
            [points[[i]] for i in range(points.shape[0])] if sp.issparse(points) else list(points)
        )

    def value(x: Any, z: Any) -> Any:
        result = function(x, z)
        result = np.asarray(result.toarray() if sp.issparse(result) else result)
        if result.size != 1:
            raise ValueError(
                f"This function takes one pair of points and must return one number, not shape "
                f"{result.shape}. Wrap a function of two blocks in kernels.Function."
            )
        return result.item()

    others = split(Z)
    return np.array([[value(x, z) for z in others] for x in split(X)])


class Function(Kernel):
    """A kernel whose values come from a Python function of two blocks of points.

    The function gets float64 rows, dense or sparse as X is, or int64 rows if X is an array of
    signed integers. NaN is passed on, and integers that float64 would round stay integers. If X is
    no table of numbers, such as a list of strings, it gets arrays of X's items.

    Parameters
    ----------
    f : callable
        ``f(X, Z)`` returns the matrix of k(x, z), with a row for each point of X and a column for
        each point of Z. It must be symmetric, and is assumed to be positive semi-definite.

    Examples
    --------
    >>> from pylinclf.kernels import Function
    >>> def shared_letters(X, Z):
    ...     return [[len(set(x) & set(z)) for z in Z] for x in X]
    >>> Function(shared_letters)(["cat", "cart"]).tolist()
    [[3.0, 3.0], [3.0, 4.0]]
    """

    _rules: ClassVar = {"f": CALLABLE}
    f: Callable[..., Any]

    def __init__(self, f: Callable[[Any, Any], Any]) -> None:
        super().__init__(f=f)

    def _is_user_defined(self) -> bool:
        return True

    def _calls_python(self) -> bool:
        return True

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        return binding.call(self.f, left, right)


class Pairwise(Function):
    """A function of one pair of points: what a bare callable is to ``KernelRidge``."""

    params: dict[str, Any]

    def __init__(self, f: Callable[..., Any], params: dict[str, Any]) -> None:
        Kernel.__init__(self, f=f, params=params)

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        return binding.call(partial(each_pair, partial(self.f, **self.params)), left, right)


class Compiled(Kernel):
    """A C function that a Cython module exports. It runs on all threads, without the GIL.

    Only the names are stored, so the module must be importable wherever the kernel is used.

    Parameters
    ----------
    module : str
        The module's import name.
    name : str
        A ``cdef api`` function in it, of the type ``block_kernel`` in
        ``pylinclf/kernels/compiled.pxd``.
    params : sequence of float, default=()
        The kernel's own parameters, which are passed to each call.

    Examples
    --------
    The module is not imported until the kernel is evaluated.

    >>> from pylinclf.kernels import RBF, Compiled
    >>> kernel = Compiled("my_kernels", "cauchy", params=[2.0]) + RBF()
    >>> kernel.get_params()["k0__params"]
    [2.0]
    """

    _rules: ClassVar = {
        "module": _NAME,
        "name": _NAME,
        "params": Rule(
            "a sequence of numbers", lambda x: np.ndim(x) == 1 and all(map(is_number, x))
        ),
    }
    module: str
    name: str
    params: Sequence[float]

    def __init__(self, module: str, name: str, params: Sequence[float] = ()) -> None:
        super().__init__(module=module, name=name, params=params)

    def _is_user_defined(self) -> bool:
        return True

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        exported = getattr(importlib.import_module(self.module), "__pyx_capi__", {})
        if self.name not in exported:
            raise ValueError(
                f"The module {self.module!r} exports no C function {self.name!r}, only "
                f"{list(exported)}. Declare it with `cdef api`."
            )
        params = np.array(self.params, dtype=np.float64)
        return binding.expression.compiled(exported[self.name], left.matrix, right.matrix, params)
