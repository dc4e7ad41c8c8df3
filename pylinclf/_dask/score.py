"""Scores of lazy predictions, against labels from the same evaluation."""

from typing import Any

import dask
import dask.array as da
import numpy as np
import scipy.sparse as sp

from .._data.label_sets import label_set_matches
from .._data.points import Array, is_dask
from .._data.targets import label_matches
from .blocks import Blocks
from .lazy import is_frame, no_rows_of
from .pairing import paired
from .targets import read_labels


def _as_dask(predicted: Any) -> Any:
    return predicted if is_dask(predicted) else da.from_array(predicted, -1, name=False)


def _hits_and_weight(predicted: Array, y: Any, sample_weight: Any) -> Array:
    if len(predicted) == 0:
        return np.zeros(2)
    weights = np.ones(len(predicted)) if sample_weight is None else np.asarray(sample_weight, float)
    hits = (label_set_matches if predicted.ndim > 1 else label_matches)(predicted, y)
    return np.array([weights[hits].sum(), weights.sum()])


def accuracy(predicted: Any, y: Any, sample_weight: Any) -> float:
    predicted = _as_dask(predicted.toarray() if sp.issparse(predicted) else predicted)
    hits, weight = Blocks(predicted, y, sample_weight, read_labels).total(_hits_and_weight)
    return float(hits / weight)


def gathered(predicted: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Array | None]:
    """The three in memory, for a score that is no sum over rows. y may have several columns."""
    blocks = Blocks(_as_dask(predicted), y, sample_weight, lambda y, _: np.asarray(y))
    ours, truths, weights = zip(*blocks.map(lambda *block: block), strict=True)
    all_weights = None if sample_weight is None else np.concatenate(weights)
    return np.concatenate(ours), np.concatenate(truths), all_weights


def persisted(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """The three as the collections they were, for a scorer that will compute each on its own."""
    given = X, y, sample_weight
    arrays = dask.persist(*paired(*given), traverse=False, optimize_graph=False)
    return [
        _as_frame(array, data) if is_frame(data) else array
        for array, data in zip(arrays, given, strict=True)
    ]


def _as_frame(partitions: Any, like: Any) -> Any:
    import dask.dataframe as dd

    return dd.from_delayed(list(partitions.to_delayed().ravel()), no_rows_of(like))
