"""Budgets of memory, and refusing a job that cannot fit."""

import ctypes
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from .cgroups import spare_bytes, system_text

MEGABYTE = 2**20
# Jobs up to this size are not checked: reading the system's limits takes longer than a small fit.
_ALWAYS_AVAILABLE = 32 * MEGABYTE
_BATCH_BYTES = 16 * MEGABYTE


class TooLargeError(MemoryError, ValueError):
    """The arguments ask for more memory than there is."""


def _physical_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _linux_limits() -> Iterator[int]:
    import resource  # Windows has none

    text = system_text(Path("/proc/meminfo")) + system_text(Path("/proc/self/status"))
    size = {name: 1024 * int(kb) for name, kb in re.findall(r"(?m)^(\w+):\s+(\d+) kB", text)}
    yield size.get("MemAvailable", _physical_bytes())  # old kernels and some sandboxes lack it
    for kind, used in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield cap - size.get(used, 0)
    yield from spare_bytes(size.get("RssAnon", 0))


class _MemoryStatus(ctypes.Structure):
    """Windows' MEMORYSTATUSEX. Committed memory is what a process may allocate, used or not."""

    _fields_ = (
        ("size", ctypes.c_uint32),
        ("load", ctypes.c_uint32),
        ("total_physical", ctypes.c_uint64),
        ("free_physical", ctypes.c_uint64),
        ("total_committed", ctypes.c_uint64),
        ("free_to_commit", ctypes.c_uint64),
        ("virtual", ctypes.c_uint64 * 3),
    )


def available_bytes() -> int:
    if sys.platform == "win32":
        status = _MemoryStatus(ctypes.sizeof(_MemoryStatus))
        ctypes.windll.kernel32.GlobalMemoryStatusEx(ctypes.byref(status))
        return int(min(status.free_physical, status.free_to_commit))
    if sys.platform == "linux":
        return max(min(_linux_limits()), 0)
    # macOS compresses and swaps on demand, so its free memory says little.
    return _physical_bytes()


def _describe(size: float) -> str:
    return f"{size / MEGABYTE:,.0f} MB" if size < 2**30 else f"{size / 2**30:,.1f} GB"


def require_memory(size: float, job: str | Callable[[], str], alternative: str) -> None:
    if size > _ALWAYS_AVAILABLE and size > (available := available_bytes()):
        needed = _describe(size) if size < 1e30 else "over 1e20 GB"
        raise TooLargeError(
            f"{job() if callable(job) else job} needs {needed} of memory, and "
            f"{_describe(available)} is available. {alternative}"
        )


def refuse_after_failure(error: MemoryError, job: str, alternative: str) -> NoReturn:
    """Raise our refusal in place of a failed allocation, which says nothing of what to do."""
    if isinstance(error, TooLargeError):
        raise error
    traceback.clear_frames(error.__traceback__)  # their arrays would live as long as the error
    raise TooLargeError(
        f"{job} needs more memory than the {_describe(available_bytes())} that is available. "
        f"{alternative}"
    ) from error


def cache_budget(cache_size: float, rows: int) -> int:
    """``cache_size`` in bytes, capped at what a problem of ``rows`` rows can use.

    It ignores free memory, so an algorithm chosen by it is the same in every run.
    """
    return int(min(float(cache_size) * MEGABYTE, 16 * (rows + 16) ** 2))


def cache_bytes(cache_size: float, rows: int) -> int:
    """``cache_budget``, capped at half the free memory. Only for caches that change no result."""
    wanted = cache_budget(cache_size, rows)
    return wanted if wanted <= _ALWAYS_AVAILABLE else min(wanted, available_bytes() // 2)


def batch_rows(values_per_row: int) -> int:
    return max(_BATCH_BYTES // (8 * max(values_per_row, 1)), 1)


def batches(rows: int, values_per_row: int) -> Iterator[slice]:
    """Ranges of rows whose float64 temporaries stay small."""
    step = batch_rows(values_per_row)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
