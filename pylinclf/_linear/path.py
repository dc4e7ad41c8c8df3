"""Linear models along rising values of C, by one call into the core."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from .._data.points import Array
from .._estimator.path import Path, Step, with_C


class LinearPath(Path):
    def solve(
        self, y: Any, weights: Any, Cs: Sequence[float], held_out: Array | None = None
    ) -> list[Step]:
        first = with_C(self.model, Cs[0])
        scales = [1, *(C / Cs[0] for C in Cs[1:])]
        finishes = first._solve_rows(self.points, y, weights, scales, self.run)

        def fitted(C: float, finish: Callable[[Any], None]) -> Any:
            model = with_C(first, C)
            finish(model)
            return model

        return [Step(partial(fitted, *each)) for each in zip(Cs, finishes, strict=True)]
