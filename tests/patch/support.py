import contextlib

import pylinclf as pl
from pylinclf._patch import log


@contextlib.contextmanager
def patched():
    """Gives the counts of the calls, which are whole once the block has ended."""
    calls = {}
    pl.patch_sklearn()
    try:
        yield calls
    finally:
        calls.update(log.counts)
        pl.unpatch_sklearn()


def reasons(calls, job="fit"):
    """Why calls were left to scikit-learn. None stands for those that were ours."""
    return {call.reason for call in calls if call.job == job}
