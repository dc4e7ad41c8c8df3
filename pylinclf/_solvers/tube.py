"""A regression with an epsilon-insensitive loss, in the units that the linear solvers work in.

With y = centre + spread y', the model is (w, b) = spread (w', b') + (0, centre). The objective is
spread^2 times that for y' and epsilon / spread, in which the plain tube's C is C / spread.
"""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .. import _core
from .._data.points import Array


@dataclass(frozen=True)
class TubeUnits:
    centre: float
    spread: float = 1

    @classmethod
    def of(cls, y: Array, has_intercept: bool) -> Self:
        """Medians, which outliers do not move. A power of two rounds nothing."""
        centre = float(np.median(y)) if has_intercept else 0
        distances = np.abs(y[y != centre] - centre)
        spread = float(np.median(distances)) if distances.size else 1
        return cls(centre, 2.0 ** math.frexp(spread)[1])

    def core_arguments(
        self, loss: _core.Loss, y: Array, costs: Array, epsilon: float
    ) -> dict[str, Any]:
        return {
            "loss": loss,
            "labels": np.empty(0, np.int64),
            "classes": 2,
            "costs": costs / self.spread if loss == _core.Loss.TUBE else costs,
            "real": ((y - self.centre) / self.spread, epsilon / self.spread),
        }

    def to_solver(self, table: Array) -> Array:
        return np.append(table[:-1] / self.spread, (table[-1] - self.centre) / self.spread)

    def from_solver(self, table: Array) -> Array:
        return np.append(self.spread * table[:-1], self.spread * table[-1] + self.centre)
