"""Principal components in a kernel's feature space."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError

from .._base import by_rows, fits, require_finite
from .._kernel_model import KERNEL_RULES, KernelEstimator, with_intercepts
from .._memory import batches, require_memory
from .._parameters import COUNT, DEGREE, FLAG, NONE, iteration_limit, one_of
from .._points import Array, Points, as_table
from .._report import PythonOutcome, warn
from .._run import Run, execution
from .._training_gram import TrainingGram
from .._watched import Watched
from .eigen import basis_size, largest_eigenpairs, starting_block
from .householder import eigenpairs
from .landmarks import quick_landmarks
from .ridge import KernelRidge
from .spectrum import CLEARLY_NEGATIVE, NEGLIGIBLE, fits_in_cache, stored_matrix
from .steps import OutOfTimeError, Steps, one_blas_thread

_BEST_TOL = 1e-10
# A fit that runs out of time before it has any estimates finds only so many components.
_QUICK_COMPONENTS = 16

# Eigenvalues (falling), eigenvectors, the Gram's column means, and the outcome.
Spectrum = tuple[Array, Array, Array, PythonOutcome]


class KernelPCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, KernelEstimator):
    """Principal component analysis with a kernel.

    Components are eigenvectors of the centred Gram matrix, each with its largest entry positive.
    The negative part of an indefinite kernel is dropped, with a warning.

    Parameters
    ----------
    n_components : int or None
        None keeps every component that is not zero, and needs the whole Gram matrix.
    kernel, gamma, degree, coef0, kernel_params
        As in ``KernelRidge``.
    fit_inverse_transform : bool
        Whether to learn ``inverse_transform``, by kernel ridge regression with ``alpha``.
    tol : float
        The largest residual of an eigenvector, over the largest eigenvalue. 0 means 1e-10.
    remove_zero_eig : bool
        Whether to leave out components that are zero.
    cache_size : float
        Megabytes for the Gram matrix. For a few components, a larger one is never stored.
    eigen_solver, iterated_power, random_state, copy_X
        Accepted for scikit-learn's sake. They have no effect.
    max_iter, max_time, verbose, warm_start, n_jobs
        See "Common parameters" in the API reference.

    Attributes
    ----------
    eigenvalues_ : array of shape (components,)
    eigenvectors_ : array of shape (rows, components)
    X_fit_ : the training rows
    dual_coef_, X_transformed_fit_
        The inverse transform, if it was fitted.
    gamma_, kernel_, n_iter_, report_
    """

    _rules: ClassVar = KERNEL_RULES | {
        "eigen_solver": one_of("auto", "dense", "arpack", "randomized"),
        "fit_inverse_transform": FLAG,
        "iterated_power": DEGREE | one_of("auto"),
        "n_components": COUNT | NONE,
        "remove_zero_eig": FLAG,
    }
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
        self.n_components = n_components
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.alpha = alpha
        self.fit_inverse_transform = fit_inverse_transform
        self.eigen_solver = eigen_solver
        self.tol = tol
        self.max_iter = max_iter
        self.iterated_power = iterated_power
        self.remove_zero_eig = remove_zero_eig
        self.random_state = random_state
        self.copy_X = copy_X
        self.cache_size = cache_size
        self.max_time = max_time
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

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
        """Fit to X: a table, a square kernel matrix if precomputed, or what the kernel takes."""
        with Run(self) as run, one_blas_thread():
            points = self._read_kernel_rows(X, run.untimed)
            gram = self._bind(points, np.ones(len(points)), run.untimed, has_intercept=True)
            count = int(min(self.n_components or len(points), len(points)))
            solve = (
                self._solve_by_blocks if 2 * basis_size(count) < len(points) else self._solve_all
            )
            try:
                values, vectors, means, outcome = solve(gram, count, run)
            except OutOfTimeError:
                values, vectors, means, outcome = self._solve_quickly(gram, count, run)
            self._weights = None
            self._keep_components(values, vectors, np.abs(means).max())
            self.X_fit_ = self._kept_rows(points, np.arange(len(points)))
            self.gamma_ = getattr(self.kernel_, "gamma", self.gamma)
            inverse_reason = self._fit_inverse(points, run)
            # Each column of the projection sums to zero, so centring a new point is just an offset.
            # ``_offsets`` go with ``_weights``. Otherwise they follow from ``_means``.
            projection = self._projection()
            self._offsets = -means @ projection
            self._means = means + gram.centred.data @ gram.centre if gram.centre.size else means
            if projection.size:
                self._offsets = self._keep_weights(gram, projection, self._offsets, run.untimed)
        if outcome.stop_reason == "converged":
            outcome = replace(outcome, stop_reason=inverse_reason)
        self.n_iter_ = outcome.iterations
        self._conclude([outcome])
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit to X, and return its rows' components."""
        return self.fit(X)._components()

    @by_rows
    def transform(self, X: Any) -> Array:
        """Return the components of new points."""
        work = execution(self.n_jobs)
        points = self._read_new_rows(X, work)
        if (sums := self._weighted_sums(points, work)) is not None:
            return require_finite(with_intercepts(sums, self._offsets))
        projection = self._projection()
        if not projection.size:
            return np.zeros((len(points), 0))
        sums = self._expansion(points, self.X_fit_, np.arange(len(projection)), projection, work)
        return require_finite(with_intercepts(sums, -np.einsum("i,ij", self._means, projection)))

    @by_rows
    def inverse_transform(self, X: Any) -> Array:
        """Return rows whose components are about X. It needs ``fit_inverse_transform=True``."""
        if not hasattr(self, "dual_coef_") or isinstance(self.kernel_, str):
            raise NotFittedError("inverse_transform needs a fit with fit_inverse_transform=True.")
        work = execution(self.n_jobs)
        known = as_table(self.X_transformed_fit_, work)
        expression = self.kernel_._bind(as_table(X, work), known, work)
        return require_finite(expression.product(np.arange(len(known)), self.dual_coef_, work))

    @property
    def _n_features_out(self) -> int:
        return len(self.eigenvalues_)

    def _solve_all(self, gram: TrainingGram, count: int, run: Run) -> Spectrum:
        rows, steps = len(gram.points), Steps.of(run)
        require_memory(
            40 * rows**2,
            f"KernelPCA with {count:,} components of {rows:,} rows",
            "Ask for a few n_components, or use Nystroem and PCA.",
        )
        matrix, means = stored_matrix(gram.expression, steps), np.empty(rows)

        def average(part: slice) -> None:
            means[part] = require_finite(matrix[part]).mean(axis=1)

        def centre(part: slice) -> None:
            matrix[part] -= means
            matrix[part] -= (means[part] - means.mean())[:, None]

        steps.each(average, batches(rows, rows))
        steps.each(centre, batches(rows, rows))
        values, vectors = eigenpairs(matrix, steps, count)
        total = values[:count].sum()
        outcome = PythonOutcome("converged", 1, total, np.array([[1, total, 0]]))
        return values, vectors, means, outcome

    def _solve_by_blocks(self, gram: TrainingGram, count: int, run: Run) -> Spectrum:
        rows, steps, tol = len(gram.points), Steps.of(run), self.tol or _BEST_TOL
        is_stored = fits_in_cache(self.cache_size, rows) and not gram.is_linear
        require_memory(
            32 * rows * basis_size(count) + 8 * rows**2 * is_stored,
            f"KernelPCA with {count:,} components of {rows:,} rows",
            "Ask for fewer n_components, or lower cache_size.",
        )
        matrix = stored_matrix(gram.expression, steps) if is_stored else None

        def multiply(block: Array) -> Array:
            if matrix is None:
                return gram.expression.product(np.arange(rows), block, steps.execution())
            return steps.product(matrix, block)

        def multiply_centred(block: Array) -> Array:
            image = multiply(block - block.mean(axis=0))
            return np.asarray(image - image.mean(axis=0))

        means = multiply(np.full((rows, 1), 1 / rows))[:, 0]
        start = starting_block(rows, count, self._warm_vectors(rows, count), tol)
        values, vectors, outcome = largest_eigenpairs(
            multiply_centred, start, count, tol, iteration_limit(self.max_iter), run
        )
        return values, vectors, means, outcome

    def _warm_vectors(self, rows: int, count: int) -> Array | None:
        is_warm = self.warm_start and len(getattr(self, "eigenvectors_", ())) == rows
        return self.eigenvectors_[:, :count] if is_warm else None

    def _solve_quickly(self, gram: TrainingGram, count: int, run: Run) -> Spectrum:
        """Rayleigh-Ritz estimates from one Gram product, on the last fit or on a few landmarks."""
        rows, steps = len(gram.points), Steps.of(run).untimed
        span = self._warm_vectors(rows, count)
        if span is None:
            features = quick_landmarks(gram, np.ones(rows), steps).features
            features -= features.mean(axis=0)
            span = features @ eigenpairs(features.T @ features, steps, _QUICK_COMPONENTS)[1]
        # The first vector is constant. Its image gives the means, and the others are centred.
        basis = np.linalg.qr(np.column_stack([np.ones(rows), span]))[0]
        images = require_finite(gram.expression.product(np.arange(rows), basis, run.untimed))
        means = images[:, 0] / basis[:, 0].sum()
        basis, images = basis[:, 1:], images[:, 1:] - images[:, 1:].mean(axis=0)
        values, mixes = eigenpairs(basis.T @ images, steps, count)
        found = mixes.shape[1]
        residuals = (images @ mixes - basis @ mixes * values[:found]) / (
            np.abs(values).max(initial=0) or 1
        )
        error, total = np.linalg.norm(residuals, axis=0).max(initial=0), values[:found].sum()
        # Components that were not found are zero.
        missing = max((count if self.n_components else 1) - found, 0)
        values = np.insert(values, found, np.zeros(missing))
        vectors = np.pad(basis @ mixes, ((0, 0), (0, missing)))
        outcome = PythonOutcome("max_time", 1, total, np.array([[1, total, error]]))
        return values, vectors, means, outcome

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
        """Those of the training rows."""
        return np.asarray(vars(self)["eigenvectors_"] * np.sqrt(vars(self)["eigenvalues_"]))

    def _projection(self) -> Array:
        values, vectors = vars(self)["eigenvalues_"], vars(self)["eigenvectors_"]
        scaled = vectors / np.sqrt(np.where(values, values, np.inf))
        scaled -= np.einsum("ij->j", scaled) / len(scaled)  # several times as fast as mean()
        return np.asarray(scaled)

    def _fit_inverse(self, points: Points, run: Run) -> str:
        """Returns the reason that its ridge regression stopped for."""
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
