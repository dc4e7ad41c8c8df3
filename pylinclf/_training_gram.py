"""A kernel bound to the training rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import scipy.linalg

from . import _core, kernels
from ._centring import NO_CENTRE, centred_copy, sample_rows
from ._memory import batches, require_memory
from ._points import Array, Points

# Matrices that were computed in float32 are about this far from symmetric and definite.
_OUTSIDE_NOISE = 1e-5
_PROBE_ROWS = 256

FittedKernel = kernels.Kernel | Literal["precomputed"]


def stored_expression(points: Points) -> _core.Expression:
    """The points are the kernel matrix itself."""
    if points.is_sparse:
        rows, cols = points.data.shape
        require_memory(16 * rows * cols, "A precomputed kernel, made dense,", "Pass a kernel.")
        points = Points(points.dense())
    expression = _core.Expression(*points.data.shape)
    expression.stored(points.matrix)
    return expression


def _require_symmetric(rows: Array, columns: Array, magnitude: float) -> None:
    difference = np.abs(rows - columns.T).max()
    if difference > _OUTSIDE_NOISE * magnitude:
        raise ValueError(
            f"The kernel matrix is not symmetric: k(x, z) and k(z, x) differ by {difference:.3g}."
        )


def _require_gram_matrix(points: Points) -> None:
    K = points.data
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"A precomputed kernel matrix must be square; got shape {K.shape}.")
    if points.is_sparse:
        return _require_symmetric(K, K, points.magnitude)
    for rows in batches(len(K), 4 * len(K)):
        _require_symmetric(K[rows, rows.start :], K[rows.start :, rows], points.magnitude)


@dataclass(frozen=True)
class TrainingGram:
    """``expression`` is the kernel among the points, less ``centre`` if there is one."""

    kernel: FittedKernel
    points: Points
    centre: Array
    centred: Points
    expression: _core.Expression
    probe: Array | None  # a small block of a kernel that may be indefinite

    @property
    def is_linear(self) -> bool:
        return type(self.kernel) is kernels.Linear

    @cached_property
    def seems_mercer(self) -> bool:
        """Whether a dual bound can be trusted. For a user's own kernel, a sample decides."""
        if self.probe is None:
            return isinstance(self.kernel, kernels.Kernel) and bool(self.kernel._is_mercer())
        lift = _OUTSIDE_NOISE * np.abs(self.probe).max() * np.eye(len(self.probe))
        return not self.probe.any() or not scipy.linalg.lapack.dpotrf(self.probe + lift)[1]

    def weights(self, coef: Array, work: _core.Execution) -> Array:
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
    if isinstance(kernel, str) or kernel._is_mercer() is None:
        sample = sample_rows(weights, min(_PROBE_ROWS, max(len(points) // 4, 32)))
        probe = expression.block(sample, sample, work)
        _require_symmetric(probe, probe, np.abs(probe).max())
    return TrainingGram(kernel, points, centre, centred, expression, probe)
