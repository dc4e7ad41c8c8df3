"""Standard errors, from the information H alone or from the sandwich H^-1 M H^-1.

M sums the squares of each row's share of the score equations (White, 1980), or of each cluster's
(Liang and Zeger, 1986).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from .._data.points import Array
from . import reasons
from .design import gram
from .likelihood import Information, block_gram

_FEWEST_CLUSTERS = 10
# A direction has no spread under this share of the largest, and a coefficient leans on those
# directions if they hold this share of its variance.
_NO_SPREAD, _LEANS = 1e-10, 1e-6


@dataclass(frozen=True)
class Sample:
    """What the rows that have weight stand for."""

    weights: Array
    counts: Array  # how many observations each row is
    is_counted: bool  # whether the weights are the counts. Otherwise only their ratios matter.
    is_sandwich: bool
    clusters: Array | None  # numbered from 0

    @classmethod
    def of(cls, weights: Array, is_sandwich: bool, groups: Array | None) -> Self:
        clusters = None if groups is None else np.unique(groups, return_inverse=True)[1]
        if np.all(weights == weights.round()):
            return cls(weights, weights, True, is_sandwich, clusters)
        return cls(weights / weights.mean(), np.ones(len(weights)), False, is_sandwich, clusters)

    @property
    def size(self) -> int:
        return int(self.counts.sum())

    @property
    def independent_parts(self) -> int:
        return self.size if self.clusters is None else int(self.clusters.max()) + 1


def standard_errors(
    sample: Sample,
    information: Information,
    to_users: Array,
    residuals: Array,
    variance: float | None,
) -> tuple[Array, Array]:
    """Each coefficient's error, and any reason against it, with a row for each score.

    ``variance`` is that of the noise in least squares, and None for a likelihood.
    """
    outputs, size, rank = residuals.shape[1], sample.size, len(information.root)
    loadings = np.vstack([to_users @ part for part in np.split(information.root, outputs)])
    # The coefficient of a column of 1e-100, for a y of 1e100, has a variance beyond float64.
    units = np.abs(loadings).max(axis=1, initial=np.finfo(float).tiny)
    shares, why = loadings / units[:, None], np.full(len(loadings), "", dtype=object)
    variances = np.square(shares).sum(axis=1)
    if not sample.is_sandwich:
        variances *= variance or 1
    elif (count := sample.independent_parts) < (least := max(_FEWEST_CLUSTERS, rank + 1)):
        why[:] = reasons.FEW_CLUSTERS.format(least=least, count=count)
    else:
        meat = information.root.T @ _meat(sample, information, residuals) @ information.root
        spreads, directions = np.linalg.eigh(meat)
        parts = np.square(shares @ directions)
        is_flat = spreads <= _NO_SPREAD * spreads.max(initial=variance or 1)
        why[parts @ is_flat > _LEANS * variances] = reasons.ONE_CLUSTER
        variances = parts @ spreads.clip(0)
        if sample.clusters is not None or variance is not None:
            # Without groups this is size / (size - rank).
            variances *= count / (count - 1) * (size - 1) / (size - rank)
    return (units * np.sqrt(variances)).reshape(outputs, -1), why.reshape(outputs, -1)


def _meat(sample: Sample, information: Information, residuals: Array) -> Array:
    columns, slopes = information.columns, residuals.T * sample.weights
    if sample.clusters is None:
        return block_gram(columns, len(slopes), lambda j, k: slopes[j] * slopes[k] / sample.counts)
    members = sample.clusters, np.arange(len(residuals))
    sums = [sp.csr_array((each, members)) @ columns for each in slopes]
    joined = sp.hstack(sums, format="csr") if sp.issparse(columns) else np.hstack(sums)
    return gram(joined, np.ones(sample.independent_parts))
