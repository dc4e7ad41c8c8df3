"""A shortcut for the hinge and the tube: the client solves on the rows that are near a corner.

The other rows are merged into their weighted means, one for each class and side of the corners
(Portnoy and Koenker, 1997). The loss is convex, so that can only lower it, and the small problem's
dual bound holds for the whole. It is linear on each side, so if no merged row has crossed a corner
at the small problem's solution, that solves the whole. Rows that have crossed are fetched too.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .. import _core
from .._data.centring import centred_copy
from .._data.points import Array, unchecked_table
from .._data.targets import Targets
from .._data.values import RealTargets
from .._solvers.linear import LinearProblem, solve_in_core
from .lazy import stacked
from .partition import Block, Terms

_GROUPS = 6  # below, between and above the corners, for each of two classes
_MOST_TRIALS = 5
# A row is near if so many times its last move would reach a corner. A failure raises that.
_FIRST_REACH, _GROWTH = 1.0, 2


class NearRows(NamedTuple):
    """A request for the bytes that the rows near a corner take, or for them and the others' sums.

    The first two models are where the last two rounds ended. Any others are trials.
    """

    output: int
    C: float
    models: Any = None
    reach: float = _FIRST_REACH
    fetches: bool = False

    def answer(self, block: Block) -> Any:
        points, own = block.points, block.targets(self.output, self.C)
        values, epsilon, scores = own.values, own.epsilon, block.scores(self.models)
        is_positive = own.real is None and values > 0
        residuals, is_live = values[:, None] - scores, own.costs > 0
        sides = np.sign(residuals) * (np.abs(residuals) > epsilon)
        moves = np.abs(scores[:, 1] - scores[:, 0])
        moves += np.median(moves[is_live]) if is_live.any() else 0
        is_near = np.abs(np.abs(residuals[:, 1]) - epsilon) <= self.reach * moves
        near = np.flatnonzero(is_live & (is_near | (sides[:, 2:] != sides[:, 1:2]).any(axis=1)))
        if not self.fetches:
            lengths = np.diff(points.data.indptr)[near] if points.is_sparse else points.features
            return np.sum(16 + (8 + 4 * points.is_sparse) * lengths * np.ones(len(near)))
        shares = np.zeros((len(points), _GROUPS))
        shares[np.arange(len(points)), sides[:, 1].astype(int) + 1 + 3 * is_positive] = own.costs
        shares[near] = 0
        sums = np.column_stack([block.design.weighted_sums(shares, block.work), values @ shares])
        rows = centred_copy(points.take(near), block.problem.centre).data
        return Terms(([(rows, values[near], own.costs[near])], sums))


@dataclass
class Shortcut:
    """It is called with the model at the end of each round of the augmented Lagrangian."""

    whole: LinearProblem  # in the workers' units and columns, with no rows and no targets
    epsilon: float
    request: NearRows
    most_bytes: float
    ask: Callable[[NearRows, int], Any]
    execution: Callable[[], _core.Execution]
    _last: Array | None = None

    def __call__(self, model: Array) -> tuple[Array, float] | None:
        """The solution and a lower bound on its objective, if few enough rows decide them."""
        last, self._last = self._last, model
        if last is None:
            return None
        request = self.request._replace(models=np.array([last, model]))
        size = self.ask(request, 1)
        for _ in range(_MOST_TRIALS):
            if size is None or size > self.most_bytes:
                break
            if (found := self.ask(request._replace(fetches=True), int(size) // 8 + 1)) is None:
                break
            trial, bound = self._solve(request.models[-1], *found)
            request = request._replace(models=np.vstack([request.models, trial]))
            size, earlier = self.ask(request, 1), size
            if size == earlier:
                return trial, bound
        if len(request.models) > 2:
            self.request = self.request._replace(reach=_GROWTH * self.request.reach)
        return None

    def _solve(self, start: Array, parts: list[Any], sums: Array) -> tuple[Array, float]:
        sums = sums[sums[:, -2] > 0]
        means = sums / sums[:, -2:-1]
        rows, values, costs = zip(*parts, (means[:, :-2], means[:, -1], sums[:, -2]), strict=True)
        X = stacked(rows)
        y, weights, both = np.concatenate(values), np.concatenate(costs), np.arange(2)
        targets: Any = RealTargets(y, weights, self.epsilon)
        if self.whole.loss is _core.Loss.HINGE:
            targets = Targets(both, (y > 0).astype(np.int64), weights, np.ones(2), weights, both)
        problem = replace(self.whole, rows=unchecked_table(X), targets=targets, start=start[None])
        ((columns, tables, _, (report,)),) = solve_in_core([problem], self.execution())
        model = np.zeros(len(start))
        model[slice(None) if columns is None else np.append(columns, -1)] = tables[0, 0]
        return model, report.objective - report.duality_gap
