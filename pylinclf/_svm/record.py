"""A fitted support vector machine as the plain arrays that LIBSVM keeps."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from .. import kernels
from .._data.points import Array
from .._solvers.pairs import reordered_pairs

_KERNEL_NAMES = {
    kernels.Linear: "linear",
    kernels.Polynomial: "poly",
    kernels.RBF: "rbf",
    kernels.Sigmoid: "sigmoid",
}


def standard_kernel(kernel: Any) -> dict[str, Any] | None:
    """The parameters of ``SVC`` that name this kernel, if it is one of LIBSVM's."""
    name = kernel if isinstance(kernel, str) else _KERNEL_NAMES.get(type(kernel))
    if name is None:
        return None
    gamma = getattr(kernel, "gamma", 1)  # "scale" or "auto" until a fit
    return {
        "kernel": name,
        "degree": int(getattr(kernel, "degree", 3)),
        "gamma": gamma if isinstance(gamma, str) else float(gamma),
        "coef0": float(getattr(kernel, "coef0", 0)),
    }


@dataclass(frozen=True)
class SvmRecord:
    """In the layout and the signs of pairs.py."""

    vectors: Any
    support: Array
    sizes: Array  # of each class's run of vectors
    coef: Array  # (classes - 1, vectors)
    intercepts: Array
    slopes: Array  # Platt's A and B, or empty
    offsets: Array

    @classmethod
    def of(cls, model: Any) -> Self:
        """It shares no array with the model."""
        record = cls(
            model.support_vectors_.copy(),
            np.array(model.support_),
            np.array(model._class_sizes()),
            np.multiply(model._sign(), model.dual_coef_, order="C"),
            model._sign() * np.array(model.intercept_, ndmin=1),
            np.array(getattr(model, "probA_", [])),
            np.array(getattr(model, "probB_", [])),
        )
        linear_coef = model._linear_coef
        if linear_coef is None or (not model.fit_status_ and record._sums_accurately()):
            return record
        # After a fit that did not converge, w may be nearer the optimum than the duals are.
        return record._with_coef_as_vectors(model._sign() * linear_coef)

    def _sums_accurately(self) -> bool:
        """Far from the origin, the linear kernel's sum over vectors is lost to cancellation."""
        if not self.coef.size:
            return True
        largest_term = abs(self.vectors).max() ** 2 * np.abs(self.coef).sum()
        return bool(largest_term * np.finfo(float).eps <= 1e-6)

    def _with_coef_as_vectors(self, linear_coef: Any) -> Self:
        """The same model, with each pair's w as one vector of the pair's first class."""
        classes = len(self.sizes)
        first, second = np.triu_indices(classes, 1)
        support, coef = np.arange(len(first), dtype=np.int32), np.zeros((classes - 1, len(first)))
        coef[second - 1, support] = 1
        return replace(
            self,
            vectors=sp.csr_array(linear_coef) if sp.issparse(self.vectors) else linear_coef,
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
            intercepts=signs * self.intercepts[pairs],
            slopes=self.slopes[pairs] if self.slopes.size else self.slopes,
            offsets=signs * self.offsets[pairs] if self.offsets.size else self.offsets,
        )
