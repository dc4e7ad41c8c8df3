"""Holding BLAS to one thread. Its other threads change the rounding, and spin after each call."""

import contextlib
import functools
import threading
from collections.abc import Iterator
from typing import Any

import threadpoolctl


@functools.cache
def blas_libraries() -> Any:
    return threadpoolctl.ThreadpoolController().select(user_api="blas")


_lock = threading.Lock()
_limits: list[Any] = []  # one for each fit under way. The first knows the counts to restore.


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is process-wide, so the last fit to end lifts it."""
    blas = blas_libraries()
    with _lock:
        _limits.append(blas.limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()
