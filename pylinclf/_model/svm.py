"""A fitted support vector machine as the plain arrays that LIBSVM keeps."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import scipy.sparse as sp

from .._data.points import Array
from .kernel import KernelModel
from .pairs import reordered_pairs

# Coupling needs each pair's probability strictly between 0 and 1. The limit is LIBSVM's.
LEAST_PAIR_PROBABILITY = 1e-7


@dataclass(kw_only=True)
class SvmModel(KernelModel):
    """In the layout and the signs of pairs.py, so ``coef`` is (classes - 1, vectors).

    A machine with one decision value has the layout of two classes, the second of them empty.
    """

    sizes: Array  # of each class's run of vectors
    features: int
    slopes: Array = field(default_factory=lambda: np.empty(0))  # Platt's A and B, if it has them
    offsets: Array = field(default_factory=lambda: np.empty(0))
    live: Array | None = None  # the classes that had weight
    is_converged: bool = True
    # In a model from a file, the index that the file gives to the first column.
    first_index: int | None = None
    is_first_index_known: bool = False  # a file without index 0 may still count from it

    def are_live(self) -> Array:
        """For each pair's first class, and then its second, whether it had weight."""
        return np.isin(np.triu_indices(len(self.sizes), 1), np.asarray(self.live))

    def for_libsvm(self) -> Self:
        """The same model, for a program that has only the sum over vectors.

        Far from the origin, the linear kernel's sum is lost to cancellation. And after a fit that
        did not converge, w may be nearer the optimum than the duals are. Each pair's w then becomes
        one vector of the pair's first class.
        """
        if self.linear_coef is None:
            return self
        term = abs(self.vectors).max() ** 2 * np.abs(self.coef).sum() if self.coef.size else 0
        if self.is_converged and term * np.finfo(float).eps <= 1e-6:
            return self
        classes = len(self.sizes)
        first, second = np.triu_indices(classes, 1)
        support, coef = np.arange(len(first), dtype=np.int32), np.zeros((classes - 1, len(first)))
        coef[second - 1, support] = 1
        return replace(
            self,
            vectors=sp.csr_array(self.linear_coef)
            if sp.issparse(self.vectors)
            else self.linear_coef,
            support=support,
            sizes=np.bincount(first, minlength=classes).astype(np.int32),
            coef=coef,
        )

    def reordered(self, order: Array) -> Self:
        """The same model, in which class k is the one that was ``order[k]``."""
        classes, (pairs, signs) = len(order), reordered_pairs(order)
        places = np.argsort(order).repeat(self.sizes)
        rows = np.argsort(places, kind="stable")
        own, column = places[rows], np.arange(classes - 1)[:, None]
        other = column + (column >= own)
        was_own, was_other = order[own], order[other]
        is_turned = (own < other) != (was_own < was_other)
        coef = self.coef[was_other - (was_other > was_own), rows]
        return replace(
            self,
            vectors=self.vectors[rows] if self.vectors.shape[0] else self.vectors,
            support=self.support[rows],
            sizes=self.sizes[order],
            coef=np.where(is_turned, -coef, coef),
            linear_coef=None,
            intercepts=signs * self.intercepts[pairs],
            slopes=self.slopes[pairs] if self.slopes.size else self.slopes,
            offsets=signs * self.offsets[pairs] if self.offsets.size else self.offsets,
        )
