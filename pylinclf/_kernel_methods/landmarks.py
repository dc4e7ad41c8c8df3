"""A low-rank picture of a Gram matrix, from a sample of its rows. It makes preconditioners."""

from dataclasses import dataclass

import numpy as np

from .. import _core
from .._memory import batches
from .._points import Array
from .spectrum import CLEARLY_NEGATIVE, require_no_overflow

# Directions weaker than this share of the strongest would have a basis made of rounding errors.
_WEAKEST_DIRECTION = 1e-9


@dataclass(frozen=True)
class Landmarks:
    """K is about features @ features.T, where features = K[:, rows] @ basis."""

    rows: Array
    basis: Array
    features: Array
    is_indefinite: bool


def choose_landmarks(
    expression: _core.Expression, weights: Array, count: int, work: _core.Execution
) -> Landmarks:
    candidates = np.flatnonzero(weights)
    rows = np.sort(np.random.default_rng(0).permutation(candidates)[: max(count, 1)])
    block = expression.block(rows, rows, work)
    require_no_overflow(block)
    values, vectors = np.linalg.eigh(block)
    strongest = np.abs(values).max()
    kept = values > max(_WEAKEST_DIRECTION * strongest, 1e-200)
    basis = vectors[:, kept] / np.sqrt(values[kept]) if kept.any() else np.zeros((len(rows), 1))
    features = np.empty((len(weights), basis.shape[1]))
    for batch in batches(len(weights), len(rows)):
        block = expression.block(np.arange(batch.start, batch.stop), rows, work)
        np.matmul(block, basis, out=features[batch])
    return Landmarks(rows, basis, features, bool(values[0] < CLEARLY_NEGATIVE * strongest))
