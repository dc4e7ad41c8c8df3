"""Logistic and softmax regression in a kernel's feature space."""

from typing import Any, Self

import numpy as np

from .. import _core
from .._base import LogisticClassifier, fits
from .._centring import NO_CENTRE
from .._memory import cache_bytes
from .._parameters import stop_rule
from .._points import Array
from .._run import Run
from .._targets import Targets
from .._training_gram import TrainingGram
from .base import KernelClassifier
from .landmarks import choose_landmarks

# The preconditioner has landmarks times outputs unknowns, and is factored at every step.
_MOST_UNKNOWNS = 2000
_ROWS_PER_LANDMARK = 10
_FEWEST_LANDMARKS = 64
_STIFF_COST = 1000  # above it, weak directions of the kernel matter too
_EXTRA_ACCURACY = 1e-3
_START_TOL = 1e-3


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
        with Run(self) as run:
            work = run.untimed
            gram, targets = self._prepare(X, y, sample_weight, work, may_shift=self.fit_intercept)
            weights = None
            if gram.is_linear:
                table, coef, outcome = self._solve_on(gram.centred.matrix, targets, self.tol, run)
                weights, intercepts = table[:, :-1].copy(), table[:, -1]
            else:
                coef, intercepts, outcome = self._solve(gram, targets, run)
        if len(intercepts) > 1:
            intercepts = intercepts - intercepts.mean()
        self._adopt(gram, targets, coef, intercepts, work, is_softmax=True, weights=weights)
        self.n_iter_ = np.array([outcome.iterations], dtype=np.int32).clip(1)
        self._conclude([outcome], has_dual=gram.seems_mercer)
        return self

    def _solve_on(
        self, features: _core.Matrix, targets: Targets, tol: float, run: Run
    ) -> tuple[Array, Array, _core.Report]:
        """The same problem on explicit features: [weights, intercept], duals and the outcome."""
        table, slopes, (outcome,) = _core.train_linear(
            _core.Design(features, NO_CENTRE),
            loss=_core.Loss.SOFTMAX if len(targets.live) > 2 else _core.Loss.LOGISTIC,
            labels=targets.live_labels,
            classes=len(targets.live),
            costs=targets.costs(self.C),
            l1=0,
            l2=1,
            has_intercept=bool(self.fit_intercept),
            method=_core.Method.NEWTON,
            start=None,
            rule=stop_rule(tol, self.max_iter),
            wants_slopes=True,
            execution=run.stage(),
        )
        return table, -slopes[0], outcome

    def _solve(
        self, gram: TrainingGram, targets: Targets, run: Run
    ) -> tuple[Array, Array, _core.Report]:
        coef, intercepts = self._start(gram, targets)
        rows, outputs = coef.shape
        budget = cache_bytes(self.cache_size, rows)
        count = max(rows // _ROWS_PER_LANDMARK // outputs, _FEWEST_LANDMARKS)
        count = rows if targets.costs(self.C).max() > _STIFF_COST else count
        count = min(count, _MOST_UNKNOWNS // outputs, max(budget // (10 * rows), 8))
        landmarks = choose_landmarks(gram.expression, targets.weights, count, run.untimed)
        if landmarks.is_indefinite:
            raise ValueError(
                "The kernel is not positive semi-definite on these rows, so the objective has no "
                "minimum. See kernels.check_mercer."
            )
        features = _core.Matrix(landmarks.features)
        # The landmarks' own problem needs no Gram product, so it is a cheap start. If the kernel
        # has low rank it is the solution, and steps in the null space would only add rounding.
        has_low_rank = landmarks.basis.shape[1] < len(landmarks.rows)
        if has_low_rank or not coef.any():
            tol = self.tol * _EXTRA_ACCURACY if has_low_rank else _START_TOL
            table = self._solve_on(features, targets, tol, run)[0]
            coef, intercepts = np.zeros_like(coef), table[:, -1]
            coef[landmarks.rows] = landmarks.basis @ table[:, :-1].T
        return _core.train_kernel_logistic(
            gram.expression,
            targets.live_labels,
            len(targets.live),
            targets.costs(self.C),
            bool(self.fit_intercept),
            landmarks.rows,
            _core.Design(_core.Matrix(landmarks.basis), NO_CENTRE),
            _core.Design(features, NO_CENTRE),
            coef,
            intercepts,
            stop_rule(self.tol, self.max_iter),
            max(budget - landmarks.features.nbytes, 0),
            run.stage(),
        )
