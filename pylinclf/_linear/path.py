"""Linear models along rising values of C, by one call into the core."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from .._data.points import Array
from .._estimator.path import Path, Step, with_C
from .._model.linear import LinearModel
from .._solvers.linear import fit_many


class LinearPath(Path):
    def solve(
        self, y: Any, weights: Any, Cs: Sequence[float], held_out: Array | None = None
    ) -> list[Step]:
        problem = with_C(self.model, Cs[0])._problem(self.points, y, weights)
        problem.scales = [1, *(C / Cs[0] for C in Cs[1:])]

        def fitted(C: float, model: LinearModel) -> Any:
            estimator = with_C(self.model, C)
            estimator._adopt(model)
            return estimator

        (models,) = fit_many([problem], self.run)
        return [Step(partial(fitted, *each)) for each in zip(Cs, models, strict=True)]
