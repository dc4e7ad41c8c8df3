"""One task of a search: a setting of the grid, on some folds, along all its values of C."""

import contextlib
import copy
import itertools
import math
import threading
import time
import uuid
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import sklearn

from .. import _core
from .._data.points import Array, Points
from .._data.sparse import canonical_csr
from .._data.targets import encode_targets
from .._estimator import posing
from .._estimator.classifier import Classifier
from .._linear.regressor import LinearRegressor
from .._model.access import model_of
from .._model.linear import side_by_side
from .._model.report import NoMarginError
from .._runtime.memory import MEGABYTE, batches
from .._runtime.run import Run, execution
from .._solvers.linear import gains_together
from .._solvers.svm import known_sums, stored
from ..kernels._training import TrainingGram
from .overflow import noting_overflow
from .results import Measures
from .scoring import HeldOut, Scoring, tie_breakers, usual_errors
from .splits import Fold

# A matrix of this size is stored even if cache_size is less.
_SMALL_GRAM_BYTES = 32 * MEGABYTE

# The most that the coefficients of folds may take, if they are fitted in one call.
_JOINT_MODEL_BYTES = 256 * MEGABYTE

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
    kernel = posing.kernel_of(model)
    return not isinstance(kernel, str) and bool(kernel._calls_python())


def gram_bytes(points: Points) -> int:
    return 8 * len(points) ** 2


def shares_gram(model: Any, points: Points) -> bool:
    """Whether it pays to compute the model's Gram matrix once, for all folds.

    Stored values round differently, so the answer must not depend on threads or free memory.
    """
    kernel = posing.kernel_of(model)
    if not hasattr(model, "kernel") or isinstance(kernel, str) or kernel._depends_on_data():
        return False
    most_bytes = max(float(model.cache_size) * MEGABYTE, _SMALL_GRAM_BYTES)
    if gram_bytes(points) > most_bytes:
        return False
    with noting_overflow([]):  # its folds will report it
        expression = kernel._bind(points, points, execution(model.n_jobs))
        return _core.prefers_shared_matrix(expression, most_bytes)
    return False


