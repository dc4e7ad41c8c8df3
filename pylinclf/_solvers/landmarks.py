"""The Nystroem approximation of a Gram matrix, from which the solvers make preconditioners.

The landmarks L are a random sample of the rows, and K is about K[:, L] K[L, L]^-1 K[L, :]. A
pivoted Cholesky factorisation of K[L, L] drops those that the others already span.

Many landmarks are drawn in two rounds. A small pilot shows which rows are poorly approximated, or
in logistic regression which have curvature, and those get a greater chance. (Williams and Seeger,
2001; Deshpande, Rademacher, Vempala and Wang, 2006.)
"""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from .._data.points import Array
from .._runtime.memory import MEGABYTE, batches, require_memory
from ..kernels._training import TrainingGram
from .spectrum import CLEARLY_NEGATIVE, require_no_overflow
from .steps import Steps, bands

# Factoring this many is one LAPACK call that cannot be interrupted, of about a tenth of a second.
_MOST_LANDMARKS = 2000
_FEWEST_LANDMARKS = 8
# Pivots under this share of the largest would have a basis made of rounding errors.
_WEAKEST_PIVOT = 1e-9
_NEXT_TO_NOTHING = 1e-6  # of the trace
_STEP_ROWS = 256
_STEP_COLUMNS = 512
_SUSPECT_ROWS = 64
# A fit that runs out of time in its set-up falls back on a model of this size.
_QUICK_LANDMARKS = 128
_QUICK_VALUES = 2**20


@dataclass(frozen=True)
class Landmarks:
    """K is about features @ features.T, where features = K[:, rows] @ basis."""

    rows: Array
    basis: Array
    features: Array
    has_low_rank: bool  # some sampled rows were dropped, as spanned by the others
    is_indefinite: bool  # on the sample, and far beyond rounding

    def remainders(self, gram: TrainingGram) -> Array:
        """Each live row's squared distance from the landmarks' span, in feature space."""
        within = np.einsum("ij,ij->i", self.features, self.features)
        return np.asarray(gram.diagonal - within[gram.live_rows])

    def spans(self, gram: TrainingGram) -> bool:
        """Whether the kernel has so low a rank that the landmarks leave next to nothing."""
        return self.has_low_rank and bool(
            self.remainders(gram).sum() <= _NEXT_TO_NOTHING * gram.diagonal.sum()
        )

    def chances(self, gram: TrainingGram, weights: Array) -> Array:
        """For the next round: each row's share of the weighted trace that these landmarks miss."""
        missed = np.zeros(len(weights))
        remainders = self.remainders(gram).clip(0)
        # The landmarks themselves have no remainder, and their regions must keep some.
        missed[gram.live_rows] = remainders + np.median(remainders)
        missed *= weights / weights.max(initial=1e-300)
        missed[gram.live_rows] += _WEAKEST_PIVOT * missed.max() or 1
        return missed

    def refutes_mercer(self, gram: TrainingGram) -> bool:
        """Whether the approximation shows that the kernel is not positive semi-definite.

        It does if a row's projection on the landmarks is longer than the row, in feature space.
        """
        if gram.is_mercer:
            return False
        rows = gram.live_rows
        remainders = self.remainders(gram)
        worst = np.argsort(remainders)[:_SUSPECT_ROWS]
        # A remainder is v'Kv, where v is the row less its projection.
        lengths = 1 + np.square(self.features[rows[worst]] @ self.basis.T).sum(axis=1)
        return self.is_indefinite or bool(np.any(remainders[worst] < -gram.noise * lengths))


def affordable_landmarks(cache_size: float, rows: int) -> int:
    """As many as fit in ``cache_size``. Free memory is ignored, so that results repeat exactly."""
    count = min(float(cache_size) * MEGABYTE / (10 * rows), _MOST_LANDMARKS)
    return max(int(count), _FEWEST_LANDMARKS)


def pilot_count(count: int) -> int:
    """The size of the first round. If that is ``count`` itself, there is no second."""
    return count // 4 if count > 4 * _QUICK_LANDMARKS else count


