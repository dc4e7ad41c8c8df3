"""Dense linear algebra on our own threads, so that a deadline or Ctrl-C can stop it.

BLAS rounds differently on each number of threads. It is therefore held to one thread, and our own
threads share out the steps. Their sizes depend only on the shapes, so any number of threads gives
the same result.

Most steps are short, and the fit stops between two. One that cannot be cut short, such as a call to
LAPACK, runs while the caller waits. If the caller gives up, it ends unseen in the background.
"""

import atexit
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from .. import _core
from .._data.points import Array
from .._runtime.blas import as_on_the_fits_thread
from .._runtime.run import Run

T = TypeVar("T")

# A short step has about this many multiply-adds: a few hundredths of a second.
_STEP_WORK = 2**29
# Reading an entry from memory takes as long as this many multiply-adds.
_READING_COST = 64
# Narrower bands would keep BLAS from its full speed.
_FEWEST_ROWS = 256
_POLL_SECONDS = 0.02


def bands(stop: int, size: int, start: int = 0) -> list[slice]:
    """Cut the range from ``start`` to ``stop`` into slices of at most ``size``."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


def _wait_for_abandoned_steps() -> None:
    helpers = [each for each in threading.enumerate() if each.name == __name__ and each.is_alive()]
    if threading.current_thread() not in helpers:
        for thread in helpers:
            thread.join()


# A fork stops OpenBLAS's threads, and a step that was using them would never end.
if sys.platform != "win32":
    os.register_at_fork(before=_wait_for_abandoned_steps)


@atexit.register
def _wait_at_exit() -> None:
    """An exit frees BLAS's buffers under them, unless Python is about to die of Ctrl-C."""
    if hasattr(sys, "ps1") or not isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        _wait_for_abandoned_steps()


@dataclass(frozen=True)
class Steps:
    """Runs steps on threads, and checks the deadline of ``run``, if any, between them.

    Use it inside ``one_blas_thread``.
    """

    threads: int
    run: Run | None = None

    @classmethod
    def of(cls, run: Run) -> "Steps":
        return cls(run.untimed.threads, run)

    @property
    def untimed(self) -> "Steps":
        return Steps(self.threads)

    def check(self) -> None:
        if self.run is not None:
            self.run.check()

    @property
    def work(self) -> _core.Execution:
        """For calls into the core. Unless they are brief, they are abandoned at the deadline."""
        return _core.Execution(self.threads) if self.run is None else self.run.abandonable

    def execution(self) -> _core.Execution:
        """The same, for a call that must not even start after the deadline."""
        self.check()
        return self.work

    def each(
        self, step: Callable[[slice], object], parts: Iterable[slice], cost: float = 0
    ) -> None:
        """Threads claim the parts one by one. ``cost`` is the multiply-adds of one, if many.

        The caller works too, unless steps are long. Those must release the GIL, and write only to
        arrays that are dropped if this call raises.
        """
        waiting, are_long = list(parts)[::-1], cost > _STEP_WORK
        errors: list[BaseException] = []

        def work() -> None:
            while not errors:
                try:
                    part = waiting.pop()
                except IndexError:
                    return
                self.check()
                step(part)

        def assist(done: threading.Event) -> None:
            try:
                with as_on_the_fits_thread():
                    work()
            except BaseException as error:
                errors.append(error)
            done.set()

        team = []
        try:
            for _ in range(min(self.threads, len(waiting)) - (not are_long)):
                done = threading.Event()
                threading.Thread(target=assist, name=__name__, args=[done], daemon=True).start()
                team.append(done)
            if not are_long:
                work()
            for done in team:
                while not (done.wait(_POLL_SECONDS) or errors):
                    self.check()
        finally:
            waiting.clear()
            for done in [] if are_long else team:
                done.wait()
        if errors:
            raise errors[0]

    def whole(self, step: Callable[[], T], cost: float) -> T:
        """The result of one step, of about ``cost`` multiply-adds. A short one always runs."""
        if cost <= _STEP_WORK:
            return step()
        results: list[T] = []
        self.each(lambda _: results.append(step()), [slice(None)], cost)
        return results[0]

    def by_columns(self, step: Callable[[slice], object], sides: Array) -> None:
        """Steps that each apply a square matrix to some columns of ``sides``."""
        size, count = sides.shape
        cost = size**2 * min(max(count, _READING_COST), _FEWEST_ROWS)
        if count <= _FEWEST_ROWS:
            self.whole(functools.partial(step, slice(count)), cost)
        else:
            self.each(step, bands(count, _FEWEST_ROWS), cost)

    def product(self, left: Array, right: Array) -> Array:
        """left @ right"""
        depth, width = right.shape
        total = np.zeros((len(left), width))
        entries = _STEP_WORK // max(width, _READING_COST)  # of ``left``, in one step
        height = max(entries // max(depth, 1), _FEWEST_ROWS)

        def add(inner: slice, rows: slice) -> None:
            total[rows] += left[rows, inner] @ right[inner]

        for inner in bands(depth, max(entries // min(height, max(len(left), 1)), _FEWEST_ROWS)):
            self.each(functools.partial(add, inner), bands(len(left), height))
        return total

    def column_products(self, table: Array) -> Array:
        """The lower triangle of table' table."""
        size = table.shape[1]
        total = np.zeros((size, size))

        def add(rows: slice, cols: slice) -> None:
            total[cols, : cols.stop] += table[rows, cols].T @ table[rows, : cols.stop]

        for rows in bands(len(table), max(_STEP_WORK // (_FEWEST_ROWS * size), 1)):
            self.each(functools.partial(add, rows), bands(size, _FEWEST_ROWS)[::-1])
        return total
