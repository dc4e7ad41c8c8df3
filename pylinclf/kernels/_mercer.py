"""Whether a kernel is symmetric and positive semi-definite on some points."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.linalg

from .._api.parameters import CALLABLE, NON_NEGATIVE
from .._data.points import Array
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
        Whether K equals its transpose, up to rounding.
    min_eigenvalue : float
        The least eigenvalue of (K + K') / 2.
    witness : array or None
        If that is negative beyond rounding, a unit vector v with v' K v = ``min_eigenvalue``.

    Examples
    --------
    >>> from pylinclf.kernels import check_mercer
    >>> report = check_mercer(lambda X, Z: abs(X - Z.T), [[0.0], [1.0]])
    >>> bool(report), report.is_symmetric, round(report.min_eigenvalue, 2)
    (False, True, -1.0)
    """

    is_mercer: bool
    is_symmetric: bool
    min_eigenvalue: float
    witness: Array | None = field(compare=False)

    def __bool__(self) -> bool:
        return self.is_mercer


def check_mercer(kernel: Any, X: Any, *, tol: float = 1e-10) -> MercerReport:
    """Test whether a kernel is symmetric and positive semi-definite on some points.

    A failure proves that it is no Mercer kernel. A pass holds for these points only.

    Parameters
    ----------
    kernel : Kernel or callable
        The kernel, or a function ``f(X, Z)`` that returns the matrix of two blocks of points.
    X : array-like, DataFrame, sparse matrix or sequence
        The points, in a form that the kernel takes. Their whole Gram matrix is formed.
    tol : float, default=1e-10
        Faults under this share of the Gram matrix's Frobenius norm count as rounding.

    Returns
    -------
    MercerReport
        It is true if the kernel passed.

    Examples
    --------
    >>> from pylinclf.kernels import RBF, Sigmoid, check_mercer
    >>> X = [[1], [2], [3]]
    >>> bool(check_mercer(RBF(), X)), bool(check_mercer(Sigmoid(), X))
    (True, False)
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
