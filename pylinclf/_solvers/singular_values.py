"""The singular values and the rank of centred, weighted, dense rows."""

from functools import partial

import numpy as np

from .. import _core
from .._data.points import Array, Points
from .._runtime.blas import one_blas_thread
from .._runtime.memory import batches
from .._runtime.run import Run
from .least_squares import triangle_of
from .steps import Steps

# Eigenvalues of X'X or X X' that are within this ratio of the largest keep half their digits.
_LEAST_EIGENVALUE = 1e-8
_SVD_COST = 4  # products of the same size


def singular_values(
    points: Points, weights: Array, is_centred: bool, run: Run
) -> tuple[Array, int]:
    (rows, features), steps = points.data.shape, Steps.of(run).untimed
    mean, work = np.zeros(features), _SVD_COST * min(rows, features) ** 2 * features
    if is_centred:
        shares = weights[:, None] / weights.sum()
        mean = _core.Design(points.matrix, mean[:0]).weighted_sums(shares, steps.work)[0, :-1]
    with one_blas_thread():
        design, roots = _core.Design(points.matrix, mean), np.sqrt(weights)
        if rows > features:
            gram, rank = design.weighted_gram(weights, steps.work)[:-1, :-1], features
        else:
            gram, rank = design.row_products(steps.work) * roots * roots[:, None], rows - is_centred
        squares = steps.whole(lambda: np.linalg.eigvalsh(gram, "U"), work)[::-1]
        if rank and squares[rank - 1] > _LEAST_EIGENVALUE * squares[0]:
            return np.pad(np.sqrt(squares[:rank]), (0, len(squares) - rank)), rank
        kept = np.empty((0, features))
        for part in batches(rows, features):
            kept = np.vstack([kept, (points.dense(part) - mean) * np.sqrt(weights[part, None])])
            if len(kept) > features:
                kept = steps.whole(partial(triangle_of, kept), kept.size * features)
        values = steps.whole(lambda: np.linalg.svd(kept, compute_uv=False), work)
    # Centring rounds each entry at the size that it had before.
    size = values[0] + np.linalg.norm(mean) * np.sqrt(weights.sum()) / max(rows, features)
    return values, int(np.sum(values > max(rows, features) * np.finfo(float).eps * size))
