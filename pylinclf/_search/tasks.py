"""Cutting a search into tasks, and running them on threads or on joblib's active backend."""

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import joblib
import numpy as np
import scipy.sparse as sp
import sklearn
from sklearn.base import clone
from sklearn.utils import _safe_indexing

from .._data.points import Array, Points, as_points, column_names
from .._estimator.posing import kernel_of
from .._runtime.memory import cache_bytes
from .._runtime.run import execution, progress_bar
from .._runtime.threads import thread_count
from .folds import (
    PointsShell,
    Search,
    calls_python,
    folds_at_once,
    gram_bytes,
    score_folds,
    shares_gram,
)
from .results import Measures
from .splits import Fold

# What one task needs: its path, its folds' numbers, X, y, the weights and the folds.
_Task = tuple[int, slice, Points, Any, Array | None, list[Fold]]


def takes_objects(model: Any) -> bool:
    kernel = kernel_of(model)
    return not isinstance(kernel, str) and kernel._takes_objects()


@dataclass(frozen=True)
class Dataset:
    X: Any  # as it was given
    # After any preprocessor. A user's kernel function reads rows in its own way, so this is keyed
    # by ``takes_objects``.
    readings: dict[bool, Points]
    y: Any
    weights: Array | None
    groups: Array | None  # as codes

    @property
    def points(self) -> Points:
        return self.readings[min(self.readings)]

    @property
    def all_weights(self) -> Array:
        return np.ones(len(self.points)) if self.weights is None else self.weights


@dataclass(frozen=True)
class Tasks:
    data: Dataset
    models: list[Any]  # one for each path
    Cs: list[list[float]]  # of each path
    folds: list[Fold]
    preprocessor: Any
    search: Search

    def run(self, n_jobs: int | None, bar_title: str | None) -> list[Measures]:
        """What each path has shown."""
        points = [self.data.readings[takes_objects(model)] for model in self.models]
        can_share = self.preprocessor is None and len(self.folds) > 1
        grams = [can_share and shares_gram(*each) for each in zip(self.models, points, strict=True)]
        # Under a time limit, folds go one by one, so that some are complete.
        at_once = [
            folds_at_once(model, Cs, rows, self.data.y, self.data.weights, len(self.folds))
            if can_share and self.search.max_time == math.inf
            else 1
            for model, Cs, rows in zip(self.models, self.Cs, points, strict=True)
        ]
        sharing = [has_gram or size > 1 for has_gram, size in zip(grams, at_once, strict=True)]
        count = sum(1 if is_shared else len(self.folds) for is_shared in sharing)
        backend_workers = joblib.effective_n_jobs(None) if n_jobs is None else 1
        threads = 1 if backend_workers > 1 else thread_count(n_jobs)
        workers = self._count_workers(min(threads, count), any(grams))
        tasks = (
            self._on_shared_rows(points, sharing)
            if self.preprocessor is None
            else self._preprocessed()
        )
        places: list[tuple[int, slice]] = []

        def calls() -> Iterator[Any]:
            while self.search.seconds_left() and (task := next(tasks, None)):
                k, place, rows, *rest = task
                model = copy.copy(self.models[k])
                # The tasks of an incomplete last round would leave threads idle.
                is_last = len(places) >= count - count % workers
                model.n_jobs = threads // (count % workers if is_last else workers)
                if hasattr(model, "cache_size"):
                    model.cache_size = float(model.cache_size) / workers
                places.append((k, place))
                shell, arrays = PointsShell.split(rows)
                yield joblib.delayed(score_folds)(
                    model, self.Cs[k], shell, *rest, at_once[k], self.search, **arrays
                )

        measures = [Measures((len(Cs), len(self.folds))) for Cs in self.Cs]
        backend, _ = joblib.parallel.get_active_backend(prefer="threads")
        parallel = joblib.Parallel(
            backend_workers if backend_workers > 1 else workers,
            prefer="threads",
            return_as="generator" if backend.supports_return_generator else "list",
        )
        bar = progress_bar(bar_title, len(self.models) * len(self.folds)) if bar_title else None
        try:
            for number, part in enumerate(parallel(calls())):
                k, place = places[number]
                measures[k].include((slice(None), place), part)
                if bar is not None:
                    bar.update(part.shape[1])
        except BaseException:
            self.search.is_cancelled = True  # threads that are still at work stop at once
            raise
        finally:
            if bar is not None:
                bar.close()
        if len(places) < count:
            measures[-1].stop_reasons.add("max_time")
        return measures

    def _count_workers(self, most: int, stores_grams: bool) -> int:
        """How many tasks run at once. They divide the threads and the cache."""
        if any(map(calls_python, self.models)):
            return 1
        if not stores_grams:
            return most
        # The stored matrices must fit in the cache together.
        room = cache_bytes(self.models[0].cache_size, most * len(self.data.points))
        return max(min(most, room // gram_bytes(self.data.points)), 1)

    def _frame(self, fold: Fold) -> Any:
        is_wanted = self.search.scoring.reads_rows and column_names(self.data.X) is not None
        return _safe_indexing(self.data.X, fold.test) if is_wanted else None

    def _on_shared_rows(self, points: list[Points], sharing: list[bool]) -> Iterator[_Task]:
        """Fold by fold, so that a search that runs out of time has some that are complete."""
        for first in range(len(self.folds)):
            for k, is_shared in enumerate(sharing):
                if is_shared and first > 0:
                    continue
                place = slice(None) if is_shared else slice(first, first + 1)
                folds = [replace(fold, frame=self._frame(fold)) for fold in self.folds[place]]
                yield k, place, points[k], self.data.y, self.data.weights, folds

    def _preprocessed(self) -> Iterator[_Task]:
        X, y, weights = self.data.X, self.data.y, self.data.weights
        kinds = list(map(takes_objects, self.models))
        for number, fold in enumerate(self.folds):
            if weights is not None and weights[fold.train].any():
                fold = replace(fold, train=fold.train[weights[fold.train] > 0])
            fitted = clone(self.preprocessor)
            # joblib asks for the next task from any of its threads.
            with sklearn.config_context(**self.search.config):
                parts = [
                    fitted.fit_transform(_safe_indexing(X, fold.train), y[fold.train]),
                    fitted.transform(_safe_indexing(X, fold.test)),
                ]
            stacked = {kind: _stack(parts, takes_objects=kind) for kind in set(kinds)}
            rows = np.concatenate([fold.train, fold.test])
            train, test = np.split(np.arange(len(rows)), [len(fold.train)])
            groups = None if fold.groups is None else fold.groups[rows]
            own = Fold(train, test, fold.metadata, groups, self._frame(fold), fitted)
            data = (y[rows], None if weights is None else weights[rows], [own])
            for k, kind in enumerate(kinds):
                yield k, slice(number, number + 1), stacked[kind], *data


def _stack(parts: list[Any], *, takes_objects: bool) -> Points:
    train, test = (as_points(part, execution(1), takes_objects) for part in parts)
    join = sp.vstack if train.is_sparse or test.is_sparse else np.concatenate
    # float32 is the caller's own values already, and integers are only in as_given.
    values = [
        part.as_given(np.arange(len(part)))
        if takes_objects and part.data.dtype == float
        else part.data
        for part in (train, test)
    ]
    stacked = as_points(join(values), execution(1), takes_objects)
    stacked.names = train.names
    return stacked
