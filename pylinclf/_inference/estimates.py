"""From a fitted linear problem to errors, once the coefficients are shown to be its optimum."""

import math
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._data.points import Array
from .._runtime.memory import require_memory
from .._solvers.linear import LinearProblem
from . import reasons
from .design import Design
from .errors import Sample, standard_errors
from .likelihood import Chances, Information

# How far the coefficients may be from the optimum, in standard errors: what a default tol leaves,
# which is a share of the loss of a constant model, but within these two limits.
_NEAR, _FAR, _SHARE_OF_LOSS = 1e-3, 0.05, 1e-8
_EPSILON = float(np.finfo(float).eps)
_ROUNDINGS_IN_A_PERFECT_FIT = 32
_MOST_NAMES = 10


class Estimates(NamedTuple):
    """Each has a row for each score, and a column for the intercept, if any, and each feature."""

    coef: Array
    std_error: Array
    reason: Array
    freedom: Array  # of the t distribution. Infinity is the normal one.


class Fit:
    """A model, with the rows that it is said to be fitted to.

    Coefficients are in columns here, one for each score, below the intercept if there is one.
    """

    def __init__(
        self, problem: LinearProblem, sample: Sample, names: Array, ending: str, objection: str
    ) -> None:
        """``ending`` is the fit's stop reason, and ``objection`` a reason against all errors."""
        self.problem, self.sample, self.names = problem, sample, names
        self.ending, self.objection = ending, objection
        self.rows = np.flatnonzero(problem.targets.weights)
        features, first = problem.rows.features, int(problem.has_intercept)
        factors, lower, upper = problem.features or np.tile([[1], [-np.inf], [np.inf]], features)
        self.lower = np.append([-np.inf] * first, lower)[:, None]
        self.upper = np.append([np.inf] * first, upper)[:, None]
        self.is_fixed = (self.lower == self.upper)[:, 0]
        self.has_factor = np.append(np.zeros(first, bool), factors > 0) & ~self.is_fixed
        self._parts: dict[bool, _Part] = {}

    def of_target(self, coef: Array, y: Array, is_penalised: bool) -> Estimates:
        """Least squares, for one target."""
        part, sample, weights = self._part(is_penalised), self.sample, self.sample.weights
        side = self._sides(coef)[:, 0]
        if blank := self._objected(part, coef, side, is_penalised):
            return blank
        y, side = y[self.rows, None], side[part.is_used]
        information, residuals = part.information_of_squares(side == 0), y - part.scores(coef)
        step, excess = information.newton_step(weights[:, None] * residuals)
        residuals -= information.columns @ step

        def sum_of_squares(values: Any) -> float:
            return float(weights @ np.square(values).ravel())

        rounding = sum_of_squares(_EPSILON * (np.abs(y) + part.magnitudes(coef)))
        noise = _ROUNDINGS_IN_A_PERFECT_FIT**2 * rounding
        total = sum_of_squares(y - np.average(y, 0, weights) * self.problem.has_intercept)
        freedom, left = sample.size - len(step), sum_of_squares(residuals)
        slack = _SHARE_OF_LOSS * total + noise
        if freedom > 0 and left > noise:
            slack = _allowance(slack * freedom / left) * left / freedom
        self._require_optimum(excess + part.pull(side, residuals, weights), slack)
        if freedom <= 0 or left <= noise:
            why = reasons.NO_FREEDOM if freedom <= 0 else reasons.PERFECT_FIT
            return self._estimates(part, coef, self._sides(coef)[:, 0], np.nan, why)
        errors, why = part.errors(information, residuals, left / freedom)
        freedom = freedom if sample.clusters is None else sample.independent_parts - 1
        return self._estimates(part, coef, self._sides(coef)[:, 0], errors, why, freedom)

    def of_classes(self, coef: Array, labels: Array, is_penalised: bool) -> Estimates:
        """Logistic regression. A softmax gives each class's coefficients, and gets contrasts."""
        part, weights, sides = self._part(is_penalised), self.sample.weights, self._sides(coef)
        side, objection = sides[:, 0], ""
        if coef.shape[1] > 1:
            # A shift of all classes frees a feature from one bound, but not from two.
            coef, side = coef[:, 1:] - coef[:, :1], np.zeros_like(side)
            is_restrained = (sides < 0).any(axis=1) & (sides > 0).any(axis=1)
            objection = reasons.BETWEEN_BOUNDS * bool(is_restrained.any())
        if blank := self._objected(part, coef, side, is_penalised, objection):
            return blank
        chances, design = Chances(part.scores(coef), labels[self.rows]), part.design
        information = Information.of_classes(design, side[part.is_used] == 0, weights, chances)
        step, excess = information.newton_step(weights[:, None] * chances.residuals)
        moves = information.columns @ step
        changes = chances.log_changes(moves)
        # Chances times (1 + changes) solve the score equations exactly. If they stay positive,
        # no direction separates the classes (Albert and Anderson, 1984), and an optimum exists.
        has_optimum = bool(np.all(np.abs(changes[chances.all > 0]) < 0.5))
        flat = information.flat_direction(weights * design.balance, chances.outputs)
        slack = _allowance(_SHARE_OF_LOSS * self.sample.size)
        if not has_optimum and chances.is_separated_by(moves):
            self._refuse_separation(part, information.change @ step)
        if flat is not None and excess <= slack:
            self._refuse_separation(part, information.change @ flat)
        residuals = chances.residuals - (chances.all * changes)[:, 1:]
        excess += part.pull(side[part.is_used], residuals, weights * chances.variances[:, 0])
        self._require_optimum(excess if has_optimum else math.inf, slack)
        return self._estimates(part, coef, side, *part.errors(information, residuals, None))

    def _part(self, is_penalised: bool) -> "_Part":
        if is_penalised not in self._parts:
            is_used = ~self.is_fixed & ~(self.has_factor & is_penalised)
            self._parts[is_penalised] = _Part(self, is_used)
        return self._parts[is_penalised]

    def _sides(self, coef: Array) -> Array:
        """-1 at a lower bound, 1 at an upper one, and 0 between."""
        is_low, is_high = (np.isclose(coef, end, 1e-12, 0) for end in (self.lower, self.upper))
        if np.any(((coef < self.lower) & ~is_low) | ((coef > self.upper) & ~is_high)):
            raise ValueError("The coefficients are outside the model's bounds. Fit it again.")
        return is_high.astype(int) - is_low

    def _objected(
        self, part: "_Part", coef: Array, side: Array, is_penalised: bool, objection: str = ""
    ) -> Estimates | None:
        """The coefficients alone, if no rows could give them errors."""
        why: Any = objection or self.objection
        if is_penalised and self.has_factor.any():
            why = np.array([reasons.BESIDE_PENALISED, reasons.PENALISED], dtype=object)
            why = why[self.has_factor.astype(int)]
        elif not why:
            return None
        if self.ending != "converged":
            self._require_optimum(math.inf, 0)
        return self._estimates(part, coef, side * ~(self.has_factor & is_penalised), np.nan, why)

    def _estimates(
        self,
        part: "_Part",
        coef: Array,
        side: Array,
        errors: Any,
        why: Any,
        freedom: float = np.inf,
    ) -> Estimates:
        reason = np.empty(coef.T.shape, dtype=object)
        reason[:] = why
        reason[:, side != 0] = reasons.AT_BOUND
        reason[:, self.is_fixed] = reasons.FIXED
        reason[:, part.is_aliased] = reasons.ALIASED
        coef, errors = np.where(part.is_aliased, np.nan, coef.T), np.where(reason, np.nan, errors)
        return Estimates(coef, errors, reason, np.full(coef.shape, float(freedom)))

    def _require_optimum(self, excess: float, slack: float) -> None:
        if excess <= slack:
            return
        if self.ending == "unbounded":
            raise _separation("")
        if self.ending != "converged":
            raise ValueError(
                f"The fit did not converge (its stop_reason is {self.ending!r}), and standard "
                "errors hold only at the optimum. Fit again, with no max_iter or max_time."
            )
        raise ValueError(
            "The coefficients are not the optimum for these rows, so standard errors would be "
            "wrong. Pass the X, y and sample_weight that the model was fitted to. If these are "
            f"they, fit again, with a tol under {self.problem.tol:g} and no edits afterwards."
        )

    def _refuse_separation(self, part: "_Part", direction: Array) -> NoReturn:
        sizes = np.abs(direction).max(axis=1)[int(self.problem.has_intercept) :]
        names = self.names[part.is_used][int(self.problem.has_intercept) :]
        found = names[sizes > 1e-3 * sizes.max(initial=0)].tolist()
        more = f" and {len(found) - _MOST_NAMES:,} more" * (len(found) > _MOST_NAMES)
        raise _separation(f" by the columns {found[:_MOST_NAMES]}{more}" * bool(found))


