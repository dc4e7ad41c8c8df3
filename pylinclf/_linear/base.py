"""What linear estimators share: the way of a fit, and scores from ``coef_`` and ``intercept_``."""

import math
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier
from sklearn.utils.validation import validate_data

from .. import _core
from .._data.features import FeaturePenalties
from .._data.points import Array, Points, as_table, is_dask, is_plain_table
from .._data.sparse import is_native_csr, widened
from .._estimator.base import Estimator
from .._model.linear import LinearModel, as_sparse_coef
from .._model.report import summarise, warn_unless_converged
from .._runtime.run import Run, execution
from .._solvers.linear import LinearProblem, Objective, fit_many
from .aliasing import warn_if_aliased


class LinearEstimator(Estimator):
    """A subclass states its ``_objective``, and reads its ``_targets``."""

    coef_: Any  # sparse after ``sparsify``
    intercept_: Any
    _reads_tables = True
    # For the classes that lack these parameters.
    penalty_factor: Any = None
    bounds: Any = None
    positive = False
    _has_flat_coef = False  # whether the dense coef_ of one score is a vector
    _has_flat_zero: ClassVar[bool] = True  # whether a model with no intercept has the number 0.0

    def _objective(self) -> Objective:
        raise NotImplementedError

    def _targets(self, y: Any, sample_weight: Any, rows: int) -> Any:
        raise NotImplementedError

    def _start(self, targets: Any) -> Array | None:
        """The coefficient table that the fitted attributes give for a warm start, if any."""
        raise NotImplementedError

    def _count_iterations(self, iterations: list[int]) -> Any:
        """``n_iter_``, from the iterations of each subproblem."""
        return max(iterations)

    def _problem(self, rows: Any, y: Any, sample_weight: Any) -> LinearProblem:
        objective, targets = self._objective(), self._targets(y, sample_weight, len(rows))
        has_intercept, factors = bool(self.fit_intercept), self.penalty_factor
        problem = LinearProblem(rows, targets, objective, has_intercept, self.tol, self.max_iter)
        problem.features = FeaturePenalties.of(factors, self.bounds, self.positive, rows)
        return problem

    @property
    def _treats_features_alike(self) -> bool:
        return self.penalty_factor is None and self.bounds is None and not self.positive

    def _inspect_columns(self, problem: LinearProblem, run: Run) -> None:
        """After a fit in which some columns were free."""
        warn_if_aliased(problem, self, run)

    def _read_from_dask(self, rows: Any) -> tuple[Any, Any, Any]:
        """The rows, y and weights to pose the problem on. They may have come into memory."""
        if (objective := self._objective()).loss is _core.Loss.TUBE and math.isinf(objective.C):
            raise ValueError("On Dask, C must be finite. Lower it, or pass X.compute().")
        rows.survey(objective)
        validate_data(self, rows.no_rows, "no_validation", skip_check_array=True)
        self._reads_tables = True
        if not rows.is_worth_gathering:
            return rows, rows.y, rows.weights
        X, y, sample_weight = rows.gathered()
        points = as_table(X, execution(self.n_jobs))
        points.names = rows.names
        return points, y, sample_weight

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> LinearProblem:
        with Run(self) as run, ExitStack() as held:
            if is_dask(X):
                from .._dask.linear_rows import PartitionedRows

                parts = PartitionedRows(X, y, sample_weight, is_classifier(self))
                rows, y, sample_weight = self._read_from_dask(held.enter_context(parts))
            else:
                rows = self._read_training_rows(X, run.untimed)
            problem = self._problem(rows, y, sample_weight)
            problem.start = self._start(problem.targets) if self.warm_start else None
            ((model,),) = fit_many([problem], run)
            if is_dask(X):
                place = "gather" if type(rows) is Points else "dask"
                model.reports = [report.after(place) for report in model.reports]
            self._adopt(model)
            if problem.has_free_columns and run.seconds_left:
                self._inspect_columns(problem, run)
        warn_unless_converged(self.report_.stop_reason, type(self).__name__)
        return problem

    def _adopt(self, model: LinearModel) -> None:
        coef, intercepts = model.dense_coef(), model.intercepts
        self.coef_ = coef[0] if self._has_flat_coef and len(coef) == 1 else coef
        is_zero = self._has_flat_zero and not (self.fit_intercept or intercepts.any())
        self.intercept_, self.n_features_in_ = 0.0 if is_zero else intercepts, model.features
        if model.reports:
            self.report_ = summarise(model.reports)
            self.n_iter_ = self._count_iterations([each.iterations for each in model.reports])

    def _model(self) -> LinearModel:
        """What the fitted attributes say, whoever has set them. It may share their arrays."""
        if sp.issparse(self.coef_):
            coef = as_sparse_coef(self.coef_)
        else:
            coef = np.atleast_2d(np.asarray(self.coef_, dtype=np.float64))
        intercepts = np.asarray(getattr(self, "intercept_", 0), dtype=np.float64)
        if intercepts.ndim and intercepts.shape != coef.shape[:1]:
            raise ValueError(
                f"intercept_ must have shape {coef.shape[:1]}; got {intercepts.shape}."
            )
        intercepts = intercepts if intercepts.ndim else np.full(coef.shape[0], intercepts)
        return LinearModel(coef, intercepts, coef.shape[1], first_index=self._first_index)

    def _restore(self, model: LinearModel) -> None:
        self._adopt(model)
        self.n_iter_ = self._count_iterations([0])

    def sparsify(self) -> Self:
        """Store ``coef_`` as a SciPy CSR array, with a row for each score, and return the model.

        If most coefficients are zero, as an L1 penalty leaves them, the model then takes far less
        memory and disk. It predicts the same up to rounding. A later fit makes ``coef_`` dense.
        """
        self._require_fitted()
        coef = self.coef_ if sp.issparse(self.coef_) else sp.csr_array(self._model().coef)
        self.coef_ = as_sparse_coef(coef)
        return self

    def densify(self) -> Self:
        """Store ``coef_`` as a numpy array, as a fit does, and return the model."""
        self._require_fitted()
        if sp.issparse(self.coef_):
            coef = self._model().dense_coef()
            self.coef_ = coef[0] if self._has_flat_coef and len(coef) == 1 else coef
        return self

    def _rows_to_score(self, X: Any, work: _core.Execution) -> Points:
        """The usual forms are not scanned first: a NaN or an infinity shows in the scores."""
        is_usual = (is_plain_table(X) and X.flags.aligned) or is_native_csr(X)
        if is_usual and self._expects(X) and not sp.issparse(self.coef_):
            return Points(X)
        return self._read_new_rows(X, work)

    def _few_scores(self, X: Any) -> Array | None:
        if not self._expects(X):
            return None
        return _core.few_linear_scores(X, self.coef_, getattr(self, "intercept_", None))

    def _scores(self, X: Any) -> Array:
        work = execution(self.n_jobs)
        points = self._rows_to_score(X, work)
        return self._model_for(points).scores(points, work)

    def _blaming_rows(self, score: Callable[[Any], Array], X: Any) -> Array:
        """``score(X)``. If that fails and X is to blame, the error says how."""
        try:
            return score(X)
        except ValueError as error:
            failure = error
        self._read_new_rows(X.data if type(X) is Points else X, execution(self.n_jobs))
        raise failure

    def _model_for(self, points: Points) -> LinearModel:
        model, width = LinearEstimator._model(self), points.data.shape[1]
        if model.features == width:
            return model
        if not self._takes_any_width:
            raise ValueError(f"X has {width} features, but coef_ has {model.features}.")
        coef, lack = model.coef[:, :width], max(width - model.features, 0)
        coef = widened(coef, width) if sp.issparse(coef) else np.pad(coef, [(0, 0), (0, lack)])
        return LinearModel(coef, model.intercepts, width)


def start_table(model: LinearModel) -> Array:
    if not np.isfinite(table := model.table()).all():
        raise ValueError("coef_ or intercept_ contains NaN or infinity.")
    return table
