"""A smooth linear fit whose sums over rows are Dask tasks. Newton's method runs on the client."""

from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from .. import _core
from .._centring import NO_CENTRE, is_off_centre
from .._labels import positions_in
from .._linear.base import ConvexClassifier, Objective, require_moderate, require_resolvable
from .._parameters import stop_rule
from .._points import Array
from .._report import Outcome
from .._run import Run
from .._targets import class_factors, distinct_labels, live_classes, require_some_weight
from .blocks import Blocks
from .lazy import CHANGING_ROWS, as_row_blocks, is_frame
from .partition import Problem, Survey, block_sum, survey

# In dense multiply-adds, as the core counts time: scheduling a task, sending a value, and
# touching an entry of a dense or a sparse row.
_TASK_COST = 5e7
_SENDING_COST = 500
_ENTRY_COST = 12
# Of a checksum's norm. Recomputing float32 features moves it by about 1e-7, and replacing one of
# n rows by about 1 / sqrt(n).
_CHECKSUM_TOLERANCE = 1e-5


class _Checksums:
    """Data that is recomputed in each pass must hold the same rows each time, in any order."""

    def __init__(self) -> None:
        self._first: float | None = None

    def strip(self, sums: Array) -> Array:
        """Check the checksum and its squared norm at the end of ``sums``, and return the rest."""
        checksum, squared_norm = sums[-2:]
        if self._first is None:
            self._first = checksum
        if abs(checksum - self._first) > _CHECKSUM_TOLERANCE * np.sqrt(squared_norm):
            raise ValueError(CHANGING_ROWS)
        return sums[:-2]


def _centre(surveys: list[Survey]) -> Array:
    mean = np.mean([each.mean for each in surveys], axis=0)
    variance = np.mean([each.variance + (each.mean - mean) ** 2 for each in surveys], axis=0)
    if len({each.is_sparse for each in surveys}) > 1:
        return NO_CENTRE  # a dense block's zeros are not stored once it is made sparse
    mean, variance = np.nan_to_num(mean), np.nan_to_num(variance)
    return mean if is_off_centre(mean, variance) else NO_CENTRE


def _pass_costs(surveys: list[Survey], features: int, outputs: int) -> tuple[float, float]:
    """Of a Hessian product, and of the Hessian."""
    size = (features + 1) * outputs
    product = hessian = 0.0
    for each in surveys:
        reading = _TASK_COST + _ENTRY_COST * each.entries
        product += reading + 2 * each.entries * outputs + _SENDING_COST * size
        pairs = each.entry_pairs * (_ENTRY_COST if each.is_sparse else 1)
        hessian += reading + pairs * outputs * (outputs + 1) / 2 + _SENDING_COST * size**2
    return product, hessian


def fit_partitions(
    model: ConvexClassifier, objective: Objective, X: Any, y: Any, sample_weight: Any, run: Run
) -> list[Outcome]:
    X = as_row_blocks(X)
    no_rows = X._meta if is_frame(X) else np.empty((0, X.shape[1]))
    features = no_rows.shape[1]
    blocks = Blocks(X, y, sample_weight)
    validate_data(model, no_rows, "no_validation", skip_check_array=True)
    model._reads_tables = True
    found = blocks.map(survey)
    is_persisted = blocks.persist_if_small(sum(each.size for each in found if each is not None))
    if is_persisted:
        found = blocks.map(survey)  # of the evaluation that was kept, whose rows may be others
    blocks.kept = [k for k, each in enumerate(found) if each is not None]
    surveys: list[Survey] = [found[k] for k in blocks.kept]
    if not surveys:
        raise ValueError("X has no rows.")
    require_moderate(max(each.magnitude for each in surveys))
    if not objective.is_penalised:
        require_resolvable(np.max([each.largest for each in surveys], axis=0))

    seen = np.concatenate([each.classes for each in surveys])
    classes = distinct_labels(seen)
    weights = np.concatenate([each.class_totals for each in surveys])
    totals = np.bincount(positions_in(classes, seen), weights, len(classes))
    require_some_weight(totals)
    factors = class_factors(model.class_weight, classes, totals)
    live = live_classes(classes, totals * factors)
    if len(live) == 1:
        return model._adopt_constant(classes, live)
    problem = Problem(
        classes,
        objective.C * factors,
        live,
        objective.loss_for(len(live)),
        _centre(surveys) if model.fit_intercept else NO_CENTRE,
        bool(model.fit_intercept),
        any(each.is_sparse for each in surveys),
        has_checksum=not is_persisted,
    )
    checksums = _Checksums()

    table = model._start(classes, live, problem.centre)
    if table is None:
        table = np.zeros((len(live) if len(live) > 2 else 1, features + 1))
    starts = [table] if problem.loss == _core.Loss.SOFTMAX else np.split(table, len(table))
    outcomes: list[Outcome] = []
    for k, start in enumerate(starts):

        def total(point: Array, name: str, *arguments: Array, k: int = k) -> Array:
            positive = 1 if len(live) == 2 else k
            sums = blocks.total(block_sum, problem, (positive, point, name, arguments))
            return checksums.strip(sums) if problem.has_checksum else sums

        start[:], outcome = _core.train_remote(
            total=total,
            loss=problem.loss,
            l2=objective.l2,
            has_intercept=problem.has_intercept,
            is_sparse=problem.is_sparse,
            costs=_pass_costs(surveys, features, len(start)),
            least_cost=min(each.least_weight for each in surveys) * problem.class_costs[live].min(),
            start=start,
            rule=stop_rule(model.tol, model.max_iter),
            execution=run.stage(1 / len(starts)),
        )
        outcomes.append(outcome)
    model._adopt(table, problem.centre, classes, live)
    return outcomes