class _Part:
    """The columns that are neither fixed nor penalised."""

    def __init__(self, fit: Fit, is_used: Array) -> None:
        problem, first = fit.problem, int(fit.problem.has_intercept)
        self.fit, self.is_used, self._first = fit, is_used, first
        X, width = problem.rows.data, int(is_used.sum())
        side = width * (1 if problem.objective.is_least_squares else problem.targets.outputs)
        entries = 2 * X.nnz if problem.rows.is_sparse else len(fit.rows) * width
        require_memory(
            8 * (3 * entries + 8 * side**2),
            f"A summary of {side:,} coefficients on {len(fit.rows):,} rows",
            "Use fewer features or classes.",
        )
        self.design = Design(self._columns(is_used), problem.has_intercept)
        self.is_aliased = np.zeros(len(is_used), bool)
        self.is_aliased[is_used] = self.design.aliased()
        self._last: tuple[Array, Information] | None = None

    def _columns(self, which: Array) -> Any:
        return self.fit.problem.rows.data[:, np.flatnonzero(which[self._first :])][self.fit.rows]

    @cached_property
    def _offsets(self) -> Any:
        return self._columns(~self.is_used).astype(np.float64)

    def scores(self, coef: Array) -> Array:
        offsets = self._offsets @ coef[~self.is_used]
        return np.asarray(self.design.scores(coef[self.is_used]) + offsets)

    def magnitudes(self, coef: Array) -> Array:
        """Of the terms in each row's score, which bound its rounding."""
        design, sizes = self.design, np.abs(coef[self.is_used])
        own = abs(design.matrix) @ (sizes * design.scale[:, None]) + np.abs(design.centre) @ sizes
        return np.asarray(own + abs(self._offsets) @ np.abs(coef[~self.is_used]))

    def information_of_squares(self, among: Array) -> Information:
        """Targets share it, unless they are held at different bounds."""
        if self._last is None or np.any(self._last[0] != among):
            self._last = among, Information.of_squares(self.design, among, self.fit.sample.weights)
        return self._last[1]

    def pull(self, side: Array, residuals: Array, curvatures: Array) -> float:
        """Twice what the loss would gain if a coefficient left its bound. It is 0 at an optimum."""
        held = self.design.matrix[:, np.flatnonzero(side)]
        inward = -side[side != 0] * (held.T @ (self.fit.sample.weights * residuals[:, 0]))
        stiffness = ((held**2).T @ curvatures).clip(np.finfo(float).tiny)
        return float((inward.clip(0) ** 2 / stiffness).max(initial=0))

    def errors(
        self, information: Information, residuals: Array, variance: float | None
    ) -> tuple[Array, Array]:
        to_users = np.zeros((len(self.is_used), information.change.shape[1]))
        to_users[self.is_used] = self.design.to_users() @ information.change
        return standard_errors(self.fit.sample, information, to_users, residuals, variance)


def _allowance(wanted: float) -> float:
    """A squared distance from the optimum, in standard errors."""
    return min(max(wanted, _NEAR**2), _FAR**2)


def _separation(culprits: str) -> ValueError:
    return ValueError(
        f"The classes are separated{culprits}, wholly or in part, so some coefficients are "
        "infinite and have no standard errors. Drop such columns, or pool rare categories with "
        "make_table_encoder(min_frequency=...)."
    )
