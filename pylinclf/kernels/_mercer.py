"""Whether a kernel is symmetric and positive semi-definite on some points."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.linalg

from .._data.points import Array
from .._estimator.parameters import CALLABLE, NON_NEGATIVE
from .._runtime.memory import require_memory
from ._base import Kernel
from ._user import Function


@dataclass(frozen=True)
class MercerReport:
    """The result of ``check_mercer``. It is true if the kernel passed.

    Attributes
    ----------
    is_mercer : bool
        Whether the Gram matrix K is symmetric and has no negative eigenvalue.
    is_symmetric : bool
    min_eigenvalue : float
        The least eigenvalue of (K + K') / 2.
    witness : array or None
        If that is negative, a unit vector v with v' K v = ``min_eigenvalue``.
    """

    is_mercer: bool
    is_symmetric: bool
    min_eigenvalue: float
    witness: Array | None = field(compare=False)

    def __bool__(self) -> bool:
        return self.is_mercer


def check_mercer(kernel: Any, X: Any, *, tol: float = 1e-10) -> MercerReport:
    """Test a kernel on the points X. A failure is a proof; a pass holds for these points only.

    Parameters
    ----------
    kernel : Kernel, or a function of two blocks of points
    X : points that the kernel takes
    tol : float
        Faults under this share of the Gram matrix's norm count as rounding.
    """
    CALLABLE.check("kernel", kernel, "check_mercer")
    NON_NEGATIVE.check("tol", tol, "check_mercer")
    rows = X.shape[0] if hasattr(X, "shape") else len(X)
    require_memory(24 * rows**2, f"Checking {rows:,} points", "Check a sample of them.")
    K = (kernel if isinstance(kernel, Kernel) else Function(kernel))(X)
    noise = tol * np.linalg.norm(K)
    is_symmetric = bool(np.abs(K - K.T).max() <= noise)
    (least,), vector = scipy.linalg.eigh((K + K.T) / 2, subset_by_index=(0, 0), overwrite_a=True)
    witness = vector[:, 0] if least < -noise else None
    return MercerReport(is_symmetric and witness is None, is_symmetric, float(least), witness)
