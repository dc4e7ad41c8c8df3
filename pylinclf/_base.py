"""What all estimators share: checked parameters and input, and a fit that is all or nothing."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from scipy.special import expit, log_expit, log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from . import _core
from ._memory import batch_rows, batches, refuse_after_failure, require_memory
from ._parameters import COMMON_RULES, Rule, check_parameters
from ._points import Array, Points, as_objects, as_points, as_table, is_dask, is_plain_table
from ._report import Outcome, summarise, warn_unless_converged
from ._run import execution
from ._saving import Saved
from ._targets import label_accuracy

Method = TypeVar("Method", bound=Callable[..., Any])

# Softmax holds this many arrays of the scores' size.
_SCORE_ARRAYS = 4
_FEWER_ROWS = "Pass X in parts, with fewer rows in each."


def fits(method: Method) -> Method:
    """Check the parameters first, and leave the estimator as it was if the method fails.

    The method must replace attributes, and never change one in place.
    """

    @functools.wraps(method)
    def all_or_nothing(self: "Estimator", *args: Any, **kwargs: Any) -> Any:
        check_parameters(self, self._rules)
        before = dict(vars(self))
        try:
            return method(self, *args, **kwargs)
        except BaseException as error:
            self.__dict__ = before
            if isinstance(error, MemoryError):
                smaller = ", or a smaller cache_size" if hasattr(self, "cache_size") else ""
                job = f"{type(self).__name__}.{method.__name__}"
                refuse_after_failure(error, job, f"Use fewer rows, features or classes{smaller}.")
            raise

    return cast(Method, all_or_nothing)


def by_rows(method: Method) -> Method:
    """For a fitted estimator's method that treats each row alone: it is lazy on Dask input."""

    @functools.wraps(method)
    def on_any_rows(self: "Estimator", X: Any) -> Any:
        self._require_fitted()
        if is_dask(X):
            from ._dask.lazy import map_rows

            return map_rows(self, method.__name__, X)
        try:
            return method(self, X)
        except MemoryError as error:
            refuse_after_failure(error, f"{type(self).__name__}.{method.__name__}", _FEWER_ROWS)

    return cast(Method, on_any_rows)


def only_if(condition: Callable[[Any], bool]) -> Callable[[Method], Method]:
    """The method exists only on estimators that meet the condition."""
    return cast(Callable[[Method], Method], available_if(condition))


class Estimator(Saved, BaseEstimator):
    _rules: ClassVar[Mapping[str, Rule]] = COMMON_RULES
    _fitted_attribute: ClassVar[str] = "report_"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted_attribute in vars(self)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _forget(self, *names: str) -> None:
        """Remove what an earlier fit may have left."""
        for name in vars(self).keys() & names:
            delattr(self, name)

    def _read_training_rows(
        self, X: Any, execution: _core.Execution, *, takes_objects: bool = False
    ) -> Points:
        points = as_points(X, execution, takes_objects)
        self._forget("feature_names_in_", "n_features_in_")
        self._reads_tables = points.is_table
        if points.names is not None:
            validate_data(self, X, "no_validation", skip_check_array=True)
        if points.is_table:
            self.n_features_in_ = points.features
        return points

    def _read_new_rows(self, X: Any, execution: _core.Execution) -> Points:
        if type(X) is Points:  # a batch of rows that have been read
            return X
        if not self._reads_tables:
            if hasattr(self, "n_features_in_"):
                validate_data(self, X, reset=False, skip_check_array=True)
            return as_objects(X)
        if hasattr(X, "columns"):
            validate_data(self, X, reset=False, skip_check_array=True)
            return as_table(X, execution)
        points = as_table(X, execution)
        # scikit-learn has the standard messages, but takes longer than predicting a row.
        features = getattr(self, "n_features_in_", points.features)
        if points.features != features or hasattr(self, "feature_names_in_"):
            validate_data(
                self, X if is_plain_table(X) else points.data, reset=False, skip_check_array=True
            )
        return points

    def _conclude(
        self, outcomes: Sequence[Outcome], *, scale: float = 1, has_dual: bool = True
    ) -> None:
        self.report_ = summarise(outcomes, scale=scale, has_dual=has_dual)
        warn_unless_converged(self.report_.stop_reason, type(self).__name__)


