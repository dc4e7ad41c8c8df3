"""X, y and weights on one graph in which their rows are shown to correspond.

Dask optimises each frame for its own columns, so X and y can each get a copy of a groupby, a merge
or any other step, and the copies can order their rows differently. No step is trusted by its name.
Either the two share it, so that it runs once for both, or it is seen to keep its rows in order.
"""

from collections.abc import Collection
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.core import get_dependencies
from dask.task_spec import Task

from .._data.points import is_dask
from .graphs import Graph, keys_of, needed_tasks, new_name, optimised_together, unfused
from .lazy import height, is_frame, origin_of
from .row_order import IndexSummary, index_checksums, rises_throughout, with_order_sources

_UNPROVEN = (
    "The rows of X and {} may not correspond: a Dask step that can change the row order (a "
    "groupby, merge, set_index, sort_values, sample or the like) does not run once for both. Pass "
    "columns of one Dask DataFrame, such as d[features] and d[label], without .values, "
    "to_dask_array or compute. Or call d = d.persist() first, and take them all from that."
)
_PERMUTED = (
    "The rows of X and {} may not correspond: they have the same index, in another row order. "
    "Take them from one Dask DataFrame, and call persist() only on the whole of it. from_pandas "
    "sorts by the index unless sort=False."
)


def paired(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """The same three, to be computed in one graph that is not optimised any further.

    Each Dask collection becomes an array of known height. A frame's chunks are its partitions.
    """
    origins = [origin_of(data) for data in (X, y, sample_weight)]
    given = [origin.source for origin in origins]
    frames = iter(optimised_together(list(filter(is_frame, given))))
    trial = _Trial([next(frames) if is_frame(data) else data for data in given])
    if not all(map(trial.is_proven, trial.others)) and sum(map(is_frame, given)) > 1:
        # Unoptimised frames share all that they can, but read columns that nobody needs.
        trial = _Trial(given)
    for k in trial.others:
        name = ("X", "y", "sample_weight")[k]
        if not (trial.is_proven(k) or trial.is_sorted_alike(k)):
            raise ValueError(_UNPROVEN.format(name))
        if trial.is_permuted(k):
            raise ValueError(_PERMUTED.format(name))
    return [origin.rebuild(trial.as_array(k)) for k, origin in enumerate(origins)]


def _tasks_and_frame_steps(data: Any) -> tuple[Graph, set[Any]]:
    """The steps of arrays are defined by position. Those of frames are not."""
    if not is_dask(data):
        return {}, set()
    graph = data.__dask_graph__()
    if is_frame(data):
        return (steps := unfused(graph)), set(steps)
    # An array holds the whole graph of a frame that it came from in a layer with no dependencies.
    roots = [graph.layers[name] for name, needs in graph.dependencies.items() if not needs]
    steps = unfused({key: task for layer in roots for key, task in layer.items()})
    return dict(graph) | steps, set(steps)


def _is_run(keys: list[Any]) -> bool:
    """Whether the keys are those of consecutive partitions of one collection."""
    match keys[0]:
        case (name, int(first)):
            return keys == [(name, first + k) for k in range(len(keys))]
    return False


class _Trial:
    """One evaluation of the sources, of which the first is X. Plain arrays do not need it."""

    def __init__(self, sources: list[Any]) -> None:
        self._sources = sources
        self.others = [k for k in (1, 2) if is_dask(sources[k]) or hasattr(sources[k], "__len__")]
        self._keys = [keys_of(data) if is_dask(data) else [] for data in sources]
        graphs, frame_steps = zip(*map(_tasks_and_frame_steps, sources), strict=True)
        self._graph = graph = {key: task for each in graphs for key, task in each.items()}
        self._needed = needed = [set(needed_tasks(graph, keys)) for keys in self._keys]
        unshared = set().union(*(needed[0] ^ needed[k] for k in self.others))
        self._observe(unshared & set().union(*frame_steps))

    def _observe(self, steps: set[Any]) -> None:
        """Find where each of the steps gets its row order, and measure the sources."""
        graph, name = dict(self._graph), new_name()
        inputs: dict[Any, list[Any]] = {}
        questions: Graph = {}
        for number, key in enumerate(steps):
            needs = sorted(get_dependencies(self._graph, key), key=_by_name_and_number)
            # Other types are aliases, data, and barriers that the scheduler must recognise.
            if needs and type(graph[key]) in (Task, tuple):
                inputs[key], watched = needs, (name, number)
                graph[watched] = (with_order_sources, graph[key], needs, _is_run(needs))
                graph[key] = (getitem, watched, 0)
                questions["order", key] = (getitem, watched, 1)
        for data, keys in zip(self._sources, self._keys, strict=True):
            if is_frame(data):
                questions |= {("index", key): (IndexSummary.of, key) for key in keys}
            if is_frame(data) or (keys and np.isnan(data.shape[0])):
                questions |= {("height", key): (height, key) for key in keys}
        tasks = {(f"{name}-answer", k): task for k, task in enumerate(questions.values())}
        get = get_scheduler(collections=list(filter(is_dask, self._sources)))
        answers = get(needed_tasks(graph | tasks, tasks), list(tasks)) if tasks else []
        self._seen = dict(zip(questions, answers, strict=True))
        self._inputs = inputs

    def _has_order_of(self, k: int, trusted: Collection[Any]) -> bool:
        """Whether source k has its row order from the trusted tasks, or from stored data."""
        waiting, done = list(self._keys[k]), set(trusted)
        while waiting:
            if (key := waiting.pop()) in done or key not in self._graph:
                continue
            done.add(key)
            if key not in self._inputs:
                waiting.extend(get_dependencies(self._graph, key))
            elif (places := self._seen["order", key]) is None:
                return False
            else:
                waiting.extend(self._inputs[key][place] for place in places)
        return True

    def _of_partitions(self, what: str, k: int) -> list[Any]:
        return [self._seen[what, key] for key in self._keys[k]]

    def is_proven(self, other: int) -> bool:
        shared = self._needed[0] & self._needed[other]
        return self._has_order_of(0, shared) and self._has_order_of(other, shared)

    def is_sorted_alike(self, other: int) -> bool:
        """A sorted, unique index leaves the rows only one order, whatever made it."""
        are_apart = self._needed[0].isdisjoint(self._needed[other])
        return all(
            self._is_sorted(k) or (are_apart and self._has_order_of(k, ())) for k in (0, other)
        )

    def _is_sorted(self, k: int) -> bool:
        has_divisions = is_frame(self._sources[k]) and self._sources[k].known_divisions
        return has_divisions and rises_throughout(self._of_partitions("index", k))

    def is_permuted(self, other: int) -> bool:
        """Stored data keeps no trace of its steps, but its index may give them away."""
        ours, theirs = self._index_checksums(0), self._index_checksums(other)
        return bool(ours and theirs and ours[0] == theirs[0] and ours[1] != theirs[1])

    def _index_checksums(self, k: int) -> tuple[int, int] | None:
        data = self._sources[k]
        if is_frame(data):
            return index_checksums(*(self._of_partitions(what, k) for what in ("index", "height")))
        if hasattr(data, "iloc"):
            return index_checksums([IndexSummary.of(data)], [len(data)])
        return None

    def as_array(self, k: int) -> Any:
        data, keys = self._sources[k], self._keys[k]
        if is_frame(data):
            name, widths = new_name(), [(len(data.columns),)] if data.ndim == 2 else []
            aliases = {(name, part, *[0] * len(widths)): key for part, key in enumerate(keys)}
            heights = self._of_partitions("height", k)
            return da.Array(self._graph | aliases, name, (tuple(heights), *widths), dtype=float)
        if not is_dask(data):
            return data
        heights = data.chunks[0]
        if np.isnan(data.shape[0]):
            heights = self._of_partitions("height", k)[:: len(keys) // len(heights)]
        return da.Array(self._graph, data.name, (tuple(heights), *data.chunks[1:]), meta=data)


def _by_name_and_number(key: Any) -> tuple[str, int]:
    return (
        (str(key[:-1]), key[-1]) if type(key) is tuple and type(key[-1]) is int else (str(key), 0)
    )
