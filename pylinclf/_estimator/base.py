"""What all estimators share: checked parameters and input, and a fit that is all or nothing."""

import copy
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import validate_data

from .. import _core
from .._api.parameters import COMMON_RULES, Rule, check_parameters, defaults_of
from .._api.saving import Saved
from .._data.points import Array, Points, as_objects, as_points, as_table, is_dask, is_plain_table
from .._model.access import require_fitted
from .._model.report import Report, summarise, warn_unless_converged
from .._runtime.memory import refuse_after_failure

Method = TypeVar("Method", bound=Callable[..., Any])

FEWER_ROWS = "Pass X in parts, with fewer rows in each."
# The attributes that only ``io.read_model`` sets.
_FROM_A_FILE = ("_first_index", "_is_first_index_known", "_tie_order", "_is_one_vs_rest")


def fits(method: Method) -> Method:
    """Check the parameters first, and leave the estimator as it was if the method fails.

    The method must replace attributes, and never change one in place.
    """

    @functools.wraps(method)
    def all_or_nothing(self: "Estimator", *args: Any, **kwargs: Any) -> Any:
        check_parameters(self, self._rules)
        before = dict(vars(self))
        try:
            self._forget(*_FROM_A_FILE)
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
    """Decorate a fitted estimator's method whose result for a row depends on that row alone.

    The method then requires a fit, and explains a failed allocation. On Dask input it returns a
    lazy array, for which the class needs ``_empty_result``.
    """

    @functools.wraps(method)
    def on_any_rows(self: "Estimator", X: Any) -> Any:
        self._require_fitted()
        if is_dask(X):
            from .._dask.lazy import map_rows

            return map_rows(self, method.__name__, X)
        try:
            return method(self, X)
        except MemoryError as error:
            refuse_after_failure(error, f"{type(self).__name__}.{method.__name__}", FEWER_ROWS)

    return cast(Method, on_any_rows)


def only_if(condition: Callable[[Any], bool]) -> Callable[[Method], Method]:
    """The method exists only on estimators that meet the condition."""
    return cast(Callable[[Method], Method], available_if(condition))


class Estimator(Saved, BaseEstimator):
    _rules: ClassVar[Mapping[str, Rule]] = COMMON_RULES
    _fitted_attribute: ClassVar[str] = "report_"
    # In a model from a file, the index that the file gives to the first column.
    _first_index: int | None = None
    _is_first_index_known = False  # a file without index 0 may still count from it

    @property
    def _takes_any_width(self) -> bool:
        """From a file: what the model lacks, or a row that ``_require_file_width`` allows, is 0."""
        return self._first_index is not None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return self._fitted_attribute in vars(self)

    _require_fitted = require_fitted

    def _store(self, arguments: dict[str, Any]) -> None:
        """For ``__init__``, which passes its ``locals()``: each becomes an attribute, unchecked."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _upgrade(self, version: int) -> None:
        """A parameter that is newer than the stored state takes its default."""
        own = next(kind for kind in type(self).__mro__ if kind.__module__ == "pylinclf")
        for name, default in defaults_of(own):
            if name not in vars(self):
                setattr(self, name, default)

    def _single_threaded(self) -> Self:
        """A one-thread copy for Dask tasks, since Dask already runs a task on each core.

        It is a copy so that a later fit does not change a lazy result.
        """
        model = copy.copy(self)
        model.n_jobs = 1
        return model

    def _forget(self, *names: str) -> None:
        """Remove what an earlier fit may have left."""
        for name in names:
            if name in self.__dict__:
                delattr(self, name)

    def _read_training_rows(
        self, X: Any, execution: _core.Execution, *, takes_objects: bool = False
    ) -> Points:
        points = as_points(X, execution, takes_objects)
        self._expect_rows_like(points, X)
        return points

    def _expect_rows_like(self, points: Points, X: Any = None) -> None:
        """``X`` is what the points were read from. It gives the names of the features."""
        self._forget("feature_names_in_", "n_features_in_")
        self._reads_tables = points.is_table
        if points.is_table:
            self.n_features_in_ = points.features
        if X is not None and points.names is not None:
            validate_data(self, X, "no_validation", skip_check_array=True)

    def _expects(self, X: Any) -> bool:
        """Whether X has the width of the training rows, and needs no column names."""
        state = self.__dict__
        shape: Any = getattr(X, "shape", ())
        return (
            len(shape) == 2
            and shape[1] == state.get("n_features_in_")
            and "feature_names_in_" not in state
        )

    def _read_new_rows(self, X: Any, execution: _core.Execution) -> Points:
        if type(X) is Points:  # a batch of rows that have been read
            return X
        if self._takes_any_width:
            return self._require_file_width(as_table(X, execution))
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

    def _require_file_width(self, points: Points) -> Points:
        """A model file gives only the last column in use. Refuse rows that seem shifted from it."""
        rows, width, own = points.data, points.features, self.n_features_in_
        if width == own:
            return points
        is_precomputed = isinstance(getattr(self, "kernel_", None), str)
        if is_precomputed or (hasattr(self, "support_") and not len(self.support_)):
            is_allowed = width > own  # training rows to spare, or a constant model
        elif points.is_sparse:
            seems_zero_based = width == own + 1 and rows[:, own:].nnz and not rows[:, :1].nnz
            is_allowed = self._is_first_index_known or not seems_zero_based
        else:
            is_allowed = width > own and self._is_first_index_known and not rows[:, own:].any()
        if is_allowed:
            return points
        advice = ["Look for a missing or an extra column."]
        if width > own and not self._is_first_index_known:
            advice += ["If the columns are right, tell read_model zero_based=True or False."]
        if not (points.is_sparse or is_precomputed):
            advice += ["Sparse rows may have any width."]
        raise ValueError(
            f"X has {width} features, but the model's file has {own}. {' '.join(advice)}"
        )

    def _conclude(self, outcomes: Sequence[Report], *, has_dual: bool = True) -> None:
        self.report_ = summarise(outcomes, has_dual=has_dual)
        warn_unless_converged(self.report_.stop_reason, type(self).__name__)


def require_finite(scores: Array) -> Array:
    if not np.isfinite(scores).all():
        raise _core.MagnitudeError(
            "The scores are not finite: the magnitude of X is too large for this model, or its "
            "coefficients are damaged."
        )
    return scores


def read_only(derived: Array) -> Array:
    """For an attribute that is computed on each access, so that an edit cannot be lost."""
    derived.flags.writeable = False
    return derived
