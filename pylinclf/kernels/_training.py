"""A kernel bound to the training rows."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
import scipy.linalg

from .. import _core
from .._data.centring import NO_CENTRE, centred_copy, sample_rows
from .._data.points import Array, Points
from .._runtime.blas import one_blas_thread
from .._runtime.memory import batches, require_memory
from ._base import Kernel
from ._leaves import Linear

# A user's matrix or function may have been computed in float32. It is then asymmetric or indefinite
# by about this share of its size, which is not held against it.
_OUTSIDE_NOISE = 1e-5
_PROBE_ROWS = 256
_FOR_MATRIX = "pass (K + K.T) / 2"
_FOR_FUNCTION = "make the kernel return (k(X, Z) + k(Z, X).T) / 2"

FittedKernel = Kernel | Literal["precomputed"]


def stored_expression(points: Points, *, is_symmetric: bool = False) -> _core.Expression:
    """An expression for a precomputed kernel, whose "points" are the rows of its matrix."""
    if points.is_sparse:
        rows, cols = points.data.shape
        require_memory(16 * rows * cols, "A precomputed kernel, made dense,", "Pass a kernel.")
        points = Points(points.dense())
    expression = _core.Expression(*points.data.shape)
    expression.stored(points.matrix, is_symmetric)
    return expression


def _require_symmetric(rows: Array, columns: Array, magnitude: float, remedy: str) -> None:
    difference = np.abs(1.0 * rows - columns.T).max()
    if difference > _OUTSIDE_NOISE * magnitude:
        raise ValueError(
            f"The kernel matrix is not symmetric: k(x, z) and k(z, x) differ by {difference:.3g}. "
            f"To symmetrise it, {remedy}."
        )


def _require_gram_matrix(points: Points) -> None:
    K = points.data
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"A precomputed kernel matrix must be square; got shape {K.shape}.")
    if points.is_sparse:
        return _require_symmetric(K, K, points.magnitude, _FOR_MATRIX)
    for rows in batches(len(K), 4 * len(K)):
        _require_symmetric(
            K[rows, rows.start :], K[rows.start :, rows], points.magnitude, _FOR_MATRIX
        )


@dataclass(frozen=True)
class TrainingGram:
    """The Gram matrix of the training rows, computed on demand by ``expression``.

    That is the kernel among ``centred``: the points, less ``centre`` if there is one.
    """

    kernel: FittedKernel
    points: Points
    centre: Array
    centred: Points
    expression: _core.Expression
    probe: Array | None  # a small block of a kernel that may be indefinite
    live_rows: Array  # those that have weight
    _stored: list[_core.Expression] = field(default_factory=list, init=False)

    @property
    def is_linear(self) -> bool:
        return type(self.kernel) is Linear

    @cached_property
    def is_mercer(self) -> bool:
        """Whether the kernel is positive semi-definite by construction."""
        return isinstance(self.kernel, Kernel) and self.kernel._is_mercer()

    @cached_property
    def diagonal(self) -> Array:
        """k(x, x) for the live rows."""
        return self.expression.diagonal(_core.Execution(1))[self.live_rows]

    @cached_property
    def noise(self) -> float:
        """A vector with v'Kv < -noise v'v shows that the kernel is indefinite."""
        return np.inf if self.is_mercer else float(_OUTSIDE_NOISE * np.abs(self.diagonal).max())

    @cached_property
    def seems_mercer(self) -> bool:
        """Whether a duality gap may be reported, unless the solver learns better.

        A user's own kernel is assumed to be positive semi-definite. Its diagonal and a sample of
        its rows can refute that, but cannot prove it.
        """
        if self.probe is None:
            return self.is_mercer
        lift = _OUTSIDE_NOISE * np.abs(self.probe).max() * np.eye(len(self.probe))
        with one_blas_thread():
            if self.probe.any() and scipy.linalg.lapack.dpotrf(self.probe + lift)[1]:
                return False
        return bool(self.diagonal.min() >= -self.noise)

    def stored(self, work: _core.Execution) -> _core.Expression:
        """The kernel from a matrix of its values, which is computed once."""
        if not self._stored:
            rows = len(self.points)
            require_memory(8 * rows**2, f"The kernel matrix of {rows:,} rows", "Use fewer rows.")
            matrix = self.expression.symmetric(work)
            self._stored.append(stored_expression(Points(matrix), is_symmetric=True))
            # This spares a Python kernel the many small calls that ``diagonal`` would make.
            self.__dict__.setdefault("diagonal", matrix.diagonal()[self.live_rows])
        return self._stored[0]

    def linear_coef(self, coef: Array, work: _core.Execution) -> Array:
        """The linear kernel's coef' X, for ``coef`` of shape (rows, outputs)."""
        design = _core.Design(self.centred.matrix, NO_CENTRE)
        return design.weighted_sums(coef, work)[:, :-1].copy()


def bind_training_rows(
    kernel: FittedKernel, points: Points, weights: Array, centre: Array, work: _core.Execution
) -> TrainingGram:
    centred = centred_copy(points, centre)
    if isinstance(kernel, str):
        _require_gram_matrix(points)
        expression = stored_expression(points)
    else:
        kernel = kernel._resolve(points, weights, work)
        expression = kernel._bind(centred, centred, work)
    probe = None
    if isinstance(kernel, str) or kernel._is_user_defined():
        sample = sample_rows(weights, min(_PROBE_ROWS, max(len(points) // 4, 32)))
        probe = expression.block(sample, sample, work)
        if not isinstance(kernel, str):
            _require_symmetric(probe, probe, np.abs(probe).max(), _FOR_FUNCTION)
    return TrainingGram(kernel, points, centre, centred, expression, probe, weights.nonzero()[0])
