"""The units of the data, in which default grids are laid out. A few wild values move none."""

import math
from typing import Any

import numpy as np

from .. import _core, kernels
from .._data.centring import sample_rows
from .._data.distinct import distinct
from .._data.features import FeaturePenalties
from .._data.points import Array, Points
from .._data.variance import entry_variance, target_variance
from .._estimator.posing import kernel_of
from .overflow import noting_overflow

# A row is wild if it is over ten times as far from a central row as three in four others are.
_WILD_SQUARED_RATIO, _USUAL_SHARE = 100, 0.75
_VISIBLE_SHRINKAGE = 0.05  # of a column's part of y, as a share of y
_LEAST_FILLED = 1 / 16  # a column with fewer entries says too little about its unit
_NOISE_SQUARED_RATIO = 1e-13  # a column this far under the usual one is rounding error


def _quantile_row(values: Array, weights: Array, share: float) -> int:
    order = np.argsort(values, kind="stable")
    totals = np.cumsum(weights[order])
    return int(order[np.searchsorted(totals, share * totals[-1])])


def usual_shares(rows: Array, weights: Array) -> Array:
    """The weights, with zeros for the wild rows, as shares of their sum."""
    with np.errstate(over="ignore", invalid="ignore"):
        offsets = rows - rows[_quantile_row(np.einsum("ij,ij->i", rows, rows), weights, 0.5)]
        squares = np.einsum("ij,ij->i", offsets, offsets)
        usual = squares[_quantile_row(squares, weights * (squares > 0), _USUAL_SHARE)]
        weights = weights * ~(squares > _WILD_SQUARED_RATIO * usual)
    return np.asarray(weights / weights.sum())


def _nearest_power_of_two(size: float) -> float:
    """It is 1 for a size that overflows, which the fits will report."""
    return 2.0 ** round(math.log2(size)) if 1e-300 < size < 1e300 else 1


def target_unit(y: Array, weights: Array) -> float:
    """About the standard deviation of a regression's targets."""
    shares = usual_shares(y.reshape(len(y), -1), weights)
    return _nearest_power_of_two(math.sqrt(target_variance(y, shares)))


def weight_unit(weights: Array) -> float:
    """Weights under 1 are not counts. They have a scale of their own, which multiplies C."""
    return _nearest_power_of_two(min(weights[weights > 0].mean(), 1))


def factor_unit(model: Any, points: Points) -> float:
    """About the usual ``penalty_factor`` of the penalised features."""
    features = FeaturePenalties.of(getattr(model, "penalty_factor", None), None, False, points)
    if features is None or not features.factors.any():
        return 1
    factors = features.factors[features.factors > 0]
    return _nearest_power_of_two(np.quantile(factors, 0.5, method="lower"))


def _column_scales(points: Points, weights: Array, is_centred: bool) -> tuple[float, Array]:
    """The rows' mean squared length, and the squared units of the columns that show theirs.

    Zeros do not count in a unit: a rare word's column is in no smaller units than a common one's.
    """
    sample = sample_rows(weights)
    X = points.exact(sample)
    if points.is_sparse:
        X = X[:, distinct(X.indices)].toarray()
    shares = usual_shares(X, weights[sample])
    X, shares = X[shares > 0], shares[shares > 0]
    filled = shares @ (X != 0)
    with np.errstate(over="ignore", invalid="ignore"):
        if is_centred:
            X -= X[0].copy()  # which leaves a constant column at exactly 0
            X -= shares @ X
        squares = shares @ np.square(X, out=X)
        shows_unit = (filled >= _LEAST_FILLED) & (squares > 0)
        units = squares[shows_unit] / filled[shows_unit]
        if units.size:
            units = units[units >= _NOISE_SQUARED_RATIO * np.quantile(units, 0.5, method="lower")]
        return float(squares.sum()), units


def squared_radii(model: Any, points: Points, weights: Array, work: _core.Execution) -> Array:
    """About the rows' mean squared length in the model's feature space, as [whole, fine].

    A model depends on C only through C times this, which is 1 for an RBF kernel. A linear model's
    small columns come in at a larger C than the others, so the fine length follows the smallest.
    """
    kernel = kernel_of(model)
    if type(kernel) is kernels.Linear:
        whole, units = _column_scales(points, weights, getattr(model, "fit_intercept", True))
        fine = max(weights.sum() / weight_unit(weights), points.features) * units.min(initial=whole)
        return np.array([_nearest_power_of_two(whole), _nearest_power_of_two(min(whole, fine))])
    sample = sample_rows(weights)
    if isinstance(kernel, str):
        diagonal = np.ravel(points.data[sample, np.minimum(sample, points.features - 1)])
    else:
        rows = points.take(sample)
        diagonal = np.ones(len(sample))
        with noting_overflow([]):
            diagonal = kernel._resolve(points, weights, work)._bind(rows, rows, work).diagonal(work)
    shares = usual_shares(diagonal[:, None], weights[sample])
    return np.full(2, _nearest_power_of_two(float(np.abs(diagonal) @ shares)))


def finest_unit(points: Points, weights: Array, is_centred: bool) -> float:
    """The unit of the smallest column."""
    whole, units = _column_scales(points, weights, is_centred)
    return _nearest_power_of_two(math.sqrt(units.min() if units.size else whole))


def harmless_alpha(finest: float, l1_ratio: float = 0, target: float = 1) -> float:
    """The penalty on half the mean squared error that barely shrinks a column of this unit."""
    return _VISIBLE_SHRINKAGE / (l1_ratio / (finest * target) + (1 - l1_ratio) / finest**2)


def penalty_unit(model: Any, points: Points, weights: Array) -> float:
    """What to multiply a grid of alpha by, if it is meant for columns, weights and factors near 1.

    That is 1, unless all the columns are over 100 times too large, or all too small.
    """
    whole, units = _column_scales(points, weights, model.fit_intercept)
    lowest, highest = (units.min(), units.max()) if units.size else (whole, whole)
    unit = float(np.clip(1 / weight_unit(weights), lowest, highest)) * weight_unit(weights)
    unit /= factor_unit(model, points)
    return 1 if 1e-4 <= unit <= 1e4 else _nearest_power_of_two(unit)


def natural_gamma(
    leaf: kernels.Kernel, points: Points, weights: Array, work: _core.Execution
) -> float:
    """About 1 / the typical distance or product that the leaf's gamma multiplies."""
    takes_products = isinstance(leaf, (kernels.Polynomial, kernels.Sigmoid))
    variance = _column_scales(points, weights, not takes_products)[0] / points.features
    if not math.isfinite(variance):
        raise _core.MagnitudeError(
            "The magnitude of X is too large to choose gammas from. Scale X."
        )
    # Unless wild values or the columns' offsets have spoilt it, gamma="scale" is on the grid.
    plain = entry_variance(points, weights, work)
    if variance / 4 <= plain <= 4 * variance or not (variance and plain):
        variance = plain or 1 / points.features
    if isinstance(leaf, (kernels.Laplacian, kernels.ExpChiSquare)):
        return 1 / (points.features * math.sqrt(variance))
    if isinstance(leaf, kernels.ExpDistance):
        return 1 / math.sqrt(points.features * variance)
    return 1 / (points.features * variance)
