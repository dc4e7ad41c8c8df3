"""The dual perceptron, which runs in C++: find f = K a and b with y_i (f(x_i) + b) > 0 for all i.

(Aizerman, Braverman and Rozonoer, 1964. The average is that of Freund and Schapire, 1999.)
"""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._data.points import Array
from .._data.targets import Targets
from .._model.expansion import Expansion
from .._runtime.memory import cache_bytes
from .._runtime.run import Run
from ..kernels._training import TrainingGram


@dataclass(frozen=True)
class KernelPerceptronProblem:
    gram: TrainingGram
    targets: Targets
    options: _core.PerceptronOptions
    has_intercept: bool
    averages: bool
    cache_size: float
    start: Array  # dual coefficients

    def solve(self, run: Run) -> Expansion:
        coef, lags, mistakes, visits, reports = _core.train_dual_perceptron(
            expression=self.gram.expression,
            labels=self.targets.live_labels,
            classes=len(self.targets.live),
            costs=self.targets.weights,
            options=self.options,
            start=self.start.T,
            cache_bytes=cache_bytes(self.cache_size, len(self.start)),
            execution=run.stage(),
        )
        if self.averages:
            coef = coef - lags / np.maximum(visits, 1)[:, None]
        return Expansion(coef.T, coef.sum(axis=1) * self.has_intercept, reports, mistakes=mistakes)
