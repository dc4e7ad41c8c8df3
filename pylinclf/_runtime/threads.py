"""How many threads a call may use."""

import functools
import os

import joblib
import threadpoolctl

from .cgroups import core_quotas

_MOST_THREADS = 1024
_limit: int | None = None  # set by threadpool_limits


@functools.cache
def _cores_within_quota(_affinity: int) -> int:
    """Reading the quotas is slow, so it is done once for each size of affinity mask."""
    return min([int(joblib.cpu_count()), *core_quotas()])


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return _cores_within_quota(len(affinity(0)) if affinity else 0)


def _default_count() -> int:
    requested = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(requested) or _cores(), _cores()) if requested.isdecimal() else _cores()


def thread_count(n_jobs: int | None) -> int:
    """Resolve ``n_jobs``: None obeys the process's limits, -1 is every core, -2 all but one."""
    if n_jobs is None:
        n_jobs = _limit or _default_count()
    return int(min(n_jobs, _MOST_THREADS) if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1))


class _Controller(threadpoolctl.LibController):
    user_api = internal_api = "pylinclf"
    filename_prefixes = ("_core",)
    check_symbols = ("pylinclf_core_marker",)

    def get_num_threads(self) -> int:
        return thread_count(None)

    def set_num_threads(self, num_threads: int) -> None:
        global _limit
        # Leaving a block sets the former count, which must not stay behind as a limit.
        _limit = None if num_threads == _default_count() else max(num_threads, 1)

    def get_version(self) -> None:
        return None


threadpoolctl.register(_Controller)
