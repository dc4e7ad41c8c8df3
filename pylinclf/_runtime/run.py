"""One fit's threads, deadline and progress bar, shared by all its calls into the core."""

import copy
import math
import time
from collections.abc import Callable
from typing import Any, Self

from .. import _core
from .threads import thread_count


class OutOfTimeError(Exception):
    """The deadline has passed. The solver catches this, and returns the best model that it has."""


def execution(n_jobs: int | None = None) -> _core.Execution:
    """For work that has no deadline and shows no progress."""
    return _core.Execution(thread_count(n_jobs))


def progress_bar(title: str, total: float) -> Any:
    from tqdm.auto import tqdm

    return tqdm(desc=title, total=total, bar_format="{l_bar}{bar}| {elapsed}")


class Run:
    """A context that hands out an ``Execution`` for each stage of a fit.

    An ``Execution`` tells a call into the core its threads, its time limit and where to report
    progress. ``untimed`` is one with no limit, for work that must finish.

    ``heartbeat`` is called now and then during the work, and may cancel it by raising.
    """

    def __init__(self, estimator: Any, heartbeat: Callable[[], None] | None = None) -> None:
        threads = thread_count(estimator.n_jobs)
        self.untimed = _core.Execution(threads, math.inf, heartbeat and (lambda _: heartbeat()))
        max_time = math.inf if estimator.max_time is None else float(estimator.max_time)
        # On Windows before Python 3.13, time.monotonic ticks only every 16 ms.
        self._deadline = time.perf_counter() + max_time
        self._heartbeat = heartbeat
        self._bar = progress_bar(type(estimator).__name__, 1) if estimator.verbose else None
        self._assigned = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type | None, *_: object) -> None:
        if self._bar is not None:
            if error_type is None:
                self.show(1)
            self._bar.close()

    @property
    def seconds_left(self) -> float:
        return max(float(self._deadline - time.perf_counter()), 0)

    def show(self, progress: float) -> None:
        if self._heartbeat is not None:
            self._heartbeat()
        if self._bar is not None:
            self._bar.update(max(min(progress, 1) - self._bar.n, 0))

    def without_progress(self) -> Self:
        """The same threads and deadline, for a step whose share of the fit is unknown."""
        quiet = copy.copy(self)
        quiet._bar, quiet._heartbeat = None, lambda: self.show(0)
        return quiet

    def check(self) -> None:
        if self.seconds_left == 0:
            raise OutOfTimeError

    @property
    def abandonable(self) -> _core.Execution:
        """For work with no partial result. Unless it is brief, it raises ``OutOfTimeError``."""
        if self._deadline == math.inf:
            return self.untimed

        def poll(_: float) -> None:
            self.show(0)
            self.check()

        return _core.Execution(self.untimed.threads, math.inf, poll)

    def stage(self, share: float = 1) -> _core.Execution:
        """An ``Execution`` with the time that is left, for the next ``share`` of the fit."""
        start = self._assigned
        self._assigned += share
        if self._bar is None and self._heartbeat is None:
            if self._deadline == math.inf:
                return self.untimed
            return _core.Execution(self.untimed.threads, self.seconds_left)
        return _core.Execution(
            self.untimed.threads, self.seconds_left, lambda done: self.show(start + share * done)
        )