def quick_count(rows: int) -> int:
    """So few landmarks that a model on them may be fitted after the deadline."""
    return max(min(_QUICK_LANDMARKS, rows // 4, max(_QUICK_VALUES // rows, _FEWEST_LANDMARKS)), 1)


def quick_landmarks(gram: TrainingGram, weights: Array, steps: Steps) -> Landmarks:
    return choose_landmarks(gram, np.sign(weights), quick_count(len(weights)), steps.untimed)


def choose_landmarks(
    gram: TrainingGram, chances: Array, count: int, steps: Steps, tolerable_error: float = 0
) -> Landmarks:
    """Draws rows one by one, in proportion to their ``chances``.

    The features are float32 if that changes the approximation by about ``tolerable_error`` at most.
    """
    candidates = np.flatnonzero(chances)
    waits = np.log(np.random.default_rng(0).exponential(size=len(candidates)))
    sample = np.sort(candidates[np.argsort(waits - np.log(chances[candidates]))[: max(count, 1)]])
    require_memory(
        8 * len(sample) * (len(chances) + 3 * len(sample)),
        f"A preconditioner of {len(sample):,} landmarks for {len(chances):,} rows",
        "Lower cache_size.",
    )
    block = gram.expression.block(sample, sample, steps.execution())
    require_no_overflow(block)
    pivots, basis = _orthonormal_basis(block, gram.is_mercer, steps)
    rows, has_low_rank = sample[pivots], len(pivots) < len(sample) or not basis.any()
    steps.check()
    is_indefinite = has_low_rank and not gram.is_mercer and _is_clearly_indefinite(block)
    is_single = gram.is_mercer and _single_error(block, basis, len(chances)) <= tolerable_error
    features = np.empty((len(chances), len(rows)), np.float32 if is_single else np.float64)
    change = basis.astype(features.dtype, copy=False)
    # The first touch of a page takes longer than its values, so the threads share those too.
    steps.each(lambda part: features[part].fill(0), batches(*features.shape))
    for batch in batches(*features.shape):
        indices = np.arange(batch.start, batch.stop)
        features[batch] = gram.expression.block(indices, rows, steps.execution())

    def change_basis(part: slice) -> None:
        # The basis is upper triangular, so going from right to left can work in place.
        for cols in reversed(bands(len(rows), _STEP_COLUMNS)):
            features[part, cols] = features[part, : cols.stop] @ change[: cols.stop, cols]

    steps.each(change_basis, bands(len(chances), _STEP_ROWS * (_MOST_LANDMARKS // len(rows) or 1)))
    return Landmarks(rows, basis, features, has_low_rank, is_indefinite)


def _single_error(block: Array, basis: Array, rows: int) -> float:
    """What float32 does to F F': through the sums of its products, and the cancellation in F."""
    rounding, size = 2.0**-24, float(block.diagonal().mean())
    if not rounding < size < 1 / rounding:
        return np.inf
    return rows * size * rounding * (1 / 4 + size * rounding * _norm(basis) ** 2)


def _orthonormal_basis(block: Array, is_exact: bool, steps: Steps) -> tuple[Array, Array]:
    """The pivots of a pivoted Cholesky factorisation, and B with B' block[pivots, pivots] B = I."""
    largest = block.diagonal().max()
    if largest < 1e-200:
        return np.arange(1), np.zeros((1, 1))
    if not is_exact:  # values from outside may have been rounded to float32
        largest = _norm(block)
    steps.check()
    factor, order, rank, _ = lapack.dpstrf(block.T, tol=_WEAKEST_PIVOT * largest, lower=True)
    steps.check()
    inverse = lapack.dtrtri(factor[:rank, :rank], lower=True, overwrite_c=True)[0]
    return order[:rank] - 1, np.triu(inverse.T)


def _norm(block: Array) -> float:
    """The Frobenius norm, which for a Gram matrix is near the largest eigenvalue."""
    return float(scipy.linalg.norm(block.ravel()))


def _is_clearly_indefinite(block: Array) -> bool:
    """The block is overwritten."""
    norm = _norm(block)
    block[np.diag_indices(len(block))] -= CLEARLY_NEGATIVE * norm
    return bool(norm > 0 and lapack.dpotrf(block.T, lower=True, overwrite_a=True, clean=False)[1])
