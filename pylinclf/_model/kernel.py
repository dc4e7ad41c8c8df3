"""A fitted model whose outputs are sums of kernel values over some training rows."""

from dataclasses import dataclass
from typing import Any

from .. import kernels
from .._data.points import Array
from .classes import Classes

_LIBSVM_NAMES = {
    kernels.Linear: "linear",
    kernels.Polynomial: "poly",
    kernels.RBF: "rbf",
    kernels.Sigmoid: "sigmoid",
}
_NAMES = _LIBSVM_NAMES | {kernels.Laplacian: "laplacian", kernels.ExpChiSquare: "chi2"}
LIBSVM_KERNELS = (*_LIBSVM_NAMES.values(), "precomputed")


@dataclass(kw_only=True)
class KernelModel:
    kernel: Any  # a Kernel, or "precomputed"
    vectors: Any
    support: Array  # their positions among the training rows
    coef: Array  # (outputs, vectors)
    intercepts: Array
    classes: Classes | None = None
    linear_coef: Any = None  # the linear kernel's w, which is free of the sum's cancellation
    means: Array | None = None  # of each vector's kernel values, if the intercepts centre those

    def __post_init__(self) -> None:
        if type(self.kernel) is not kernels.Linear:
            self.linear_coef = None


def kernel_parameters(kernel: Any) -> dict[str, Any]:
    """The kernel as scikit-learn's parameters. "kernel" is None if it has no name there."""
    name = kernel if isinstance(kernel, str) else _NAMES.get(type(kernel))
    if name is None:
        name, kernel = "cosine" if kernel == kernels.Linear().normalized() else None, None
    gamma = getattr(kernel, "gamma", 1)  # "scale" or "auto" until a fit
    return {
        "kernel": name,
        "degree": int(getattr(kernel, "degree", 3)),
        "gamma": gamma if isinstance(gamma, str) else float(gamma),
        "coef0": float(getattr(kernel, "coef0", 0)),
    }
