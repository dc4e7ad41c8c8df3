"""The distinct values of an array."""

from typing import Any

import numpy as np


def distinct(values: Any) -> Any:
    """``np.unique``, by sorting.

    Asked for the values alone, numpy uses a hash table. That is slower, and it aborts the process
    if the interpreter exits while a daemon thread is in it.
    """
    return np.unique(values, return_counts=True)[0]
