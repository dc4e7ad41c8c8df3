"""What regressors share."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from .._data.arrow import decoded
from .._data.points import Array, is_dask
from .._runtime.warning import warn
from .base import Estimator


class Regressor(RegressorMixin, Estimator):
    def _empty_result(self, method: str, dtype: Any) -> Array:
        return np.empty(0)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R^2, the share of the targets' variance that the predictions explain.

        Parameters
        ----------
        {X/new, y/regression, sample_weight/metric}

        Returns
        -------
        float
            At most 1, and the mean over targets. On Dask, predictions and targets are gathered in
            memory.
        """
        predicted = self.predict(X)
        if any(map(is_dask, (X, y, sample_weight))):
            from .._dask.score import gathered

            predicted, y, sample_weight = gathered(predicted, y, sample_weight)
        return float(r2_score(decoded(y), predicted, sample_weight=decoded(sample_weight)))


def warn_if_inside_tube(lowest: float, highest: float, epsilon: float, subject: str) -> None:
    """The arguments are the range of the targets."""
    if 0 < highest - lowest <= 2 * epsilon:
        warn(
            f"{subject} is a constant: all targets lie within epsilon={epsilon:g} of it, since "
            f"they span only {highest - lowest:.3g}. Lower epsilon, or scale y."
        )
