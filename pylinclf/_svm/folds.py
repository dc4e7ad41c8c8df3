"""One task of an SVCCV: a kernel, on some folds, along all values of C."""

import contextlib
import copy
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._memory import cache_bytes
from .._points import Array, Points, as_points
from .._run import Run, execution
from .._targets import Targets, encode_targets
from .._training_gram import TrainingGram, stored_expression
from .svc import SVC
from .training import NoMarginError

# Above this many multiply-adds, reading a value from a stored matrix beats computing it.
_COST_WORTH_STORING = 400

Fold = tuple[Array, Array]  # training rows, test rows


@dataclass(frozen=True)
class Form:
    """What an array of rows does not say of itself. The array travels bare, for Dask to reuse."""

    names: Sequence[Any] | None
    is_table: bool
    is_integer: bool


@dataclass
class Search:
    """What all tasks share."""

    Cs: list[float]
    scorer: Callable[..., float] | None
    deadline: float  # by time.time(), which holds across machines
    is_cancelled: bool = False

    def poll(self) -> None:
        if self.is_cancelled:
            raise KeyboardInterrupt


def shares_gram(model: SVC, points: Points) -> bool:
    """Whether it pays to compute the model's Gram matrix once, for all folds."""
    kernel = model._chosen_kernel()
    if isinstance(kernel, str) or kernel._depends_on_data() or model.kernel == "linear":
        return False
    if 8 * len(points) ** 2 > cache_bytes(model.cache_size, len(points)):
        return False
    return kernel._bind(points, points, execution(model.n_jobs)).cost >= _COST_WORTH_STORING


def score_folds(
    model: SVC,
    X: Any,
    form: Form,
    y: Array,
    weights: Array | None,
    folds: Sequence[Fold],
    search: Search,
) -> tuple[Array, set[str]]:
    """Returns (folds, Cs, [score, fit time, score time]), and the reasons that fits stopped for."""
    model = copy.copy(model)
    model.max_time = max(search.deadline - time.time(), 0)
    run = Run(model, search.poll)
    points = as_points(X, run.untimed, not form.is_table)
    points.names, points.is_integer = form.names, form.is_integer
    model._reads_tables = points.is_table
    if points.is_table:
        model.n_features_in_ = points.features
    measures, reasons = np.full((len(folds), len(search.Cs), 3), np.nan), set()
    order = np.argsort(search.Cs, kind="stable")
    gram: TrainingGram | None = None
    for fold, (train, test) in enumerate(folds):
        started = time.perf_counter()
        # A fold is a choice of weights, so that all folds have the same rows and the same Gram.
        fold_weights = np.bincount(train, minlength=len(y)) * (1 if weights is None else weights)
        if len(np.unique(y[fold_weights > 0])) < 2:
            continue
        targets = encode_targets(y, fold_weights, model.class_weight, len(y))
        if gram is None:
            gram = model._bind(points, targets.sample_weights, run.untimed, has_intercept=True)
            if len(folds) > 1:
                matrix = gram.expression.symmetric(run.untimed)
                gram = replace(gram, expression=stored_expression(Points(matrix)))
        training = model._training(gram, targets)
        finite = sorted(filter(math.isfinite, search.Cs))
        solutions = training.solve(targets.weights, finite, None, run) if finite else []
        if len(finite) < len(order):
            with contextlib.suppress(NoMarginError):  # its score stays NaN
                hard = training.solve(targets.weights, [math.inf], None, run)
                solutions += hard * (len(order) - len(finite))
        measures[fold, :, 1] = (time.perf_counter() - started) / len(order)
        for c, solution in zip(order, solutions, strict=False):
            started = time.perf_counter()
            model.C = search.Cs[c]
            model._adopt(training, targets, solution, run)
            reasons.add(model.report_.stop_reason)
            test_weights = None if weights is None else weights[test]
            measures[fold, c, 0] = _score(model, points, targets, test, test_weights, search)
            measures[fold, c, 2] = time.perf_counter() - started
    return measures, reasons


def _score(
    model: SVC, points: Points, targets: Targets, rows: Array, weights: Array | None, search: Search
) -> float:
    X, y = points.as_given(rows), targets.classes[targets.labels[rows]]
    if weights is not None and not weights.any():
        return np.nan
    if search.scorer is None:
        return float(np.average(model.predict(X) == y, weights=weights))
    return float(
        search.scorer(model, X, y, **({} if weights is None else {"sample_weight": weights}))
    )
