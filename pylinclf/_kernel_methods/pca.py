"""Principal components in a kernel's feature space."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from .. import _core
from .._api.parameters import COUNT, DEGREE, FLAG, NONE, one_of
from .._data.points import Array, Points, as_table
from .._estimator.base import by_rows, fits, require_finite
from .._estimator.kernel import KERNEL_RULES, KernelEstimator, linear_scores, with_intercepts
from .._estimator.watched import Watched
from .._model.expansion import Components
from .._model.kernel import KernelModel
from .._model.report import Report
from .._runtime.blas import one_blas_thread
from .._runtime.memory import batches
from .._runtime.run import Run, execution
from .._runtime.warning import warn
from .._solvers.kernel_pca import KernelPcaProblem
from .._solvers.spectrum import CLEARLY_NEGATIVE, NEGLIGIBLE
from ..kernels._leaves import Linear
from ..kernels._training import TrainingGram
from .ridge import KernelRidge
from .rows import in_row_order

_FEW_COMPONENTS = 32


class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelEstimator):
    """Kernel principal component analysis.

    Components are eigenvectors of the centred Gram matrix, each with its largest entry positive. A
    block Krylov method finds a few, and Householder tridiagonalisation many. The negative part of
    an indefinite kernel is dropped, with a warning.

    Parameters
    ----------
    n_components : int or None, default=None
        How many components to find, at most one for each row. None keeps every component that is
        not zero, and needs the whole Gram matrix in memory.
    {kernel/pairwise, gamma, degree, coef0, kernel_params}
    alpha : float, default=1.0
        The strength of the penalty in the regression behind ``inverse_transform``.
    fit_inverse_transform : bool, default=False
        Whether to learn ``inverse_transform``, by kernel ridge regression from the components to X.
    eigen_solver : {"auto", "dense", "arpack", "randomized"}, default="auto"
        Has no effect. The method is chosen from the numbers of components and rows.
    tol : float, default=0
        The largest residual that an eigenvector may have, over the largest eigenvalue. 0 means
        1e-10.
    {max_iter}
    iterated_power : int or "auto", default="auto"
        Has no effect, since ``tol`` decides when to stop.
    remove_zero_eig : bool, default=False
        Whether to leave out components whose eigenvalue is zero, so that there may be fewer than
        ``n_components``.
    {random_state/unused, copy_X/unused}
    cache_size : float, default=1000
        Megabytes for the Gram matrix. For a few components, a larger one is never stored.
    {max_time, verbose, warm_start, n_jobs}

    Attributes
    ----------
    eigenvalues_ : ndarray of shape (n_components,)
        The eigenvalues of the centred Gram matrix, from the largest down.
    eigenvectors_ : ndarray of shape (n_samples, n_components)
        Their eigenvectors, as columns of length 1.
    {X_fit_}
    X_transformed_fit_ : ndarray of shape (n_samples, n_components)
        The components of the training rows. Only with ``fit_inverse_transform``.
    dual_coef_ : ndarray of shape (n_samples, n_features)
        The dual coefficients of the regression back to X. Only with ``fit_inverse_transform``.
    {kernel_}
    gamma_ : float, str or None
        The gamma of ``kernel_`` if it has one, and otherwise the parameter ``gamma``.
    n_iter_ : int
        The number of block Krylov steps, or 1 for a direct solve.
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import KernelPCA
    >>> model = KernelPCA(n_components=1).fit([[0, 0], [3, 4], [15, 20]])
    >>> model.transform([[0, 0], [9, 12]]).round(2).tolist()
    [[-10.0], [5.0]]
    """

    _rules: ClassVar = KERNEL_RULES | {
        "eigen_solver": one_of("auto", "dense", "arpack", "randomized"),
        "fit_inverse_transform": FLAG,
        "iterated_power": DEGREE | one_of("auto"),
        "n_components": COUNT | NONE,
        "remove_zero_eig": FLAG,
    }
    _has_kernel_params = True
    X_fit_ = Watched()
    eigenvalues_ = Watched()
    eigenvectors_ = Watched()

    def __init__(
        self,
        n_components: int | None = None,
        *,
        kernel: Any = "linear",
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        alpha: float = 1.0,
        fit_inverse_transform: bool = False,
        eigen_solver: str = "auto",
        tol: float = 0,
        max_iter: int | None = None,
        iterated_power: int | str = "auto",
        remove_zero_eig: bool = False,
        random_state: Any = None,
        copy_X: bool = True,
        cache_size: float = 1000,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if version < 2 and "_offsets" in vars(self):
            # Format 1 has only the offsets, which give the means along the components.
            projection, components = self._projection(), self._components()
            self._means = np.zeros(len(projection))
            for _ in range(2):  # the second pass corrects the rounding of the first
                self._means -= components @ (self._offsets + self._means @ projection)

    @fits
    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components, and return the model.

        Parameters
        ----------
        {X/kernel, y/unused}
        """
        with Run(self) as run, one_blas_thread():
            points = in_row_order(self._read_kernel_rows(X, run.untimed), self.kernel)
            gram = self._bind(points, np.ones(len(points)), run.untimed, has_intercept=True)
            is_warm = self.warm_start and len(getattr(self, "eigenvectors_", ())) == len(points)
            start = self.eigenvectors_ if is_warm else None
            model = KernelPcaProblem(gram, self.n_components, self._limits(), start).solve(run)
            self._adopt(gram, model, run.untimed)
            inverse_reason = self._fit_inverse(points, run)
        self._conclude([model.report, Report("", inverse_reason, 0, 0, np.empty((0, 3)))])
        return self

    def _adopt(self, gram: TrainingGram, model: Components, work: _core.Execution) -> None:
        means, self._linear_coef = model.means, None
        self._keep_components(model.values, model.vectors, np.abs(means).max())
        self.X_fit_ = self._kept_rows(gram.points, np.arange(len(means)))
        self.gamma_ = getattr(self.kernel_, "gamma", self.gamma)
        self.n_iter_ = model.report.iterations
        # Each column of the projection sums to zero, so centring a new row's kernel values only
        # adds a constant to each component. ``_offsets`` holds those constants for use with
        # ``_linear_coef``. Otherwise ``transform`` derives them from ``_means``.
        projection = self._projection()
        self._offsets = -means @ projection
        self._means = means + gram.centred.data @ gram.centre if gram.centre.size else means
        if projection.size:
            self._offsets = self._keep_linear_coef(gram, projection, self._offsets, work)

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit the model, and return the components of the training rows.

        Parameters
        ----------
        {X/kernel, y/unused}

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        return self.fit(X)._components()

    @by_rows
    def transform(self, X: Any) -> Array:
        """Project rows onto the components.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples, n_components)
        """
        work = execution(self.n_jobs)
        points = self._read_new_rows(X, work)
        if (sums := self._linear_sums(points, work)) is not None:
            return require_finite(with_intercepts(sums, self._offsets))
        projection = self._projection()
        if not projection.size:
            return np.zeros((len(points), 0))
        is_fused = projection.shape[1] <= _FEW_COMPONENTS or type(self.kernel_) is Linear
        expand = self._expansion if is_fused else self._by_blocks
        points = in_row_order(points, self.kernel_)
        sums = expand(points, self.X_fit_, np.arange(len(projection)), projection, work)
        return require_finite(with_intercepts(sums, -np.einsum("i,ij", self._means, projection)))

    def _by_blocks(
        self, points: Points, kept_rows: Any, indices: Array, coef: Array, work: _core.Execution
    ) -> Array:
        """``_expansion`` for many outputs, whose product outweighs storing the kernel values."""
        expression, columns = self._bind_new_rows(points, kept_rows, indices, work)
        sums = np.empty((len(points), coef.shape[1]))
        for rows in batches(len(points), len(columns)):
            block = Points(expression.block(np.r_[rows], columns, work))
            sums[rows] = linear_scores(block, coef.T, work)
        return sums

    @by_rows
    def inverse_transform(self, X: Any) -> Array:
        """Return rows whose components are about X. It needs ``fit_inverse_transform=True``.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_components)
            Components, as ``transform`` returns them.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        if not hasattr(self, "dual_coef_") or isinstance(self.kernel_, str):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        work = execution(self.n_jobs)
        known = as_table(self.X_transformed_fit_, work)
        expression = self.kernel_._bind(as_table(X, work), known, work)
        return require_finite(expression.product(np.arange(len(known)), self.dual_coef_, work))

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _model(self) -> KernelModel:
        projection, linear_coef = self._projection(), self._linear_coef
        return KernelModel(
            kernel=self.kernel_,
            vectors=self.X_fit_,
            support=np.arange(len(projection)),
            coef=projection.T,
            intercepts=-self._means @ projection if linear_coef is None else self._offsets,
            linear_coef=linear_coef,
            means=self._means,
        )

    def _empty_result(self, method: str, dtype: Any) -> Array:
        return np.empty((0, self._n_features_out if method == "transform" else self.n_features_in_))

    def _keep_components(self, values: Array, vectors: Array, kernel_size: float) -> None:
        # Centring leaves rounding errors of the size of the uncentred matrix.
        noise = 4 * np.finfo(float).eps * len(vectors) * kernel_size
        largest = np.abs(values).max()
        if values.min() < CLEARLY_NEGATIVE * largest - noise:
            warn(
                f"The kernel is indefinite: its eigenvalues go from {values[0]:.3g} down to "
                f"{values.min():.3g}. KernelPCA drops the negative part."
            )
        values = values[: vectors.shape[1]]
        values = np.where(values > NEGLIGIBLE * largest + noise, values, 0)
        if self.remove_zero_eig or self.n_components is None:
            values, vectors = values[values > 0], vectors[:, values > 0]
        # Symmetric data has entries that tie, and rounding must not choose among them.
        sizes = np.abs(vectors)
        leaders = (sizes >= (1 - 1e-6) * sizes.max(axis=0)).argmax(axis=0)
        self.eigenvalues_ = values
        self.eigenvectors_ = vectors * np.sign(vectors[leaders, np.arange(len(values))])

    def _components(self) -> Array:
        """The components of the training rows."""
        return np.asarray(vars(self)["eigenvectors_"] * np.sqrt(vars(self)["eigenvalues_"]))

    def _projection(self) -> Array:
        """The matrix that takes a row's kernel values to its components, apart from an offset."""
        values, vectors = vars(self)["eigenvalues_"], vars(self)["eigenvectors_"]
        scaled = vectors / np.sqrt(np.where(values, values, np.inf))
        scaled -= np.einsum("ij->j", scaled) / len(scaled)  # several times as fast as mean()
        return np.asarray(scaled)

    def _fit_inverse(self, points: Points, run: Run) -> str:
        """Fit the ridge regression from components back to X, and return its stop reason."""
        self._forget("dual_coef_", "X_transformed_fit_")
        if not self.fit_inverse_transform:
            return "converged"
        if isinstance(self.kernel_, str) or not points.is_table:
            raise ValueError(
                "fit_inverse_transform needs rows of numbers to return to, and a precomputed "
                "kernel or a sequence of objects has none."
            )
        self.X_transformed_fit_ = self._components()
        ridge = KernelRidge(
            self.alpha,
            kernel=self.kernel_,
            cache_size=self.cache_size,
            max_time=None if self.max_time is None else run.seconds_left,
            n_jobs=self.n_jobs,
        )
        try:
            self.dual_coef_ = ridge.fit(self.X_transformed_fit_, points.dense()).dual_coef_
        except ValueError as error:
            raise ValueError(
                f"fit_inverse_transform applies the kernel to the components, and fails: {error}"
            ) from error
        return ridge.report_.stop_reason
