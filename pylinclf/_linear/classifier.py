"""What linear classifiers share."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._data.centring import NO_CENTRE
from .._data.label_sets import LabelSets, encode_labels
from .._data.labels import positions_in
from .._data.points import Array
from .._data.targets import NEVER, Targets, score_count
from .._estimator.classifier import Classifier, is_batch
from .._export.sklearn.linear import linear_to_sklearn
from .._model.linear import LinearModel
from .._runtime.memory import batches
from .._runtime.run import execution
from .base import LinearEstimator, start_table


class LinearClassifier(LinearEstimator, Classifier):
    """``coef_``, ``intercept_`` and ``classes_`` are the whole model, whoever has set them."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        state = vars(self)
        return "coef_" in state and "intercept_" in state and "classes_" in state

    def _targets(self, y: Any, sample_weight: Any, rows: int) -> Targets | LabelSets:
        return encode_labels(y, sample_weight, self.class_weight, rows)

    def _start(self, targets: Targets | LabelSets) -> Array | None:
        is_multilabel, live = isinstance(targets, LabelSets), targets.live
        outputs = len(targets.classes) if is_multilabel else score_count(targets.classes)
        table = self._table(targets.classes, self.n_features_in_, outputs)
        if table is None or np.abs(table[:, -1]).max() >= -NEVER:
            return None
        if len(live) < len(targets.classes):
            table = table[live] if len(table) > 1 else table
            if len(live) == 2 and not is_multilabel:
                table = np.diff(table, axis=0) / (1 if self._is_softmax else 2)
        table[:, -1] *= self.fit_intercept
        return table

    def _adopt(self, model: LinearModel) -> None:
        self._adopt_classes(model.classes)
        super()._adopt(model)

    def _model(self) -> LinearModel:
        """Its classes are sorted, as after a fit."""
        model, classes = super()._model(), self._classes()
        if model.coef.shape[0] != self._score_count(classes.labels):
            raise ValueError("The model's coefficients do not match its classes_.")
        if not np.isfinite(model.intercepts.sum() + model.coef.sum()):
            start_table(model)
        if np.any(np.diff(order := np.argsort(classes.labels)) < 0):
            rows, sign = (order, 1) if len(model.intercepts) > 1 else ([0], -1)
            model.coef, model.intercepts = sign * model.coef[rows], sign * model.intercepts[rows]
        return replace(model, classes=replace(classes, labels=classes.labels[order]))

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
        model = self._model_for(points)
        coef, intercepts = model.coef, model.intercepts
        if (
            sp.issparse(coef)
            or len(coef) != len(self.classes_)
            or not _core.is_chosen("rounded_scores")
        ):
            return super()._predict(points)
        winners = _core.Design(points.matrix, NO_CENTRE).winners(coef, intercepts, work)
        labels, doubtful = np.asarray(self.classes_).take(winners), np.flatnonzero(winners < 0)
        for rows in map(doubtful.__getitem__, batches(len(doubtful), points.features)):
            labels[rows] = super()._predict(points.take(rows))
        return labels

    def _table(self, classes: Array, features: int, outputs: int) -> Array | None:
        """The coefficient table in the fitted attributes, with rows in the order of ``classes``.

        It is None if they hold no model of these classes and this many features.
        """
        if not hasattr(self, "coef_"):
            return None
        model, own = super()._model(), np.asarray(getattr(self, "classes_", classes))
        if model.coef.shape != (outputs, features) or set(own.tolist()) != set(classes.tolist()):
            return None
        table, order = start_table(model), positions_in(own, classes)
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
        return linear_to_sklearn(self)
