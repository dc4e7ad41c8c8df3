"""The seam between a search and a family of estimators: fits along rising values of C."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .._data.points import Array, Points
from .._runtime.run import Run


def with_C(model: Any, C: float) -> Any:
    """A shallow copy at this C. An ``alpha`` counts as 1 / C."""
    model = copy.copy(model)
    if hasattr(model, "C"):
        model.C = C
    if hasattr(model, "alpha"):
        model.alpha = 1.0 if hasattr(model, "C") else 1 / C
    return model


@dataclass(frozen=True)
class Step:
    """The solution at one C. Its model is made on demand, since that may copy many rows."""

    fitted: Callable[[], Any]
    # What the model takes in place of the held-out rows, if it then predicts them faster.
    held_out: Any = None


class Path:
    """Fits of one estimator on the same rows, for many weightings and values of C.

    A fold leaves rows out by giving them a weight of zero. The fitted models have not warned of
    anything. ``model`` has the attributes that reading X sets.
    """

    def __init__(self, model: Any, points: Points, run: Run) -> None:
        self.model, self.points, self.run = copy.copy(model), points, run

    def solve(
        self, y: Any, weights: Any, Cs: Sequence[float], held_out: Array | None = None
    ) -> list[Step]:
        """``Cs`` are finite and do not fall, or are one infinite value."""
        raise NotImplementedError
