"""Approximate features of any kernel, from a sample of the rows."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state

from .. import _core
from .._api.parameters import COUNT, DEGREE, FINITE, NONE
from .._data.points import Array, Points, is_dask
from .._data.sparse import is_sound_csr
from .._estimator.base import by_rows, fits, require_finite
from .._estimator.kernel import (
    KERNEL_RULES,
    KernelEstimator,
    is_precomputed,
    linear_scores,
    named_kernel,
)
from .._model.kernel import KernelModel
from .._runtime.memory import batches, require_memory
from .._runtime.run import execution
from .._runtime.warning import warn
from .._solvers.spectrum import CLEARLY_NEGATIVE, inverse_root
from .._solvers.steps import Steps
from ..kernels._leaves import Linear
from ..kernels._training import FittedKernel
from .rows import in_row_order


def _rank_in_even_units(points: Points, rows: Array) -> int:
    """The rank of these rows once each column is standardised, so that none hides another."""
    if points.features > len(rows):
        return 0  # too wide for the landmarks to span in any case
    X = points.dense(rows)
    X -= X.mean(axis=0)
    return int(np.linalg.matrix_rank(X / np.maximum(np.linalg.norm(X, axis=0), 1e-300), 1e-3))


class Nystroem(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelEstimator):
    """Features whose dot products approximate a kernel, for a linear model on many rows.

    This is the Nystroem method. It draws some training rows, the landmarks L, and maps x to k(x, L)
    k(L, L)^(-1/2). Dot products among the landmarks themselves are exact.

    Parameters
    ----------
    {kernel/pairwise, gamma}
    coef0 : float or None, default=None
        The constant that the kernels named "poly" and "sigmoid" add to gamma x . z. None is 1.
    degree : int or None, default=None
        The power in the kernel named "poly". None is 3.
    kernel_params : dict or None, default=None
        Keyword arguments for ``kernel``, if it is a function. For a named kernel it may hold
        ``gamma``, ``coef0`` and ``degree``, which apply where the parameter is None.
    n_components : int, default=100
        The number of landmarks, and so of features. If X has fewer rows, all are used, with a
        warning.
    random_state : int, RandomState or None, default=None
        Draws the landmarks. Pass an integer to get the same ones each time.
    {n_jobs}

    Attributes
    ----------
    components_ : ndarray or sparse matrix of shape (n_components, n_features)
        The landmarks. It is empty if the kernel is precomputed.
    component_indices_ : ndarray of shape (n_components,)
        Their positions in X.
    normalization_ : ndarray of shape (n_components, n_components)
        The inverse square root of their Gram matrix, on its positive eigenvalues.
    {kernel_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import Nystroem
    >>> features = Nystroem(gamma=1, n_components=2).fit_transform([[0], [1]])
    >>> (features @ features.T).round(2).tolist()
    [[1.0, 0.37], [0.37, 1.0]]
    """

    _has_kernel_params = True
    _fitted_attribute = "normalization_"
    _rules: ClassVar = KERNEL_RULES | {
        "coef0": FINITE | NONE,
        "degree": DEGREE | NONE,
        "n_components": COUNT,
    }

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: float | str | None = None,
        coef0: float | None = None,
        degree: int | None = None,
        kernel_params: dict[str, Any] | None = None,
        n_components: int = 100,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _chosen_kernel(self) -> FittedKernel:
        if not isinstance(self.kernel, str):
            return super()._chosen_kernel()
        params = {"gamma": None, "degree": 3, "coef0": 1}
        for name in params:
            given = getattr(self, name)
            params[name] = (
                (self.kernel_params or {}).get(name, params[name]) if given is None else given
            )
        return named_kernel(self.kernel, **params)

    def _needs_only_landmarks(self) -> bool:
        is_named = isinstance(self.kernel, str) and not is_precomputed(self.kernel)
        return is_named and getattr(self._chosen_kernel(), "gamma", None) != "scale"

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the landmarks, and return the model. Of a Dask X, only they are fetched.

        Parameters
        ----------
        {X/kernel, y/unused}
        """
        work, random = execution(self.n_jobs), check_random_state(self.random_state)
        positions = None
        if is_dask(X) and not is_precomputed(self.kernel):
            from .._dask.lazy import sample_rows

            X, positions = sample_rows(X, int(self.n_components), random)
        elif self._needs_only_landmarks() and is_sound_csr(X):  # so no other row need be sorted
            positions = random.permutation(X.shape[0])[: int(self.n_components)].copy()
            X = X[positions]
        points = self._read_kernel_rows(X, work)
        if self.n_components > len(points):
            warn(f"n_components={self.n_components}, but X has only {len(points)} rows to use.")
        rows = np.arange(len(points)) if positions is not None else random.permutation(len(points))
        rows = rows[: int(self.n_components)].copy()
        require_memory(32 * len(rows) ** 2, f"{len(rows):,} landmarks", "Lower n_components.")
        indices = rows if positions is None else positions
        if positions is None and self._needs_only_landmarks():  # the same bits as from CSR
            points, rows = points.take(rows), np.arange(len(rows))
        gram = self._bind(points, np.ones(len(points)), work, has_intercept=False)
        block = require_finite(gram.expression.block(rows, rows, work))
        self.normalization_, values = inverse_root(block, Steps(work.threads))
        if values[-1] < CLEARLY_NEGATIVE * np.abs(values).max():
            warn("The kernel is indefinite, and Nystroem drops its negative part.")
        if gram.is_linear and np.count_nonzero(values > 0) < _rank_in_even_units(points, rows):
            warn("Nystroem loses features of X that are small beside others. X needs scaling.")
        self.components_ = self._kept_rows(points, rows)
        self.component_indices_ = indices
        return self

    @by_rows
    def transform(self, X: Any) -> Array:
        """Return the features of each row.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            float32 if X is, and otherwise float64.
        """
        work = execution(self.n_jobs)
        points = self._read_new_rows(X, work)
        dtype = self._empty_result("transform", points.data.dtype).dtype
        require_memory(
            dtype.itemsize * len(points) * self._n_features_out,
            f"{self._n_features_out:,} features of {len(points):,} rows",
            "Pass X as float32 or as a Dask array, or lower n_components.",
        )
        features = np.empty((len(points), self._n_features_out), dtype)
        for rows, part in self._features_by_batch(points, work):
            features[rows] = require_finite(part)
        return features

    def _features_by_batch(
        self, points: Points, work: _core.Execution
    ) -> Iterator[tuple[slice, Array]]:
        mixes, parts = np.transpose(self.normalization_), batches(len(points), self._n_features_out)
        if type(self.kernel_) is Linear and points.features < len(points):
            coef = self._kept_points(self.components_).data.T @ mixes  # X (Z' N) is less work
            return ((rows, linear_scores(points.view(rows), coef.T, work)) for rows in parts)
        expression, columns = self._bind_new_rows(
            in_row_order(points, self.kernel_), self.components_, self.component_indices_, work
        )
        return ((rows, expression.block(np.r_[rows], columns, work) @ mixes) for rows in parts)

    def _model(self) -> KernelModel:
        return KernelModel(
            kernel=self.kernel_,
            vectors=self.components_,
            support=self.component_indices_,
            coef=self.normalization_,
            intercepts=np.zeros(self._n_features_out),
        )

    def _empty_result(self, method: str, dtype: Any) -> Array:
        return np.empty((0, self._n_features_out), dtype if dtype == np.float32 else np.float64)

    @property
    def _n_features_out(self) -> int:
        return len(self.normalization_)
