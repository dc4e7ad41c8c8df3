"""What the cross-validated estimators share: the search, the choice and the final fit."""

import copy
import math
from collections.abc import Callable, Collection, Mapping
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object

from .._api.parameters import CALLABLE, FLAG, NONE, Rule
from .._data.label_sets import as_indicators, is_indicator_shaped
from .._data.points import Array, as_points, is_dask, is_number, refuse_dask
from .._data.targets import as_training_weights, encode_targets, require_target
from .._data.values import as_values
from .._data.variance import target_variance
from .._estimator import posing
from .._estimator.base import Estimator, by_rows, fits, only_if
from .._estimator.classifier import Classifier
from .._estimator.regressor import Regressor
from .._model.report import warn_unless_converged
from .._runtime.run import execution
from .._svm.pairwise import has_probability
from .folds import Search
from .grid import Grid
from .results import Measures, Table
from .scoring import ONLY_METRIC, SCORING, SQUARED_ERROR, WEIGHTS, Scoring, after, rows_of
from .splits import Fold, draw_splits, encode_groups
from .tasks import Dataset, Tasks, takes_objects

_MOST_EXTENSIONS = 40
_ONE_ERROR = "1se"
BY_FEATURE = ("penalty_factor", "bounds")
Measure = Callable[[list[Grid]], list[Measures]]
SEARCH_RULES = {
    "cv": Rule(
        "a number of folds, a splitter or an iterable of splits",
        lambda x: (
            not isinstance(x, str) and (is_number(x) or hasattr(x, "split") or np.iterable(x))
        ),
    )
    | NONE,
    "preprocessor": Rule("a transformer", lambda x: hasattr(x, "transform")) | NONE,
    "refit": FLAG | Rule("a metric's name", lambda x: isinstance(x, str)) | CALLABLE,
    "scoring": SCORING,
}


