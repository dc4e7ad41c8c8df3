"""How an SVM's problems are solved. The rules depend on the problem alone, and not on the clock,
the threads, free memory or ``cache_size``.
"""

import numpy as np

from .._data.points import Array, Points
from .._runtime.memory import MEGABYTE
from ..kernels._training import TrainingGram

# SMO's time grows with the square of a pair's rows. A linear solver's grows with the rows, but for
# dense ones with the square of the features, and it has a higher fixed cost.
_ROWS_FOR_SMO, _ROWS_PER_FEATURE = 2000, 16
# SMO takes a few steps for each row, unless C times the squared length of the rows is large. Long
# rows get more, since a step's cost does not grow with them and a linear solver's pass does.
_TRIAL_STEPS_PER_ROW, _TRIAL_STEPS_PER_ENTRY = 30, 0.25
# A whole kernel matrix may take the memory that an SVC has beyond its cache.
_STORED_BYTES = 100 * MEGABYTE
# Above this many multiply-adds, reading a kernel value beats computing it for each class pair.
_COST_WORTH_STORING = 200
_SMALL_CLASS = 50


def smo_trial_steps(points: Points, labels: Array, classes: int, bounds: Array) -> int:
    """With the linear kernel: the steps that SMO gets before a linear solver takes a pair over."""
    rows = int(np.sort(np.bincount(labels, bounds > 0, classes))[-2:].sum())
    most_rows = max(_ROWS_FOR_SMO, 0 if points.is_sparse else _ROWS_PER_FEATURE * points.features)
    per_row = max(_TRIAL_STEPS_PER_ROW, _TRIAL_STEPS_PER_ENTRY * points.data.size / len(points))
    return int(per_row * rows) if rows <= most_rows else 0


def prefers_stored_matrix(gram: TrainingGram, classes: int) -> bool:
    """Whether to compute the whole kernel matrix first.

    That replaces hundreds of small calls to a Python kernel by a few large ones. It also spares
    small classes from being packed again for each of their pairs.
    """
    rows = len(gram.points)
    is_costly = gram.expression.cost >= _COST_WORTH_STORING
    if isinstance(gram.kernel, str) or not is_costly or 8 * rows**2 > _STORED_BYTES:
        return False
    if gram.kernel._calls_python() and gram.kernel._is_user_defined():
        return True
    return classes > 2 and rows <= _SMALL_CLASS * classes
