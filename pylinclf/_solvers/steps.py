"""Dense linear algebra cut into short steps, so that a deadline or Ctrl-C can stop it.

BLAS rounds differently on each number of threads. It is therefore held to one thread, and our own
threads share out the steps. Their sizes depend only on the shapes, so any number of threads gives
the same result.
"""

import functools
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from .. import _core
from .._data.points import Array
from .._runtime.blas import blas_libraries
from .._runtime.run import Run

# A step of a product has about this many multiply-adds: a few hundredths of a second.
_STEP_WORK = 2**29
# Reading an entry from memory takes as long as this many multiply-adds.
_READING_COST = 64
# Narrower bands would keep BLAS from its full speed.
_FEWEST_ROWS = 256


def bands(stop: int, size: int, start: int = 0) -> list[slice]:
    """Cut the range from ``start`` to ``stop`` into slices of at most ``size``."""
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]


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

    def execution(self) -> _core.Execution:
        """For a call into the core that is abandoned at the deadline."""
        self.check()
        return _core.Execution(self.threads) if self.run is None else self.run.abandonable

    def each(self, step: Callable[[slice], None], parts: Iterable[slice]) -> None:
        """Threads claim the parts one by one, and the caller works too."""
        waiting = list(parts)[::-1]
        errors: list[BaseException] = []

        def work() -> None:
            while not errors:
                try:
                    part = waiting.pop()
                except IndexError:
                    return
                self.check()
                step(part)

        def assist() -> None:
            try:
                # A BLAS built on OpenMP has a limit for each thread.
                blas_libraries().limit(limits=1)
                work()
            except BaseException as error:
                errors.append(error)

        team = []
        try:
            for _ in range(min(self.threads, len(waiting)) - 1):
                thread = threading.Thread(target=assist)
                thread.start()
                team.append(thread)
            work()
        finally:
            waiting.clear()
            for thread in team:
                thread.join()
        if errors:
            raise errors[0]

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
