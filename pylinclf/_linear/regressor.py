"""What linear regressors share."""

from typing import Any

import numpy as np

from .._data.points import Array
from .._data.targets import as_training_weights
from .._data.values import RealTargets, as_values
from .._estimator.base import by_rows, require_finite
from .._estimator.regressor import Regressor
from .._export.sklearn.linear import linear_to_sklearn
from .._model.linear import LinearModel
from .base import LinearEstimator, start_table


class LinearRegressor(LinearEstimator, Regressor):
    """``coef_`` and ``intercept_`` are the whole model, whoever has set them."""

    _has_flat_coef = True

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self) and "intercept_" in vars(self)

    def _start(self, targets: RealTargets) -> Array | None:
        model = self._model() if hasattr(self, "coef_") else None
        if model is None or model.coef.shape != (targets.outputs, self.n_features_in_):
            return None
        table = start_table(model)
        table[:, -1] *= self.fit_intercept
        return table

    @by_rows
    def predict(self, X: Any) -> Array:
        """Return the predicted target of each row.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_targets)
            w . x + b.
        """
        if (scores := self._few_scores(X)) is None:
            scores = self._blaming_rows(lambda X: require_finite(self._scores(X)), X)
        return self._shaped(scores)

    def _shaped(self, scores: Array) -> Array:
        return scores[:, 0] if self._has_flat_coef and scores.shape[1] == 1 else scores

    def _empty_result(self, method: str, dtype: Any) -> Array:
        return self._shaped(np.empty((0, len(self._model().intercepts))))

    def to_sklearn(self) -> Any:
        """Return scikit-learn's class of the same name, fitted, with the same predictions."""
        return linear_to_sklearn(self)


class SquaredErrorRegressor(LinearRegressor):
    """It takes several targets, each of which is a problem of its own."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _targets(self, y: Any, sample_weight: Any, rows: int) -> RealTargets:
        y = as_values(y, rows, takes_many=True)
        return RealTargets(y, as_training_weights(sample_weight, rows), 0.0)

    def _adopt(self, model: LinearModel) -> None:
        super()._adopt(model)
        if not model.has_target_axis and np.ndim(self.intercept_):
            self.intercept_ = self.intercept_[0]
