"""The training data of a distributed fit, as aligned blocks, and sums over them."""

import uuid
from collections.abc import Callable
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.base import get_scheduler

from .._memory import available_bytes
from .._parameters import is_number
from .._points import Array, is_dask
from .._targets import as_labels, require_length, require_target
from .lazy import as_row_blocks, is_frame
from .partition import add_up

# Sums are added in a fixed tree, so the result does not depend on which worker is first.
_FAN_IN = 16
# Dask starts to spill at 60% of a worker's limit.
_SHARE_TO_PERSIST = 0.4


def _with_known_heights(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape[0]) else array


def aligned(X: Any, vector: Any, name: str) -> tuple[Any, Any]:
    """X, and the vector with a chunk for each of X's."""
    if is_frame(vector):
        vector = vector.to_dask_array()
    X = _with_known_heights(X)
    if is_dask(vector):
        vector = _with_known_heights(vector)
    else:
        vector = as_labels(vector, X.shape[0]) if name == "y" else np.asarray(vector)
    require_length(name, len(vector), X.shape[0])
    chunks = (X.chunks[0], *vector.shape[1:])
    if is_dask(vector):
        return X, vector.rechunk(chunks)
    return X, da.from_array(vector, chunks, name=False)


def _memory_of_scheduler() -> float:
    client: Any = getattr(get_scheduler(), "__self__", None)
    if not hasattr(client, "run"):
        return available_bytes()
    limits = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit)
    return float(sum(limit or available_bytes() for limit in limits.values()))


class Blocks:
    def __init__(self, X: Any, y: Any, sample_weight: Any) -> None:
        require_target(None if y is None else ())
        X, y = aligned(as_row_blocks(X), y, "y")
        self.features = int(X.shape[1])
        self._arrays = [X, y]
        if is_number(sample_weight):
            self._arrays.append(y.map_blocks(_filled, sample_weight, meta=np.empty(0)))
        elif sample_weight is not None:
            self._arrays.append(aligned(X, sample_weight, "sample_weight")[1])
        self.kept = list(range(X.numblocks[0]))
        self._link()

    def _link(self) -> None:
        arrays = self._arrays
        keys = [list(dask.core.flatten(array.__dask_keys__())) for array in arrays]
        self._graph = {
            key: task for array in arrays for key, task in array.__dask_graph__().items()
        }
        self._keys = [(*block, None)[:3] for block in zip(*keys, strict=True)]
        self._get = get_scheduler(collections=arrays)

    def persist_if_small(self, size: int) -> None:
        """Data that fits is computed once. Larger data is read again in each pass."""
        if size <= _SHARE_TO_PERSIST * _memory_of_scheduler():
            self._arrays = list(dask.persist(*self._arrays))
            self._link()

    def _tasks(
        self, function: Callable[..., Any], *arguments: Any
    ) -> tuple[dict[Any, Any], list[Any]]:
        name = f"pylinclf-{uuid.uuid4().hex}"
        # Each argument is one task, so that it goes to each worker once.
        shared = {
            (f"{name}-argument", k): (partial(_same, value),) for k, value in enumerate(arguments)
        }
        tasks = {(name, k): (function, *self._keys[k], *shared) for k in self.kept}
        return self._graph | shared | tasks, list(tasks)

    def map(self, function: Callable[..., Any]) -> list[Any]:
        """function(X, y, sample_weight) of each block."""
        return list(self._get(*self._tasks(function)))

    def total(self, function: Callable[..., Array], *arguments: Any) -> Array:
        """The sum of function(X, y, sample_weight, *arguments) over the blocks."""
        graph, keys = self._tasks(function, *arguments)
        while len(keys) > 1:
            groups = [keys[first : first + _FAN_IN] for first in range(0, len(keys), _FAN_IN)]
            keys = [(f"{group[0][0]}-sum", k) for k, group in enumerate(groups)]
            graph |= {key: (add_up, *group) for key, group in zip(keys, groups, strict=True)}
        return np.asarray(self._get(graph, keys)[0])


def _same(value: Any) -> Any:
    return value


def _filled(block: Array, value: float) -> Array:
    return np.full(len(block), value, dtype=np.float64)
