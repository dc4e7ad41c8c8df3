"""Task graphs as plain dictionaries, and the two places that rely on how Dask optimises frames."""

import uuid
from collections.abc import Iterable
from functools import partial
from typing import Any

from dask.core import flatten, get, get_dependencies
from dask.task_spec import Task

Graph = dict[Any, Any]


def new_name() -> str:
    return f"pylinclf-{uuid.uuid4().hex}"


def keys_of(collection: Any) -> list[Any]:
    return list(flatten(collection.__dask_keys__()))


def needed_tasks(graph: Graph, keys: Iterable[Any]) -> Graph:
    """The part of the graph that the keys depend on."""
    needed, waiting = {}, list(keys)
    while waiting:
        key = waiting.pop()
        if key not in needed and key in graph:
            needed[key] = graph[key]
            waiting.extend(get_dependencies(graph, key))
    return needed


def as_single_tasks(graph: Graph, keys: list[Any]) -> list[Any] | None:
    """For each key, one task that does all its steps. None if some are shared, or on the cluster.

    Between two tasks, Dask may send a result to another worker, or keep it while it reads more.
    """
    tasks, seen = [], set[Any]()
    for key in keys:
        steps = needed_tasks(graph, [key])
        if not seen.isdisjoint(steps):
            return None
        seen.update(steps)
        for step, task in steps.items():
            needs = get_dependencies(graph, step)
            is_future = step in needs or not needs <= steps.keys()
            # The scheduler must see tasks of other types, such as a shuffle's barrier.
            if is_future or (isinstance(task, Task) and type(task) is not Task):
                return None
        tasks.append((partial(_value_of, key, steps),))
    return tasks


def _value_of(key: Any, graph: Graph) -> Any:
    return get(graph, [key])[0]


def unfused(graph: Graph) -> Graph:
    """The graph with a task for each step that ``Task.fuse`` merged, under the step's own key."""
    steps = dict(graph)
    for key, task in graph.items():
        match task.args if type(task) is Task else ():
            # Fused steps of arrays have bare names for keys, which all chunks share.
            case (dict(inner), (str(), int()) as last, *_) if last in inner:
                steps |= {key: last} | unfused(inner)
    return steps


def optimised_together(frames: list[Any]) -> list[Any]:
    """Frames that read only the columns that any of them needs, and mostly share their steps."""
    if len(frames) < 2:
        return [frame.optimize(fuse=False) for frame in frames]
    # As arguments of one operation, which never runs, the frames go through the optimiser at once.
    joint = frames[0].map_partitions(max, *frames[1:], meta=(None, float), clear_divisions=True)
    plans = joint.optimize(fuse=False).expr.args
    return [type(frame)(plan) for frame, plan in zip(frames, plans, strict=True)]
