"""The candidates of a search, and default values that follow the scale of the data."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _core, kernels
from .._data.centring import sample_rows
from .._data.distinct import distinct
from .._data.points import Array, Points
from .._data.variance import target_variance
from .._estimator.parameters import COUNT, Rule
from ..kernels._estimator import is_precomputed, named_kernel
from .overflow import noting_overflow

# Exponents of two, relative to the data's own scale.
_GAMMA_RANGE, _GAMMA_COUNT = (-6, 4), 6
_WIDEST_SPREAD = 2**24  # of the columns' variances, that a default grid of C follows

SIZE = Rule("a number of values", lambda x: isinstance(x, (int, np.integer)) and COUNT.accepts(x))


def list_of(rule: Rule) -> Rule:
    return Rule(
        f"a list, with each item {rule.description}",
        lambda x: (
            (isinstance(x, (list, tuple, range)) or (isinstance(x, np.ndarray) and x.ndim == 1))
            and len(x) > 0
            and all(map(rule.accepts, x))
        ),
    )


@dataclass(frozen=True)
class Column:
    """One column of the grid: a setting of the other parameters, and the path of C along it."""

    params: dict[str, Any]
    values: list[float]
    name: str = "C"  # of the values: "C", or its inverse "alpha"
    position: int = 0  # of the kernel in the user's list
    labels: dict[str, Any] = field(default_factory=dict)  # for cv_results_, where not ``params``

    @property
    def Cs(self) -> list[float]:
        if self.name == "C":
            return self.values
        return [1 / alpha if alpha else math.inf for alpha in self.values]


def is_count(values: Any) -> bool:
    return values is None or isinstance(values, (int, np.integer))


def powers_of_two(count: int, exponents: tuple[int, int], units: Any = (1, 1)) -> Array:
    """Each end has its own unit. A single value is the first unit."""
    first, last = np.add(exponents, np.log2(units))
    return np.asarray(2 ** np.linspace(first, last, count) if count > 1 else [units[0]])


def _nearest_power_of_two(size: float) -> float:
    """It is 1 for a size that overflows, which the fits will report."""
    return 2.0 ** round(math.log2(size)) if 1e-300 < size < 1e300 else 1


def target_unit(y: Array, weights: Array) -> float:
    """About the standard deviation of a regression's targets."""
    return _nearest_power_of_two(math.sqrt(target_variance(y, weights)))


def weight_unit(weights: Array) -> float:
    """Weights under 1 are not counts. They have a scale of their own, which multiplies C."""
    return _nearest_power_of_two(min(weights[weights > 0].mean(), 1))


def squared_radii(model: Any, points: Points, weights: Array, work: _core.Execution) -> Array:
    """About the rows' mean squared length in the model's feature space, as [whole, fine].

    A model depends on C only through C times this, which is 1 for an RBF kernel. A linear model's
    small columns come in at a larger C than the others. The fine length is as if all were small.
    """
    kernel = model._chosen_kernel() if hasattr(model, "kernel") else kernels.Linear()
    sample = sample_rows(weights)
    shares = weights[sample] / weights[sample].sum()
    if type(kernel) is kernels.Linear:
        squares, is_filled = _column_squares(
            points, sample, shares, getattr(model, "fit_intercept", True)
        )
        whole = fine = float(squares.sum())
        # A column that is mostly zeros, such as a rare word's, is not in smaller units.
        if (usual := squares[is_filled & (squares > 0)]).size and whole < math.inf:
            small = np.count_nonzero(squares) * np.quantile(usual, 0.25)
            fine = float(np.clip(small, whole / _WIDEST_SPREAD, whole))
        return np.array([_nearest_power_of_two(whole), _nearest_power_of_two(fine)])
    if isinstance(kernel, str):
        diagonal = np.ravel(points.data[sample, np.minimum(sample, points.features - 1)])
    else:
        rows = points.take(sample)
        diagonal = np.ones(len(sample))
        with noting_overflow([]):
            diagonal = kernel._resolve(points, weights, work)._bind(rows, rows, work).diagonal(work)
    return np.full(2, _nearest_power_of_two(float(np.abs(diagonal) @ shares)))


def _column_squares(
    points: Points, sample: Array, shares: Array, is_centred: bool
) -> tuple[Array, Array]:
    """For each column that the sampled rows use: its mean square, and whether most of them do."""
    X = points.exact(sample)
    if points.is_sparse:
        X = X[:, distinct(X.indices)].toarray()
    is_filled = 2 * np.count_nonzero(X, axis=0) > len(X)
    with np.errstate(over="ignore", invalid="ignore"):
        if is_centred:
            X -= X[0].copy()  # which leaves a constant column at exactly 0
            X -= shares @ X
        return shares @ np.square(X, out=X), is_filled


def _natural_gamma(leaf: kernels.Kernel, features: int, variance: float) -> float:
    """About 1 / the typical distance or product that the leaf's gamma multiplies."""
    if isinstance(leaf, (kernels.Laplacian, kernels.ExpChiSquare)):
        return 1 / (features * math.sqrt(variance))
    if isinstance(leaf, kernels.ExpDistance):
        return 1 / math.sqrt(features * variance)
    return 1 / (features * variance)


def kernel_settings(
    kernel: Any, listed: Sequence[Any], gammas: Any, spread: Callable[[], tuple[int, float]]
) -> list[dict[str, Any]]:
    """The ``kernel`` and ``gamma`` parameters to try, for one of the listed kernels.

    ``spread`` returns the number of features and their variance.
    """
    is_named = isinstance(kernel, str) and not is_precomputed(kernel)
    leaf: Any = named_kernel(kernel, 1.0, 3, 0) if is_named else kernel
    is_searched = isinstance(leaf, kernels.Kernel) and "gamma" in vars(leaf)
    if is_searched and gammas is None and not is_named:
        # Someone who lists several leaves of one kind wants them as they are.
        is_searched = list(map(type, listed)).count(type(leaf)) == 1
    if not is_searched:
        return [{"kernel": kernel}]
    if is_count(gammas):
        factors = powers_of_two(gammas or _GAMMA_COUNT, _GAMMA_RANGE)
        gammas = (_natural_gamma(leaf, *spread()) * factors).tolist()
    return [
        {"gamma": gamma, "kernel": kernel if is_named else kernel._with(gamma=gamma)}
        for gamma in gammas
    ]
