"""What linear classifiers share, and the fit of those that minimise a convex objective."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._base import Classifier
from .._centring import NO_CENTRE, find_centre, shift_of
from .._labels import positions_in
from .._memory import batches, require_memory
from .._parameters import stop_rule
from .._points import Array, Points, is_dask
from .._report import Outcome, PythonOutcome
from .._run import Run, execution
from .._targets import NEVER, Targets, encode_targets, to_all_classes

# Beyond these, squares and their sums leave the range of the solvers' arithmetic.
_LARGEST_ENTRY = 1e30
_SMALLEST_UNPENALISED_ENTRY = 1e-100
_VALUES_PER_REPORT = 100  # of one subproblem, with a short history

# With one class that has weight, there is nothing to minimise.
CONSTANT_MODEL = PythonOutcome("converged", 0, 0.0, np.zeros((1, 3)), 0.0, 0.0)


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
    """The largest in each column, over all rows that have weight."""
    X, largest = points.data, np.zeros(points.features)
    for rows in batches(len(points), 4 * X.size // len(points)):
        block = X[rows][weights[rows] > 0]
        if points.is_sparse:
            np.maximum.at(largest, block.indices, np.abs(block.data, dtype=np.float64))
        else:
            np.maximum(largest, np.abs(block).max(axis=0, initial=0), out=largest)
    return largest


def require_model_memory(points: Points, classes: int, values: int) -> None:
    """``values`` counts the float64 numbers that the fit holds at its peak."""
    require_memory(
        8 * (values + _VALUES_PER_REPORT * classes),
        f"A linear model of {classes:,} classes, on {len(points):,} rows of "
        f"{points.features:,} features,",
        "Use fewer features or classes. If y is a regression target, use a regressor.",
    )


class LinearClassifier(Classifier):
    """``coef_``, ``intercept_`` and ``classes_`` are the whole model, whoever has set them.

    Inside a fit, a model is a table: [weights, intercept] for each score.
    """

    coef_: Array
    intercept_: Any
    _reads_tables = True

    def __sklearn_is_fitted__(self) -> bool:
        state = vars(self)
        return "coef_" in state and "intercept_" in state and "classes_" in state

    def _scores(self, X: Any) -> Array:
        work = execution(self.n_jobs)
        points = self._read_new_rows(X, work)
        coef, intercepts = self._coefficients()
        if coef.shape[1] != points.data.shape[1]:
            raise ValueError(f"X has {points.features} features, but coef_ has {coef.shape[1]}.")
        return _core.Design(points.matrix, NO_CENTRE).scores(coef, intercepts, work)

    def _coefficients(self) -> tuple[Array, Array]:
        """``coef_`` and ``intercept_`` with one row and one entry for each score."""
        coef = np.asarray(self.coef_, dtype=np.float64)
        coef = coef if coef.ndim > 1 else coef.reshape(1, -1)
        intercepts = np.asarray(getattr(self, "intercept_", 0), dtype=np.float64)
        return coef, intercepts if intercepts.ndim else np.full(len(coef), intercepts)

    def _table(self, classes: Array, features: int) -> Array | None:
        """What the attributes say, in the order of ``classes``, if it is a model of that shape."""
        if not hasattr(self, "coef_"):
            return None
        coef, intercepts = self._coefficients()
        outputs = len(classes) if len(classes) > 2 else 1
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
        """Return scikit-learn's class of this name, fitted, with the same predictions."""
        from .._export import linear_to_sklearn

        self._require_fitted()
        return linear_to_sklearn(self._as_if_fitted())

    def _as_if_fitted(self) -> "LinearClassifier":
        """A copy whose attributes, which may have been assigned, have the form that a fit gives."""
        model = copy.copy(self)
        model.classes_ = np.unique(self.classes_)
        model.n_features_in_ = self._coefficients()[0].shape[1]
        table = self._table(model.classes_, model.n_features_in_)
        if table is None:
            raise ValueError("The model's coefficients do not match its classes_.")
        model._set_weights(table[:, :-1], table[:, -1])
        return model

    def _set_weights(self, coef: Array, intercepts: Array) -> None:
        self.coef_, self.intercept_ = coef, intercepts


class ConvexClassifier(LinearClassifier):
    """Subclasses state an Objective."""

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
        if len(targets.live) == 1:
            return self._adopt_constant(targets.classes, targets.live)
        if not objective.is_penalised:
            require_resolvable(column_magnitudes(points, targets.weights))
        peak = self._peak_values(objective, points, targets)
        require_model_memory(points, len(targets.classes), peak)
        centre = find_centre(points, targets.weights) if self.fit_intercept else NO_CENTRE
        start = self._start(targets.classes, targets.live, centre)
        table, outcomes = self._solve(objective, points, centre, targets, start, run)
        self._adopt(table, centre, targets.classes, targets.live)
        return outcomes

    def _peak_values(self, objective: Objective, points: Points, targets: Targets) -> int:
        """About how many float64 numbers the fit holds, with the leanest solver that it may use."""
        # One-vs-rest solves for one output at a time, and softmax for all together.
        together = targets.outputs if self._is_softmax else 1
        is_newton = objective.method == _core.Method.NEWTON or not objective.is_penalised
        model = (points.features + 1) * targets.outputs
        solver = (points.features + 1) * together * (6 if is_newton else 2 if objective.l1 else 1)
        by_rows = len(points) * together * (8 if objective.l1 and together > 1 else 4)
        # The table lives beside the solver's arrays, and then beside coef_.
        return model + max(solver + by_rows, model)

    def _solve(
        self,
        objective: Objective,
        points: Points,
        centre: Array,
        targets: Targets,
        start: Array | None,
        run: Run,
        share: float = 1,
    ) -> tuple[Array, Sequence[Outcome]]:
        table, _, outcomes = _core.train_linear(
            design=_core.Design(points.matrix, centre),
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
            execution=run.stage(share),
        )
        return table, outcomes

    def _start(self, classes: Array, live: Array, centre: Array) -> Array | None:
        table = self._table(classes, self.n_features_in_) if self.warm_start else None
        if table is None or np.abs(table[:, -1]).max() >= -NEVER:
            return None
        if len(live) < len(classes):
            table = table[live]
            if len(live) == 2:
                table = np.diff(table, axis=0) / (1 if self._is_softmax else 2)
        table[:, -1] = (table[:, -1] + shift_of(table[:, :-1], centre)) * self.fit_intercept
        return table

    def _adopt_constant(self, classes: Array, live: Array) -> list[Outcome]:
        """The model when only one class has weight."""
        self._adopt(np.zeros((1, self.n_features_in_ + 1)), NO_CENTRE, classes, live)
        return [CONSTANT_MODEL]

    def _adopt(self, table: Array, centre: Array, classes: Array, live: Array) -> None:
        coef = table[:, :-1].copy()
        intercepts = table[:, -1] - shift_of(coef, centre)
        if self._is_softmax and len(live) > 2:
            # Softmax does not see a shift that all classes share. Take the one that sums to zero.
            intercepts -= intercepts.mean()
            if not self._objective().is_penalised:
                coef -= coef.mean(axis=0)
        self.classes_ = classes
        self._set_weights(
            *to_all_classes(coef, intercepts, live, len(classes), is_softmax=self._is_softmax)
        )

    def _set_weights(self, coef: Array, intercepts: Array) -> None:
        # scikit-learn's other linear classifiers have a scalar here.
        is_scalar = not (self.fit_intercept or self._is_softmax or intercepts.any())
        self.coef_, self.intercept_ = coef, 0.0 if is_scalar else intercepts
