"""The perceptron."""

import copy
import math
import sys
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .. import _core
from .._api.parameters import FALSE, NONE, SHARE
from .._data.centring import NO_CENTRE
from .._data.labels import positions_in
from .._data.magnitudes import require_moderate
from .._data.points import Array, Points
from .._data.targets import (
    NEVER,
    as_labels,
    as_weights,
    class_factors,
    distinct_labels,
    encode_targets,
    live_classes,
    score_count,
    to_all_classes,
)
from .._estimator.base import fits
from .._estimator.mistake_rule import PERCEPTRON_RULES, perceptron_options, perceptron_report
from .._model.report import CONSTANT_MODEL, Report, summarise
from .._runtime.run import Run
from .._solvers.linear import require_model_memory
from .classifier import LinearClassifier


def _is_shared(model: Any, name: str) -> bool:
    """Whether changing this array in place could show anywhere but in the model."""
    state = vars(model)
    flags = getattr(state[name], "flags", None)
    if not (flags and flags.owndata and flags.writeable and state[name].dtype == np.float64):
        return True
    del flags
    # An array is held by the model, and by the copy of its state that ``fits`` may restore.
    alone = {name: np.empty(0)}
    restorable = dict(alone)
    return sys.getrefcount(state[name]) > sys.getrefcount(restorable[name])


def _with_columns(model: Any, name: str, columns: Array, values: Array) -> Array:
    """One of the model's arrays with these columns changed, in place if that cannot show."""
    is_shared = _is_shared(model, name)
    array: Array = np.array(vars(model)[name], dtype=np.float64) if is_shared else vars(model)[name]
    array[:, columns] = values
    return array


def _mean(models: Array, lags: Array, visits: Array) -> Array:
    table: Array = lags / -np.maximum(visits, 1.0)[:, None]
    table += models
    return table


