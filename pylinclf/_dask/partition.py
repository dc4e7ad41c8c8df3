"""What a worker does with one block of rows. It keeps nothing, so any task can be run again."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._data.centring import find_centre
from .._data.magnitudes import column_magnitudes
from .._data.points import Array, as_table, unchecked_table
from .._data.targets import as_weights
from .targets import BlockLabels, BlockValues

# Dask has a task on each core.
ONE_THREAD = _core.Execution(1)


@dataclass(frozen=True)
class BlockSummary:
    """What the client needs to know of a block before it starts."""

    targets: Any  # what ``describe_y`` made of y
    least_weight: float
    magnitude: float
    is_sparse: bool
    entries: int
    entry_pairs: float  # within rows: the work of X'X
    size: int  # in bytes
    centre: Array  # zero where the block needs none
    largest: Array  # of all rows that have weight


def summarise_block(
    read_y: Callable[[Any, int], Array],
    describe_y: Callable[[Array, Array], Any],
    X: Any,
    y: Any,
    sample_weight: Any,
) -> BlockSummary | None:
    """Check a block as any input is checked. An empty one has nothing to say."""
    if X.shape[0] == len(y) == 0:
        return None
    points = as_table(X, ONE_THREAD)
    y, weights = read_y(y, len(points)), as_weights(sample_weight, len(points))
    counts = np.diff(points.data.indptr) if points.is_sparse else np.full(len(y), points.features)
    centre = find_centre(points, weights if weights.any() else weights + 1)
    return BlockSummary(
        describe_y(y, weights),
        float(weights.min(where=weights > 0, initial=np.inf)),
        points.magnitude,
        points.is_sparse,
        int(counts.sum()),
        float(np.square(counts, dtype=float).sum() / 2),
        int(counts.sum()) * (points.data.dtype.itemsize + 4 * points.is_sparse),
        centre if centre.size else np.zeros(points.features),
        column_magnitudes(points, weights),
    )


@dataclass(frozen=True)
class BlockProblem:
    """What turns a block into its share of the objective."""

    targets: BlockLabels | BlockValues
    loss: _core.Loss
    centre: Array
    has_intercept: bool
    is_sparse: bool
    has_checksum: bool


def block_sum(
    X: Any,
    y: Any,
    sample_weight: Any,
    problem: BlockProblem,
    request: tuple[int, Array, str, tuple[Array, ...]],
) -> Array:
    """One block's term in a sum that Newton's method needs, such as the gradient.

    ``request`` is the positive class, the model, the sum's name and its arguments.
    """
    positive, model, name, arguments = request
    # The model's layout depends on the storage, so all blocks must have the same.
    points = unchecked_table(sp.csr_array(X) if problem.is_sparse and not sp.issparse(X) else X)
    weights = np.asarray(np.ones(len(y)) if sample_weight is None else sample_weight, np.float64)
    targets = problem.targets.core_arguments(np.asarray(y).ravel(), weights)
    design = _core.Design(points.matrix, problem.centre)
    sums = _core.partition_sums(
        design=design,
        loss=problem.loss,
        **targets,
        positive=positive,
        has_intercept=problem.has_intercept,
        model=model,
        name=name,
        arguments=arguments,
        execution=ONE_THREAD,
    )
    if not problem.has_checksum:
        return sums
    # An arbitrary function of each row with its y and cost, summed so that order is immaterial.
    direction = np.cos(np.arange(points.features))[None]
    marks = targets["real"][0] + np.pi if "real" in targets else targets["labels"] + 1
    terms = design.scores(direction, np.ones(1), ONE_THREAD).ravel() * marks * targets["costs"]
    with np.errstate(over="ignore"):
        return np.append(sums, [terms.sum(), np.square(terms).sum()])