def folds_at_once(
    model: Any, Cs: list[float], points: Points, y: Any, weights: Array | None, folds: int
) -> int:
    """How many folds of a linear model to fit in one call, so that they share work on wide rows."""
    finite = sorted(filter(math.isfinite, Cs))
    if hasattr(model, "kernel") or not finite or len(points) >= points.features:
        return 1
    with noting_overflow([]):  # its folds will report it
        problem = posing.pose(model, points, y, weights, finite)
        features = points.without_empty_columns()[1].features
        size = 8 * len(finite) * max(problem.targets.outputs, 1) * features
        count = math.ceil(folds / math.ceil(folds / max(_JOINT_MODEL_BYTES // size, 1)))
        return count if gains_together(problem, count, execution(1)) else 1
    return 1


class _Candidate(NamedTuple):
    model: posing.Model
    sums: Any  # what it takes in place of the held-out rows, if it then predicts them faster


@dataclass
class _Fits:
    """Fits of one estimator on the same rows, fold by fold.

    With ``shares_gram``, the first stores its kernel matrix for all. Each then starts from the
    first solution of the last. Otherwise the gradient there would cost as much as it saves.
    """

    estimator: Any
    points: Points
    y: Any
    run: Run
    shares_gram: bool
    at_once: int  # folds in one call
    gram: TrainingGram | None = None
    starts: dict[float, Array] = field(default_factory=dict)  # by the first C

    def together(self, Cs: list[float], weights: list[Array]) -> list[list[_Candidate]]:
        """A linear model's path under each of these weights."""
        problems = [posing.pose(self.estimator, self.points, self.y, own, Cs) for own in weights]
        paths = posing.fit_many(problems, self.run)
        return [[_Candidate(model, None) for model in path] for path in paths]

    def along(self, Cs: list[float], fold: Fold, weights: Array) -> list[_Candidate]:
        rows = self.gram or self.points
        problem = posing.pose(self.estimator, rows, self.y, weights, Cs, fold.groups)
        if self.shares_gram:
            self.gram = problem.gram = self.gram or stored(problem.gram, self.run)
            problem.start = self.starts.get(Cs[0])
        (models,) = posing.fit_many([problem], self.run)
        sums = None
        # A model that max_time has cut is not scored, and nor are those after it.
        if hasattr(problem, "gram") and not models[0].is_cut:
            finished = list(itertools.takewhile(lambda model: not model.is_cut, models))
            sums = known_sums(problem.gram, finished, fold.test, self.run.untimed)
            if self.shares_gram:
                self.starts[Cs[0]] = models[0].coef.copy()
        return list(map(_Candidate._make, itertools.zip_longest(models, sums or ())))


def score_folds(
    model: Any,
    Cs: list[float],
    shell: PointsShell,
    y: Any,
    weights: Array | None,
    folds: Sequence[Fold],
    at_once: int,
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
        posing.expect_rows_like(model, points)
        is_shared = len(folds) > 1 and hasattr(model, "kernel")
        fits = _Fits(model, points, y, Run(model, search.poll), is_shared, at_once)
        return _score_fits(fits, Cs, weights, folds, search)


def _score_fits(
    fits: _Fits, Cs: list[float], weights: Array | None, folds: Sequence[Fold], search: Search
) -> Measures:
    measures, rows, y = Measures((len(Cs), len(folds))), len(fits.points), fits.y
    has_codes = isinstance(fits.estimator, Classifier) and y.ndim == 1
    codes = encode_targets(y, weights, None, rows).labels if has_codes else None

    def classes_with(weights: Array | None) -> int:
        return 1 if codes is None else min(int(np.count_nonzero(np.bincount(codes, weights))), 2)

    needed = classes_with(weights)

    def trainable() -> Iterator[tuple[int, Array]]:
        for number, fold in enumerate(folds):
            if not search.seconds_left():
                measures.stop_reasons.add("max_time")
                return
            # A fold is a choice of weights, so that all folds have the same rows and the same Gram.
            own = np.bincount(fold.train, minlength=rows) * (1 if weights is None else weights)
            if fold.test.size and own.any() and classes_with(own) >= needed:
                yield number, own

    for number, candidates, fit_time in _solved(fits, folds, trainable(), Cs, measures.overflows):
        fold, test = folds[number], folds[number].test
        own_codes = None if codes is None else codes[test]
        held = HeldOut(
            fits.points, test, y[test], fold.metadata, own_codes, fold.frame, fold.preprocessor
        )
        for places, by_place, facts, reasons in _judge_together(fits, candidates, held, search):
            measures.record((places, number), by_place, facts | {"fit_time": fit_time})
            measures.stop_reasons |= reasons
        for c, candidate in candidates.items():
            with noting_overflow(measures.overflows):
                if (found := _judge(fits.estimator, Cs[c], candidate, held, search)) is None:
                    measures.stop_reasons.add("max_time")
                    break
                scores, facts, stop_reason = found
                measures.record((c, number), scores, facts | {"fit_time": fit_time})
                measures.stop_reasons.add(stop_reason)
    return measures


def _judge_together(
    fits: _Fits, candidates: dict[int, _Candidate], held: HeldOut, search: Search
) -> Iterator[tuple[list[int], dict[str, Array], dict[str, Any], set[str]]]:
    """Scores a linear regressor's path by one product, if the metrics need only its errors.

    It removes the candidates that it has scored. Those that it leaves have something to report.
    """
    metrics = search.scoring.metrics
    if (
        not isinstance(fits.estimator, LinearRegressor)
        or search.kept_columns is not None
        or not all(each.needs_only_errors(held) for each in metrics.values())
    ):
        return
    models: dict[int, Any] = {c: each.model for c, each in candidates.items()}
    finished = [c for c, model in models.items() if model.reports[0].stop_reason != "max_time"]
    for part in batches(len(finished), len(held.rows) + fits.points.features):
        if not search.seconds_left(_GRACE):
            return
        started, places = time.perf_counter(), finished[part]
        errors = side_by_side([models[c] for c in places]).scores(held.points, fits.run.untimed)
        with np.errstate(over="ignore", invalid="ignore"):
            errors -= held.y[:, None]
            squares = np.square(errors, out=errors)
            scores = {name: each.of_squared_errors(squares, held) for name, each in metrics.items()}
        if not np.isfinite(list(scores.values())).all():
            return
        reports = [candidates.pop(c).model.reports[0] for c in places]
        facts = usual_errors(squares, held)
        facts["iterations"] = [max(each.iterations, 1) for each in reports]
        facts["score_time"] = (time.perf_counter() - started) / len(places)
        yield places, scores, facts, {each.stop_reason for each in reports}


def _judge(
    estimator: Any, C: float, candidate: _Candidate, held: HeldOut, search: Search
) -> tuple[dict[str, float], dict[str, Any], str] | None:
    """A candidate's scores, other facts and stop reason, or None if it had too little time."""
    if not search.seconds_left(_GRACE):
        return None
    started, model = time.perf_counter(), posing.dressed(estimator, candidate.model, C)
    if model.report_.stop_reason == "max_time":
        return None
    X = candidate.sums or held.points
    facts = {"iterations": np.max(model.n_iter_), **tie_breakers(model, X, held)}
    if search.kept_columns is not None:
        record = model_of(model)
        facts["table"] = np.column_stack([record.coef[:, search.kept_columns], record.intercepts])
    scores = search.scoring(model, X, held)
    return scores, facts | {"score_time": time.perf_counter() - started}, model.report_.stop_reason


def _solved(
    fits: _Fits,
    folds: Sequence[Fold],
    trainable: Iterator[tuple[int, Array]],
    Cs: list[float],
    overflows: list[str],
) -> Iterator[tuple[int, dict[int, _Candidate], float]]:
    """Each fold's number, its solutions, and the time that one of those took."""
    while batch := dict(itertools.islice(trainable, fits.at_once)):
        started, paths = time.perf_counter(), []
        if len(batch) > 1:
            with noting_overflow([]):  # then each fold has a try of its own
                paths = fits.together([Cs[c] for c in _rising(Cs)], list(batch.values()))
        found = {
            number: _solve(fits, folds[number], batch[number], Cs, path, overflows)
            for number, path in itertools.zip_longest(batch, paths)
        }
        seconds = (time.perf_counter() - started) / len(Cs) / len(batch)
        yield from ((number, candidates, seconds) for number, candidates in found.items())


def _rising(Cs: list[float]) -> list[int]:
    """The positions of the finite values."""
    return [int(c) for c in np.argsort(Cs, kind="stable") if math.isfinite(Cs[c])]


def _solve(
    fits: _Fits,
    fold: Fold,
    weights: Array,
    Cs: list[float],
    path: list[_Candidate] | None,
    overflows: list[str],
) -> dict[int, _Candidate]:
    """The solutions that exist, by their position in ``Cs``. ``path`` is any that are known."""
    rising = _rising(Cs)
    found = dict(zip(rising, path, strict=True)) if path else {}
    while rising and not found:
        with noting_overflow(overflows):
            path = fits.along([Cs[c] for c in rising], fold, weights)
            found = dict(zip(rising, path, strict=True))
        rising.pop()  # if the path overflowed, it may not without its largest C
    if infinite := [c for c, C in enumerate(Cs) if math.isinf(C)]:
        overflow: list[str] = []
        with noting_overflow(overflow), contextlib.suppress(NoMarginError):
            found |= dict.fromkeys(infinite, *fits.along([math.inf], fold, weights))
        overflows += overflow * len(infinite)
    return found
