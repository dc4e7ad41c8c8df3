"""A study in the core: one estimator, fitted on each split of the rows for each set of columns."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from .. import _core
from .._data.magnitudes import require_moderate
from .._data.points import Array, Points, as_table, is_dask
from .._data.targets import Targets, as_training_weights
from .._data.values import RealTargets
from .._estimator import posing
from .._linear.base import LinearEstimator
from .._linear.perceptron import Perceptron
from .._runtime.memory import batch_rows
from .._runtime.threads import thread_count
from .._svm.base import SupportVectorMachine
from .._svm.one_class import OneClassSVM
from ._runners import LinearRunner, SvmRunner
from ._splitter import Split
from ._stand_in import StandIn
from ._tables import Tables, tables_of

Show = Callable[[float], Any] | None  # it is told how many trials are done


@dataclass(frozen=True)
class Batch:
    """The held-out scores of some sets on some splits. The test rows follow split by split."""

    sets: range
    splits: Sequence[Split]
    starts: Array  # of each split's test rows, and their end
    truth: Array  # each test row's target, or its position in the classes
    scores: Array  # (sets, test rows, outputs)

    @property
    def is_open(self) -> Array:
        """For each set and split, whether the core has left the trial to a plain fit."""
        return np.logical_or.reduceat(~np.isfinite(self.scores).all(axis=2), self.starts[:-1], 1)


def _steps(estimator: Any) -> tuple[Any, Any, str]:
    """Any scaler, the model, and the prefix of its fit's parameters."""
    steps = estimator.steps if type(estimator) is Pipeline else []
    if len(steps) == 2 and type(steps[0][1]) is StandardScaler:
        return steps[0][1], steps[1][1], f"{steps[1][0]}__"
    return None, estimator, ""


def _is_native(model: Any) -> bool:
    return (
        isinstance(model, (LinearEstimator, SupportVectorMachine))
        and not isinstance(model, (Perceptron, OneClassSVM))
        and type(model).__module__ == "pylinclf"  # a subclass may fit in any way
        and model.max_time is None
        and getattr(model, "_treats_features_alike", True)
    )


def _is_one_plain_target(targets: Any) -> bool:
    if isinstance(targets, Targets):
        return len(targets.live) == len(targets.classes)
    return isinstance(targets, RealTargets) and targets.values.ndim == 1


@dataclass(frozen=True)
class Study:
    scaler: StandardScaler | None
    model: Any
    runner: LinearRunner | SvmRunner
    points: Points  # X, or its kernel matrix
    weights: Array
    work: _core.Execution

    @classmethod
    def of(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        params: Any,
        n_jobs: int | None,
        width: int | None = None,
    ) -> Self | None:
        """None leaves the job to scikit-learn's loop. ``width`` is that of the largest set."""
        scaler, model, prefix = _steps(estimator)
        params = dict(params or {})
        weights = params.pop(f"{prefix}sample_weight", None)
        is_routed = sklearn.get_config()["enable_metadata_routing"]
        if params or is_routed or is_dask(X) or not _is_native(model):
            return None
        try:
            model = posing.checked(clone(model))
            work = _core.Execution(thread_count(model.n_jobs if n_jobs is None else n_jobs))
            points = as_table(X, work)
            require_moderate(points.magnitude)
            weights = as_training_weights(weights, len(points))
            kind = LinearRunner if isinstance(model, LinearEstimator) else SvmRunner
            runner = kind(model, y, weights)
            centres_sparse_rows = scaler is not None and scaler.with_mean and points.is_sparse
            if centres_sparse_rows or not _is_one_plain_target(runner.problem.targets):
                return None
            is_whole = width is None and scaler is None
            entries = points.data.size if is_whole else len(points) * (width or points.features)
            rows = runner.rows_for_core(points, entries, is_whole, work)
        except (TypeError, ValueError):  # the plain fits will report it, in scikit-learn's way
            return None
        return None if rows is None else cls(scaler, model, runner, rows, weights, work)

    def stand_in(self) -> StandIn:
        return StandIn(self.model, self.runner.problem.targets, self.runner.outputs)

    def batches(
        self,
        splits: Iterable[Split],
        column_sets: Sequence[Array] | None = None,
        show: Show = None,
    ) -> Iterator[Batch]:
        """All sets on a few splits, and then on the next few."""
        splits, outputs, done = iter(splits), self.runner.outputs, 0
        while some := list(islice(splits, batch_rows(len(self.points) * (4 + outputs)))):
            tables = tables_of(some, self.model, self.runner.problem, self.weights)
            sizes = np.array([len(split.test) for split in some])
            tests, starts = np.concatenate([split.test for split in some]), _starts(sizes)
            truth = tables.targets[np.repeat(np.arange(len(some)), sizes), tests]
            is_run = np.repeat(tables.is_usual, sizes)  # for each test row
            arguments = self._usual_splits(tables, sizes, tests[is_run])
            for sets, points, set_starts in self._groups_of_sets(column_sets, len(tests)):
                scores = np.full((len(sets), len(tests), outputs), np.nan)
                trials = len(sets) * len(some)
                if is_run.any():
                    study = _core.Study(X=points.matrix, set_starts=set_starts, **arguments)
                    scores[:, is_run] = self.runner.run(study, self._stage(show, done, trials))
                done += trials
                yield Batch(sets, some, starts, truth, scores)

    def _usual_splits(self, tables: Tables, test_sizes: Array, tests: Array) -> dict[str, Any]:
        """As arguments of the core's study."""
        targets, unused = tables.targets[tables.is_usual], np.empty((0, len(self.points)), int)
        has_classes = isinstance(self.runner.problem.targets, Targets)
        return {
            "labels": targets if has_classes else unused,
            "values": unused if has_classes else targets,
            "counts": tables.counts[tables.is_usual],
            "factors": tables.factors[tables.is_usual],
            "test_starts": _starts(test_sizes[tables.is_usual]),
            "tests": tests,
            "subtracts_mean": bool(self.scaler and self.scaler.with_mean),
            "divides_by_deviation": bool(self.scaler and self.scaler.with_std),
        }

    def _stage(self, show: Show, done: int, trials: int) -> _core.Execution:
        if show is None:
            return self.work
        return _core.Execution(self.work.threads, math.inf, lambda part: show(done + part * trials))

    def _groups_of_sets(
        self, column_sets: Sequence[Array] | None, test_rows: int
    ) -> Iterator[tuple[range, Points, Array]]:
        """A few sets at a time, with their columns side by side, and where each set starts."""
        if column_sets is None:
            yield range(1), self.points, _starts([self.points.features])
            return
        X = self.points.data.tocsc() if self.points.is_sparse else self.points.data
        entries = len(self.points) * max(map(len, column_sets))
        step = batch_rows(max(entries, 8 * test_rows * self.runner.outputs))
        for first in range(0, len(column_sets), step):
            some = column_sets[first : first + step]
            picked = X[:, np.concatenate(some)]
            points = Points(picked.toarray() if self.points.is_sparse else picked)
            yield range(first, first + len(some)), points, _starts(list(map(len, some)))


def _starts(sizes: Any) -> Array:
    """Of parts that lie end to end, and then the last one's end."""
    return np.append(0, np.cumsum(sizes))
