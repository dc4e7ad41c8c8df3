"""The layout of one-vs-one models, which is LIBSVM's.

Pairs go (0, 1), (0, 2), ..., and a positive decision is for the first class. A row of class c has
its coefficient against class o in column o - (o > c).
"""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._data.points import Array


def pair_count(classes: int) -> int:
    return classes * (classes - 1) // 2


def pairs_of_classes(classes: int) -> Array:
    """The pair that each class's each column belongs to: (classes, classes - 1)."""
    own, column = np.ogrid[:classes, : classes - 1]
    other = column + (column >= own)
    first, second = np.minimum(own, other), np.maximum(own, other)
    return np.asarray(first * (2 * classes - first - 1) // 2 + second - first - 1)


def sum_by_pair(rows: Any, labels: Array, coef: Array) -> Any:
    """Each pair's sum of rows times ``coef``, which is (rows, classes - 1). Sparse if they are."""
    classes = coef.shape[1] + 1
    by_pair = sp.csc_array(
        (
            coef.ravel(),
            pairs_of_classes(classes)[labels].ravel(),
            np.arange(len(coef) + 1) * (classes - 1),
        ),
        shape=(pair_count(classes), len(coef)),
    )
    return by_pair.tocsr() @ rows


def coef_by_pair(rows: Any, labels: Array, coef: Array) -> Array:
    """Each pair's w for the linear kernel, dense."""
    linear_coef = sum_by_pair(rows, labels, coef)
    return np.asarray(
        linear_coef.toarray() if sp.issparse(linear_coef) else linear_coef, dtype=np.float64
    )


def reordered_pairs(order: Array) -> tuple[Array, Array]:
    """If class k becomes the one that was ``order[k]``: each pair's old number, and its sign."""
    first, second = (order[side] for side in np.triu_indices(len(order), 1))
    columns = second - (second > first)
    return pairs_of_classes(len(order))[first, columns], np.where(first < second, 1, -1)
