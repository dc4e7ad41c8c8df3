"""What linear models share: scores from ``coef_`` and ``intercept_``."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np

from .. import _core
from .._dask.mixin import OnPartitions
from .._data.centring import NO_CENTRE, shift_of
from .._data.points import Array, Points, is_plain_table
from .._data.sparse import is_native_csr
from .._estimator.base import Estimator
from .._runtime.memory import require_memory
from .._runtime.run import execution

_VALUES_PER_REPORT = 100  # the size of a subproblem's report, in float64 numbers


def require_model_memory(points: Points, classes: int, values: int) -> None:
    """``values`` counts the float64 numbers that the fit holds at its peak."""
    require_memory(
        8 * (values + _VALUES_PER_REPORT * classes),
        f"A linear model of {classes:,} classes, on {len(points):,} rows of "
        f"{points.features:,} features,",
        "Use fewer features or classes. If y is a regression target, use a regressor.",
    )


def centred(table: Array, centre: Array) -> Array:
    """A coefficient table for X itself becomes, in place, the one for centred rows."""
    table[:, -1] += shift_of(table[:, :-1], centre)
    return table


def uncentred(table: Array, centre: Array, order: Literal["C", "F"]) -> tuple[Array, Array]:
    """The coefficients and intercepts, for X itself, of a table that was solved on centred rows."""
    return table[:, :-1].copy(order), table[:, -1] - shift_of(table[:, :-1], centre)


class LinearModel(OnPartitions, Estimator):
    """Inside a fit, a model is a coefficient table: the row [coef, intercept] for each score."""

    coef_: Array
    intercept_: Any
    _reads_tables = True

    def _rows_to_score(self, X: Any, work: _core.Execution) -> Points:
        """The usual forms are not scanned first: a NaN or an infinity shows in the scores."""
        is_usual = (is_plain_table(X) and X.flags.aligned) or is_native_csr(X)
        return Points(X) if is_usual and self._expects(X) else self._read_new_rows(X, work)

    def _few_scores(self, X: Any) -> Array | None:
        if not self._expects(X):
            return None
        return _core.few_linear_scores(X, self.coef_, getattr(self, "intercept_", None))

    def _scores(self, X: Any) -> Array:
        work = execution(self.n_jobs)
        points = self._rows_to_score(X, work)
        coef, intercepts = self._coefficients_for(points)
        if not points.is_sparse:
            return _core.Design(points.matrix, NO_CENTRE).scores(coef, intercepts, work)
        return _core.csr_scores(
            data=points.data.data,
            indices=points.data.indices,
            indptr=points.data.indptr,
            cols=points.features,
            coef=coef,
            intercepts=intercepts,
            execution=work,
        )

    def _blaming_rows(self, score: Callable[[Any], Array], X: Any) -> Array:
        """``score(X)``. If that fails and X is to blame, the error says how."""
        try:
            return score(X)
        except ValueError as error:
            failure = error
        self._read_new_rows(X.data if type(X) is Points else X, execution(self.n_jobs))
        raise failure

    def _coefficients_for(self, points: Points) -> tuple[Array, Array]:
        coef, intercepts = self._coefficients()
        width = points.data.shape[1]
        if coef.shape[1] == width:
            return coef, intercepts
        if not self._takes_any_width:
            raise ValueError(f"X has {width} features, but coef_ has {coef.shape[1]}.")
        return np.pad(coef[:, :width], [(0, 0), (0, max(width - coef.shape[1], 0))]), intercepts

    def _coefficients(self) -> tuple[Array, Array]:
        """``coef_`` and ``intercept_`` with one row and one entry for each score."""
        coef = np.asarray(self.coef_, dtype=np.float64)
        coef = coef if coef.ndim > 1 else coef.reshape(1, -1)
        intercepts = np.asarray(getattr(self, "intercept_", 0), dtype=np.float64)
        return coef, intercepts if intercepts.ndim else np.full(len(coef), intercepts)
