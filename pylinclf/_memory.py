"""Refusing a job that cannot fit, before it starts."""

import os
import re
import resource
from collections.abc import Iterator
from pathlib import Path

MEGABYTE = 2**20
# Asking the system takes longer than a small fit.
_ALWAYS_AVAILABLE = 32 * MEGABYTE
_BATCH_BYTES = 16 * MEGABYTE
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class TooLargeError(MemoryError, ValueError):
    """The arguments ask for more memory than there is."""


def _linux_limits() -> Iterator[int]:
    text = Path("/proc/meminfo").read_text() + Path("/proc/self/status").read_text()
    size = {name: 1024 * int(kb) for name, kb in re.findall(r"(\w+):\s+(\d+) kB", text)}
    yield size["MemAvailable"]
    for kind, used in ((resource.RLIMIT_AS, "VmSize"), (resource.RLIMIT_DATA, "VmData")):
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            yield cap - size[used]
    for path in map(Path, _CONTAINER_LIMITS):
        if path.exists() and (limit := path.read_text().strip()).isdecimal():
            yield int(limit) - size.get("RssAnon", 0)


def available_bytes() -> int:
    if Path("/proc/meminfo").exists():
        return max(min(_linux_limits()), 0)
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def _describe(size: float) -> str:
    return f"{size / MEGABYTE:,.0f} MB" if size < 2**30 else f"{size / 2**30:,.1f} GB"


def require_memory(size: float, job: str, alternative: str) -> None:
    if size > _ALWAYS_AVAILABLE and size > (available := available_bytes()):
        needed = _describe(size) if size < 1e30 else "over 1e20 GB"
        raise TooLargeError(
            f"{job} needs {needed} of memory, and {_describe(available)} is available. "
            f"{alternative}"
        )


def cache_bytes(cache_size: float, rows: int) -> int:
    """The part of ``cache_size`` that ``rows`` can use and the machine can spare."""
    wanted = int(min(float(cache_size) * MEGABYTE, 16 * (rows + 16) ** 2))
    return wanted if wanted <= _ALWAYS_AVAILABLE else min(wanted, available_bytes() // 2)


def batches(rows: int, values_per_row: int) -> Iterator[slice]:
    """Ranges of rows whose float64 temporaries stay small."""
    step = max(_BATCH_BYTES // (8 * max(values_per_row, 1)), 1)
    return (slice(start, min(start + step, rows)) for start in range(0, rows, step))
