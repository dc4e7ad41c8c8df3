"""Support vector machines along rising values of C. SMO starts each from the one before."""

import contextlib
import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._data.points import Array, Points
from .._data.targets import as_training_weights, encode_targets
from .._data.values import as_values
from .._estimator.classifier import Classifier
from .._estimator.path import Path, Step, with_C
from .._model.pairs import pair_count, pairs_of_classes
from .._runtime.memory import batch_rows
from .._runtime.run import OutOfTimeError, Run
from .._solvers.svm import Solution, SvmTraining
from ..kernels._training import TrainingGram
from .base import KnownSums


class SvmPath(Path):
    """With ``stores_gram``, the first ``solve`` computes the kernel matrix for all.

    Each then starts from the first solution of the last. Without a stored matrix, the gradient at
    such a start would cost as much as it saves.
    """

    def __init__(self, model: Any, points: Points, run: Run, *, stores_gram: bool = False) -> None:
        super().__init__(model, points, run)
        self._stores_gram = stores_gram
        self._stored: TrainingGram | None = None
        self._starts: dict[float, Array] = {}  # by the first C

    def solve(
        self, y: Any, weights: Any, Cs: Sequence[float], held_out: Array | None = None
    ) -> list[Step]:
        model, rows = self.model, len(self.points)
        is_classifier = isinstance(model, Classifier)
        if is_classifier:
            targets = encode_targets(y, weights, model.class_weight, rows)
            training = model._training(self._bound(targets.sample_weights), targets)
            weights = targets.weights
        else:
            values, weights = as_values(y, rows), as_training_weights(weights, rows)
            training = model._training(self._bound(weights), values)
        solutions = training.solve(weights, Cs, self._starts.get(Cs[0]), self.run)
        if self._stores_gram and not solutions[0].is_cut:
            self._starts[Cs[0]] = solutions[0].coef.copy()

        def fitted(C: float, solution: Solution) -> Any:
            own = with_C(model, C)
            own.kernel_ = training.gram.kernel
            if is_classifier:
                own._adopt(training, targets, solution, self.run)
            else:
                own._keep(training, weights, solution, 1)
            return own

        # A solution that max_time has cut is not scored, and nor are those after it.
        finished = list(itertools.takewhile(lambda solution: not solution.is_cut, solutions))
        known = self._known_sums(training, finished, held_out) if finished else []
        return [
            Step(partial(fitted, C, solution), sums)
            for C, solution, sums in itertools.zip_longest(Cs, solutions, known)
        ]

    def _bound(self, weights: Array) -> TrainingGram:
        if self._stored is not None:
            return self._stored
        work = self.run.untimed
        gram: TrainingGram = self.model._bind(self.points, weights, work, has_intercept=True)
        if self._stores_gram:
            with contextlib.suppress(OutOfTimeError):
                gram = self._stored = replace(gram, expression=gram.stored(self.run.abandonable))
        return gram

    def _known_sums(
        self, training: SvmTraining, solutions: list[Solution], rows: Array | None
    ) -> Sequence[KnownSums | None]:
        """The held-out rows' sums for all values of C, which share each kernel value."""
        classes, steps = training.classes, len(solutions)
        if (
            rows is None
            or training.gram.is_linear
            or len(rows) > batch_rows(steps * pair_count(classes))
        ):
            return [None] * steps
        is_support = np.any([solution.coef.any(axis=1) for solution in solutions], axis=0)
        sums = np.zeros((len(rows), steps, pair_count(classes)))
        for label, pairs in enumerate(pairs_of_classes(classes)):
            own = np.flatnonzero(is_support & (training.labels == label))
            if own.size:
                coef = np.hstack([solution.coef[own] for solution in solutions])
                part = training.gram.expression.product(own, coef, self.run.untimed, rows)
                sums[:, :, pairs] += part.reshape(len(rows), steps, classes - 1)
        return [KnownSums(sums[:, step]) for step in range(steps)]
