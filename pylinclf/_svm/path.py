"""SVCs on one set of rows and one kernel, for many weightings and values of C."""

import copy
from collections.abc import Sequence
from dataclasses import replace

from .._data.points import Points
from .._data.targets import Targets
from .._runtime.run import Run
from .._solvers.svm import Solution
from ..kernels._training import TrainingGram
from .svc import SVC


class SvcPath:
    """Fits of one SVC on the same rows, which share the kernel that the first ``solve`` sets up.

    A fold leaves rows out by giving them a weight of zero.
    """

    def __init__(self, model: SVC, points: Points, run: Run, *, stores_gram: bool) -> None:
        self._model, self._points, self._run = copy.copy(model), points, run
        self._model._expect_rows_like(points)
        self._stores_gram = stores_gram
        self._gram: TrainingGram | None = None

    def solve(self, targets: Targets, Cs: Sequence[float]) -> list[Solution]:
        """Solve for each of ``Cs``, which must increase. SMO starts each from the one before."""
        training = self._model._training(self._bound(targets), targets)
        return training.solve(targets.weights, Cs, None, self._run)

    def fitted(self, targets: Targets, C: float, solution: Solution) -> SVC:
        model = copy.copy(self._model)
        model.C = C
        model._adopt(model._training(self._bound(targets), targets), targets, solution, self._run)
        return model

    def _bound(self, targets: Targets) -> TrainingGram:
        if self._gram is None:
            work = self._run.untimed
            gram = self._model._bind(self._points, targets.sample_weights, work, has_intercept=True)
            if self._stores_gram:
                gram = replace(gram, expression=gram.stored(work))
            self._gram = gram
        return self._gram
