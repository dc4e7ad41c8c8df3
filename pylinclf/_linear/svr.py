"""Linear support vector regression."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import validate_data

from .. import _core
from .._data.centring import NO_CENTRE, find_centre
from .._data.magnitudes import require_moderate
from .._data.points import Array, Points, is_dask
from .._data.sparse import on_columns, used_columns
from .._data.targets import as_training_weights, require_some_weight
from .._data.values import as_values
from .._estimator.base import by_rows, fits, require_finite
from .._estimator.parameters import COMMON_RULES, POSITIVE_OR_INFINITE, one_of, stop_rule
from .._estimator.regressor import Regressor, warn_if_inside_tube
from .._estimator.report import (
    CONSTANT_MODEL,
    Outcome,
    PythonOutcome,
    summarise,
    warn_unless_converged,
)
from .._runtime.run import Run
from .._solvers.machines import NoMarginError
from .._solvers.tube import TubeUnits
from .base import LinearModel, centred, require_model_memory, uncentred
from .export import linear_svr_to_sklearn

_LOSSES = {
    "epsilon_insensitive": _core.Loss.TUBE,
    "squared_epsilon_insensitive": _core.Loss.SQUARED_TUBE,
}
# The values of C that are tried for a hard tube, if X and y have a size of 1.
_PRICES = 100.0 ** np.arange(1, 12)
# A target may lie outside a hard tube by this share of the targets' range, if tol is less.
_LEAST_SLACK = 1e-10

_Fit = tuple[Array, Sequence[Outcome]]  # the coefficient tables, and their outcomes


class LinearSVR(LinearModel, Regressor):
    """Linear support vector regression.

    It minimises, with an unpenalised intercept,

        C sum_i weight_i loss(max(0, |y_i - w . x_i - b| - epsilon)) + ||w||^2 / 2

    by the solvers of ``LinearSVC``.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this cost nothing. It is in the units of y. If all targets fit inside this
        tube, the model is the middle of their range, and the fit warns.
    {tol/gap}
    C : float, default=1.0
        The price of an error beyond ``epsilon``. A smaller value regularises more. ``np.inf`` asks
        for a hard tube, which holds every target to within ``tol`` times their range, and raises a
        ``ValueError`` if there is none.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
        Whether the error beyond ``epsilon`` counts as it is, or squared. The first poses the same
        problem as ``SVR(kernel="linear")``.
    {fit_intercept, intercept_scaling/unused, dual/unused, verbose, random_state/unused}
    {max_iter, max_time, warm_start, n_jobs}

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        The coefficients w.
    intercept_ : ndarray of shape (1,), or float
        The intercept b. Without ``fit_intercept`` it is the number 0.0.
    n_iter_ : int
        The number of Newton steps or rounds of coordinate descent.
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import LinearSVR
    >>> model = LinearSVR(C=10).fit([[0], [1], [2], [3], [4]], [1001, 1003, 1005, 1007, 0])
    >>> model.coef_.round(2).tolist(), model.intercept_.round(2).tolist()
    ([2.0], [1001.0])
    """

    _has_flat_coef = True
    _rules: ClassVar = COMMON_RULES | {"C": POSITIVE_OR_INFINITE, "loss": one_of(*_LOSSES)}

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-8,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self) and "intercept_" in vars(self)

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it. With the squared loss, the input may be on Dask.

        Parameters
        ----------
        {X, y/values, sample_weight}
        """
        is_smooth = _LOSSES[self.loss] == _core.Loss.SQUARED_TUBE and math.isfinite(self.C)
        with Run(self) as run:
            if is_dask(X) and is_smooth:
                self._keep_report(*self._fit_on_dask(X, y, sample_weight, run))
            else:
                points = self._read_training_rows(X, run.untimed)
                (finish,) = self._solve_rows(points, y, sample_weight, [1], run)
                finish(self)
        warn_unless_converged(self.report_.stop_reason, type(self).__name__)
        return self

    @by_rows
    def predict(self, X: Any) -> Array:
        """Return the predicted target of each row.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples,)
            w . x + b.
        """
        if (scores := self._few_scores(X)) is not None:
            return scores.squeeze(axis=1)
        return self._blaming_rows(lambda X: require_finite(self._scores(X)).squeeze(axis=1), X)

    def to_sklearn(self) -> Any:
        """Return scikit-learn's ``LinearSVR``, fitted, with the same predictions."""
        self._require_fitted()
        return linear_svr_to_sklearn(self)

    def _solve_rows(
        self, points: Points, y: Any, sample_weight: Any, scales: Sequence[float], run: Run
    ) -> list[Callable[[Self], None]]:
        """Solve at C times each of ``scales``. Each result sets the attributes of such a model."""
        y, weights = as_values(y, len(points)), as_training_weights(sample_weight, len(points))
        require_moderate(points.magnitude)
        require_model_memory(points, 1, len(scales) * points.features + 8 * len(points))
        units = TubeUnits.of(y[weights > 0], bool(self.fit_intercept))
        if self._adopt_constant(y[weights > 0]):
            constant = self.coef_, self.intercept_

            def finish_constant(model: Self) -> None:
                model.coef_, model.intercept_ = copy.deepcopy(constant)
                model._keep_report([CONSTANT_MODEL], units)

            return [finish_constant] * len(scales)
        used = used_columns(points.data) if points.is_sparse else None
        if used is not None:
            points = Points(on_columns(points.data, used))
        centre = find_centre(points, weights) if self.fit_intercept else NO_CENTRE
        design = _core.Design(points.matrix, centre)

        def solve(loss: _core.Loss, costs: Array, start: Array | None, share: float) -> _Fit:
            tables, _, outcomes = _core.train_linear(
                design=design,
                **units.core_arguments(loss, y, costs, self.epsilon),
                l1=0,
                l2=1,
                has_intercept=bool(self.fit_intercept),
                method=_core.Method.AUTO,
                start=start,
                rule=stop_rule(self.tol, self.max_iter),
                wants_slopes=False,
                execution=run.stage(share),
                scales=np.array(scales, dtype=np.float64),
            )
            return tables, outcomes

        def solve_hard_tube() -> _Fit:
            """The plain loss is an exact penalty: a C that holds all rows in is enough."""
            is_live, tables = weights > 0, None
            slack = max(self.tol, _LEAST_SLACK) * np.abs(y[is_live] - units.centre).max()
            for price in _PRICES * units.spread / max(points.magnitude, 1e-100) ** 2:
                tables, outcomes = solve(_core.Loss.TUBE, price * is_live, tables, 1 / len(_PRICES))
                table = units.from_solver(tables[0])[None]
                errors = design.scores(table[:, :-1], table[:, -1], run.untimed)[:, 0] - y
                if np.abs(errors[is_live]).max() <= self.epsilon + slack:
                    return tables, outcomes
                if (last := outcomes[0]).stop_reason in ("max_iter", "max_time"):
                    facts = last.stop_reason, last.iterations, last.objective, last.history
                    return tables, [PythonOutcome(*facts, duality_gap=math.inf)]
            raise NoMarginError(
                "There is no hard tube (C=inf): no linear function is within "
                f"epsilon={self.epsilon:g} of every target. Raise epsilon, or use a finite C."
            )

        tables, outcomes = (
            solve_hard_tube()
            if math.isinf(self.C)
            else solve(_LOSSES[self.loss], self.C * weights, self._start(units, centre, used), 1)
        )

        def finish(model: Self, step: slice) -> None:
            model._adopt(tables[step], units, centre, used)
            model._keep_report(outcomes[step], units)

        return [partial(finish, step=slice(k, k + 1)) for k in range(len(scales))]

    def _keep_report(self, outcomes: Sequence[Outcome], units: TubeUnits) -> None:
        self.n_iter_ = outcomes[0].iterations
        self.report_ = summarise(outcomes, scale=units.spread**2)

    def _fit_on_dask(
        self, X: Any, y: Any, sample_weight: Any, run: Run
    ) -> tuple[Sequence[Outcome], TubeUnits]:
        from .._dask.partition import BlockProblem
        from .._dask.targets import BlockValues
        from .._dask.training import PartitionedRows

        rows = PartitionedRows(X, y, sample_weight, is_regression=True)
        validate_data(self, rows.no_rows, "no_validation", skip_check_array=True)
        require_moderate(rows.magnitude)
        values, has_intercept = rows.quantiles(), bool(self.fit_intercept)
        require_some_weight(np.ones(len(values)))
        units = TubeUnits.of(values, has_intercept)
        if self._adopt_constant(values):
            return [CONSTANT_MODEL], units
        centre = rows.centre() if has_intercept else NO_CENTRE
        targets = BlockValues(units, float(self.epsilon), float(self.C))
        problem = BlockProblem(targets, _core.Loss.SQUARED_TUBE, centre, has_intercept)
        if (table := self._start(units, centre)) is None:
            table = np.zeros((1, self.n_features_in_ + 1))
        outcomes = rows.train(problem, 1, table, stop_rule(self.tol, self.max_iter), run)
        self._adopt(table, units, centre)
        return outcomes, units

    def _start(self, units: TubeUnits, centre: Array, used: Array | None = None) -> Array | None:
        """The solver's coefficient table for a warm start. ``used`` are the columns that it has."""
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        coef, intercepts = self._coefficients()
        if coef.shape != (1, self.n_features_in_) or intercepts.shape != (1,):
            return None
        table = np.append(coef if used is None else coef[:, used], intercepts * self.fit_intercept)
        if not np.isfinite(table).all():
            raise ValueError("coef_ or intercept_ contains NaN or infinity.")
        return centred(units.to_solver(table)[None], centre)

    def _adopt(
        self, table: Array, units: TubeUnits, centre: Array, used: Array | None = None
    ) -> None:
        (coef,), intercepts = uncentred(units.from_solver(table[0])[None], centre, "C")
        self.coef_ = np.zeros(self.n_features_in_)
        self.coef_[slice(None) if used is None else used] = coef
        self.intercept_ = intercepts if self.fit_intercept else 0.0

    def _adopt_constant(self, values: Array) -> bool:
        """If one tube holds all the targets, its middle is the model. Returns whether it does."""
        reach = np.abs(values).max()
        lowest, highest = (values.min(), values.max()) if self.fit_intercept else (-reach, reach)
        if highest - lowest > 2 * self.epsilon:
            return False
        self.coef_ = np.zeros(self.n_features_in_)
        self.intercept_ = np.array([(lowest + highest) / 2]) if self.fit_intercept else 0.0
        warn_if_inside_tube(lowest, highest, self.epsilon, type(self).__name__)
        return True
