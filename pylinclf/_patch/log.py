"""Who did each call, and why."""

import sys
import threading
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple


class Call(NamedTuple):
    subject: str  # a class
    job: str  # such as "fit"
    reason: str | None = None  # why it is left to scikit-learn, if it is

    def __str__(self) -> str:
        doer = f"scikit-learn, because {self.reason}" if self.reason else "pylinclf"
        return f"{self.subject}.{self.job}: {doer}"


is_verbose = False
counts: Counter[Call] = Counter()  # of the calls that returned
_lock = threading.Lock()


def say(message: object) -> None:
    if is_verbose:
        sys.stderr.write(f"[pylinclf] {message}\n")  # in one piece, since workers share the stream


def count(calls: Mapping[Call, int]) -> None:
    with _lock:
        counts.update(calls)


def take_counts() -> Counter[Call]:
    with _lock:
        taken = counts.copy()
        counts.clear()
    return taken


def conclude() -> None:
    """Say the counts, and start afresh."""
    global is_verbose
    taken = take_counts()
    ours = sum(number for call, number in taken.items() if not call.reason)
    say(f"pylinclf did {ours:,} of {taken.total():,} calls")
    for call in sorted(taken, key=str):
        say(f"{taken[call]:8,}  {call}")
    is_verbose = False
