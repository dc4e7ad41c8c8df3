"""Aliased columns: those in a linear dependence, whose coefficients only a penalty could settle.

They are the nonzero entries of a random null vector of G = X' W X. Any positive weights W give the
same null space. As in R's ``lm``, a dependence must hold to about seven digits.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.linalg

from .. import _core
from .._data.centring import CentredRows, centred_copy, sample_rows
from .._data.points import Array, Points, unchecked_table
from .._data.targets import as_weights
from .._runtime.blas import one_blas_thread
from .._runtime.memory import batches
from .._runtime.run import Run
from .._runtime.warning import warn
from .._solvers.linear import LinearProblem

_LEAST_EIGENVALUE = 1e-13  # of G, scaled to a unit diagonal
_LEAST_ENTRY = 1e-6  # of a null vector
# Factoring G takes side^3 operations. Iterating takes as long as this many for each entry of X.
_ITERATIVE_COST, _ALWAYS_FACTORED = 500, 300
_MOST_STEPS = 2000
_MOST_NAMES = 30

# The sum over all rows of one of the methods of ``Rows``, given its name and arguments.
Total = Callable[..., Array]


class Rows:
    """Some rows' share of G, whose last column is the intercept's."""

    def __init__(self, points: Points, weights: Array, centre: Array, work: _core.Execution):
        self.design, self.work = _core.Design(points.matrix, centre), work
        self.points, self.centre = points, centre
        # Rows of sentinels would make their columns look parallel, so the longest weigh less.
        directions = np.random.default_rng(0).uniform(-1, 1, (2, points.features))
        lengths = np.square(self.design.scores(directions, np.zeros(2), work)).sum(axis=1)
        usual = lengths[(lengths > 0) & (weights > 0)]
        longest = 1e4 * np.median(usual) if usual.size else 1
        self.weights = (weights > 0) * longest / np.maximum(lengths, longest)

    def gram(self) -> Array:
        return self.design.weighted_gram(self.weights, self.work)

    def diagonal(self) -> Array:
        points, sums = self.points, np.zeros(self.points.features)
        for rows in batches(len(points), 4 * points.data.size // len(points) + 1):
            block = centred_copy(points.view(rows), self.centre).data.astype(np.float64)
            sums += self.weights[rows] @ (block.power(2) if points.is_sparse else block**2)
        return np.append(sums, self.weights.sum())

    def times(self, vector: Array) -> Array:
        scores = self.design.scores(vector[None, :-1], vector[-1:], self.work)
        return np.asarray(self.design.weighted_sums(self.weights[:, None] * scores, self.work)[0])

    def total(self, name: str, *arguments: Array) -> Array:
        return np.asarray(getattr(self, name)(*arguments))


def block_share(
    X: Any, y: Any, sample_weight: Any, columns: Array, centre: Array, *request: Any
) -> Array:
    """One Dask block's term in a ``Total`` over some columns."""
    points, weights = unchecked_table(X), as_weights(sample_weight, X.shape[0])
    points = points if len(columns) == points.features else Points(points.data[:, columns])
    centre = centre[columns] if centre.size else centre
    return Rows(points, weights, centre, _core.Execution(1)).total(*request)


def aliased_columns(points: Points, weights: Array, has_intercept: bool, run: Run) -> Array:
    """A mask of the aliased columns, and then of the intercept."""
    aliased = np.append(np.ones(points.features, bool), has_intercept)
    rows = CentredRows.of(points, weights, has_intercept)
    used, points, centre = rows.columns, rows.points, rows.centre
    if np.count_nonzero(weights) < points.features + has_intercept:
        return aliased

    def search(points: Points, weights: Array) -> Array:
        total = Rows(points, weights, centre, run.untimed).total
        return aliased_in(total, points.features, points.data.size, has_intercept, run)

    # Columns that are independent on some rows are so on all.
    sample = sample_rows(weights, points.features * 5 // 4 + 200)
    is_sampled = not points.is_sparse and 2 * len(sample) < len(points)
    if is_sampled and not (found := search(points.take(sample), weights[sample])).any():
        return found
    aliased[slice(None) if used is None else np.append(used, -1)] = search(points, weights)
    return aliased


def aliased_in(total: Total, features: int, entries: int, has_intercept: bool, run: Run) -> Array:
    is_factored = features <= _ALWAYS_FACTORED or features**3 <= _ITERATIVE_COST * entries
    gram = total("gram") if is_factored else None
    diagonal = total("diagonal") if gram is None else gram.diagonal()
    scales = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    scales[-1] *= has_intercept
    vector = np.random.default_rng(0).normal(size=features + 1) * (scales > 0)
    with one_blas_thread():
        if gram is None:
            vector = _by_iterating(lambda v: scales * total("times", scales * v), vector, run)
        else:
            vector = _by_factoring(gram * scales * scales[:, None], vector)
    return np.asarray(np.abs(vector) > _LEAST_ENTRY)


def _by_factoring(gram: Array, vector: Array) -> Array:
    """Keep the entries of the columns that a pivoted Cholesky leaves, and solve for the rest."""
    factor, order, rank, _ = scipy.linalg.lapack.dpstrf(gram, _LEAST_EIGENVALUE)
    pivots, left = np.split(order - 1, [rank])
    if rank:
        side = factor[:rank, rank:] @ vector[left]
        vector[pivots] = -scipy.linalg.solve_triangular(factor[:rank, :rank], side)
    return vector


def _by_iterating(times: Callable[[Array], Array], vector: Array, run: Run) -> Array:
    """Conjugate gradients on G v = 0 leave the part of the start that is in the null space."""
    direction = residual = -times(vector)
    square = residual @ residual
    negligible = 1e-24 * square
    for _ in range(_MOST_STEPS):
        if square <= negligible or np.abs(vector).max() <= _LEAST_ENTRY or run.seconds_left == 0:
            break
        product = times(direction)
        if (curvature := direction @ product) <= 0:
            break
        step = square / curvature
        vector, residual = vector + step * direction, residual - step * product
        square, earlier = residual @ residual, square
        direction = residual + square / earlier * direction
    is_null = vector @ times(vector) <= _LEAST_EIGENVALUE * (vector @ vector)
    return vector if is_null else np.zeros_like(vector)


def warn_if_aliased(problem: LinearProblem, model: Any, run: Run) -> None:
    rows, has_intercept = problem.rows, problem.has_intercept
    free = np.flatnonzero(problem.free_columns)
    if type(rows) is Points:
        rows = rows if len(free) == rows.features else Points(rows.data[:, free])
        aliased = aliased_columns(rows, problem.targets.weights, has_intercept, run)
    else:
        total = partial(rows.blocks.total, block_share, free, rows.centre(has_intercept))
        aliased = aliased_in(total, len(free), rows.entries, has_intercept, run)
    columns = free[aliased[:-1]]
    if not columns.size:
        return
    names = getattr(model, "feature_names_in_", None)
    listed = str((columns if names is None else names[columns])[:_MOST_NAMES].tolist())
    if len(columns) > _MOST_NAMES:
        listed += f" and {len(columns) - _MOST_NAMES:,} more"
    warn(
        f"The coefficients of {type(model).__name__} are not unique: columns {listed} of X are "
        f"linearly dependent{', counting the intercept' if model.fit_intercept else ''}. "
        "Other values fit as well, so do not interpret them. Drop the redundant columns, such as "
        "one category of each one-hot group, or use a penalty."
    )
