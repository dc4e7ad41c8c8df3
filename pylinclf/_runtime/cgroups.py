"""The limits of Linux's control groups, which containers, Slurm and systemd set.

A process is bound by its own group and by each ancestor. Version 2 has one tree of groups, and
version 1 has one for each controller.
"""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_MOUNT = Path("/sys/fs/cgroup")


def system_text(path: Path) -> str:
    """A file of /proc or /sys, where names may be any bytes. It is empty if the system hides it."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def _words(path: Path) -> list[str]:
    """A group has a controller's files only if that controller is enabled for it."""
    return system_text(path).split()


def _folders(controller: str) -> Iterator[Path]:
    """Those of this process's group and of its ancestors."""
    for controllers, group in re.findall(r"(?m)^\d+:(.*?):(.*)", system_text(_MEMBERSHIP)):
        if controllers and controller not in controllers.split(","):
            continue
        root, names = _MOUNT / controller if controllers else _MOUNT, Path(group).parts[1:]
        # A container may see the host's name for its group, but have only a subtree mounted.
        while names and (".." in names or not os.path.isdir(root.joinpath(*names))):
            names = names[1:]
        yield from (root.joinpath(*names[:depth]) for depth in range(len(names) + 1))


def spare_bytes(own_bytes: int) -> Iterator[int]:
    """What each memory limit leaves. Cached files are not counted, since they can be dropped."""
    for folder in _folders("memory"):
        limit = _words(folder / "memory.max") or _words(folder / "memory.limit_in_bytes")
        if limit and limit[0].isdecimal():
            words = _words(folder / "memory.stat")
            stat = dict(zip(words[::2], words[1::2], strict=False))
            names = ("anon", "shmem") if "anon" in stat else ("total_rss", "total_shmem")
            yield int(limit[0]) - max(sum(int(stat.get(name, 0)) for name in names), own_bytes)


def core_quotas() -> Iterator[int]:
    """Each CPU limit, rounded up to whole cores."""
    for folder in _folders("cpu"):
        words = _words(folder / "cpu.max") or (
            _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        )
        if len(words) == 2 and words[0].isdecimal():  # no limit is "max" or -1
            yield math.ceil(int(words[0]) / int(words[1]))