class Perceptron(LinearClassifier):
    """Rosenblatt's perceptron, one-vs-rest for more than two classes.

    For each row in turn, if y (w . x + b) <= 0, it adds eta0 * weight * y * (x, 1) to (w, b). It
    converges on a pass with no mistake. Otherwise it reports that it stalled, with no warning.

    Parameters
    ----------
    penalty : None, default=None
        Must be None. For a penalised model, use ``LinearSVC``.
    alpha : float, default=0.0001
        Has no effect, as in scikit-learn with no penalty.
    l1_ratio : float, default=0.15
        Has no effect, as in scikit-learn with no penalty.
    {fit_intercept, max_iter, tol/perceptron, shuffle, verbose}
    eta0 : float, default=1.0
        The learning rate: the factor on each update.
    {n_jobs, random_state/shuffle}
    early_stopping : bool, default=False
        Must be False. No rows are held out.
    validation_fraction : float, default=0.1
        Has no effect, as in scikit-learn with no early stopping.
    {n_iter_no_change, class_weight, warm_start, average, max_time}

    Attributes
    ----------
    {classes_, coef_, intercept_, n_iter_/perceptron}
    t_ : float
        One more than the number of rows visited.
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import Perceptron
    >>> X, y = [[-2], [-1], [1], [2]], [0, 0, 1, 1]
    >>> Perceptron().fit(X, y).predict([[-3], [3]]).tolist()
    [0, 1]
    >>> Perceptron().partial_fit(X, y, classes=[0, 1]).n_iter_
    1
    """

    _rules: ClassVar = PERCEPTRON_RULES | {
        "early_stopping": FALSE,
        "l1_ratio": SHARE,
        "penalty": NONE,
        "validation_fraction": SHARE,
    }
    # The training state, with a row for each score. `_models` is the latest coefficient table, and
    # `_visits` counts the rows seen. `_lags` sums each update times the visits before it, so that
    # the averaged perceptron is models - lags / visits. Without averaging it has no columns.
    _models: Array
    _lags: Array
    _visits: Array

    def __init__(
        self,
        *,
        penalty: None = None,
        alpha: float = 0.0001,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        max_iter: int | None = None,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool = False,
        max_time: float | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = False
        return tags

    @fits
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        coef_init: Any = None,
        intercept_init: Any = None,
    ) -> Self:
        """Fit the model, and return it.

        Parameters
        ----------
        {X, y, sample_weight/perceptron}
        coef_init : array-like of shape (1 or n_classes, n_features) or None, default=None
            The coefficients to start from. None is zero, or ``coef_`` with ``warm_start``.
        intercept_init : array-like of shape (1 or n_classes,) or None, default=None
            The intercepts to start from. None is zero, or ``intercept_`` with ``warm_start``.
        """
        with Run(self) as run:
            points = self._read_training_rows(X, run.untimed)
            targets = encode_targets(y, sample_weight, self.class_weight, len(points))
            classes, live = targets.classes, targets.live
            start = (
                self._table(classes, points.features, score_count(classes))
                if self.warm_start
                else None
            )
            self._begin(points, classes, start)
            if coef_init is not None or intercept_init is not None:
                start = self._current_table().copy()
                for given, place in ((coef_init, np.s_[:, :-1]), (intercept_init, np.s_[:, -1])):
                    if given is not None:
                        start[place] = np.reshape(given, start[place].shape)
                self._restart(start)
            outcomes: Sequence[Report] = [CONSTANT_MODEL]
            if len(live) > 1:
                outcomes = self._train(points, targets.labels, targets.weights, self.max_iter, run)
        self._publish(live, outcomes)
        self.report_ = perceptron_report(self, outcomes)
        return self

    @fits
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over these rows, going on from the current model, and return the model.

        Parameters
        ----------
        {X, y}
        classes : array-like of shape (n_classes,) or None, default=None
            Every label that will ever come. The first call needs it, and later ones may omit it.
        {sample_weight/perceptron}
        """
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the labels at once. For partial_fit, pass the "
                "weights as a dict."
            )
        if classes is not None:
            classes = distinct_labels(as_labels(classes, len(classes)))
        if self.__sklearn_is_fitted__():
            self.densify()
        with Run(self) as run:
            if hasattr(self, "classes_"):
                known = np.asarray(self.classes_)
                if classes is not None and set(classes.tolist()) != set(known.tolist()):
                    raise ValueError(f"classes={classes} is not the same as before: {known}.")
                classes = known
            elif classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            live_classes(classes, np.ones(len(classes)))  # refuses a single class
            is_first = not hasattr(self, "n_features_in_")
            points = (self._read_training_rows if is_first else self._read_new_rows)(X, run.untimed)
            used, narrow = points.without_empty_columns()
            if not (
                used is not None
                and self._holds_model(classes, points)
                and self._fit_used_columns(narrow, used, y, sample_weight, run)
            ):
                self._fit_batch(points, classes, y, sample_weight, run)
        return self

    def sparsify(self) -> Self:
        """Store ``coef_`` as a SciPy CSR array, with a row for each score, and return the model.

        It predicts the same up to rounding, and a later fit makes ``coef_`` dense. With
        ``average=True`` the model stays large, since ``partial_fit`` needs its running sums.
        """
        super().sparsify()
        if hasattr(self, "_lags") and not self._lags.size:
            self._drop_training_state()
        return self

    def _drop_training_state(self) -> None:
        """With no average, the fitted attributes hold all of it."""
        self._models = self._lags = np.zeros((len(self._visits), 0))

    def _holds_model(self, classes: Array, points: Points) -> bool:
        """Whether the fitted attributes are a whole model of these classes and features.

        With ``average``, it must have running sums, and the intercepts that they give.
        """
        outputs, features = shape = score_count(classes), points.features
        if not self.__sklearn_is_fitted__() or np.shape(self.coef_) != shape:
            return False
        lags = getattr(self, "_lags", np.empty(0))
        if not self.average:
            return not lags.size
        if lags.shape != (outputs, features + 1):
            return False
        intercepts = _mean(self._models[:, -1:], lags[:, -1:], self._visits)[:, 0]
        return bool(np.all(self.intercept_ == intercepts))

    def _fit_used_columns(
        self, points: Points, used: Array, y: Any, sample_weight: Any, run: Run
    ) -> bool:
        """A sparse batch changes few of a wide model's coefficients, so only those are trained.

        Returns False, having changed nothing, if ``coef_`` is not the mean that training left.
        """
        narrow, columns = copy.copy(self), np.append(used, -1)
        narrow.coef_ = np.take(self.coef_, used, 1)
        if self.average:
            narrow._models, narrow._lags = (
                self._models.take(columns, 1),
                self._lags.take(columns, 1),
            )
        narrow._fit_batch(points, np.asarray(self.classes_), y, sample_weight, run)
        if self.average:  # the mean moves in every column
            mean = np.asarray(self.coef_, dtype=np.float64)
            coef = _core.advance_mean(
                mean, self._models, self._lags, self._visits, narrow._visits, run.untimed
            )
            if coef is None:
                return False
            coef[:, used], narrow.coef_ = narrow.coef_, coef
            narrow._models = _with_columns(self, "_models", columns, narrow._models)
            narrow._lags = _with_columns(self, "_lags", columns, narrow._lags)
        else:
            narrow._drop_training_state()  # the whole table would be stale
            narrow.coef_ = _with_columns(self, "coef_", used, narrow.coef_)
        self.__dict__ = dict(vars(narrow))
        return True

    def _fit_batch(
        self, points: Points, classes: Array, y: Any, sample_weight: Any, run: Run
    ) -> None:
        start = self._table(classes, points.features, score_count(classes))
        if start is None and hasattr(self, "coef_"):
            raise ValueError(
                f"coef_ has shape {np.shape(self.coef_)}, which is not that of a model of "
                f"{len(classes)} classes and {points.features} features."
            )
        self._begin(points, classes, start)
        labels = as_labels(y, len(points))
        if unknown := set(labels.tolist()) - set(classes.tolist()):
            raise ValueError(f"y has labels that are not among the classes: {unknown}.")
        codes = positions_in(classes, labels)
        factors = class_factors(self.class_weight, classes, np.ones(len(classes)))
        weights = as_weights(sample_weight, len(points)) * factors[codes]
        outcomes = self._train(points, codes, weights, 1, run)
        self._publish(np.arange(len(classes)), outcomes)
        self.report_ = summarise(outcomes)

    def _begin(self, points: Points, classes: Array, start: Array | None) -> None:
        """Set the training state from the coefficient table ``start``, or to zero.

        The running average goes on only if ``start`` is the model that training left.
        """
        shape = (score_count(classes), points.features + 1)
        require_model_memory(points, len(classes), (32 if self.average else 16) * math.prod(shape))
        self.classes_ = classes
        if start is None:
            self.t_ = 1.0
            return self._restart(np.zeros(shape))
        if hasattr(self, "_models") and self._models.shape == shape:
            current = self._current_table()
            # Models saved in format 1 have the intercept NEVER for a class with no weight.
            start[:, -1] = np.where(start[:, -1] == NEVER, current[:, -1], start[:, -1])
            if np.array_equal(start, current):
                return None
        return self._restart(start)

    def _restart(self, table: Array) -> None:
        table[:, -1] *= self.fit_intercept
        self._models, self._lags = table, np.zeros((len(table), 0))
        self._visits = np.zeros(len(table), dtype=np.int64)

    def _current_table(self) -> Array:
        """The model that training has reached: the last one, or the mean."""
        return _mean(self._models, self._lags, self._visits) if self._lags.size else self._models

    def _train(
        self, points: Points, labels: Array, weights: Array, max_iter: int | None, run: Run
    ) -> list[_core.Report]:
        require_moderate(points.magnitude)
        if bool(self._lags.size) != self.average:
            self._lags = np.zeros((len(self._models), self._models.shape[1] * self.average))
        earlier_visits = self._visits.max()
        self._models, self._lags, self._visits, outcomes = _core.train_perceptron(
            design=_core.Design(points.matrix, NO_CENTRE),
            labels=labels,
            classes=len(self.classes_),
            costs=self.eta0 * weights,
            options=perceptron_options(self, max_iter),
            models=self._models,
            lags=self._lags,
            visits=self._visits,
            execution=run.stage(),
        )
        self.t_ = float(getattr(self, "t_", 1) + self._visits.max() - earlier_visits)
        return outcomes

    def _publish(self, live: Array, outcomes: Sequence[Report]) -> None:
        table, classes = self._current_table(), len(self.classes_)
        if 1 < len(live) < classes:
            table = table[live]
        coef, intercepts = table[:, :-1].copy(), table[:, -1] * self.fit_intercept
        self.coef_, self.intercept_ = to_all_classes(
            coef, intercepts, live, classes, is_softmax=False
        )
        self.n_iter_ = max(outcome.iterations for outcome in outcomes)
