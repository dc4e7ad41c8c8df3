"""Looking for NaN and infinity in a large X on all threads, so that scikit-learn need not."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import config_context

from .._data.points import Points, is_plain_table
from .twins import work

_FEWEST_VALUES = 500_000


def with_our_scan(fit: Callable[..., Any]) -> Callable[..., Any]:
    def scanned_fit(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        has_weights = any(each is not None for each in (*args[2:], *kwargs.values()))
        if len(args) < 2 or has_weights or not _are_large_and_finite(*args[:2]):
            return fit(self, *args, **kwargs)
        with config_context(assume_finite=True):
            return fit(self, *args, **kwargs)

    return scanned_fit


def _are_large_and_finite(X: Any, y: Any) -> bool:
    if not (is_plain_table(X) and X.size >= _FEWEST_VALUES and X.flags.aligned):
        return False
    is_y_finite = type(y) is np.ndarray and y.dtype.kind in "biuf" and np.isfinite(y).all()
    return bool(is_y_finite) and math.isfinite(Points(X).matrix.max_magnitude(work()))
