"""What a solver of kernel least squares or logistic regression returns."""

from dataclasses import dataclass

from .._data.points import Array
from .._model.report import Report


@dataclass(frozen=True)
class KernelSolution:
    coef: Array  # the dual coefficients: (rows, outputs)
    intercepts: Array
    outcome: Report
    linear_coef: Array | None = None  # (outputs, features), if the kernel is linear


@dataclass(frozen=True)
class KernelStart:
    """The model that a solver starts from. Its intercepts are those for uncentred X."""

    coef: Array
    intercepts: Array
    linear_coef: Array | None = None
