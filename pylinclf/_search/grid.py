"""The candidates of a search."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._api.parameters import COUNT, Rule
from .._data.points import Array

SIZE = Rule("a number of values", lambda x: isinstance(x, (int, np.integer)) and COUNT.accepts(x))
FIRST, LAST = 0, -1  # the ends of an axis
# Of two values, the better is always on an edge.
FEWEST_WITH_AN_EDGE = 3
_RESERVE, _RESERVE_REACH = 12, 100  # how many values, and how far under the harmless one

Index = tuple[int, ...]


def list_of(rule: Rule) -> Rule:
    return Rule(
        f"a list, with each item {rule.description}",
        lambda x: (
            (isinstance(x, (list, tuple, range)) or (isinstance(x, np.ndarray) and x.ndim == 1))
            and len(x) > 0
            and all(map(rule.accepts, x))
        ),
    )


def is_count(values: Any) -> bool:
    return values is None or isinstance(values, (int, np.integer))


def spaced(first: float, last: float, count: int, widest_step: float = math.inf) -> Array:
    """``count`` geometric values, or as many more as keep their ratio within ``widest_step``."""
    steps = math.ceil(abs(math.log(last) - math.log(first)) / math.log(widest_step))
    values = 2 ** np.linspace(math.log2(first), math.log2(last), max(count, steps + 1))
    values[0] = first  # to the last bit, as an L1 model's first feature enters just beyond it
    return values


def reserves(least: Array, harmless: Array) -> list[tuple[float, ...]]:
    """Weaker penalties for some axes, if any axis ends above what would leave every column free."""
    if np.all(least <= harmless):
        return [()] * len(least)
    values = np.geomspace(least, np.minimum(least, harmless) / _RESERVE_REACH, _RESERVE + 1)
    return [tuple(each) for each in values[1:].T.tolist()]


@dataclass(frozen=True)
class Axis:
    """One parameter's values. Those that a search chose are geometric, and may grow at its ends."""

    name: str
    values: tuple[Any, ...]
    open_ends: tuple[int, ...] = ()
    reserve: tuple[float, ...] = ()  # further values, which join if one of them clearly wins

    @classmethod
    def listed(cls, name: str, values: Any) -> Self:
        return cls(name, tuple(each if isinstance(each, str) else float(each) for each in values))

    @classmethod
    def chosen(cls, name: str, values: Any, open_ends: tuple[int, ...] = (FIRST, LAST)) -> Self:
        return cls(name, tuple(map(float, values)), open_ends)

    def value_beyond(self, end: int) -> float:
        edge, inner = self.values[end], self.values[1 if end == FIRST else -2]
        return float(edge * (edge / inner))


@dataclass(frozen=True)
class Grid:
    """Every combination of the axes' values. The first is C or alpha, along which fits share work.

    A search has a grid for each of its kernels.
    """

    axes: tuple[Axis, ...]
    fixed: dict[str, Any] = field(default_factory=dict)  # parameters that all candidates set
    labels: dict[str, Any] = field(default_factory=dict)  # for cv_results_, where no axis says

    @property
    def shape(self) -> Index:
        return tuple(len(axis.values) for axis in self.axes)

    @property
    def Cs(self) -> list[float]:
        values = self.axes[0].values
        if self.axes[0].name == "C":
            return list(values)
        return [1 / alpha if alpha else math.inf for alpha in values]

    def paths(self) -> Iterator[Index]:
        """Each setting of the axes after the first."""
        return np.ndindex(self.shape[1:])

    def values_at(self, index: Index) -> dict[str, Any]:
        return {axis.name: axis.values[k] for axis, k in zip(self.axes, index, strict=True)}

    def params(self, index: Index) -> dict[str, Any]:
        params = self.values_at(index) | self.fixed
        if "gamma" in params and not isinstance(params.get("kernel", ""), str):
            params["kernel"] = params["kernel"]._with(gamma=params["gamma"])
        return params

    def with_values(self, axis: int, values: tuple[Any, ...]) -> Self:
        axes = list(self.axes)
        axes[axis] = replace(axes[axis], values=values)
        return replace(self, axes=tuple(axes))
