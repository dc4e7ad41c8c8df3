"""Pictures of a classifier, its scores, its fit and its search.

Each function draws on ``ax``, or on a new figure, and returns the axes. matplotlib is imported on
first use.
"""

from .._api.saving import publish as _publish
from ._boundary import decision_boundary
from ._convergence import convergence
from ._curves import precision_recall, roc
from ._path import coefficient_path
from ._search import search_surface

__all__ = [
    "coefficient_path",
    "convergence",
    "decision_boundary",
    "precision_recall",
    "roc",
    "search_surface",
]

_publish(globals())
