"""Our class that scikit-learn keeps in ``sklearn.decomposition``."""

from . import KernelPCA

__all__ = ["KernelPCA"]
