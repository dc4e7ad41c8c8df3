"""A cross-validated search for an SVC's C, gamma and kernel."""

import copy
import functools
import math
import time
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.base import clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state

from .._dask.mixin import OnPartitions
from .._data.points import Array, Points, as_points, is_dask, refuse_dask
from .._data.targets import encode_targets
from .._data.variance import entry_variance
from .._estimator.base import by_rows, fits, only_if
from .._estimator.classifier import Classifier
from .._estimator.parameters import (
    CALLABLE,
    COUNT,
    GAMMA,
    NONE,
    POSITIVE_OR_INFINITE,
    Rule,
    check_parameters,
)
from .._estimator.report import warn_unless_converged
from .._runtime.memory import cache_bytes
from .._runtime.run import execution, progress_bar
from .._runtime.threads import thread_count
from .._runtime.warning import warn
from .._svm.pairwise import has_probability
from .._svm.svc import SVC
from ..kernels._estimator import KERNEL_RULES, is_precomputed
from .folds import Fold, PointsShell, Search, calls_python, gram_bytes, score_folds, shares_gram
from .grid import Column, make_columns, tabulate, values_of_C

_DEFAULT_FOLDS = 5
_PASSED_ON = ("degree", "coef0", "probability", "tol", "cache_size", "class_weight", "max_iter")
_SIZE = Rule("a number of values", lambda x: isinstance(x, (int, np.integer)) and COUNT.accepts(x))

# What one task needs: its model's index, its folds' indices, X, y, the weights and the folds.
_TaskData = tuple[int, slice, Points, Array, Array | None, list[Fold]]


def _list_of(rule: Rule) -> Rule:
    return Rule(
        f"a list, with each item {rule.description}",
        lambda x: (
            (isinstance(x, (list, tuple, range)) or (isinstance(x, np.ndarray) and x.ndim == 1))
            and len(x) > 0
            and all(map(rule.accepts, x))
        ),
    )


