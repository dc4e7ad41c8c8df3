"""Our class that scikit-learn keeps in ``sklearn.kernel_ridge``."""

from . import KernelRidge

__all__ = ["KernelRidge"]
