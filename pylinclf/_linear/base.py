"""What linear classifiers share, and the fit of those that minimise a convex objective."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base import Classifier
from .._centring import NO_CENTRE, find_centre, sample_rows, shift_of
from .._memory import require_memory
from .._parameters import stop_rule
from .._points import Array, Points, is_dask
from .._report import Outcome
from .._run import Run, execution
from .._targets import Targets, encode_targets, to_all_classes

# Beyond these, squares and their sums leave the range of the solvers' arithmetic.
_LARGEST_ENTRY = 1e30
_SMALLEST_UNPENALISED_ENTRY = 1e-100


@dataclass(frozen=True)
class Objective:
    """scale * (C * sum of weight * loss + l1 ||w||_1 + l2 ||w||^2 / 2)"""

    loss: _core.Loss
    C: float
    l1: float = 0
    l2: float = 1
    scale: float = 1
    method: _core.Method = _core.Method.AUTO

    @property
    def is_penalised(self) -> bool:
        return self.l1 > 0 or self.l2 > 0

    @property
    def is_smooth(self) -> bool:
        return self.l1 == 0 and self.loss != _core.Loss.HINGE

    def loss_for(self, classes: int) -> _core.Loss:
        is_softmax = self.loss == _core.Loss.LOGISTIC and classes > 2
        return _core.Loss.SOFTMAX if is_softmax else self.loss


def require_moderate(magnitude: float) -> None:
    if magnitude > _LARGEST_ENTRY:
        raise ValueError(
            f"X has an entry of magnitude {magnitude:.3g}, and a linear model takes at most "
            f"{_LARGEST_ENTRY:g}. Scale X."
        )


def require_resolvable(column_magnitudes: Array) -> None:
    tiny = (column_magnitudes > 0) & (column_magnitudes < _SMALLEST_UNPENALISED_ENTRY)
    if tiny.any():
        raise ValueError(
            f"Column {tiny.argmax()} of X has magnitude {column_magnitudes[tiny.argmax()]:.3g}, "
            "which is too small for a fit with no penalty. Scale X."
        )


def column_magnitudes(points: Points, weights: Array) -> Array:
    largest = abs(points.data[sample_rows(weights)]).max(axis=0)
    return np.ravel(largest.toarray() if points.is_sparse else largest).astype(np.float64)


def require_model_memory(rows: int, features: int, outputs: int, vectors: int) -> None:
    require_memory(
        8 * vectors * (features + rows // 2) * outputs,
        f"A linear model of {outputs:,} outputs, on {rows:,} rows of {features:,} features,",
        "Use fewer features or classes. If y is a regression target, use a regressor.",
    )


class LinearClassifier(Classifier):
    coef_: Array
    intercept_: Any

    def _scores(self, X: Any) -> Array:
        work = execution(self.n_jobs)
        design = _core.Design(self._read_new_rows(X, work).matrix, NO_CENTRE)
        return design.scores(*self._coefficients(), work)

    def _coefficients(self) -> tuple[Array, Array]:
        """``coef_`` and ``intercept_`` with one row and one entry for each score."""
        coef = np.atleast_2d(np.asarray(self.coef_, dtype=np.float64))
        intercepts = np.asarray(self.intercept_, dtype=np.float64)
        return coef, intercepts if intercepts.ndim else np.full(len(coef), intercepts)

    def to_sklearn(self) -> Any:
        """Return scikit-learn's class of this name, fitted, with the same predictions."""
        from .._export import linear_to_sklearn

        self._require_fitted()
        return linear_to_sklearn(self)


class ConvexClassifier(LinearClassifier):
    """Subclasses state an Objective. A model travels as a table: [weights, intercept] per row."""

    _is_softmax: ClassVar[bool] = False

    def _objective(self) -> Objective:
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> list[int]:
        """Returns the iterations of each subproblem."""
        objective = self._objective()
        outcomes: Sequence[Outcome]
        with Run(self) as run:
            if is_dask(X) and objective.is_smooth:
                from .._dask.fit import fit_partitions

                outcomes = fit_partitions(self, objective, X, y, sample_weight, run)
            else:
                outcomes = self._fit_in_memory(objective, X, y, sample_weight, run)
        self._conclude(outcomes, scale=objective.scale)
        return [outcome.iterations for outcome in outcomes]

    def _fit_in_memory(
        self, objective: Objective, X: Any, y: Any, sample_weight: Any, run: Run
    ) -> Sequence[Outcome]:
        points = self._read_training_rows(X, run.untimed)
        targets = encode_targets(y, sample_weight, self.class_weight, len(points))
        require_moderate(points.magnitude)
        if not objective.is_penalised:
            require_resolvable(column_magnitudes(points, targets.weights))
        outputs = len(targets.live) if len(targets.live) > 2 else 1
        rows_in_flight = len(points) if self._is_softmax else len(points) // outputs
        require_model_memory(rows_in_flight, points.features, outputs, vectors=8)
        centre = find_centre(points, targets.weights) if self.fit_intercept else NO_CENTRE
        start = self._start(targets.classes, targets.live, centre)
        table, outcomes = self._solve(objective, points, centre, targets, start, run)
        self._adopt(table, centre, targets.classes, targets.live)
        return outcomes

    def _solve(
        self,
        objective: Objective,
        points: Points,
        centre: Array,
        targets: Targets,
        start: Array | None,
        run: Run,
    ) -> tuple[Array, Sequence[Outcome]]:
        table, _, outcomes = _core.train_linear(
            _core.Design(points.matrix, centre),
            loss=objective.loss_for(len(targets.live)),
            labels=targets.live_labels,
            classes=len(targets.live),
            costs=targets.costs(objective.C),
            l1=objective.l1,
            l2=objective.l2,
            has_intercept=bool(self.fit_intercept),
            method=objective.method,
            start=start,
            rule=stop_rule(self.tol, self.max_iter),
            wants_slopes=False,
            execution=run.stage(),
        )
        return table, outcomes

    def _start(self, classes: Array, live: Array, centre: Array) -> Array | None:
        if not self._can_warm_start(classes) or len(live) < len(classes):
            return None
        coef, intercepts = self._coefficients()
        if coef.shape[1] != self.n_features_in_ or np.abs(intercepts).max() >= _LARGEST_ENTRY:
            return None
        return np.column_stack([coef, (intercepts + shift_of(coef, centre)) * self.fit_intercept])

    def _adopt(self, table: Array, centre: Array, classes: Array, live: Array) -> None:
        coef = table[:, :-1].copy()
        intercepts = table[:, -1] - shift_of(coef, centre)
        if self._is_softmax and len(live) > 2:
            # Softmax does not see a shift that all classes share. Take the one that sums to zero.
            intercepts -= intercepts.mean()
            if not self._objective().is_penalised:
                coef -= coef.mean(axis=0)
        self.classes_ = classes
        self.coef_, self.intercept_ = to_all_classes(
            coef, intercepts, live, len(classes), is_softmax=self._is_softmax
        )
        # scikit-learn's other linear classifiers have a scalar here.
        if not self.fit_intercept and not self._is_softmax and len(live) == len(classes):
            self.intercept_ = 0.0
