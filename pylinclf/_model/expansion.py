"""The fitted models of the kernel methods other than the SVMs."""

from collections.abc import Sequence
from dataclasses import dataclass

from .._data.points import Array
from .report import Report


@dataclass(slots=True)
class Expansion:
    """The scores f(x) = sum_i coef_i k(x_i, x) + b, over the training rows x_i."""

    coef: Array  # the dual coefficients: (rows, outputs)
    intercepts: Array
    reports: Sequence[Report] = ()  # of its subproblems. A start has none.
    linear_coef: Array | None = None  # sum_i coef_i x_i, if the kernel is linear and it is known
    has_dual: bool = True  # False if the kernel has proved indefinite
    mistakes: Array | None = None  # a perceptron's counts: (outputs, rows)


@dataclass(slots=True)
class Components:
    """Eigenpairs of the centred Gram matrix."""

    values: Array  # falling. Those beyond the vectors are estimates, which show indefiniteness.
    vectors: Array  # in columns
    means: Array  # of the Gram matrix's columns
    report: Report
