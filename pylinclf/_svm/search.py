"""A cross-validated search for an SVC's C, gamma and kernel."""

import functools
import math
import time
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import joblib
import numpy as np
import scipy.sparse as sp
from sklearn.base import ClassifierMixin, clone
from sklearn.metrics import check_scoring
from sklearn.model_selection import check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from .._base import Estimator, by_rows, fits, only_if
from .._kernel_model import KERNEL_RULES, is_precomputed
from .._parameters import (
    CALLABLE,
    COUNT,
    GAMMA,
    NONE,
    POSITIVE_OR_INFINITE,
    Rule,
    check_parameters,
)
from .._points import Array, Points, as_points, refuse_dask
from .._report import warn, warn_unless_converged
from .._run import execution, progress_bar
from .._targets import encode_targets
from .._threads import thread_count
from .folds import Fold, Form, Search, score_folds, shares_gram
from .grid import Column, make_columns, tabulate, values_of_C
from .svc import SVC, has_probability

_DEFAULT_FOLDS = 5
_PASSED_ON = ("degree", "coef0", "probability", "tol", "cache_size", "class_weight", "max_iter")
_SIZE = Rule("a number of values", lambda x: isinstance(x, (int, np.integer)) and COUNT.accepts(x))


def _list_of(rule: Rule) -> Rule:
    return Rule(
        f"a list, with each item {rule.description}",
        lambda x: (
            (isinstance(x, (list, tuple, range)) or (isinstance(x, np.ndarray) and x.ndim == 1))
            and len(x) > 0
            and all(map(rule.accepts, x))
        ),
    )