class Classifier(ClassifierMixin, Estimator):
    """A classifier with one score for two classes, and otherwise one for each class."""

    classes_: Array

    def _scores(self, X: Any) -> Array:
        """(rows, 1 or classes). X may be ``Points``, which ``_read_new_rows`` passes through."""
        raise NotImplementedError

    def _checked_scores(self, X: Any) -> Array:
        scores = self._scores(X)
        if scores.shape[1] != (len(self.classes_) if len(self.classes_) > 2 else 1):
            raise ValueError("The model's coefficients do not match its classes_.")
        return require_finite(scores)

    def _map_scores(self, X: Any, reduce: Callable[[Array], Array]) -> Array:
        """Apply ``reduce`` to the scores, a batch of rows at a time."""
        if getattr(X, "shape", ())[:1] == (1,):  # planning batches would slow a single row
            return reduce(self._checked_scores(X))
        points = self._read_new_rows(X, execution(self.n_jobs))
        width = _SCORE_ARRAYS * len(self.classes_)
        if len(points) <= batch_rows(width):
            return reduce(self._checked_scores(points))
        for rows in batches(len(points), width):
            part = reduce(self._checked_scores(_view_of_rows(points, rows)))
            if rows.start == 0:
                job = f"The result for {len(points):,} rows and {len(self.classes_):,} classes"
                require_memory(len(points) * part[:1].nbytes, job, _FEWER_ROWS)
                result = np.empty((len(points), *part.shape[1:]), part.dtype)
            result[rows] = part
        return result

    def _can_warm_start(self, classes: Array) -> bool:
        return (
            self.warm_start
            and self.__sklearn_is_fitted__()
            and np.array_equal(classes, self.classes_)
        )

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy. On Dask, each block is scored where it is."""
        if any(map(is_dask, (X, y, sample_weight))):
            from ._dask.score import accuracy

            return accuracy(self.predict(X), y, sample_weight)
        return label_accuracy(self.predict(X), y, sample_weight)

    @by_rows
    def decision_function(self, X: Any) -> Array:
        """Score each row: (rows,), positive for ``classes_[1]``, or else (rows, classes)."""
        return self._map_scores(X, _decisions)

    @by_rows
    def predict(self, X: Any) -> Array:
        """Return the class with the highest score for each row."""
        return self._map_scores(X, self._best_classes)

    def _best_classes(self, scores: Array) -> Array:
        best = scores[:, 0] > 0 if scores.shape[1] == 1 else scores.argmax(1)
        return np.asarray(self.classes_).take(best)


class LogisticClassifier(Classifier):
    """A classifier whose scores are log-odds."""

    @by_rows
    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability, as (rows, classes)."""
        return self._map_scores(X, _probabilities)

    @by_rows
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of ``predict_proba``. It is finite even where that underflows."""
        return self._map_scores(X, _log_probabilities)


def _decisions(scores: Array) -> Array:
    return scores[:, 0] if scores.shape[1] == 1 else scores


def _probabilities(scores: Array) -> Array:
    return np.asarray(expit(scores * [-1, 1]) if scores.shape[1] == 1 else softmax(scores, 1))


def _log_probabilities(scores: Array) -> Array:
    is_binary = scores.shape[1] == 1
    return np.asarray(log_expit(scores * [-1, 1]) if is_binary else log_softmax(scores, 1))


def _view_of_rows(points: Points, rows: slice) -> Points:
    """A range of the rows, with no copy of their values."""
    if not points.is_sparse:
        part = points.take(rows)
        part.is_integer = points.is_integer
        return part
    # SciPy's slices and constructors would both copy the entries.
    X, starts = points.data, points.data.indptr[rows.start : rows.stop + 1]
    view = type(X)((len(starts) - 1, X.shape[1]), dtype=X.dtype)
    view.data, view.indices = X.data[starts[0] : starts[-1]], X.indices[starts[0] : starts[-1]]
    view.indptr = starts - starts[0]
    return Points(view, points.names, is_table=points.is_table)


def require_finite(scores: Array) -> Array:
    if not np.isfinite(scores).all():
        raise ValueError(
            "The scores are not finite: the magnitude of X is too large for this model, or its "
            "coefficients are damaged."
        )
    return scores
