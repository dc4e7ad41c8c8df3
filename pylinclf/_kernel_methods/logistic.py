"""Logistic and softmax regression in a kernel's feature space."""

from typing import Any, Self

import numpy as np

from .. import _core
from .._base import LogisticClassifier, fits
from .._centring import NO_CENTRE
from .._memory import cache_bytes
from .._parameters import stop_rule
from .._points import Array
from .._report import Outcome, PythonOutcome
from .._run import Run
from .._targets import Targets
from .._training_gram import TrainingGram
from .base import KernelClassifier
from .landmarks import (
    Landmarks,
    affordable_landmarks,
    choose_landmarks,
    quick_count,
    quick_landmarks,
)
from .steps import OutOfTimeError, Steps, one_blas_thread

# The preconditioner has landmarks times outputs unknowns, and is factored at every step.
_MOST_UNKNOWNS = 2000
_ROWS_PER_LANDMARK = 10
_FEWEST_LANDMARKS = 64
_STIFF_COST = 1000  # above it, weak directions of the kernel matter too
_EXTRA_ACCURACY = 1e-3
_START_TOL = 1e-3
_START_SHARE = 0.2  # of the progress bar
# Newton steps on a few landmarks, once the set-up has run out of time.
_QUICK_STEPS = 4


class KernelLogisticRegression(KernelClassifier, LogisticClassifier):
    """Logistic regression with a kernel, and softmax for more than two classes.

    It minimises, with an unpenalised intercept,

        C sum_i weight_i log_loss(y_i, f(x_i) + b) + ||f||^2 / 2

    Parameters
    ----------
    C : float
        The inverse strength of the penalty.
    kernel, degree, gamma, coef0
        As in ``SVC``. The kernel must be positive semi-definite.
    tol : float
        The largest relative duality gap.
    cache_size : float
        Megabytes for kernel values and the preconditioner.
    fit_intercept, class_weight, max_iter, max_time, verbose, warm_start, n_jobs
        See "Common parameters" in the API reference.

    Attributes
    ----------
    support_, support_vectors_
        The training rows that the model sums over.
    dual_coef_ : array of shape (1 or classes, support vectors)
    intercept_ : array of shape (1 or classes,)
    classes_, kernel_, n_iter_, report_
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        tol: float = 1e-9,
        cache_size: float = 1000,
        class_weight: Any = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.max_iter = max_iter
        self.max_time = max_time
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X: a table, a square kernel matrix if precomputed, or what the kernel takes."""
        with Run(self) as run, one_blas_thread():
            work = run.untimed
            gram, targets = self._prepare(X, y, sample_weight, work, may_shift=self.fit_intercept)
            if len(targets.live) == 1:
                self._adopt_constant(gram, targets, work)
                self.n_iter_ = np.ones(1, dtype=np.int32)
                return self
            weights, has_dual = None, gram.seems_mercer
            outcome: Outcome
            if gram.is_linear:
                rule = stop_rule(self.tol, self.max_iter)
                table, coef, outcome = self._solve_on(
                    gram.centred.matrix, targets, rule, run.stage()
                )
                weights, intercepts = table[:, :-1].copy(), table[:, -1]
            else:
                landmarks = self._landmarks(gram, targets, run)
                has_dual = has_dual and not landmarks.refutes_mercer(gram)
                coef, intercepts, outcome = self._solve(gram, targets, landmarks, run)
        if len(intercepts) > 1:
            intercepts = intercepts - intercepts.mean()
        self._adopt(gram, targets, coef, intercepts, work, is_softmax=True, weights=weights)
        self.n_iter_ = np.array([outcome.iterations], dtype=np.int32).clip(1)
        self._conclude([outcome], has_dual=has_dual)
        return self

    def _solve_on(
        self, features: _core.Matrix, targets: Targets, rule: _core.StopRule, work: _core.Execution
    ) -> tuple[Array, Array, _core.Report]:
        """The same problem on explicit features: [weights, intercept], duals and the outcome."""
        table, slopes, (outcome,) = _core.train_linear(
            design=_core.Design(features, NO_CENTRE),
            loss=_core.Loss.SOFTMAX if len(targets.live) > 2 else _core.Loss.LOGISTIC,
            labels=targets.live_labels,
            classes=len(targets.live),
            costs=targets.costs(self.C),
            l1=0,
            l2=1,
            has_intercept=bool(self.fit_intercept),
            method=_core.Method.NEWTON,
            start=None,
            rule=rule,
            wants_slopes=True,
            execution=work,
        )
        return table, -slopes[0], outcome

    def _landmarks(self, gram: TrainingGram, targets: Targets, run: Run) -> Landmarks:
        rows, outputs = len(gram.points), len(targets.live) if len(targets.live) > 2 else 1
        count = max(rows // _ROWS_PER_LANDMARK // outputs, _FEWEST_LANDMARKS)
        count = rows if targets.costs(self.C).max() > _STIFF_COST else count
        count = min(count, _MOST_UNKNOWNS // outputs, affordable_landmarks(self.cache_size, rows))
        try:
            landmarks = choose_landmarks(gram, targets.weights, count, Steps.of(run))
        except OutOfTimeError:
            landmarks = quick_landmarks(gram, targets.weights, Steps.of(run))
        if landmarks.is_indefinite:
            raise ValueError(
                "The kernel is not positive semi-definite on these rows, so the objective has no "
                "minimum. See kernels.check_mercer."
            )
        return landmarks

    def _solve_on_landmarks(
        self, landmarks: Landmarks, targets: Targets, run: Run
    ) -> tuple[Array, Array, Outcome]:
        """The best model in their span. The outcome is that of a fit which has to end there."""
        features = landmarks.features
        if run.seconds_left > 0:
            tol = self.tol * _EXTRA_ACCURACY if landmarks.has_low_rank else _START_TOL
            rule, work = stop_rule(tol, self.max_iter), run.stage(_START_SHARE)
        else:
            # The basis is triangular, so its first columns are a basis of the first landmarks.
            features = features[:, : quick_count(len(features))]
            rule, work = stop_rule(_START_TOL, _QUICK_STEPS), run.untimed
        table, _, start = self._solve_on(_core.Matrix(features), targets, rule, work)
        coef = np.zeros((len(features), len(table)))
        coef[landmarks.rows] = landmarks.basis[:, : features.shape[1]] @ table[:, :-1].T
        # Its gap bounds only this smaller problem. That of the whole is at most the objective.
        objective = start.objective
        outcome = PythonOutcome("max_time", 0, objective, np.array([[0, objective, 1]]), objective)
        return coef, table[:, -1], outcome

    def _solve(
        self, gram: TrainingGram, targets: Targets, landmarks: Landmarks, run: Run
    ) -> tuple[Array, Array, Outcome]:
        coef, intercepts = self._start(gram, targets)
        # The landmarks' own problem needs no Gram product, so it is a cheap start. If the kernel
        # has low rank it is the solution, and steps in the null space would only add rounding.
        if not coef.any() or (landmarks.has_low_rank and run.seconds_left > 0):
            coef, intercepts, outcome = self._solve_on_landmarks(landmarks, targets, run)
            if run.seconds_left == 0:
                return coef, intercepts, outcome
        # This cache only saves time, so free memory may shrink it.
        budget = cache_bytes(self.cache_size, len(coef))
        return _core.train_kernel_logistic(
            expression=gram.expression,
            labels=targets.live_labels,
            classes=len(targets.live),
            costs=targets.costs(self.C),
            has_intercept=bool(self.fit_intercept),
            landmarks=landmarks.rows,
            basis=_core.Design(_core.Matrix(landmarks.basis), NO_CENTRE),
            features=_core.Design(_core.Matrix(landmarks.features), NO_CENTRE),
            coef=coef,
            intercepts=intercepts,
            rule=stop_rule(self.tol, self.max_iter),
            cache_bytes=max(budget - landmarks.features.nbytes, 0),
            execution=run.stage(1 - _START_SHARE),
        )
