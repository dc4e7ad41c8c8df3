"""The perceptron."""

from typing import Any, ClassVar, Self

import numpy as np

from .. import _core
from .._base import fits
from .._centring import NO_CENTRE
from .._mistake_rule import PERCEPTRON_RULES, perceptron_options, perceptron_report
from .._points import Array, Points
from .._report import summarise
from .._run import Run
from .._targets import (
    NEVER,
    as_labels,
    as_weights,
    class_factors,
    distinct_labels,
    encode_targets,
    live_classes,
)
from .base import LinearClassifier, require_model_memory, require_moderate


class Perceptron(LinearClassifier):
    """The mistake-driven rule, one-vs-rest for more than two classes.

    For each row in turn, if y (w . x + b) <= 0, it adds eta0 * weight * y * (x, 1) to (w, b). It
    converges on a pass with no mistake. Otherwise it reports that it stalled, with no warning.

    Parameters
    ----------
    tol : float or None
        It stalls after ``n_iter_no_change`` passes whose mean loss is not ``tol`` under the best
        so far. None turns that rule off, so that separable data ends separated.
    n_iter_no_change : int
    shuffle : bool
        Whether each pass takes the rows in a new order, drawn from ``random_state``.
    eta0 : float
        The learning rate.
    average : bool
        Whether the model is the mean of the weights over all steps, which is steadier.
    fit_intercept, class_weight, max_iter, max_time, verbose, warm_start, n_jobs
        See "Common parameters" in the API reference.

    Attributes
    ----------
    coef_ : array of shape (1 or classes, features)
    intercept_ : array of shape (1 or classes,)
    t_ : float
        One more than the number of rows visited.
    classes_, n_iter_, report_
    """

    _rules: ClassVar = PERCEPTRON_RULES
    _models: Array

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        max_iter: int | None = None,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool = False,
        max_time: float | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average
        self.max_time = max_time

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
        """Fit to X, from zero or from the given model."""
        with Run(self) as run:
            points = self._read_training_rows(X, run.untimed)
            targets = encode_targets(y, sample_weight, self.class_weight, len(points))
            is_warm = self._can_warm_start(targets.classes)
            if not is_warm or self.coef_.shape[1] != points.features:
                self._reset(targets.classes, points.features)
            self._models = self._models.copy()
            for given, place in ((coef_init, np.s_[:, :-1]), (intercept_init, np.s_[:, -1])):
                if given is not None:
                    self._models[place] = np.reshape(given, self._models[place].shape)
            outcomes = self._train(points, targets.labels, targets.weights, self.max_iter, run)
        self.intercept_[np.setdiff1d(np.arange(len(self.intercept_)), targets.live)] = NEVER
        self.report_ = perceptron_report(self, outcomes)
        return self

    @fits
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over X. The first call needs all the ``classes`` that will ever come."""
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs all the labels at once. For partial_fit, pass the "
                "weights as a dict."
            )
        if classes is not None:
            classes = distinct_labels(as_labels(classes, len(classes)))
        with Run(self) as run:
            if self.__sklearn_is_fitted__():
                points = self._read_new_rows(X, run.untimed)
            elif classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            else:
                live_classes(classes, np.ones(len(classes)))
                points = self._read_training_rows(X, run.untimed)
                self._reset(classes, points.features)
            if classes is not None and not np.array_equal(classes, self.classes_):
                raise ValueError(f"classes={classes} is not the same as before: {self.classes_}.")
            labels = as_labels(y, len(points))
            if unknown := set(labels.tolist()) - set(self.classes_.tolist()):
                raise ValueError(f"y has labels that are not among the classes: {unknown}.")
            codes = np.searchsorted(self.classes_, labels)
            factors = class_factors(self.class_weight, self.classes_, np.ones(len(self.classes_)))
            weights = as_weights(sample_weight, len(points)) * factors[codes]
            self.report_ = summarise(self._train(points, codes, weights, 1, run))
        return self

    def _reset(self, classes: Array, features: int) -> None:
        outputs = len(classes) if len(classes) > 2 else 1
        require_model_memory(0, features, outputs, vectors=5)
        self.classes_ = classes
        # The mean of the models over all visits so far is models - lags / visits.
        self._models, self._lags = np.zeros((outputs, features + 1)), np.zeros((outputs, 0))
        self._visits = np.zeros(outputs, dtype=np.int64)

    def _train(
        self, points: Points, labels: Array, weights: Array, max_iter: int | None, run: Run
    ) -> list[_core.Report]:
        require_moderate(points.magnitude)
        if bool(self._lags.size) != self.average:
            self._lags = np.zeros((len(self._models), self._models.shape[1] * self.average))
        self._models, self._lags, self._visits, outcomes = _core.train_perceptron(
            _core.Design(points.matrix, NO_CENTRE),
            labels,
            len(self.classes_),
            self.eta0 * weights,
            perceptron_options(self, max_iter),
            self._models,
            self._lags,
            self._visits,
            run.stage(),
        )
        table = self._models
        if self.average:
            table = table - self._lags / np.maximum(self._visits, 1)[:, None]
        self.coef_, self.intercept_ = table[:, :-1].copy(), table[:, -1] * self.fit_intercept
        self.n_iter_ = max(outcome.iterations for outcome in outcomes)
        self.t_ = float(self._visits.max() + 1)
        return outcomes
