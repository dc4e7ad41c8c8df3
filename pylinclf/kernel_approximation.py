"""Our class that scikit-learn keeps in ``sklearn.kernel_approximation``."""

from . import Nystroem

__all__ = ["Nystroem"]
