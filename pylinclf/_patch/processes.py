"""Putting the patch in place, in this process and in joblib's workers.

joblib reuses its processes, which may be older than the patch, and may outlive it. So each task
carries the patch with it, takes it off when it is done, and brings its counts home.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from typing import Any

from joblib.parallel import LokyBackend, MultiprocessingBackend, ThreadingBackend

from .._runtime.threads import thread_count
from . import log
from .scan import with_our_scan
from .substitute import locate
from .table import SCANNED, SUBSTITUTES
from .twins import thread_share, threads

Function = Callable[..., Any]
# On another machine, as with Dask's backend, pylinclf may not be installed.
_LOCAL_BACKENDS = (LokyBackend, MultiprocessingBackend, ThreadingBackend)

_lock = threading.RLock()
_replaced: list[tuple[Any, str, Function, Function]] = []  # owner, name, theirs and ours
_is_for_a_task = False


def install(*, is_for_a_task: bool = False) -> None:
    global _is_for_a_task
    with _lock:
        if _replaced:
            _is_for_a_task &= is_for_a_task
            return
        wrappers: dict[str, Callable[[Function], Function]] = {
            **{each.place: each.around for each in SUBSTITUTES},
            **dict.fromkeys(SCANNED, with_our_scan),
            "joblib:Parallel.__call__": _around_parallel,
        }
        for (owner, name), around in zip([*map(locate, wrappers)], wrappers.values(), strict=True):
            theirs = vars(owner)[name]
            setattr(owner, name, ours := _while_installed(around(theirs), theirs))
            _replaced.append((owner, name, theirs, ours))
        _is_for_a_task = is_for_a_task


def uninstall() -> None:
    with _lock:
        while _replaced:
            owner, name, theirs, ours = _replaced.pop()
            if vars(owner)[name] is ours:  # or else someone has wrapped ours, which now is idle
                setattr(owner, name, theirs)


def _while_installed(ours: Function, theirs: Function) -> Function:
    """With their name, signature and docstring, which pickle and metadata routing read."""

    @functools.wraps(theirs)
    def replacement(*args: Any, **kwargs: Any) -> Any:
        return (ours if _replaced else theirs)(*args, **kwargs)

    return replacement


def _around_parallel(theirs: Function) -> Function:
    def call(parallel: Any, iterable: Iterable[Any]) -> Any:
        backend = parallel._backend
        if parallel.n_jobs == 1 or not isinstance(backend, _LOCAL_BACKENDS):
            return theirs(parallel, iterable)
        workers = thread_count(parallel.n_jobs)
        orders = _Orders(os.getpid(), max(threads() // workers, 1), log.is_verbose)
        tasks = ((_Task(orders, function), args, kwargs) for function, args, kwargs in iterable)
        return theirs(parallel, _Counted(tasks, iterable) if isinstance(iterable, Sized) else tasks)

    return call


@dataclass
class _Counted:
    """Lazy tasks with the length of their source, which may be a progress bar."""

    tasks: Iterator[Any]
    source: Sized

    def __iter__(self) -> Iterator[Any]:
        return self.tasks

    def __len__(self) -> int:
        return len(self.source)


@dataclass
class _Orders:
    home: int  # the process that sends the tasks
    threads: int
    is_verbose: bool

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The task's function is unpickled next, and may be one of those that are replaced."""
        vars(self).update(state)
        install(is_for_a_task=True)


@dataclass
class _Task:
    orders: _Orders
    function: Function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        token = thread_share.set(self.orders.threads)
        try:
            is_home = os.getpid() == self.orders.home
            return self.function(*args, **kwargs) if is_home else self._away(args, kwargs)
        finally:
            thread_share.reset(token)

    def _away(self, args: Any, kwargs: Any) -> "_Outcome":
        install(is_for_a_task=True)
        log.take_counts()  # a forked process starts with its parent's
        was_verbose, log.is_verbose = log.is_verbose, self.orders.is_verbose
        try:
            return _Outcome(self.function(*args, **kwargs), log.take_counts())
        finally:
            log.is_verbose = was_verbose
            if _is_for_a_task:
                uninstall()


@dataclass
class _Outcome:
    """It is unpickled as the bare result."""

    result: Any
    counts: dict[log.Call, int]

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self.result, self.counts)


def _arrive(result: Any, counts: dict[log.Call, int]) -> Any:
    log.count(counts)
    return result
