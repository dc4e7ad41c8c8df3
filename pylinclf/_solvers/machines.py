"""The support vector machines, each as the problem that it gives to ``SvmTraining``."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from .. import _core
from .._data.points import Array
from .._model.pairs import pair_count
from .._model.report import NoMarginError as NoMarginError
from .linear_svm import LinearRoute, PrimalSolution
from .nu_search import nu_hinge, nu_tube
from .svm import SvmTraining


def _is_unbounded(result: "_core._SvmResult") -> bool:
    return any(outcome.stop_reason == "unbounded" for outcome in result[-1])


@dataclass(frozen=True)
class OneVsOne(SvmTraining):
    """For each pair of classes, with beta_i = y_i alpha_i and 0 <= alpha_i <= bound_i:

    C-SVC:   maximise  y'beta - beta' K beta / 2  with  sum(beta) = 0
    nu-SVC:  minimise  beta' K beta / 2  with  sum(beta) = 0  and  sum(alpha) = nu sum(bound)
    """

    nu: float | None = None

    def _train(self, job: _core.SvmJob) -> "_core._SvmResult":
        result = _core.train_svm(job, self.labels, self.classes, self.nu)
        if not _is_unbounded(result):
            return result
        if self.nu is None:
            raise NoMarginError(
                "The hard margin (C=inf) vanishes: with this kernel the classes are not separable, "
                "or only by under 1e-6 of the data's radius. Use a finite C, and scale X if its "
                "magnitude is extreme."
            )
        raise NoMarginError(
            f"There is no margin at nu={self.nu:g}: with this kernel two classes overlap by more "
            "than that share of their rows, or leave under 1e-4 of the data's radius between "
            "them. Raise nu, or use a more flexible kernel. Scale X if its features differ "
            "much in size."
        )

    def _solve_primal(self, route: LinearRoute, bounds: Array, is_open: Array) -> PrimalSolution:
        labels, classes, points = self.labels, self.classes, route.points
        solution, route = (
            PrimalSolution.empty(len(labels), classes),
            route.split(pair_count(classes)),
        )
        members = [np.flatnonzero((labels == label) & (bounds > 0)) for label in range(classes)]
        for pair, (first, second) in enumerate(itertools.combinations(range(classes), 2)):
            if not (is_open[pair] and members[first].size and members[second].size):
                continue
            if pair and route.run.seconds_left == 0:
                break
            rows = np.arange(len(points))
            if classes > 2:
                rows = np.sort(np.concatenate([members[first], members[second]]))
                route = replace(route, points=points.take(rows))
            is_first = labels[rows] == first
            if self.nu is None:
                fit = route.hinge(is_first, bounds[rows], has_intercept=True)
            else:
                fit = nu_hinge(route, is_first, bounds[rows], self.nu, has_intercept=True)
            solution.add(pair, (rows, np.where(is_first, second - 1, first)), fit)
        return solution


@dataclass(frozen=True)
class Regression(SvmTraining):
    """With |beta_i| <= bound_i and sum(beta) = 0:

    epsilon-SVR:  maximise  y'beta - epsilon sum |beta_i| - beta' K beta / 2
    nu-SVR:       maximise  y'beta - beta' K beta / 2  with  sum |beta_i| <= nu sum(bound)

    Infinite bounds ask epsilon-SVR for a hard tube.
    """

    y: Array
    epsilon: float = 0
    nu: float | None = None

    def _train(self, job: _core.SvmJob) -> "_core._SvmResult":
        result = _core.train_svr(job, self.y, self.epsilon, self.nu)
        if _is_unbounded(result):
            raise NoMarginError(
                "There is no hard tube (C=inf): no function of this model keeps every target in "
                "the tube, or only one that is too steep for float64. Use a finite "
                "C, and scale X if its features differ much in size."
            )
        return result

    def _solve_primal(self, route: LinearRoute, bounds: Array, is_open: Array) -> PrimalSolution:
        if self.nu is None:
            return PrimalSolution.of(route.tube(self.y, bounds, self.epsilon))
        return PrimalSolution.of(nu_tube(route, self.y, bounds, self.nu))


@dataclass(frozen=True)
class OneClass(SvmTraining):
    """minimise  beta' K beta / 2  with  0 <= beta_i <= bound_i  and  sum(beta) = nu sum(bound)"""

    nu: float

    def _train(self, job: _core.SvmJob) -> "_core._SvmResult":
        return _core.train_one_class(job, self.nu)

    def _solve_primal(self, route: LinearRoute, bounds: Array, is_open: Array) -> PrimalSolution:
        fit = nu_hinge(route, np.ones(len(bounds), bool), bounds, self.nu, has_intercept=False)
        # Its w is in other units than the machine's, so only the duals go on.
        return replace(PrimalSolution.of(fit), models={})
