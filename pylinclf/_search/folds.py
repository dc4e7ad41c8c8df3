"""One task of an SVCCV: a kernel, on some folds, along all values of C."""

import contextlib
import copy
import math
import re
import threading
import time
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _core
from .._data.distinct import distinct
from .._data.points import Array, Points
from .._data.sparse import canonical_csr
from .._data.targets import Targets, encode_targets
from .._runtime.memory import MEGABYTE
from .._runtime.run import Run, execution
from .._solvers.machines import NoMarginError
from .._solvers.svm import Solution
from .._svm.path import SvcPath
from .._svm.svc import SVC

# Above this many multiply-adds, reading a value from a stored matrix beats computing it.
_COST_WORTH_STORING = 400
# A matrix of this size is stored even if cache_size is less.
_SMALL_GRAM_BYTES = 32 * MEGABYTE
# The core has no exception type for overflow, but every such ValueError says one of these words.
_OVERFLOW = re.compile("overflow|magnitude")

Fold = tuple[Array, Array]  # training rows, test rows

_locks: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
_locks_guard = threading.Lock()


@dataclass(frozen=True)
class PointsShell:
    """A ``Points`` without its arrays, for sending to a task.

    The arrays are passed as separate arguments, because joblib then sends each to a Dask worker
    only once. The task puts them back with ``filled``.
    """

    attributes: dict[str, Any]

    @staticmethod
    def split(points: Points) -> tuple["PointsShell", dict[str, Any]]:
        attributes, arrays = {}, {}
        for name, value in vars(points).items():
            if hasattr(value, "shape") and not np.isscalar(value):
                arrays[name] = value
            elif not isinstance(value, _core.Matrix):  # a view, which is made again on demand
                attributes[name] = value
        return PointsShell(attributes), arrays

    def filled(self, arrays: dict[str, Any]) -> Points:
        points = Points.__new__(Points)
        vars(points).update(self.attributes, **arrays)
        # An array that arrives from another process may be unaligned.
        if isinstance(points.data, np.ndarray):
            points.data = np.require(points.data, requirements=("A", "E"))
        elif points.is_table:
            points.data = canonical_csr(points.data)
        return points


@dataclass
class Search:
    """What all tasks share."""

    Cs: list[float]
    scorer: Callable[..., float] | None
    deadline: float  # by time.time(), which holds across machines
    is_cancelled: bool = False
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def poll(self) -> None:
        if self.is_cancelled:
            raise KeyboardInterrupt

    def lock(self) -> Any:
        """One lock for all copies of this search in the process."""
        with _locks_guard:
            return _locks.setdefault(self.name, threading.Lock())


@dataclass
class FoldScores:
    """The result of a task."""

    measures: Array  # (folds, Cs, [score, fit time, score time])
    stop_reasons: set[str] = field(default_factory=set)
    overflows: list[str] = field(default_factory=list)  # a message for each score lost to one


def calls_python(model: SVC) -> bool:
    """Whether its kernel runs a user's function, which need not be thread-safe."""
    kernel = model._chosen_kernel()
    return not isinstance(kernel, str) and kernel._calls_python()


@contextlib.contextmanager
def _noting_overflow(messages: list[str]) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        if not _OVERFLOW.search(str(error)):
            raise
        messages.append(str(error))


def gram_bytes(points: Points) -> int:
    return 8 * len(points) ** 2


def shares_gram(model: SVC, points: Points) -> bool:
    """Whether it pays to compute the model's Gram matrix once, for all folds.

    Stored values round differently, so the answer must not depend on threads or free memory.
    """
    kernel = model._chosen_kernel()
    if isinstance(kernel, str) or kernel._depends_on_data():
        return False
    if gram_bytes(points) > max(float(model.cache_size) * MEGABYTE, _SMALL_GRAM_BYTES):
        return False
    with _noting_overflow([]):  # its folds will report it
        return kernel._bind(points, points, execution(model.n_jobs)).cost >= _COST_WORTH_STORING
    return False


def score_folds(
    model: SVC,
    shell: PointsShell,
    y: Array,
    weights: Array | None,
    folds: Sequence[Fold],
    search: Search,
    /,
    **arrays: Any,
) -> FoldScores:
    """Fit and score each C on each fold. What cannot be scored is NaN."""
    with search.lock() if calls_python(model) else contextlib.nullcontext():
        search.poll()
        return _score_folds(copy.copy(model), shell.filled(arrays), y, weights, folds, search)


def _score_folds(
    model: SVC,
    points: Points,
    y: Array,
    weights: Array | None,
    folds: Sequence[Fold],
    search: Search,
) -> FoldScores:
    model.max_time = max(search.deadline - time.time(), 0)
    path = SvcPath(model, points, Run(model, search.poll), stores_gram=len(folds) > 1)
    result = FoldScores(np.zeros((len(folds), len(search.Cs), 3)))
    result.measures[..., 0] = np.nan
    needed_classes = min(len(distinct(y if weights is None else y[weights > 0])), 2)
    for measures, (train, test) in zip(result.measures, folds, strict=True):
        started = time.perf_counter()
        # A fold is a choice of weights, so that all folds have the same rows and the same Gram.
        fold_weights = np.bincount(train, minlength=len(y)) * (1 if weights is None else weights)
        if len(distinct(y[fold_weights > 0])) < needed_classes:
            continue
        targets = encode_targets(y, fold_weights, model.class_weight, len(y))
        solutions = _solve_path(path, targets, search.Cs, result.overflows)
        measures[:, 1] = (time.perf_counter() - started) / len(search.Cs)
        for c, solution in solutions.items():
            started = time.perf_counter()
            test_weights = None if weights is None else weights[test]
            with _noting_overflow(result.overflows):
                fitted = path.fitted(targets, search.Cs[c], solution)
                measures[c, 0] = _score(fitted, points, targets, test, test_weights, search)
                result.stop_reasons.add(fitted.report_.stop_reason)
            measures[c, 2] = time.perf_counter() - started
    return result


def _solve_path(
    path: SvcPath, targets: Targets, Cs: list[float], overflows: list[str]
) -> dict[int, Solution]:
    """The solutions that exist, by their position in ``Cs``."""
    rising = [int(c) for c in np.argsort(Cs, kind="stable") if math.isfinite(Cs[c])]
    solutions: dict[int, Solution] = {}
    while rising and not solutions:
        with _noting_overflow(overflows):
            solutions = dict(zip(rising, path.solve(targets, [Cs[c] for c in rising]), strict=True))
        rising.pop()  # if the path overflowed, it may not without its largest C
    if infinite := [c for c, C in enumerate(Cs) if math.isinf(C)]:
        overflow: list[str] = []
        with _noting_overflow(overflow), contextlib.suppress(NoMarginError):
            (hard,) = path.solve(targets, [math.inf])
            solutions |= dict.fromkeys(infinite, hard)
        overflows += overflow * len(infinite)
    return solutions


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
