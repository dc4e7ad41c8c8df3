"""Novelty detection by the one-class support vector machine."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from .. import _core
from .._data.points import Array
from .._data.targets import as_training_weights
from .._data.values import RealTargets
from .._estimator.base import by_rows, fits, read_only
from .._model.report import NoMarginError
from .._solvers.svm import SvmProblem
from .base import SupportVectorMachine

# An offset under this share of a score's terms is one that the solver does not tell from zero.
_NO_OFFSET = 1e-6


class OneClassSVM(OutlierMixin, SupportVectorMachine):
    """Finds a region that holds most of the training rows. New rows outside it are novel.

    It minimises, over w and the offset rho,

        ||w||^2 / 2 + sum_i weight_i (max(0, rho - w . phi(x_i)) - nu rho)

    where phi is the kernel's feature map, by the solver of ``SVC``. The region is where
    w . phi(x) exceeds rho. Training rows on its edge are inside. If the rows surround the origin
    of feature space there is no such region, and the fit raises a ``ValueError``.

    Parameters
    ----------
    {kernel, degree, gamma, coef0}
    tol : float, default=0.001
        The fit stops once it has proved that no pair of dual variables violates the optimality
        (KKT) conditions by more than this, or by this times ``offset_`` if that is under 1.
    nu : float, default=0.5
        At most this share of the training rows' weight is outside, and at least this share is on
        support vectors.
    {shrinking, cache_size, verbose, max_iter, max_time, warm_start, n_jobs}

    Attributes
    ----------
    offset_ : ndarray of shape (1,)
        rho, which ``decision_function`` subtracts from ``score_samples``. It is ``-intercept_``.
        To move the boundary, assign a new value: the array itself is read-only.
    {support_, support_vectors_, n_support_/single, dual_coef_/single, intercept_/single}
    {coef_/single, kernel_, n_iter_/single, fit_status_, shape_fit_}
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import OneClassSVM
    >>> model = OneClassSVM(nu=0.1, gamma=0.1).fit([[0], [1], [2], [3]])
    >>> model.predict([[1.5], [9]]).tolist()
    [1, -1]
    """

    _machine = _core.Machine.ONE_CLASS

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: int = False,
        max_iter: int | None = -1,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    @fits
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model, and return it.

        Parameters
        ----------
        {X/kernel, y/unused, sample_weight}
        """
        self._fit(X, None, sample_weight)
        return self

    def _targets(self, y: Any, sample_weight: Any, rows: int) -> RealTargets:
        return RealTargets(np.empty(0), as_training_weights(sample_weight, rows), 0)

    def _review(self, problem: SvmProblem) -> None:
        gram = problem.gram
        terms = self.nu * problem.targets.weights[gram.live_rows] @ np.abs(gram.diagonal)
        if self.report_.converged and abs(self.offset_[0]) <= _NO_OFFSET * terms:
            raise NoMarginError(
                "OneClassSVM found no boundary: with this kernel the rows surround the origin, so "
                "all scores are about zero. Raise nu, use the RBF kernel, or move the rows off the "
                "origin."
            )
        super()._review(problem)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit the model, and return 1 for each training row that is inside and -1 for the others.

        Parameters
        ----------
        {X/kernel, y/unused, sample_weight}
        """
        return self.fit(X, sample_weight=sample_weight).predict(X)

    @property
    def offset_(self) -> Array:
        """rho, the score on the boundary."""
        self._require_fitted()
        return read_only(-np.array(self.intercept_, ndmin=1))

    @offset_.setter
    def offset_(self, offset: Any) -> None:
        self.intercept_ = -np.array(offset, dtype=np.float64, ndmin=1)

    @by_rows
    def decision_function(self, X: Any) -> Array:
        """Return each row's score less ``offset_``.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples,)
            Positive inside the region.
        """
        return self._map_decisions(X, np.ravel)

    @by_rows
    def score_samples(self, X: Any) -> Array:
        """Return each row's score, w . phi(x).

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples,)
            The lower it is, the more novel the row.
        """
        return self._map_decisions(X, np.ravel, intercepts=np.zeros(1))

    @by_rows
    def predict(self, X: Any) -> Array:
        """Return 1 for each row inside the region, and -1 for each novel one.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples,)
            Integers.
        """
        return np.where(self.decision_function(X) > 0, 1, -1)

    def _empty_result(self, method: str, dtype: Any) -> Array:
        return np.empty(0, int if method == "predict" else float)
