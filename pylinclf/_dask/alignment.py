"""X, y and weights from one evaluation of their Dask graphs, so that their rows correspond.

Dask optimises each DataFrame for the columns that it needs. ``d[features]`` and ``d.label`` then
each run their own copy of a merge or shuffle in ``d``, and can get the rows in different orders:
a shuffle through the disk orders them by which task ends first, and any shuffle by the number of
partitions, which the optimiser chooses from the number of columns.
"""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import dask
from dask.core import flatten, get_dependencies
from dask.utils import key_split

from .._data.points import is_dask
from .lazy import is_frame, origin_of

Graph = dict[Any, Any]

# Dask names a task after the class of its operation.
_SHUFFLE = re.compile("(disk|task|simple|p2p)shuffle|hashjoinp2p|broadcastjoin")


def keys_of(collection: Any) -> list[Any]:
    return list(flatten(collection.__dask_keys__()))


def needed_tasks(graph: Graph, keys: Iterable[Any], skipped: Iterable[Any] = ()) -> Graph:
    """The part of the graph that the keys depend on, other than through ``skipped``."""
    needed, seen, waiting = {}, set(skipped), list(keys)
    while waiting:
        key = waiting.pop()
        if key not in seen and key in graph:
            seen.add(key)
            needed[key] = graph[key]
            waiting.extend(get_dependencies(graph, key))
    return needed


def _tasks(collection: Any, skipped: Iterable[Any] = ()) -> Graph:
    return needed_tasks(dict(collection.__dask_graph__()), keys_of(collection), skipped)


def _shuffle_keys(tasks: Graph) -> set[Any]:
    return {key for key in tasks if _SHUFFLE.search(str(key[0] if type(key) is tuple else key))}


def _sources_and_shuffles(frame: Any) -> set[Any]:
    tasks = _tasks(frame)
    sources = {key for key in tasks if not get_dependencies(tasks, key)}
    # A shuffle's folder on disk has a new name each time that the graph is asked for.
    return {key for key in sources if "zpartd" not in str(key)} | _shuffle_keys(tasks)


def _optimised_together(frames: list[Any]) -> list[Any]:
    """The frames, with graphs in which the work that they share has the same keys."""
    if len(frames) < 2:
        return [frame.optimize() for frame in frames]
    # As arguments of one operation, which never runs, the frames go through the optimiser at once.
    joint = frames[0].map_partitions(max, *frames[1:], meta=(None, float), clear_divisions=True)
    plans = joint.optimize(fuse=False).expr.args
    optimised = [type(frame)(plan) for frame, plan in zip(frames, plans, strict=True)]
    first, *others = map(_sources_and_shuffles, optimised)
    if all(other == first for other in others):
        return optimised
    # Unoptimised graphs share all that they can, but read columns that nobody needs.
    uses = Counter(key for frame in frames for key in _tasks(frame))
    return frames if max(uses.values()) > 1 else [frame.optimize() for frame in frames]


def _row_shuffles(data: Any) -> set[Any]:
    """The keys of the shuffles that decide the order of the rows."""
    if not is_dask(data):
        return set()
    # A shuffle behind a scalar, such as a count of distinct values, moves none of these rows.
    scalars = [step for step in data.expr.walk() if step.ndim == 0] if is_frame(data) else []
    skipped = [key for step in scalars for key in keys_of(step.lower_completely())]
    return _shuffle_keys(_tasks(data, skipped))


def _give_same_order(first: set[Any], second: set[Any]) -> bool:
    """Separate shuffles agree if they have the same layout, and do not go through the disk."""
    if any("diskshuffle" in str(key) for key in first ^ second):
        return False
    return Counter(map(key_split, first)) == Counter(map(key_split, second))


def _index_rises(partition: Any) -> bool:
    return bool(partition.index.is_monotonic_increasing and partition.index.is_unique)


def _has_fixed_order(data: Any) -> bool:
    """Whether the rows are known to come in one order, as after set_index on unique values."""
    if not _row_shuffles(data):
        return True
    if not (is_frame(data) and data.known_divisions):
        return False
    return all(dask.compute(*map(dask.delayed(_index_rises), data.to_delayed())))


def one_evaluation(X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """The same three, to be computed in one graph that is not optimised any further."""
    origins = [origin_of(data) for data in (X, y, sample_weight)]
    given = [origin.source for origin in origins]
    frames = iter(_optimised_together(list(filter(is_frame, given))))
    sources = [next(frames) if is_frame(source) else source for source in given]
    shuffles = _row_shuffles(sources[0])
    for k, name in (1, "y"), (2, "sample_weight"):
        has_rows = is_dask(given[k]) or hasattr(given[k], "__len__")
        if not has_rows or _give_same_order(shuffles, _row_shuffles(sources[k])):
            continue
        if not (_has_fixed_order(given[0]) and _has_fixed_order(given[k])):
            raise ValueError(
                f"The rows of X and {name} may not correspond: they do not come from one run of "
                "the same Dask shuffle (a merge, set_index, sort_values, drop_duplicates or the "
                "like), and each run can order the rows differently. Pass columns of one Dask "
                "DataFrame, such as d[features] and d[label], without .values, to_dask_array or "
                "compute. Or call d = d.persist() first, and take them all from that."
            )
    return [origin.rebuild(source) for origin, source in zip(origins, sources, strict=True)]
