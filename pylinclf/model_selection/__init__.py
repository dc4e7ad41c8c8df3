"""Many fits in one call: cross-validation, permutation tests and scans of column sets.

The functions take any estimator, as scikit-learn's do. Our linear models and SVMs, alone or after a
``StandardScaler``, run in C++ from the first fit to the last.
"""

from .._api.saving import publish as _publish
from ._functions import (
    column_set_scores,
    cross_val_predict,
    cross_val_score,
    permutation_test_score,
)

__all__ = ["column_set_scores", "cross_val_predict", "cross_val_score", "permutation_test_score"]

_publish(globals())
