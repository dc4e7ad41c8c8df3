"""Classification metrics with scikit-learn's names, arguments and results.

Three rules hold throughout. Labels other than booleans, 0 and 1, or -1 and 1 need a ``pos_label``,
except for ROC AUC. A curve or an area that is undefined is NaN, with a warning. Weights are
finite, not negative and not all zero.
"""

from .._api.saving import publish as _publish
from ._areas import average_precision_score, roc_auc_score
from ._counts import accuracy_score, confusion_matrix
from ._curves import precision_recall_curve, roc_curve
from ._interval import roc_auc_interval
from ._ratios import f1_score, precision_score, recall_score
from ._threshold import best_threshold

__all__ = [
    "accuracy_score",
    "average_precision_score",
    "best_threshold",
    "confusion_matrix",
    "f1_score",
    "precision_recall_curve",
    "precision_score",
    "recall_score",
    "roc_auc_interval",
    "roc_auc_score",
    "roc_curve",
]

_publish(globals())
