"""What linear models share: scores from ``coef_`` and ``intercept_``."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal, Self

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._dask.mixin import OnPartitions
from .._data.centring import NO_CENTRE, shift_of
from .._data.points import Array, Points, is_plain_table
from .._data.sparse import is_native_csr, widened
from .._estimator.base import Estimator
from .._runtime.memory import require_memory
from .._runtime.run import execution
from .sparse_coef import as_sparse_coef, sparse_products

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


def uncentred_in_haste(table: Array, centre: Array) -> tuple[Array, Array]:
    """The same once time is up. The rows that are still zero are not written, so cost nothing."""
    coef, intercepts = np.zeros(table[:, :-1].shape), table[:, -1].copy()
    begun = np.flatnonzero(table[:, :-1].any(axis=1))
    coef[begun], intercepts[begun] = uncentred(table[begun], centre, "C")
    return coef, intercepts


class LinearModel(OnPartitions, Estimator):
    """Inside a fit, a model is a coefficient table: the row [coef, intercept] for each score."""

    coef_: Any  # sparse after ``sparsify``
    intercept_: Any
    _reads_tables = True
    _has_flat_coef: ClassVar[bool] = False  # whether the dense coef_ of one score is a vector

    def sparsify(self) -> Self:
        """Store ``coef_`` as a SciPy CSR array, with a row for each score, and return the model.

        If most coefficients are zero, as an L1 penalty leaves them, the model then takes far less
        memory and disk. It predicts the same up to rounding. A later fit makes ``coef_`` dense.
        """
        self._require_fitted()
        coef = self.coef_ if sp.issparse(self.coef_) else sp.csr_array(self._coefficients()[0])
        self.coef_ = as_sparse_coef(coef)
        return self

    def densify(self) -> Self:
        """Store ``coef_`` as a numpy array, as a fit does, and return the model."""
        self._require_fitted()
        if sp.issparse(self.coef_):
            coef = self._coefficients()[0]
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
        coef, intercepts = self._coefficients_for(points)
        if sp.issparse(coef):
            return np.asarray(sparse_products(points, coef) + intercepts)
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

    def _coefficients_for(self, points: Points) -> tuple[Any, Array]:
        coef, intercepts = self._stored_coefficients()
        width = points.data.shape[1]
        if coef.shape[1] == width:
            return coef, intercepts
        if not self._takes_any_width:
            raise ValueError(f"X has {width} features, but coef_ has {coef.shape[1]}.")
        if sp.issparse(coef):
            return widened(coef[:, :width], width), intercepts
        return np.pad(coef[:, :width], [(0, 0), (0, max(width - coef.shape[1], 0))]), intercepts

    def _stored_coefficients(self) -> tuple[Any, Array]:
        """``coef_`` and ``intercept_`` with one row and one entry for each score."""
        if sp.issparse(self.coef_):
            coef = as_sparse_coef(self.coef_)
        else:
            coef = np.atleast_2d(np.asarray(self.coef_, dtype=np.float64))
        intercepts = np.asarray(getattr(self, "intercept_", 0), dtype=np.float64)
        if intercepts.ndim and intercepts.shape != coef.shape[:1] and sp.issparse(coef):
            raise ValueError("coef_ and intercept_ must have one row and one entry for each score.")
        return coef, intercepts if intercepts.ndim else np.full(coef.shape[0], intercepts)

    def _coefficients(self) -> tuple[Array, Array]:
        """The same, always dense."""
        coef, intercepts = self._stored_coefficients()
        if sp.issparse(coef):
            size = 8 * coef.shape[0] * coef.shape[1]
            require_memory(size, "A dense coef_", "Use the sparse one, which predicts the same.")
            return coef.toarray(), intercepts
        return coef, intercepts
