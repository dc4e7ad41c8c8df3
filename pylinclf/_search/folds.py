"""One task of a search: a setting of the grid, on some folds, along all its values of C."""

import contextlib
import copy
import math
import threading
import time
import uuid
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sklearn

from .. import _core
from .._data.points import Array, Points
from .._data.sparse import canonical_csr
from .._data.targets import encode_targets
from .._estimator.classifier import Classifier
from .._estimator.path import Path, Step
from .._linear.base import LinearEstimator
from .._linear.path import LinearPath
from .._runtime.memory import MEGABYTE
from .._runtime.run import Run, execution
from .._solvers.machines import NoMarginError
from .._svm.path import SvmPath
from .overflow import noting_overflow
from .results import Measures
from .scoring import HeldOut, Scoring, tie_breakers
from .splits import Fold

# Above this many multiply-adds, reading a value from a stored matrix beats computing it.
_COST_WORTH_STORING = 400
# A matrix of this size is stored even if cache_size is less.
_SMALL_GRAM_BYTES = 32 * MEGABYTE

# The share of max_time, beyond it, in which the fits that did finish may still be scored.
_GRACE = 0.25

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

    scoring: Scoring
    max_time: float
    kept_columns: Array | None = None  # of each model's coef_, if the search keeps those
    started: float = field(default_factory=lambda: time.time())  # that clock holds across machines
    config: dict[str, Any] = field(default_factory=sklearn.get_config)  # each thread has its own
    is_cancelled: bool = False
    name: str = field(default_factory=lambda: uuid.uuid4().hex)

    def seconds_left(self, grace: float = 0) -> float:
        return max(self.max_time * (1 + grace) - (time.time() - self.started), 0)

    def poll(self) -> None:
        if self.is_cancelled:
            raise KeyboardInterrupt

    def lock(self) -> Any:
        """One lock for all copies of this search in the process."""
        with _locks_guard:
            return _locks.setdefault(self.name, threading.Lock())


def calls_python(model: Any) -> bool:
    """Whether its kernel runs a user's function, which need not be thread-safe."""
    if isinstance(model, LinearEstimator):
        return False
    kernel = model._chosen_kernel()
    return not isinstance(kernel, str) and bool(kernel._calls_python())


def gram_bytes(points: Points) -> int:
    return 8 * len(points) ** 2


def shares_gram(model: Any, points: Points) -> bool:
    """Whether it pays to compute the model's Gram matrix once, for all folds.

    Stored values round differently, so the answer must not depend on threads or free memory.
    """
    if isinstance(model, LinearEstimator) or not _core.is_chosen("shared_gram"):
        return False
    kernel = model._chosen_kernel()
    if isinstance(kernel, str) or kernel._depends_on_data():
        return False
    if gram_bytes(points) > max(float(model.cache_size) * MEGABYTE, _SMALL_GRAM_BYTES):
        return False
    with noting_overflow([]):  # its folds will report it
        return bool(
            kernel._bind(points, points, execution(model.n_jobs)).cost >= _COST_WORTH_STORING
        )
    return False


def path_for(model: Any, points: Points, run: Run, *, stores_gram: bool = False) -> Path:
    if isinstance(model, LinearEstimator):
        return LinearPath(model, points, run)
    return SvmPath(model, points, run, stores_gram=stores_gram)


def score_folds(
    model: Any,
    Cs: list[float],
    shell: PointsShell,
    y: Any,
    weights: Array | None,
    folds: Sequence[Fold],
    search: Search,
    /,
    **arrays: Any,
) -> Measures:
    """Fit and score each C on each fold. What cannot be scored is NaN."""
    lock = search.lock() if calls_python(model) else contextlib.nullcontext()
    with lock, sklearn.config_context(**search.config):
        search.poll()
        model, points = copy.copy(model), shell.filled(arrays)
        model.max_time = search.seconds_left()
        model._expect_rows_like(points)
        run = Run(model, search.poll)
        path = path_for(model, points, run, stores_gram=len(folds) > 1)
        return _score_path(path, Cs, y, weights, folds, search)


def _score_path(
    path: Path,
    Cs: list[float],
    y: Any,
    weights: Array | None,
    folds: Sequence[Fold],
    search: Search,
) -> Measures:
    measures, rows = Measures((len(Cs), len(folds))), len(path.points)
    has_codes = isinstance(path.model, Classifier) and y.ndim == 1
    codes = encode_targets(y, weights, None, rows).labels if has_codes else None

    def classes_with(weights: Array | None) -> int:
        return 1 if codes is None else min(int(np.count_nonzero(np.bincount(codes, weights))), 2)

    needed = classes_with(weights)
    for number, fold in enumerate(folds):
        if not search.seconds_left():
            measures.stop_reasons.add("max_time")
            break
        started, test = time.perf_counter(), fold.test
        # A fold is a choice of weights, so that all folds have the same rows and the same Gram.
        fold_weights = np.bincount(fold.train, minlength=rows) * (1 if weights is None else weights)
        if not (test.size and fold_weights.any()) or classes_with(fold_weights) < needed:
            continue
        steps = _solve(path, y, fold_weights, Cs, test, measures.overflows)
        fit_time = (time.perf_counter() - started) / len(Cs)
        own_codes = None if codes is None else codes[test]
        held = HeldOut(
            path.points, test, y[test], fold.metadata, own_codes, fold.frame, fold.preprocessor
        )
        for c, step in steps.items():
            with noting_overflow(measures.overflows):
                if (found := _judge(step, held, search)) is None:
                    measures.stop_reasons.add("max_time")
                    break
                scores, facts, stop_reason = found
                measures.record((c, number), scores, facts | {"fit_time": fit_time})
                measures.stop_reasons.add(stop_reason)
    return measures


def _judge(
    step: Step, held: HeldOut, search: Search
) -> tuple[dict[str, float], dict[str, Any], str] | None:
    """A candidate's scores, other facts and stop reason, or None if it had too little time."""
    if not search.seconds_left(_GRACE):
        return None
    started, model = time.perf_counter(), step.fitted()
    is_calibration_cut = getattr(model, "probability", False) and not search.seconds_left()
    if model.report_.stop_reason == "max_time" or is_calibration_cut:
        return None
    X = held.points if step.held_out is None else step.held_out
    facts = {"iterations": np.max(model.n_iter_), **tie_breakers(model, X, held)}
    if search.kept_columns is not None:
        record = model._model()
        facts["table"] = np.column_stack([record.coef[:, search.kept_columns], record.intercepts])
    scores = search.scoring(model, X, held)
    return scores, facts | {"score_time": time.perf_counter() - started}, model.report_.stop_reason


def _solve(
    path: Path, y: Any, weights: Array, Cs: list[float], test: Array, overflows: list[str]
) -> dict[int, Step]:
    """The solutions that exist, by their position in ``Cs``."""
    rising = [int(c) for c in np.argsort(Cs, kind="stable") if math.isfinite(Cs[c])]
    steps: dict[int, Step] = {}
    while rising and not steps:
        with noting_overflow(overflows):
            steps = dict(
                zip(rising, path.solve(y, weights, [Cs[c] for c in rising], test), strict=True)
            )
        rising.pop()  # if the path overflowed, it may not without its largest C
    if infinite := [c for c, C in enumerate(Cs) if math.isinf(C)]:
        overflow: list[str] = []
        with noting_overflow(overflow), contextlib.suppress(NoMarginError):
            steps |= dict.fromkeys(infinite, *path.solve(y, weights, [math.inf], test))
        overflows += overflow * len(infinite)
    return steps