def _fit_transform(preprocessor: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    """Rows without weight are transformed, but do not shape the preprocessor."""
    rows = X.shape[0] if hasattr(X, "shape") else len(X)
    live = np.flatnonzero(as_training_weights(sample_weight, rows))
    if len(live) == rows:
        return preprocessor.fit_transform(X, y)
    y = y.tocsr() if sp.issparse(y) else y
    return preprocessor.fit(_safe_indexing(X, live), _safe_indexing(y, live)).transform(X)


class SearchEstimator(Estimator):
    """A subclass names the estimator that it tunes, and lays out the grid."""

    _kind: ClassVar[type[Estimator]]
    _passed_on: ClassVar[tuple[str, ...]]  # the parameters that each candidate gets as they are
    _fitted_attribute = "n_splits_"
    # With metadata routing, groups reach the splitter without being asked for.
    __metadata_request__fit: ClassVar = {"groups": True}

    def _grids(self, data: Dataset) -> list[Grid]:
        raise NotImplementedError

    def _read_targets(self, y: Any, sample_weight: Any, rows: int) -> Any:
        """y in a form that can be indexed by rows."""
        raise NotImplementedError

    def _model(self, **params: Any) -> Any:
        shared = {name: getattr(self, name) for name in (*self._passed_on, "n_jobs")}
        return posing.checked(self._kind(**shared | params))

    def _fold_params(self) -> dict[str, Any]:
        """How the folds' models differ from the final one."""
        return {}

    def _readers(self) -> list[Any]:
        """Models that between them read X in every way that a candidate does."""
        return [self._model()]

    def _kept_columns(self, data: Dataset, fits: int) -> Array | None:
        """The features whose coefficients are wanted from each of the folds' fits, if any."""
        return None

    def _scoring(self) -> Any:
        return self.scoring

    def get_metadata_routing(self) -> Any:
        """Return the search's metadata requests, which include those of its scorers."""
        requests = get_routing_for_object(super().get_metadata_routing())
        is_valid = SCORING.accepts(self._scoring())
        for name in Scoring(self._scoring()).requested - {WEIGHTS} if is_valid else ():
            for method in requests.fit, requests.score:
                method.add_request(param=name, alias=True)
        return requests

    @fits
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, **params: Any
    ) -> Self:
        """Score every candidate, fit the best one to all of X, and return the search.

        Parameters
        ----------
        {X/search, y/search, sample_weight/search}
        groups : array-like of shape (n_samples,) or None, default=None
            Each row's group, such as its subject. No fold tests a group that it was trained on.
        {params/search}
        """
        refuse_dask(X, "X")
        require_target(y)
        max_time = math.inf if self.max_time is None else float(self.max_time)
        search = Search(Scoring(self._scoring()), max_time)
        if not callable(self.scoring):
            self._deciding_metric(search.scoring.metrics)  # fails before the work, and not after
        last_best = vars(self).get("best_estimator_")
        self._forget(*(name for name in vars(self) if name.endswith("_") and name[0] != "_"))
        preprocessor, prepared = clone(self.preprocessor, safe=False), X
        if preprocessor is not None:
            self._check_preprocessor()
            X = X.tocsr() if sp.issparse(X) else X
            prepared = _fit_transform(preprocessor, X, y, sample_weight)
        readings = {
            kind: as_points(prepared, execution(self.n_jobs), kind)
            for kind in sorted(set(map(takes_objects, self._readers())))
        }
        rows = len(readings[min(readings)])
        y = self._read_targets(y, sample_weight, rows)
        weights = None if sample_weight is None else as_training_weights(sample_weight, rows)
        metadata = search.scoring.metadata(weights, groups, params)
        data = Dataset(X, readings, y, weights, encode_groups(groups, rows))
        table = self._explore(
            self._grids(data), search, self._measure(data, search, groups, metadata)
        )
        self._choose(table)
        if (model := self._best_model(table, data, prepared, last_best)) is not None:
            self._adopt(preprocessor, model)
        return self

    def _check_preprocessor(self) -> None:
        if self.__sklearn_tags__().input_tags.pairwise:
            raise ValueError("A preprocessor needs rows of features, not a precomputed kernel.")
        if sklearn.get_config()["enable_metadata_routing"]:
            routing = get_routing_for_object(self.preprocessor)
            if wanted := sorted(routing.consumes("fit", [WEIGHTS, "groups"])):
                raise ValueError(
                    f"The preprocessor requests {wanted}, and a search routes nothing to it. "
                    "Withdraw the request, or use GridSearchCV over a pipeline."
                )

    def _measure(
        self, data: Dataset, search: Search, groups: Any, metadata: dict[str, Any]
    ) -> Measure:
        """Draw the folds, and return the function that scores grids on them."""
        has_classes = isinstance(self, Classifier) and data.y.ndim == 1
        folds = []
        for train, test in draw_splits(self.cv, data.X, data.y, groups, has_classes=has_classes):
            test = test if data.weights is None else test[data.weights[test] > 0]
            folds.append(Fold(train, test, rows_of(metadata, test, len(data.points)), data.groups))
        if all(len(fold.test) < 2 for fold in folds):
            search.scoring.require_variety("row")
        if has_classes and all(
            np.all(data.y[fold.test] == data.y[fold.test[:1]]) for fold in folds
        ):
            search.scoring.require_variety("class")
        self.n_splits_, own_params = len(folds), self._fold_params()

        def measure(grids: list[Grid]) -> list[Measures]:
            fits = len(folds) * sum(math.prod(grid.shape) for grid in grids)
            search.kept_columns = self._kept_columns(data, fits)
            paths = [(g, path) for g, grid in enumerate(grids) for path in grid.paths()]
            models = [self._model(**grids[g].params((0, *path)) | own_params) for g, path in paths]
            Cs = [grids[g].Cs for g, _ in paths]
            tasks = Tasks(data, models, Cs, folds, self.preprocessor, search)
            parts = tasks.run(self.n_jobs, type(self).__name__ if self.verbose else None)
            measures = [Measures((*grid.shape, len(folds))) for grid in grids]
            for (g, path), part in zip(paths, parts, strict=True):
                measures[g].include((slice(None), *path), part)
            return measures

        return measure

    def _explore(self, grids: list[Grid], search: Search, measure: Measure) -> Table:
        """Score the grids, and extend them for as long as the best candidate is on an open edge."""
        table, name = (
            Table(grids, measure(grids), search.scoring),
            type(self).__name__,
        )
        if table.is_cut:
            table.drop_unfinished_folds()
        metric = self._deciding_metric(table.metrics)
        for _ in range(_MOST_EXTENSIONS):
            if metric is None or table.is_cut or not table.extend(metric, measure):
                break
        if metric is not None and not table.is_cut:
            table.try_reserves(metric, measure)
        table.report_failures(name)
        for reason in sorted(table.stop_reasons):
            warn_unless_converged(reason, f"A candidate of {name}")
        return table

    def _deciding_metric(self, metrics: Collection[str]) -> str | None:
        if self.refit == _ONE_ERROR:
            return next(iter(metrics))
        if list(metrics) == [ONLY_METRIC]:
            if isinstance(self.refit, str) and self.refit != self.scoring:
                raise ValueError(f"refit={self.refit!r} names a metric, but scoring has only one.")
            return ONLY_METRIC
        if isinstance(self.refit, str) and self.refit in metrics:
            return self.refit
        if self.refit and not callable(self.refit):
            raise ValueError(
                f"With several metrics, refit must name the one that decides, out of "
                f"{list(metrics)}, or be a function of cv_results_, or False; got {self.refit!r}."
            )
        return None

    def _choose(self, table: Table) -> None:
        results = table.results()
        self.cv_results_: Any = results
        metric = self._deciding_metric(table.metrics)
        if callable(self.refit):
            best = self.refit(results)
            if not (isinstance(best, (int, np.integer)) and 0 <= best < len(table.places)):
                raise ValueError(f"refit must return a position in cv_results_; got {best!r}.")
        elif metric is None:
            return
        else:
            best = table.simplest(metric) if self.refit == _ONE_ERROR else table.best(metric)
            if not table.is_cut:
                table.warn_of_poor_grid(metric, type(self).__name__)
        self.best_index_, self.best_params_ = int(best), results["params"][best]
        if metric is not None:
            self.best_score_ = float(results[f"mean_test_{metric}"][best])

    def _best_model(self, table: Table, data: Dataset, X: Any, last_best: Any) -> Any:
        """The model that is to predict, or None. X has been through the preprocessor."""
        return self._refit(data, X, last_best) if self.refit else None

    def _refit(self, data: Dataset, X: Any, last_best: Any) -> Any:
        model = self._model(**self.best_params_, max_time=self.max_time)
        if self.warm_start and last_best is not None:
            last = last_best[-1] if isinstance(last_best, Pipeline) else last_best
            model = copy.copy(last).set_params(**model.get_params(False) | {"warm_start": True})
        return posing.fit(model, X, data.y, data.weights, data.groups)

    def _adopt(self, preprocessor: Any, model: Any) -> None:
        self.best_estimator_: Any = after(preprocessor, model)
        for name in "n_features_in_", "feature_names_in_":
            if hasattr(self.best_estimator_, name):
                setattr(self, name, getattr(self.best_estimator_, name))
        for name in vars(model).keys() & {"classes_", "n_iter_", "report_"} - vars(self).keys():
            setattr(self, name, getattr(model, name))

    @property
    def _best(self) -> Any:
        """``best_estimator_``, or an error that says why there is none."""
        self._require_fitted()
        if "best_estimator_" not in vars(self):
            raise NotFittedError(
                f"This {type(self).__name__} was fitted with refit=False, so it has only scores. "
                "Fit a model with its best_params_, or set refit."
            )
        return self.best_estimator_

    @property
    def _final_step(self) -> Any:
        return self._best[-1] if isinstance(self._best, Pipeline) else self._best

    def _model_of_x(self, name: str) -> Any:
        """The best model, if its coefficients are for the X that ``predict`` takes."""
        if isinstance(self._best, Pipeline):
            raise AttributeError(
                f"With a preprocessor, a search has no {name}, since the model's is not for the "
                f"columns of X. See best_estimator_[-1].{name}."
            )
        return self._best

    @property
    def coef_(self) -> Any:
        """The best model's own, so assigning a linear model's changes the predictions."""
        return self._model_of_x("coef_").coef_

    @coef_.setter
    def coef_(self, value: Any) -> None:
        self._model_of_x("coef_").coef_ = value

    @property
    def intercept_(self) -> Any:
        """The best model's own, as ``coef_`` is."""
        return self._model_of_x("intercept_").intercept_

    @intercept_.setter
    def intercept_(self, value: Any) -> None:
        self._model_of_x("intercept_").intercept_ = value

    @by_rows
    def predict(self, X: Any) -> Any:
        """Return what ``best_estimator_`` predicts for each row.

        Parameters
        ----------
        {X/new}
        """
        return self._best.predict(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> float:
        """Return the score that chose the best model: by default the accuracy, or R^2.

        Parameters
        ----------
        {X/new, y/search, sample_weight/metric, params/search}
        """
        scoring = Scoring(self._scoring())
        metric = scoring.metrics.get(
            self.refit if isinstance(self.refit, str) else "", next(iter(scoring.metrics.values()))
        )
        if metric.scorer is None:
            return float(super().score(X, y, sample_weight))
        model = self._best
        if getattr(self, "_label_format", None):  # predictions are 0 and 1, whatever y was
            y = self._read_targets(y, None, np.shape(y)[0])
        if any(map(is_dask, (X, y, sample_weight))):
            from .._dask.score import persisted

            X, y, sample_weight = persisted(X, y, sample_weight)
            model = self  # a preprocessor must go block by block
        score = metric(
            model, X, y, scoring.metadata(sample_weight, params.pop("groups", None), params), False
        )
        if isinstance(score, Mapping):
            score = score[self.refit if self.refit in score else next(iter(score))]
        return float(score)

    def _empty_result(self, method: str, dtype: Any) -> Array:
        return np.asarray(self._final_step._empty_result(method, dtype))

    def _single_threaded(self) -> Self:
        search = super()._single_threaded()
        if not isinstance(self._best, Pipeline):
            search.best_estimator_ = self._best._single_threaded()
        return search


def _has_probabilities(search: Any) -> bool:
    return not hasattr(search, "probability") or has_probability(search)


class SearchClassifier(SearchEstimator, Classifier):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = (
            self._kind().__sklearn_tags__().classifier_tags.multi_label
        )
        return tags

    def _read_targets(self, y: Any, sample_weight: Any, rows: int) -> Any:
        if self.__sklearn_tags__().classifier_tags.multi_label and is_indicator_shaped(y):
            marks = as_indicators(y, rows).tocsr().astype(np.int8)
            return marks if sp.issparse(y) else marks.toarray()
        targets = encode_targets(y, sample_weight, self.class_weight, rows)
        return targets.classes[targets.labels]

    def _adopt(self, preprocessor: Any, model: Any) -> None:
        super()._adopt(preprocessor, model)
        self._forget("_label_format")
        if label_format := posing.classes_in(model).label_format:
            self._label_format = label_format

    @by_rows
    def decision_function(self, X: Any) -> Array:
        """Return the scores of ``best_estimator_``: one for two classes, else one for each class.

        Parameters
        ----------
        {X/new}
        """
        return np.asarray(self._best.decision_function(X))


class SearchRegressor(SearchEstimator, Regressor):
    def _read_targets(self, y: Any, sample_weight: Any, rows: int) -> Any:
        return as_values(y, rows, takes_many=self.__sklearn_tags__().target_tags.multi_output)

    def _measure(
        self, data: Dataset, search: Search, groups: Any, metadata: dict[str, Any]
    ) -> Measure:
        if self._scoring() == SQUARED_ERROR:
            search.scoring.unit = target_variance(data.y, data.weights)
        return super()._measure(data, search, groups, metadata)


class LinearModelSearch(SearchEstimator):
    def sparsify(self) -> Self:
        """Store the best model's ``coef_`` as a SciPy CSR array, and return the search."""
        self._final_step.sparsify()
        return self

    def densify(self) -> Self:
        """Store the best model's ``coef_`` as a numpy array, and return the search."""
        self._final_step.densify()
        return self


class ProbabilisticSearch(SearchClassifier):
    @only_if(_has_probabilities)
    @by_rows
    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities of ``best_estimator_``, in the order of ``classes_``.

        Parameters
        ----------
        {X/new}
        """
        return np.asarray(self._best.predict_proba(X))

    @only_if(_has_probabilities)
    @by_rows
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of ``predict_proba``, which is always finite.

        Parameters
        ----------
        {X/new}
        """
        return np.asarray(self._best.predict_log_proba(X))
