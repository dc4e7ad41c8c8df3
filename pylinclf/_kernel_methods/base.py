"""A classifier whose scores are sums of kernel values over some training rows."""

from typing import Any, Protocol, Self

import numpy as np

from .. import _core
from .._data.points import Array
from .._data.targets import NEVER, Targets, encode_targets, to_all_classes
from .._estimator.base import fits
from .._estimator.classifier import Classifier
from .._estimator.kernel import KernelEstimator, with_intercepts
from .._estimator.watched import Watched
from .._model.expansion import Expansion
from .._model.kernel import KernelModel
from .._model.report import CONSTANT_MODEL
from .._runtime.memory import require_memory
from .._runtime.run import Run, execution
from ..kernels._training import TrainingGram

# A solver holds about this many arrays of shape (rows, outputs).
_WORKING_ARRAYS = 24


def require_output_memory(rows: int, outputs: int) -> None:
    require_memory(
        8 * _WORKING_ARRAYS * rows * outputs,
        f"A kernel model of {outputs:,} outputs on {rows:,} rows",
        "If y is one regression target, use KernelRidge.",
    )


class Problem(Protocol):
    def solve(self, run: Run) -> Expansion: ...


class KernelClassifier(KernelEstimator, Classifier):
    """A subclass poses its ``_problem``."""

    support_: Array
    support_vectors_ = Watched()
    dual_coef_ = Watched()
    intercept_: Array

    def _problem(self, gram: TrainingGram, targets: Targets, start: Expansion) -> Problem:
        raise NotImplementedError

    def _count_iterations(self, most: int) -> Any:
        """``n_iter_``, from the most iterations of any subproblem."""
        return most

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it.

        Parameters
        ----------
        {X/kernel, y, sample_weight}
        """
        *_, model = self._fit(X, y, sample_weight, may_shift=self.fit_intercept)
        self._conclude(model.reports, has_dual=model.has_dual)
        return self

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, *, may_shift: bool
    ) -> tuple[Targets, Expansion, Expansion]:
        """Set every attribute but ``report_``. Returns the targets, the start and the model."""
        with Run(self) as run:
            points = self._read_kernel_rows(X, run.untimed)
            targets = encode_targets(y, sample_weight, self.class_weight, len(points))
            require_output_memory(len(points), len(targets.classes) - 1)
            gram = self._bind(points, targets.sample_weights, run.untimed, has_intercept=may_shift)
            if len(targets.live) > 1:
                start = self._start(gram, targets)
                model = self._problem(gram, targets, start).solve(run)
            else:
                start = model = Expansion(np.zeros((len(points), 1)), np.zeros(1), [CONSTANT_MODEL])
        self._adopt(gram, targets, model, run.untimed)
        return targets, start, model

    def _start(self, gram: TrainingGram, targets: Targets) -> Expansion:
        """The last fit's model if warm, and otherwise zero."""
        outputs = targets.outputs
        coef, intercepts = np.zeros((len(gram.points), outputs)), np.zeros(outputs)
        if (
            self._can_warm_start(targets.classes)
            and len(self.dual_coef_) == outputs
            and self.support_.max(initial=0) < len(coef)
            and self.intercept_.min() > NEVER
        ):
            coef[self.support_] = self.dual_coef_.T
            coef[targets.weights == 0] = 0
            intercepts = self.intercept_ if self.fit_intercept else intercepts
            w = self._linear_coef if gram.is_linear else None
            if w is not None and w.shape == (outputs, gram.points.features):
                return Expansion(coef, intercepts, linear_coef=w)
        return Expansion(coef, intercepts)

    def _adopt(
        self, gram: TrainingGram, targets: Targets, model: Expansion, work: _core.Execution
    ) -> None:
        """Set the fitted attributes from a model of the live classes (those that have weight)."""

        def widen(coef: Array) -> tuple[Array, Array]:
            classes = len(targets.classes)
            return to_all_classes(
                coef, model.intercepts, targets.live, classes, is_softmax=self._is_softmax
            )

        by_output, intercepts = widen(model.coef.T)
        self.classes_ = targets.classes
        self.support_ = np.flatnonzero(model.coef.any(axis=1))
        self.support_vectors_ = self._kept_rows(gram.points, self.support_)
        self.dual_coef_ = by_output.T[self.support_].T
        known = None if model.linear_coef is None else widen(model.linear_coef)[0]
        self.intercept_ = self._keep_linear_coef(gram, by_output.T, intercepts, work, known)
        self.n_iter_ = self._count_iterations(max(each.iterations for each in model.reports))

    def _model(self) -> KernelModel:
        return KernelModel(
            kernel=self.kernel_,
            vectors=self.support_vectors_,
            support=self.support_,
            coef=np.asarray(self.dual_coef_),
            intercepts=self.intercept_,
            classes=self._classes(),
            linear_coef=self._linear_coef,
        )

    def _few_scores(self, X: Any) -> Array | None:
        state = vars(self)
        return self._few_kernel_scores(
            X, state.get("support_vectors_"), state.get("dual_coef_"), self.intercept_
        )

    def _scores(self, X: Any) -> Array:
        work = execution(self.n_jobs)
        points = self._read_new_rows(X, work)
        if (sums := self._linear_sums(points, work)) is None:
            coef = np.transpose(self.dual_coef_)
            sums = self._expansion(points, self.support_vectors_, self.support_, coef, work)
        return with_intercepts(sums, self.intercept_)