class SVCCV(ClassifierMixin, Estimator):
    """An ``SVC`` whose C, gamma and kernel are chosen by cross-validation.

    It gives ``GridSearchCV``'s scores, to within ``tol``, in less time: each value of C goes on
    from the last with the same kernel values, and folds share a costly Gram matrix.

    Parameters
    ----------
    Cs : list of float, int or None
        The values, or how many to spread from 1/4 to 1024. None is 7.
    gammas : list of float, int or None
        The values, or how many to spread around the data's scale. None is 6. They apply to named
        kernels and to single leaves. By default, several leaves of one kind keep their own.
    kernels : list or None
        Anything that ``SVC`` takes as ``kernel``. None is ``["rbf"]``.
    preprocessor : transformer or None
        Fitted anew on each fold's training rows, so that it cannot leak.
    cv : int, splitter, iterable of splits or None
        None is five stratified folds, or fewer if no class has five rows.
    scoring : str, callable or None
        As in ``GridSearchCV``. None is accuracy. A callable gets the fold's SVC, and arrays.
    degree, coef0, probability, tol, cache_size, class_weight, max_iter, random_state
        Passed to ``SVC``.
    max_time : float or None
        Seconds for the search, and as many for the final fit.
    warm_start : bool
        Whether the final fit starts from that of the last search.
    verbose, n_jobs
        See "Common parameters" in the API reference. An active joblib backend runs the folds.

    Attributes
    ----------
    best_estimator_ : SVC, or a Pipeline of the preprocessor and an SVC
        Fitted on all rows.
    best_index_, best_params_, best_score_, cv_results_, n_splits_
        As in ``GridSearchCV``.
    classes_, n_iter_, report_
        Of the final fit.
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
        self.Cs = Cs
        self.gammas = gammas
        self.kernels = kernels
        self.preprocessor = preprocessor
        self.cv = cv
        self.scoring = scoring
        self.degree = degree
        self.coef0 = coef0
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.max_time = max_time
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = any(map(is_precomputed, self._listed_kernels()))
        return tags

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None) -> Self:
        """Search, and fit the best candidate to all of X. ``groups`` goes to the splitter."""
        refuse_dask(X, "X")
        preprocessor, prepared = clone(self.preprocessor, safe=False), X
        if preprocessor is not None:
            if any(map(is_precomputed, self._listed_kernels())):
                raise ValueError("A preprocessor needs rows of features, not a precomputed kernel.")
            prepared = preprocessor.fit_transform(X, y)
            X = X.tocsr() if sp.issparse(X) else X
        models = [self._model(kernel=kernel) for kernel in self._listed_kernels()]
        takes_objects = all(model._takes_objects() for model in models)
        points = as_points(prepared, execution(self.n_jobs), takes_objects)
        targets = encode_targets(y, sample_weight, self.class_weight, len(points))
        labels = targets.classes[targets.labels]
        weights = None if sample_weight is None else targets.sample_weights

        @functools.cache
        def spread() -> tuple[int, float]:
            variance = points.matrix.variance(targets.sample_weights, execution(self.n_jobs))
            if not math.isfinite(variance):
                raise ValueError("The magnitude of X is too large to choose gammas from. Scale X.")
            return points.features, variance or 1 / points.features

        columns = make_columns(self._listed_kernels(), self.gammas, spread)
        cv = self.cv
        if cv is None:
            cv = int(np.clip(np.bincount(targets.labels).max(), 2, _DEFAULT_FOLDS))
        splits = check_cv(cv, labels, classifier=True).split(X, labels, groups)
        rows = np.arange(len(labels))
        folds = [(rows[train], rows[test]) for train, test in splits]
        if not folds:
            raise ValueError("cv gave no splits. A generator can be used only once.")
        measures = self._search(columns, X, points, labels, weights, folds)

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
        """That of ``best_estimator_``."""
        return np.asarray(self.best_estimator_.decision_function(X))

    @by_rows
    def predict(self, X: Any) -> Array:
        """That of ``best_estimator_``."""
        return np.asarray(self.best_estimator_.predict(X))

    @only_if(has_probability)
    @by_rows
    def predict_proba(self, X: Any) -> Array:
        """That of ``best_estimator_``."""
        return np.asarray(self.best_estimator_.predict_proba(X))

    @only_if(has_probability)
    @by_rows
    def predict_log_proba(self, X: Any) -> Array:
        """That of ``best_estimator_``."""
        return np.asarray(self.best_estimator_.predict_log_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Score by ``scoring``, as ``GridSearchCV`` does."""
        if self.scoring is None:
            return float(super().score(X, y, sample_weight))
        extra = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(check_scoring(self, self.scoring)(self, X, y, **extra))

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
        points: Points,
        y: Array,
        weights: Array | None,
        folds: list[Fold],
    ) -> Array:
        """Returns (columns, folds, Cs, [score, fit time, score time])."""
        scorer = None if self.scoring is None else check_scoring(SVC(), self.scoring)
        deadline = time.time() + (math.inf if self.max_time is None else float(self.max_time))
        search = Search(values_of_C(self.Cs), scorer, deadline)
        # Each task has one thread, unless there are more threads than tasks.
        has_backend = self.n_jobs is None and joblib.effective_n_jobs(None) > 1
        threads = 1 if has_backend else thread_count(self.n_jobs)
        workers = min(threads, len(columns) * len(folds))
        settings = {
            "n_jobs": threads // workers,
            "cache_size": float(self.cache_size) / workers,
            "probability": self.probability and scorer is not None,
        }
        models = [self._model(**column.params(), **settings) for column in columns]
        places: list[tuple[int, slice]] = []

        def tasks() -> Iterator[Any]:
            for k, place, rows, *rest in self._fold_data(models, X, points, y, weights, folds):
                places.append((k, place))
                form = Form(rows.names, rows.is_table, rows.is_integer)
                yield joblib.delayed(score_folds)(models[k], rows.data, form, *rest, search)

        measures = np.empty((len(columns), len(folds), len(search.Cs), 3))
        reasons: set[str] = set()
        parallel = joblib.Parallel(
            None if has_backend else workers, prefer="threads", return_as="generator"
        )
        bar = progress_bar("SVCCV", len(columns) * len(folds)) if self.verbose else None
        try:
            for task, (result, stop_reasons) in enumerate(parallel(tasks())):
                measures[places[task]] = result
                reasons |= stop_reasons
                if bar is not None:
                    bar.update(len(result))
        finally:
            search.is_cancelled = True  # threads that are still at work stop at once
            if bar is not None:
                bar.close()
        for reason in sorted(reasons):
            warn_unless_converged(reason, "A candidate of SVCCV")
        if np.isnan(measures[..., 0]).any():
            warn(
                "Some folds could not be scored, for lack of a class or a hard margin, and are NaN."
            )
        return measures

    def _fold_data(
        self,
        models: list[SVC],
        X: Any,
        points: Points,
        y: Array,
        weights: Array | None,
        folds: list[Fold],
    ) -> Iterator[tuple[int, slice, Points, Array, Array | None, list[Fold]]]:
        """For each task: its model's number, its folds' numbers, X, y, weights and those folds."""
        if self.preprocessor is None:
            for k, model in enumerate(models):
                step = len(folds) if shares_gram(model, points) else 1
                for first in range(0, len(folds), step):
                    place = slice(first, first + step)
                    yield k, place, points, y, weights, folds[place]
            return
        for number, (train, test) in enumerate(folds):
            fitted = clone(self.preprocessor)
            parts = [
                fitted.fit_transform(_safe_indexing(X, train), y[train]),
                fitted.transform(_safe_indexing(X, test)),
            ]
            stacked = _stack(parts, is_table=points.is_table)
            rows = np.concatenate([train, test])
            fold = (np.arange(len(train)), np.arange(len(train), len(rows)))
            data = (stacked, y[rows], None if weights is None else weights[rows], [fold])
            for k in range(len(models)):
                yield k, slice(number, number + 1), *data

    def _refit(self, preprocessor: Any, X: Any, y: Array, weights: Array | None) -> None:
        model = self._model(**self.best_params_, max_time=self.max_time)
        if self.warm_start and hasattr(self, "best_estimator_"):
            last = self.best_estimator_
            last = last[-1] if isinstance(last, Pipeline) else last
            model.__dict__ = vars(last) | vars(model) | {"warm_start": True}
        model.fit(X, y, weights)
        self.best_estimator_: Any = model
        if preprocessor is not None:
            self.best_estimator_ = Pipeline([("preprocessor", preprocessor), ("svc", model)])
        for name in ("n_features_in_", "feature_names_in_"):
            self._forget(name)
            if hasattr(self.best_estimator_, name):
                setattr(self, name, getattr(self.best_estimator_, name))
        self.classes_, self.n_iter_, self.report_ = model.classes_, model.n_iter_, model.report_


def _stack(parts: list[Any], *, is_table: bool) -> Points:
    train, test = (as_points(part, execution(1), not is_table) for part in parts)
    join = sp.vstack if train.is_sparse or test.is_sparse else np.concatenate
    stacked = as_points(join([train.data, test.data]), execution(1), not is_table)
    stacked.names = train.names
    return stacked
