"""The targets of a regression."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array, column_or_1d

from .arrow import decoded
from .points import Array
from .targets import require_length, require_target

# Beyond these, squares and their sums leave the range of float64.
_LARGEST_VALUE = 1e100


def as_values(y: Any, rows: int, *, takes_many: bool = False) -> Array:
    """With ``takes_many``, y may have a column for each target, and keeps its shape."""
    require_target(y)
    # scikit-learn's checks take longer than a tiny fit.
    is_plain = type(y) is np.ndarray and y.shape == (rows,) and y.dtype.kind in "biuf"
    if is_plain and np.isfinite(y).all():
        y = np.require(y, np.float64, ["C", "A"])
    else:
        y = check_array(decoded(y), ensure_2d=False, dtype=np.float64, order="C", input_name="y")
    if y.shape[1:] > (1,) and not takes_many:
        raise ValueError(
            f"y should be a 1d array, got shape {y.shape}. For several targets, use Ridge, Lasso "
            "or KernelRidge, or wrap the estimator in scikit-learn's MultiOutputRegressor."
        )
    require_length("y", len(y), rows)
    if not 1 / _LARGEST_VALUE <= (magnitude := np.abs(y).max() or 1) <= _LARGEST_VALUE:
        raise ValueError(
            f"y has magnitude {magnitude:.3g}, and must be between {1 / _LARGEST_VALUE:g} and "
            f"{_LARGEST_VALUE:g}. Scale y."
        )
    return np.asarray(y if y.ndim == 1 or takes_many else column_or_1d(y, warn=True))


@dataclass(frozen=True)
class RealTargets:
    """The counterpart of ``Targets`` for a regression."""

    values: Array  # a vector, or a column for each target
    weights: Array
    epsilon: float  # errors up to this cost nothing

    @property
    def outputs(self) -> int:
        return 1 if self.values.ndim == 1 else int(self.values.shape[1])

    @property
    def live(self) -> range:
        return range(self.outputs)

    @property
    def columns(self) -> Array:
        return self.values.reshape(-1, self.outputs)

    def only(self, target: int) -> Self:
        return replace(self, values=self.columns[:, target].copy())

    def for_core(self) -> tuple[Array, int, None, tuple[Array, float]]:
        """The first target, since the core takes one at a time."""
        return np.empty(0, int), 2, None, (self.columns[:, 0], self.epsilon)

    def span(self, has_intercept: bool) -> tuple[float, float]:
        """The range that a constant model's tube must cover."""
        live = self.values[self.weights > 0]
        return (live.min(), live.max()) if has_intercept else (-abs(live).max(), abs(live).max())