class SVCCV(OnPartitions, Classifier):
    """An ``SVC`` whose C, gamma and kernel are chosen by a cross-validated grid search.

    It gives ``GridSearchCV``'s scores, to within ``tol``, in less time: each value of C starts from
    the solution for the last, with the same cached kernel values, and folds share a costly Gram
    matrix.

    Parameters
    ----------
    Cs : list of float, int or None, default=None
        The values of C to try, or how many to space geometrically from 1/4 to 1024. None is 7.
    gammas : list of float, int or None, default=None
        The values of gamma to try, or how many to space geometrically around the data's scale. None
        is 6. They apply to named kernels, and to objects that have a ``gamma`` of their own. With
        None, several objects of one class keep the gammas that they were given.
    kernels : list or None, default=None
        The kernels to try: names such as "rbf", "linear", "poly" or "precomputed", objects from
        ``pylinclf.kernels``, or functions of two blocks of rows. None is ``["rbf"]``.
    preprocessor : transformer or None, default=None
        Applied to X ahead of the SVC. It is fitted anew on each fold's training rows, so that
        nothing leaks from the test rows.
    cv : int, splitter, iterable of splits or None, default=None
        The number of stratified folds, a scikit-learn splitter, or pairs of training and test
        indices. None is five folds, or fewer if no class has five rows.
    scoring : str, callable or None, default=None
        What to maximise: the name of a scikit-learn scorer, or a function ``f(model, X, y)`` that
        gets a fold's SVC and its test rows as arrays. None is accuracy.
    {degree, coef0, probability, tol/kkt}
    cache_size : float, default=200
        Megabytes for kernel values, divided among the folds that run at once. If a costly Gram
        matrix fits in it, it is computed once for all folds.
    {class_weight, max_iter}
    max_time : float or None, default=None
        A limit in seconds on the search. The final fit gets as many again.
    {random_state/platt, verbose}
    warm_start : bool, default=False
        Whether the final fit starts from the final fit of the last search.
    n_jobs : int or None, default=None
        The number of threads, which the folds share. -1 is all cores, and -2 all but one. None is
        the active joblib backend's workers if it has several, and otherwise the cores that the
        process may use.

    Attributes
    ----------
    best_estimator_ : SVC, or a Pipeline of the preprocessor and an SVC
        The best candidate, fitted on all rows. It makes the predictions.
    best_params_ : dict
        Its ``C``, its ``gamma`` if that was searched, and its ``kernel`` if ``kernels`` was given.
    best_score_ : float
        Its mean score over the folds.
    best_index_ : int
        Its position in the entries of ``cv_results_``.
    cv_results_ : dict
        Columns with an entry for each candidate: ``params``, ``param_C``, ``param_gamma``,
        ``param_kernel``, ``split0_test_score`` and so on, ``rank_test_score``, and the ``mean_``
        and ``std_`` of ``test_score``, ``fit_time`` and ``score_time``.
    n_splits_ : int
        The number of folds.
    {classes_}
    n_iter_ : ndarray of shape (n_pairs,)
        The number of steps that the final fit took for each pair of classes.
    report_ : FitReport
        How the final fit ended.
    {n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pylinclf import SVCCV
    >>> search = SVCCV(Cs=[1, 10], gammas=[0.1, 100]).fit(*load_iris(return_X_y=True))
    >>> search.best_params_["gamma"], search.best_score_ > 0.9
    (0.1, True)
    """

    _rules: ClassVar = SVC._rules | {
        "Cs": _list_of(POSITIVE_OR_INFINITE) | _SIZE | NONE,
        "gammas": _list_of(GAMMA) | _SIZE | NONE,
        "kernels": _list_of(KERNEL_RULES["kernel"]) | KERNEL_RULES["kernel"] | NONE,
        "preprocessor": Rule("a transformer", lambda x: hasattr(x, "transform")) | NONE,
        "scoring": Rule("a name", lambda x: isinstance(x, str)) | CALLABLE | NONE,
    }

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        kernels: Any = None,
        preprocessor: Any = None,
        cv: Any = None,
        scoring: Any = None,
        degree: int = 3,
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        max_iter: int | None = -1,
        max_time: float | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = any(map(is_precomputed, self._listed_kernels()))
        return tags

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Score every candidate, fit the best one to all of X, and return the search.

        Parameters
        ----------
        {X/kernel, y}
        sample_weight : array-like of shape (n_samples,), float or None, default=None
            Each row's weight, at least 0, both in the fits and in the folds' scores.
        groups : array-like of shape (n_samples,) or None, default=None
            Each row's group, for a splitter such as ``GroupKFold``.
        """
        refuse_dask(X, "X")
        preprocessor, prepared = clone(self.preprocessor, safe=False), X
        if preprocessor is not None:
            if any(map(is_precomputed, self._listed_kernels())):
                raise ValueError("A preprocessor needs rows of features, not a precomputed kernel.")
            prepared = preprocessor.fit_transform(X, y)
            X = X.tocsr() if sp.issparse(X) else X
        models = [self._model(kernel=kernel) for kernel in self._listed_kernels()]
        # A user's function reads X in its own way, whichever other kernels are listed.
        readings = {
            takes_objects: as_points(prepared, execution(self.n_jobs), takes_objects)
            for takes_objects in sorted({model._takes_objects() for model in models})
        }
        points = readings[min(readings)]
        targets = encode_targets(y, sample_weight, self.class_weight, len(points))
        labels = targets.classes[targets.labels]
        weights = None if sample_weight is None else targets.sample_weights

        @functools.cache
        def spread() -> tuple[int, float]:
            variance = entry_variance(points, targets.sample_weights, execution(self.n_jobs))
            if not math.isfinite(variance):
                raise ValueError("The magnitude of X is too large to choose gammas from. Scale X.")
            return points.features, variance or 1 / points.features

        columns = make_columns(self._listed_kernels(), self.gammas, spread)
        cv = self.cv
        if cv is None:
            cv = int(np.clip(np.bincount(targets.labels).max(), 2, _DEFAULT_FOLDS))
        # Splitters refuse bytes, StringDType and boxed numbers, so for those they get the codes.
        is_plain = labels.dtype.kind not in "ST" and not isinstance(labels[0], (bytes, int))
        strata = labels if is_plain else targets.labels
        splits = check_cv(cv, strata, classifier=True).split(X, strata, groups)
        rows = np.arange(len(labels))
        folds = [(rows[train], rows[test]) for train, test in splits]
        if not folds:
            raise ValueError("cv gave no splits. A generator can be used only once.")
        measures = self._search(columns, X, readings, labels, weights, folds)

        self.cv_results_ = tabulate(
            columns, values_of_C(self.Cs), measures, names_kernel=self.kernels is not None
        )
        self.n_splits_ = len(folds)
        self.best_index_ = int(self.cv_results_["rank_test_score"].argmin())
        self.best_params_ = self.cv_results_["params"][self.best_index_]
        self.best_score_ = float(self.cv_results_["mean_test_score"][self.best_index_])
        self._refit(preprocessor, prepared, labels, weights)
        return self

    @by_rows
    def decision_function(self, X: Any) -> Array:
        """Return the scores of ``best_estimator_``: one for two classes, else one for each class.

        Parameters
        ----------
        {X/new}
        """
        return np.asarray(self.best_estimator_.decision_function(X))

    @by_rows
    def predict(self, X: Any) -> Array:
        """Return the class that ``best_estimator_`` predicts for each row.

        Parameters
        ----------
        {X/new}
        """
        return np.asarray(self.best_estimator_.predict(X))

    @only_if(has_probability)
    @by_rows
    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities of ``best_estimator_``, in the order of ``classes_``.

        Parameters
        ----------
        {X/new}
        """
        return np.asarray(self.best_estimator_.predict_proba(X))

    @only_if(has_probability)
    @by_rows
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of ``predict_proba``, which is always finite.

        Parameters
        ----------
        {X/new}
        """
        return np.asarray(self.best_estimator_.predict_log_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the score that ``scoring`` names, or the accuracy if that is None.

        Parameters
        ----------
        {X/new, y, sample_weight/metric}
        """
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        if any(map(is_dask, (X, y, sample_weight))):
            from .._dask.score import persisted

            X, y, sample_weight = persisted(X, y, sample_weight)
        extra = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(check_scoring(self, self.scoring)(self, X, y, **extra))

    def _single_threaded(self) -> Self:
        search = super()._single_threaded()
        if isinstance(self.best_estimator_, SVC):
            search.best_estimator_ = self.best_estimator_._single_threaded()
        return search

    def _listed_kernels(self) -> list[Any]:
        if isinstance(self.kernels, (list, tuple, np.ndarray)):
            return list(self.kernels)
        return ["rbf" if self.kernels is None else self.kernels]

    def _model(self, **params: Any) -> SVC:
        shared = {name: getattr(self, name) for name in (*_PASSED_ON, "random_state", "n_jobs")}
        model = SVC(**shared | params)
        check_parameters(model, model._rules)
        return model

    def _search(
        self,
        columns: list[Column],
        X: Any,
        readings: dict[bool, Points],
        y: Array,
        weights: Array | None,
        folds: list[Fold],
    ) -> Array:
        """Returns (columns, folds, Cs, [score, fit time, score time])."""
        scorer = None if self.scoring is None else check_scoring(SVC(), self.scoring)
        deadline = time.time() + (math.inf if self.max_time is None else float(self.max_time))
        search = Search(values_of_C(self.Cs), scorer, deadline)
        models = [self._model(**column.params()) for column in columns]
        points = [readings[model._takes_objects()] for model in models]
        sharing = [
            self.preprocessor is None and len(folds) > 1 and shares_gram(model, rows)
            for model, rows in zip(models, points, strict=True)
        ]
        has_backend = self.n_jobs is None and joblib.effective_n_jobs(None) > 1
        threads = 1 if has_backend else thread_count(self.n_jobs)
        workers = self._count_workers(threads, models, sharing, points[0], len(folds))
        settings = {
            "n_jobs": threads // workers,
            "cache_size": float(self.cache_size) / workers,
            "probability": self.probability and scorer is not None,
        }
        if settings["probability"] and not isinstance(self.random_state, (int, np.integer)):
            # Tasks would draw from a shared generator in whichever order they ran.
            settings["random_state"] = check_random_state(self.random_state).randint(2**31 - 1)
        models = [self._model(**column.params(), **settings) for column in columns]
        if self.preprocessor is None:
            fold_data = _shared_rows(points, sharing, y, weights, folds)
        else:
            fold_data = self._preprocessed_rows(models, X, y, weights, folds)
        places: list[tuple[int, slice]] = []

        def tasks() -> Iterator[Any]:
            for k, place, rows, *rest in fold_data:
                places.append((k, place))
                shell, arrays = PointsShell.split(rows)
                yield joblib.delayed(score_folds)(models[k], shell, *rest, search, **arrays)

        measures = np.empty((len(columns), len(folds), len(search.Cs), 3))
        reasons: set[str] = set()
        overflows: list[str] = []
        backend, _ = joblib.parallel.get_active_backend(prefer="threads")
        parallel = joblib.Parallel(
            None if has_backend else workers,
            prefer="threads",
            return_as="generator" if backend.supports_return_generator else "list",
        )
        bar = progress_bar("SVCCV", len(columns) * len(folds)) if self.verbose else None
        try:
            for task, result in enumerate(parallel(tasks())):
                measures[places[task]] = result.measures
                reasons |= result.stop_reasons
                overflows += result.overflows
                if bar is not None:
                    bar.update(len(result.measures))
        finally:
            search.is_cancelled = True  # threads that are still at work stop at once
            if bar is not None:
                bar.close()
        _report_failures(measures[..., 0], overflows)
        for reason in sorted(reasons):
            warn_unless_converged(reason, "A candidate of SVCCV")
        return measures

    def _count_workers(
        self, threads: int, models: list[SVC], sharing: list[bool], points: Points, folds: int
    ) -> int:
        """How many tasks run at once. They divide the threads and the cache."""
        if any(calls_python(model) for model in models):
            return 1
        workers = min(threads, sum(1 if is_shared else folds for is_shared in sharing))
        if not any(sharing):
            return workers
        # The stored matrices must fit in the cache together.
        room = cache_bytes(self.cache_size, workers * len(points))
        return max(min(workers, room // gram_bytes(points)), 1)

    def _preprocessed_rows(
        self, models: list[SVC], X: Any, y: Array, weights: Array | None, folds: list[Fold]
    ) -> Iterator[_TaskData]:
        kinds = [model._takes_objects() for model in models]
        for number, (train, test) in enumerate(folds):
            fitted = clone(self.preprocessor)
            parts = [
                fitted.fit_transform(_safe_indexing(X, train), y[train]),
                fitted.transform(_safe_indexing(X, test)),
            ]
            stacked = {kind: _stack(parts, takes_objects=kind) for kind in set(kinds)}
            rows = np.concatenate([train, test])
            fold = (np.arange(len(train)), np.arange(len(train), len(rows)))
            data = (y[rows], None if weights is None else weights[rows], [fold])
            for k, kind in enumerate(kinds):
                yield k, slice(number, number + 1), stacked[kind], *data

    def _refit(self, preprocessor: Any, X: Any, y: Array, weights: Array | None) -> None:
        model = self._model(**self.best_params_, max_time=self.max_time)
        if self.warm_start and hasattr(self, "best_estimator_"):
            last = self.best_estimator_
            last = last[-1] if isinstance(last, Pipeline) else last
            model = copy.copy(last).set_params(**model.get_params(False) | {"warm_start": True})
        model.fit(X, y, weights)
        self.best_estimator_: Any = model
        if preprocessor is not None:
            self.best_estimator_ = Pipeline([("preprocessor", preprocessor), ("svc", model)])
        for name in ("n_features_in_", "feature_names_in_"):
            self._forget(name)
            if hasattr(self.best_estimator_, name):
                setattr(self, name, getattr(self.best_estimator_, name))
        self.classes_, self.n_iter_, self.report_ = model.classes_, model.n_iter_, model.report_


def _shared_rows(
    points: list[Points], sharing: list[bool], y: Array, weights: Array | None, folds: list[Fold]
) -> Iterator[_TaskData]:
    for k, is_shared in enumerate(sharing):
        step = len(folds) if is_shared else 1
        for first in range(0, len(folds), step):
            place = slice(first, first + step)
            yield k, place, points[k], y, weights, folds[place]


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


def _report_failures(scores: Array, overflows: list[str]) -> None:
    """``scores`` is (columns, folds, Cs), and ``overflows`` accounts for some of its NaNs."""
    is_missing = np.isnan(scores)
    if overflows:
        # As in the ranking, a fold that has no score at all counts against no candidate.
        counted = is_missing[:, ~is_missing.all(axis=(0, 2))]
        if not counted.size or counted.any(axis=1).all():
            raise ValueError(f"Every candidate of SVCCV failed. The first error: {overflows[0]}")
        warn(
            f"{len(overflows)} of SVCCV's {scores.size} fits overflowed, and score NaN. The first "
            f"error: {overflows[0]}"
        )
    if is_missing.sum() > len(overflows):
        warn("Some folds could not be scored, for lack of a class or a hard margin, and are NaN.")
