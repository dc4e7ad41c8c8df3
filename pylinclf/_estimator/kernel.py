"""What kernel estimators share: their ``kernel`` parameter, and sums over training rows."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn import clone
from sklearn.utils.validation import validate_data

from .. import _core
from .._api.parameters import CALLABLE, COMMON_RULES, Limits, one_of
from .._data.arrow import decoded
from .._data.centring import NO_CENTRE, find_centre, shift_of
from .._data.points import (
    Array,
    Points,
    as_numbers,
    is_plain_table,
    looks_like_table,
    unchecked_table,
)
from .._runtime.memory import MEGABYTE
from .._runtime.run import execution
from ..kernels._base import Kernel
from ..kernels._leaves import (
    RBF,
    Constant,
    ExpChiSquare,
    Laplacian,
    Linear,
    MinMax,
    Polynomial,
    Sigmoid,
    Tanimoto,
)
from ..kernels._training import FittedKernel, TrainingGram, bind_training_rows, stored_expression
from ..kernels._user import Function, Pairwise
from .base import Estimator
from .watched import LinearCoef

# Each takes gamma, degree and coef0.
_NAMED_KERNELS: dict[str, Callable[[Any, Any, Any], Kernel]] = {
    "linear": lambda *_: Linear(),
    "poly": lambda gamma, degree, coef0: Polynomial(degree, gamma, coef0),
    "polynomial": lambda gamma, degree, coef0: Polynomial(degree, gamma, coef0),
    "rbf": lambda gamma, *_: RBF(gamma),
    "sigmoid": lambda gamma, _, coef0: Sigmoid(gamma, coef0),
    "laplacian": lambda gamma, *_: Laplacian(gamma),
    "chi2": lambda gamma, *_: ExpChiSquare(gamma),
    "cosine": lambda *_: Linear().normalized(),
    "tanimoto": lambda *_: Tanimoto(),
    "minmax": lambda *_: MinMax(),
}
KERNEL_RULES = COMMON_RULES | {"kernel": one_of(*_NAMED_KERNELS, "precomputed") | CALLABLE}


def named_kernel(name: str, gamma: Any, degree: Any, coef0: Any) -> FittedKernel:
    if name == "precomputed":
        return "precomputed"
    if gamma is None:
        gamma = 1.0 if name == "chi2" else "auto"
    return _NAMED_KERNELS[name](gamma, degree, coef0)


def is_precomputed(kernel: object) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


class KernelEstimator(Estimator):
    _rules: ClassVar = KERNEL_RULES
    _has_kernel_params: ClassVar[bool] = False
    kernel_: FittedKernel
    # With the linear kernel, the coefficients w, which predict faster than the sum over rows. A
    # subclass declares the attributes that w is derived from as Watched.
    _linear_coef = LinearCoef()

    def _upgrade(self, version: int) -> None:
        super()._upgrade(version)
        if version < 2 and "_weights" in vars(self):
            self._linear_coef = self.__dict__.pop("_weights")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        return tags

    def _chosen_kernel(self) -> FittedKernel:
        if isinstance(self.kernel, str):
            return named_kernel(self.kernel, self.gamma, self.degree, self.coef0)
        if isinstance(self.kernel, Kernel):
            return self.kernel
        if isinstance(self.kernel, type):
            raise ValueError(f"kernel must be an instance, such as {self.kernel.__name__}().")
        if not self._has_kernel_params:
            return Function(self.kernel)
        # In the classes that have kernel_params, scikit-learn calls a function for each pair, but
        # a Gaussian process kernel for each block.
        from sklearn.gaussian_process.kernels import Kernel as ProcessKernel

        params = dict(self.kernel_params or {})
        if isinstance(self.kernel, ProcessKernel):
            own = clone(self.kernel)  # set_params changes the original in place
            return Function(partial(own, **params) if params else own)
        return Pairwise(self.kernel, params)

    def _limits(self) -> Limits:
        return Limits(self.tol, self.max_iter, self.cache_size)

    def _takes_objects(self) -> bool:
        kernel = self.kernel if isinstance(self.kernel, str) else self._chosen_kernel()
        return not isinstance(kernel, str) and kernel._takes_objects()

    def _read_kernel_rows(self, X: Any, work: _core.Execution) -> Points:
        points = self._read_training_rows(X, work, takes_objects=self._takes_objects())
        if points.is_table:
            return points
        kernel: Any = self._chosen_kernel()
        if looks_like_table(X):
            self.n_features_in_ = points.data.shape[1]
        elif points.data.ndim == 1 and not kernel._calls_python() and points.cells.ndim == 2:
            self.n_features_in_ = points.cells.shape[1]  # to on(), named tuples are only rows
        return points

    def _read_new_rows(self, X: Any, execution: _core.Execution) -> Points:
        if type(X) is Points:  # rows that have been read
            return X
        if self._reads_tables and is_plain_table(X):
            # Asking whether the kernel takes objects walks its whole expression, which would slow a
            # one-row prediction. For an array of floats it matters only if that is refused.
            try:
                return super()._read_new_rows(X, execution)
            except ValueError:
                if isinstance(self.kernel_, str) or not self.kernel_._takes_objects():
                    raise
        if isinstance(self.kernel_, str) or not self.kernel_._takes_objects():
            return super()._read_new_rows(X, execution)
        if not hasattr(self, "n_features_in_") or not looks_like_table(X):
            return super()._read_new_rows(X, execution)
        points = as_numbers(X, execution)
        if (
            points.names is not None
            or points.data.shape[1] != self.n_features_in_
            or hasattr(self, "feature_names_in_")
        ):
            validate_data(self, X, reset=False, skip_check_array=True)
        if points.is_table and not self._reads_tables:
            given = np.asarray(decoded(X))
            if given.dtype.kind in "iu":
                return Points(given, points.names, is_table=False)  # as the training rows were
        return points

    def _bind(
        self,
        points: Points,
        weights: Array,
        work: _core.Execution,
        *,
        has_intercept: bool,
        kernel: FittedKernel | None = None,
    ) -> TrainingGram:
        kernel = kernel or self._chosen_kernel()
        may_shift = has_intercept and type(kernel) is Linear
        centre = find_centre(points, weights) if may_shift else NO_CENTRE
        gram = bind_training_rows(kernel, points, weights, centre, work)
        self.kernel_ = gram.kernel
        return gram

    def _kept_rows(self, points: Points, rows: Array) -> Any:
        """The model's own copy of some training rows. A precomputed kernel needs none."""
        if isinstance(self.kernel_, str):
            return np.empty((0, 0))
        if points.data.dtype == np.uint8 and self.kernel_._keeps_bytes():
            return points.data[rows]
        if self.kernel_._is_user_defined():
            return points.as_given(rows)
        is_large = points.is_table and not points.is_sparse and points.data.size > MEGABYTE
        return points.matrix.take(rows, self._execution()) if is_large else points.exact(rows)

    def _keep_linear_coef(
        self,
        gram: TrainingGram,
        coef: Array,
        intercepts: Array,
        work: _core.Execution,
        known: Array | None = None,
    ) -> Array:
        """Set ``_linear_coef`` to ``known``, or from the dual ``coef`` of shape (rows, outputs).

        Call it once the watched attributes are set. Returns the intercepts for uncentred X.
        """
        linear_coef = gram.linear_coef(coef, work) if known is None and gram.is_linear else known
        self._linear_coef = linear_coef
        if linear_coef is None:
            return intercepts
        return np.asarray(intercepts - shift_of(linear_coef, gram.centre))

    def _linear_sums(self, points: Points, work: _core.Execution) -> Array | None:
        """The scores by ``_linear_coef``, unless the public arrays no longer agree with it."""
        linear_coef = self._linear_coef if type(self.kernel_) is Linear else None
        return None if linear_coef is None else linear_scores(points, linear_coef, work)

    def _few_kernel_scores(
        self, X: Any, kept_rows: Any, coef: Any, intercepts: Any, class_sizes: Any = None
    ) -> Array | None:
        """A short cut to the finite scores of a few plain rows, which reads the model in place.

        ``coef`` has a column for each kept row. With ``class_sizes`` the model is one-vs-one.
        """
        kernel = self.kernel_
        if isinstance(kernel, str) or not self._expects(X):
            return None
        if type(kernel) is Linear:
            return _core.few_linear_scores(X, self._linear_coef, intercepts)
        if (formula := kernel._direct_formula()) is None:
            return None
        return _core.few_kernel_scores(
            X,
            kept_rows,
            coef,
            class_sizes,
            intercepts,
            formula,
            kernel._is_distance,
            self._execution,
        )

    def _execution(self) -> _core.Execution:
        return execution(self.n_jobs)

    def _kept_points(self, kept_rows: Any) -> Points:
        if self._reads_tables:
            return unchecked_table(kept_rows, "the model's rows", may_be_empty=True)
        return Points(kept_rows, is_table=False)

    def _bind_new_rows(
        self, points: Points, kept_rows: Any, indices: Array, work: _core.Execution
    ) -> tuple[_core.Expression, Array]:
        """The kernel between new points and the model's rows, and those rows' columns in it."""
        if isinstance(self.kernel_, str):
            return stored_expression(points), np.asarray(indices).astype(np.int64, casting="safe")
        kept = self._kept_points(kept_rows)
        if len(kept) == 0:  # a user's function need not cope with that
            return Constant()._bind(points, kept, work), np.arange(0)
        return self.kernel_._bind(points, kept, work), np.arange(len(kept))

    def _expansion(
        self, points: Points, kept_rows: Any, indices: Array, coef: Array, work: _core.Execution
    ) -> Array:
        """K(points, kept rows) @ coef, without forming K. The caller adds ``intercept_``."""
        coef = np.asarray(coef, dtype=np.float64)
        if type(self.kernel_) is Linear and len(coef):
            design = _core.Design(self._kept_points(kept_rows).matrix, NO_CENTRE)
            return linear_scores(points, design.weighted_sums(coef, work)[:, :-1].copy(), work)
        expression, columns = self._bind_new_rows(points, kept_rows, indices, work)
        return expression.product(columns, coef, work, intercepts=vars(self).get("intercept_"))


def linear_scores(points: Points, linear_coef: Array, work: _core.Execution) -> Array:
    return _core.Design(points.matrix, NO_CENTRE).scores(
        linear_coef, np.zeros(len(linear_coef)), work
    )


def with_intercepts(scores: Array, intercepts: Any) -> Array:
    if np.shape(intercepts) not in (scores.shape[1:], () if scores.shape[1] == 1 else None):
        raise ValueError("intercept_ has the wrong shape.")
    scores += intercepts
    return scores
