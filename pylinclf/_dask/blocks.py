"""X, y and weights on Dask, as blocks of corresponding rows, and sums over the blocks."""

import pickle
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.base import get_scheduler

from .._data.labels import as_floats
from .._data.points import Array, is_dask, is_number
from .._data.targets import as_labels, require_length, require_target
from .._runtime.memory import MEGABYTE, available_bytes
from .._runtime.run import Run
from .graphs import Graph, as_single_tasks, keys_of, needed_tasks, new_name
from .lazy import frame_values, height, is_frame, readable
from .pairing import paired
from .running import Leash, client_of, compute

# Sums are added in a fixed tree, so the result does not depend on which worker is first.
# A sum has so many terms, or fewer if they would take more than this memory.
_FAN_IN, _MOST_TO_ADD = 16, 64 * MEGABYTE
# A smaller argument costs less in each task than as a task of its own.
_MOST_TO_REPEAT = MEGABYTE // 16
# Dask starts to spill at 60% of a worker's limit.
_SHARE_TO_PERSIST = 0.4
# With no cluster, memory is for a few partitions.
_MOST_TO_PERSIST_LOCALLY = 128 * MEGABYTE


def _chunked_like(X: Any, vector: Any, name: str) -> Any:
    require_length(name, height(vector), X.shape[0])
    chunks = (X.chunks[0], *vector.shape[1:])
    if is_dask(vector):
        return vector.rechunk(chunks)
    return da.from_array(vector, chunks, name=False, asarray=False)


def _memory_of_scheduler() -> float:
    if (client := client_of(get_scheduler())) is None:
        return available_bytes()
    limits = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit)
    return float(sum(limit or available_bytes() for limit in limits.values()))


class Blocks:
    """X is a frame, or an array whose chunks are whole rows. ``read_y`` reads a y in memory.

    A block's X, y and weights are the result of one task, so Dask keeps or loses them together.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        read_y: Callable[[Any, int], Any] = as_labels,
        read_frame: Callable[[Any], Any] = frame_values,
    ) -> None:
        require_target(None if y is None else ())
        given, readers = (X, y, sample_weight), (read_frame, np.asarray, np.asarray)
        X, y, weights = (
            array.map_blocks(read, meta=array) if is_frame(data) else array
            for data, array, read in zip(given, paired(*given), readers, strict=True)
        )
        arrays = [X, _chunked_like(X, y if is_dask(y) else read_y(y, X.shape[0]), "y")]
        pack = _pack
        if weights is None or is_number(weights):
            pack = partial(_pack, sample_weight=weights)
        else:
            weights = weights if is_dask(weights) else as_floats(weights, "sample_weight")
            arrays.append(_chunked_like(X, weights, "sample_weight"))
        self._name = new_name()
        parts = zip(*map(keys_of, arrays), strict=True)
        tasks = {(self._name, k): (pack, *keys) for k, keys in enumerate(parts)}
        graph = {key: task for array in arrays for key, task in array.__dask_graph__().items()}
        self._graph = needed_tasks(graph | tasks, tasks)
        self._inlined = as_single_tasks(self._graph, list(tasks))
        self._get = get_scheduler(collections=arrays)
        self._count, self.dense_size = len(tasks), 8 * sum(array.size for array in arrays)
        self._persisted: list[Any] = []
        self.kept = list(range(self._count))

    def persist_if_small(self, size: int) -> bool:
        """Data that fits is computed once. Larger data is read again in each pass."""
        if size > _MOST_TO_PERSIST_LOCALLY and not client_of(self._get):
            return False
        if size > _SHARE_TO_PERSIST * _memory_of_scheduler():
            return False
        blocks = da.Array(self._graph, self._name, ((1,) * self._count,), dtype=object)
        blocks = blocks.persist(optimize_graph=False)
        self._graph, self._inlined = dict(blocks.__dask_graph__()), None
        if client := client_of(self._get):
            self._persisted = client.futures_of(blocks)
        return True

    def release(self) -> None:
        """Free what was persisted. A traceback would keep it for as long as its error lives."""
        self._graph, self._inlined = {}, None
        while self._persisted:
            self._persisted.pop().release()

    def _tasks(
        self, function: Callable[..., Any], *arguments: Any, own: Sequence[Any] = ()
    ) -> tuple[Graph, list[Any]]:
        name = new_name()
        # Each argument is one task, so that it goes to each worker once.
        shared = {
            (f"{name}-argument", k): (partial(_same, value),) for k, value in enumerate(arguments)
        }
        blocks = self._inlined or [(self._name, k) for k in range(self._count)]
        tasks = {
            (name, k): (partial(_on_block, function, own[at : at + 1]), blocks[k], *shared)
            for at, k in enumerate(self.kept)
        }
        return ({} if self._inlined else self._graph) | shared | tasks, list(tasks)

    def map(
        self, function: Callable[..., Any], *arguments: Any, own: Sequence[Any] = ()
    ) -> list[Any]:
        """function(X, y, sample_weight, [the block's item of ``own``], *arguments) of each."""
        return list(self._get(*self._tasks(function, *arguments, own=own)))

    def map_in_time(
        self, run: Run, function: Callable[..., Any], *arguments: Any, own: Sequence[Any] = ()
    ) -> list[Any]:
        """``map``, or ``OutOfTimeError``. The function's last argument is a ``Leash``."""
        leash = Leash()
        graph, keys = self._tasks(function, *arguments, leash, own=own)
        return list(compute(self._get, graph, keys, leash, run))

    def total(self, function: Callable[..., Array], *arguments: Any) -> Array:
        """The sum of function(X, y, sample_weight, *arguments) over the blocks."""
        return np.asarray(sum(self._get(*_as_tree(*self._tasks(function, *arguments), _FAN_IN))))

    def total_in_time(self, run: Run, function: Callable[..., Any], task: Any, size: int) -> Any:
        """``total`` of so many entries, or ``OutOfTimeError``. The function also gets a leash."""
        leash = Leash()
        if len(pickle.dumps(task)) <= _MOST_TO_REPEAT:
            tasks = self._tasks(partial(function, task=task, leash=leash))
        else:
            tasks = self._tasks(partial(function, leash=leash), task)
        graph, keys = _as_tree(*tasks, min(max(_MOST_TO_ADD // (8 * size), 2), _FAN_IN))
        return sum(compute(self._get, graph, keys, leash, run))


def _as_tree(graph: Graph, keys: list[Any], fan_in: int) -> tuple[Graph, list[Any]]:
    """With the sums of the keys' values, up to the last, which is the client's."""
    while len(keys) > fan_in:
        groups = [keys[first : first + fan_in] for first in range(0, len(keys), fan_in)]
        keys = [(f"{group[0][0]}-sum", k) for k, group in enumerate(groups)]
        graph |= {key: (sum, group) for key, group in zip(keys, groups, strict=True)}
    return graph, keys


def _same(value: Any) -> Any:
    return value


def _pack(X: Any, y: Any, sample_weight: Any) -> tuple[Any, Any, Any]:
    require_length("y", height(y), height(X))
    if is_number(sample_weight):
        sample_weight = np.full(height(X), sample_weight, dtype=np.float64)
    elif sample_weight is not None:
        require_length("sample_weight", len(sample_weight), height(X))
    return readable(X), readable(y), sample_weight


def _on_block(
    function: Callable[..., Any], own: Sequence[Any], block: tuple[Any, Any, Any], *arguments: Any
) -> Any:
    return function(*block, *own, *arguments)
