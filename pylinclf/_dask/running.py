"""Computing a graph so that a deadline or Ctrl-C also ends the tasks that have started."""

import math
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import dask

from .._runtime.run import OutOfTimeError, Run
from .graphs import Graph

_POLL_SECONDS = 0.1


def client_of(get: Callable[..., Any]) -> Any:
    """The ``distributed`` client that a scheduler function belongs to. None if it is local."""
    client = getattr(get, "__self__", None)
    return client if hasattr(client, "run") else None


@dataclass
class Leash:
    """Dask cannot stop a running task, so a long one calls ``check`` now and then.

    The fields are for a local scheduler, whose tasks share our clock, and as threads this object.
    """

    deadline: float = math.inf
    is_dropped: bool = False

    def check(self) -> None:
        if self.is_dropped or time.time() >= self.deadline:
            raise OutOfTimeError
        if (distributed := sys.modules.get("distributed")) is None:
            return
        with suppress(ValueError, KeyError):  # this is no worker's task
            worker = distributed.get_worker()
            if worker.state.tasks[worker.get_current_task()].state == "cancelled":
                raise distributed.Reschedule  # no failure, should it be wanted again after all


def compute(get: Callable[..., Any], graph: Graph, keys: list[Any], leash: Leash, run: Run) -> Any:
    """The keys' values, or ``OutOfTimeError``."""
    run.check()
    if (client := client_of(get)) is None:
        leash.deadline = time.time() + run.seconds_left
        try:
            return get(graph, keys)
        finally:
            leash.is_dropped = True
    # A model goes in the graph, however large: scattered data would be lost with its worker.
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        futures = client.get(graph, keys, sync=False)
    try:
        for future in futures:
            while not future.done():
                run.show(0)
                run.check()
                with suppress(TimeoutError):
                    future.exception(_POLL_SECONDS)  # waits, and fetches nothing
            if future.status == "error":
                break
        return client.gather(futures)
    finally:
        for future in futures:
            future.release()
