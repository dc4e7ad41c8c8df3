"""A classifier whose scores are sums of kernel values over some training rows."""

from typing import Any

import numpy as np

from .. import _core
from .._data.points import Array
from .._data.targets import NEVER, Targets, encode_targets, to_all_classes
from .._estimator.classifier import Classifier
from .._estimator.kernel import KernelEstimator, with_intercepts
from .._estimator.watched import Watched
from .._model.kernel import KernelModel
from .._model.report import CONSTANT_MODEL
from .._runtime.memory import require_memory
from .._runtime.run import execution
from .._solvers.solution import KernelStart
from ..kernels._training import TrainingGram

# A solver holds about this many arrays of shape (rows, outputs).
_WORKING_ARRAYS = 24


def require_output_memory(rows: int, outputs: int) -> None:
    require_memory(
        8 * _WORKING_ARRAYS * rows * outputs,
        f"A kernel model of {outputs:,} outputs on {rows:,} rows",
        "If y is one regression target, use KernelRidge.",
    )


class KernelClassifier(KernelEstimator, Classifier):
    support_: Array
    support_vectors_ = Watched()
    dual_coef_ = Watched()
    intercept_: Array

    def _prepare(
        self, X: Any, y: Any, sample_weight: Any, work: _core.Execution, *, may_shift: bool
    ) -> tuple[TrainingGram, Targets]:
        points = self._read_kernel_rows(X, work)
        targets = encode_targets(y, sample_weight, self.class_weight, len(points))
        require_output_memory(len(points), len(targets.classes) - 1)
        return self._bind(points, targets.sample_weights, work, has_intercept=may_shift), targets

    def _start(self, gram: TrainingGram, targets: Targets) -> KernelStart:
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
                return KernelStart(coef, intercepts, w)
        return KernelStart(coef, intercepts)

    def _adopt(
        self,
        gram: TrainingGram,
        targets: Targets,
        coef: Array,
        intercepts: Array,
        work: _core.Execution,
        linear_coef: Array | None = None,
    ) -> None:
        """Set the fitted attributes from a model of the live classes (those that have weight).

        ``coef`` holds the dual coefficients, of shape (rows, outputs). ``linear_coef`` is the
        linear kernel's w, if the solver has it.
        """

        def widen(model: Array) -> tuple[Array, Array]:
            classes = len(targets.classes)
            return to_all_classes(
                model, intercepts, targets.live, classes, is_softmax=self._is_softmax
            )

        by_output, all_intercepts = widen(coef.T)
        self.classes_ = targets.classes
        self.support_ = np.flatnonzero(coef.any(axis=1))
        self.support_vectors_ = self._kept_rows(gram.points, self.support_)
        self.dual_coef_ = by_output.T[self.support_].T
        known = None if linear_coef is None else widen(linear_coef)[0]
        self.intercept_ = self._keep_linear_coef(gram, by_output.T, all_intercepts, work, known)

    def _adopt_constant(self, gram: TrainingGram, targets: Targets, work: _core.Execution) -> None:
        """The model when only one class has weight."""
        coef = np.zeros((len(gram.points), 1))
        self._adopt(gram, targets, coef, np.zeros(1), work)
        self._conclude([CONSTANT_MODEL])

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
