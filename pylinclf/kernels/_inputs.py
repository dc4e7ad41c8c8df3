"""Kernels that transform or select their input. Python does that once, before C++ evaluates."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from .. import _core
from .._api.parameters import CALLABLE, Rule
from .._data.points import Array, Points, as_points
from .._data.selection import positions_of
from .._data.sparse import canonical_csr
from .._data.variance import Variance, entry_variance
from ._algebra import Derived
from ._base import Kernel
from ._binding import Binding, for_both


class ScaledBy(Derived):
    _method = "scaled_by"
    _rules: ClassVar = {"f": CALLABLE}
    f: Callable[[Any], Any]

    def __init__(self, kernel: Kernel, f: Callable[[Any], Any]) -> None:
        super().__init__(kernel=kernel, f=f)

    def _calls_python(self) -> bool:
        return True

    def _factors(self, points: Points) -> Array:
        factors = np.asarray(self.f(points.exact(np.arange(len(points)))), dtype=np.float64)
        if factors.shape not in ((len(points),), (len(points), 1)):
            raise ValueError(
                f"scaled_by's function was given {len(points)} rows and must return a number for "
                f"each; it returned shape {factors.shape}."
            )
        return factors.ravel()

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        child = self.kernel._add_to(binding, left, right)
        return binding.expression.scaled(child, *for_both(self._factors, left, right))


class Reshaped(Derived):
    """A kernel that is evaluated on transformed points, which ``_prepare`` makes."""

    def _prepare(self, points: Points, work: _core.Execution) -> Points:
        raise NotImplementedError

    def _resolve(
        self,
        points: Points,
        weights: Array | None,
        work: _core.Execution,
        variance_of: Variance = entry_variance,
    ) -> Self:
        if self.kernel._depends_on_data():
            points = self._prepare(points, work)
        return super()._resolve(points, weights, work, variance_of)

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        prepared = for_both(lambda points: self._prepare(points, binding.work), left, right)
        return self.kernel._add_to(binding, *prepared)


class Warped(Reshaped):
    _method = "warped"
    _rules: ClassVar = {"phi": CALLABLE}
    phi: Callable[[Any], Any]

    def __init__(self, kernel: Kernel, phi: Callable[[Any], Any]) -> None:
        super().__init__(kernel=kernel, phi=phi)

    def _calls_python(self) -> bool:
        return True

    def _prepare(self, points: Points, work: _core.Execution) -> Points:
        result = self.phi(points.exact(np.arange(len(points))))
        warped = as_points(result, work, self.kernel._takes_objects(), "phi(X)")
        if len(warped) != len(points):
            raise ValueError(
                f"warped's function was given {len(points)} rows, but returned {len(warped)}."
            )
        return warped


def _is_selection(columns: Any) -> bool:
    if isinstance(columns, slice):
        return True
    items = np.atleast_1d(np.asarray(columns, dtype=object))
    kinds = (str, int, np.integer, np.bool_)
    return items.ndim == 1 and items.size > 0 and all(isinstance(item, kinds) for item in items)


class OnColumns(Reshaped):
    _method = "on"
    _rules: ClassVar = {
        "columns": Rule("a slice, or one or more positions, names or booleans", _is_selection)
    }
    columns: Any

    def __init__(self, kernel: Kernel, columns: Any) -> None:
        is_listable = hasattr(columns, "__iter__") and not isinstance(columns, str)
        listed = np.array(list(columns), dtype=object).tolist() if is_listable else columns
        super().__init__(kernel=kernel, columns=listed)

    def _takes_objects(self) -> bool:
        return True  # the other columns may hold anything

    def _depends_on_data(self) -> bool:
        return True

    def _positions(self, points: Points) -> list[int]:
        if points.cells.ndim != 2:
            raise ValueError("on() selects columns, but X has none.")
        width = points.cells.shape[1]
        return positions_of(self.columns, points.names, width, "on()").tolist()  # type: ignore[no-any-return]

    def _prepare(self, points: Points, work: _core.Execution) -> Points:
        positions = self._positions(points)
        names = [points.names[i] for i in positions] if points.names else positions
        data = points.cells
        selected = data[:, positions] if points.is_sparse else data.take(positions, axis=1)
        if points.is_table:
            return Points(canonical_csr(selected) if points.is_sparse else selected, names)
        if selected.dtype.kind in "iu" and self.kernel._calls_python():
            return Points(selected, names, is_table=False)
        selected = as_points(selected, work, self.kernel._takes_objects())
        return Points(selected.data, names, is_table=selected.is_table)

    def _resolve(
        self,
        points: Points,
        weights: Array | None,
        work: _core.Execution,
        variance_of: Variance = entry_variance,
    ) -> Self:
        resolved = super()._resolve(points, weights, work, variance_of)
        return resolved._with(columns=self._positions(points))
