"""What linear classifiers share."""

import copy
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._data.centring import NO_CENTRE
from .._data.labels import positions_in
from .._data.points import Array
from .._estimator.classifier import Classifier, is_batch
from .._runtime.memory import batches
from .._runtime.run import execution
from .base import LinearModel
from .export import linear_to_sklearn


class LinearClassifier(LinearModel, Classifier):
    """``coef_``, ``intercept_`` and ``classes_`` are the whole model, whoever has set them."""

    def __sklearn_is_fitted__(self) -> bool:
        state = vars(self)
        return "coef_" in state and "intercept_" in state and "classes_" in state

    def _checked_scores(self, X: Any) -> Array:
        return self._blaming_rows(super()._checked_scores, X)

    def _predict(self, X: Any) -> Array:
        if self._label_format == "sparse":
            points = self._rows_to_score(X, execution(self.n_jobs))
            parts = map(points.view, batches(len(points), len(self.classes_)))
            marks = [sp.csr_array(self._marks(self._checked_scores(part))) for part in parts]
            return sp.vstack(marks, format="csr", dtype=int)  # type: ignore[no-any-return]
        if not is_batch(X) or sp.issparse(X) or self._label_format or len(self.classes_) == 2:
            return self._map_scores(X, self._best_classes)
        # float32 settles nearly all rows, under an error bound. The rest are scored in float64.
        work = execution(self.n_jobs)
        points = self._rows_to_score(X, work)
        coef, intercepts = self._coefficients_for(points)
        if sp.issparse(coef) or len(coef) != len(self.classes_):
            return super()._predict(points)
        winners = _core.Design(points.matrix, NO_CENTRE).winners(coef, intercepts, work)
        labels, doubtful = np.asarray(self.classes_).take(winners), np.flatnonzero(winners < 0)
        for rows in map(doubtful.__getitem__, batches(len(doubtful), points.features)):
            labels[rows] = super()._predict(points.take(rows))
        return labels

    def _table(self, classes: Array, features: int) -> Array | None:
        """The coefficient table in the fitted attributes, with rows in the order of ``classes``.

        It is None if they hold no model of these classes and this many features.
        """
        if not hasattr(self, "coef_"):
            return None
        coef, intercepts = self._coefficients()
        outputs = self._score_count(classes)
        own = np.asarray(getattr(self, "classes_", classes))
        if coef.shape != (outputs, features) or set(own.tolist()) != set(classes.tolist()):
            return None
        if intercepts.shape != (outputs,):
            raise ValueError(f"intercept_ must have shape ({outputs},); got {intercepts.shape}.")
        table, order = np.column_stack([coef, intercepts]), positions_in(own, classes)
        if not np.isfinite(table).all():
            raise ValueError("coef_ or intercept_ contains NaN or infinity.")
        if np.array_equal(order, np.arange(len(classes))):
            return table
        return table[order] if outputs > 1 else -table

    def to_sklearn(self) -> Any:
        """Convert the fitted model, for use where pylinclf is not installed.

        Returns
        -------
        estimator
            scikit-learn's class of the same name, fitted, with the same predictions. A multilabel
            ``LinearSVC`` or ``LogisticRegression`` becomes a ``OneVsRestClassifier`` of them.
        """
        self._require_fitted()
        model = self._as_if_fitted()
        return linear_to_sklearn(model.sparsify() if sp.issparse(self.coef_) else model)

    def _as_if_fitted(self) -> "LinearClassifier":
        """A copy whose attributes, which may have been assigned, have the form that a fit gives."""
        model = copy.copy(self)
        model.classes_ = np.unique(self.classes_)
        model.n_features_in_ = self._stored_coefficients()[0].shape[1]
        table = self._table(model.classes_, model.n_features_in_)
        if table is None:
            raise ValueError("The model's coefficients do not match its classes_.")
        model._set_coefficients(table[:, :-1], table[:, -1])
        return model

    def _set_coefficients(self, coef: Array, intercepts: Array) -> None:
        self.coef_, self.intercept_ = coef, intercepts
