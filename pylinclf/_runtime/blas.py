"""Holding BLAS to one thread. Its other threads change the rounding, and spin after each call."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import threadpoolctl


@functools.cache
def _libraries() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


_lock = threading.Lock()
_limits: list[Any] = []  # one for each fit under way. The first knows the counts to restore.


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is process-wide, so the last fit to end lifts it."""
    with _lock:
        _limits.append(_libraries().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


def as_on_the_fits_thread() -> Any:
    """A context for a thread that helps a fit, since some BLAS have a limit for each thread.

    It leaves process-wide limits alone, so it may outlast the fit.
    """
    unheld = [each["filepath"] for each in _libraries().info() if each["num_threads"] != 1]
    return _libraries().select(filepath=unheld if _limits else []).limit(limits=1)
