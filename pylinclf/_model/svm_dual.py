"""A support vector machine as a fit returns it, with a coefficient for every training row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._data.points import Array, Points
from .._data.targets import Targets
from .._data.values import RealTargets
from ..kernels._training import FittedKernel
from .report import Report


@dataclass(slots=True)
class SvmDual:
    """In LIBSVM's layout and signs. A machine that is not a classifier has one pair."""

    kernel: FittedKernel
    points: Points
    targets: Targets | RealTargets
    coef: Array  # (rows, classes - 1)
    intercepts: Array  # NaN if max_time has left a pair at a warm start
    squared_norms: Array  # of w; likewise
    reports: Sequence[Report]
    linear_coef: Any = None  # the linear kernel's w, if it is worth keeping
    has_dual: bool = True  # not with an indefinite kernel
    sigmoids: tuple[Array, Array] | None = None  # Platt's A and B
    sigmoids_reason: str = "converged"  # how the folds for those ended

    @property
    def is_cut(self) -> bool:
        return any(report.stop_reason == "max_time" for report in self.reports)


@dataclass(frozen=True)
class KnownSums:
    """Stands in for rows whose sums over the support vectors are known, with LIBSVM's signs."""

    by_pair: Array
