"""A support vector machine as a fit returns it, with a coefficient for every training row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._data.points import Array, Points
from .._data.targets import Targets
from .._data.values import RealTargets
from ..kernels._training import FittedKernel
from .report import Report


def labels_of(targets: Targets | RealTargets) -> Array:
    """A machine that is not a classifier has two classes, the second of them empty."""
    return targets.labels if isinstance(targets, Targets) else np.zeros(len(targets.weights), int)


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

    def support(self) -> tuple[Array, Array, Array]:
        """The support vectors' rows, class by class; each class's count; and their ``coef``."""
        return _core.support_of(self.coef, labels_of(self.targets))


@dataclass(frozen=True)
class KnownSums:
    """Stands in for rows whose sums over the support vectors are known, with LIBSVM's signs."""

    by_pair: Array
