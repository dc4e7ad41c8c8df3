"""From a fitted linear problem to errors, once the coefficients are shown to be its optimum."""

from typing import Any, NamedTuple, NoReturn

import numpy as np

from .._data.points import Array
from .._solvers.linear import LinearProblem
from . import reasons
from .errors import Sample
from .free_part import FreePart
from .likelihood import Chances, Information

# How far the coefficients may be from the optimum, in standard errors: what a default tol leaves,
# which is a share of the loss of a constant model, but within these two limits.
_NEAR, _FAR, _SHARE_OF_LOSS = 1e-3, 0.05, 1e-8
_ROUNDING = 32 * float(np.finfo(float).eps)  # of a residual, as a share of its terms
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
        features, first = problem.rows.features, int(problem.has_intercept)
        factors, lower, upper = problem.features or np.tile([[1], [-np.inf], [np.inf]], features)
        self.lower = np.append([-np.inf] * first, lower)[:, None]
        self.upper = np.append([np.inf] * first, upper)[:, None]
        self.is_fixed = (self.lower == self.upper)[:, 0]
        self.has_factor = np.append(np.zeros(first, bool), factors > 0) & ~self.is_fixed
        self._parts: dict[bool, FreePart] = {}

    def of_target(self, coef: Array, y: Array, is_penalised: bool) -> Estimates:
        """Least squares, for one target."""
        part, sample, weights = self._part(is_penalised), self.sample, self.sample.weights
        side = self._sides(coef)[:, 0]
        if blank := self._objected(part, coef, side, is_penalised):
            return blank
        y, information = y[part.rows, None], part.information_of_squares(side)
        residuals = y - part.scores(coef)
        step, excess = information.newton_step(weights[:, None] * residuals)
        residuals -= information.columns @ step

        def sum_of_squares(values: Any) -> float:
            return float(weights @ np.square(values).ravel())

        total = sum_of_squares(y - np.average(y, 0, weights) * self.problem.has_intercept)
        slack = _SHARE_OF_LOSS * total + sum_of_squares(_ROUNDING * y)
        noise = min(slack, sum_of_squares(_ROUNDING * (np.abs(y) + part.magnitudes(coef))))
        freedom, left = sample.size - len(step), sum_of_squares(residuals)
        if freedom > 0 and left > noise:
            slack = _allowance(slack * freedom / left) * left / freedom
        if not excess + part.pull(side, residuals, weights) <= slack:
            self._refuse_coefficients(part)
        if freedom <= 0 or left <= noise:
            lack = reasons.NO_FREEDOM if freedom <= 0 else reasons.PERFECT_FIT
            return self._estimates(part, coef, side, np.nan, lack)
        errors, why = part.errors(information, residuals, left / freedom)
        freedom = freedom if sample.clusters is None else sample.independent_parts - 1
        return self._estimates(part, coef, side, errors, why, freedom)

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
        chances, design = Chances(part.scores(coef), labels[part.rows]), part.design
        information = Information.of_classes(design, side[part.is_used] == 0, weights, chances)
        step, excess = information.newton_step(weights[:, None] * chances.residuals)
        moves = information.columns @ step
        changes = chances.log_changes(moves)
        # Chances times (1 + changes) solve the score equations exactly. If they stay positive,
        # no direction separates the classes (Albert and Anderson, 1984), and an optimum exists.
        has_optimum = bool(np.all(np.abs(changes[chances.all > 0]) < 0.5))
        flat = information.flat_direction(weights * design.balance, chances.outputs)
        slack = _allowance(_SHARE_OF_LOSS * self.sample.size)
        if not has_optimum and chances.is_separated_by(moves * design.balance[:, None] ** 0.5):
            self._refuse_separation(part, information.change @ step)
        if flat is not None and excess <= slack:
            self._refuse_separation(part, information.change @ flat)
        residuals = chances.residuals - (chances.all * changes)[:, 1:]
        excess += part.pull(side, residuals, weights * chances.variances[:, 0])
        if not (has_optimum and excess <= slack):
            self._refuse_coefficients(part)
        return self._estimates(part, coef, side, *part.errors(information, residuals, None))

    def _part(self, is_penalised: bool) -> FreePart:
        if is_penalised not in self._parts:
            is_used = ~self.is_fixed & ~(self.has_factor & is_penalised)
            self._parts[is_penalised] = FreePart(self.problem, self.sample, is_used)
        return self._parts[is_penalised]

    def _sides(self, coef: Array) -> Array:
        """-1 at a lower bound, 1 at an upper one, and 0 between."""
        is_low, is_high = (np.isclose(coef, end, 1e-12, 0) for end in (self.lower, self.upper))
        if np.any(((coef < self.lower) & ~is_low) | ((coef > self.upper) & ~is_high)):
            raise ValueError("The coefficients are outside the model's bounds. Fit it again.")
        return np.asarray(is_high.astype(int) - is_low)

    def _objected(
        self, part: FreePart, coef: Array, side: Array, is_penalised: bool, objection: str = ""
    ) -> Estimates | None:
        """The coefficients alone, if no rows could give them errors."""
        why: Any = objection or self.objection
        if is_penalised and self.has_factor.any():
            why = np.array([reasons.BESIDE_PENALISED, reasons.PENALISED], dtype=object)
            why = why[self.has_factor.astype(int)]
        elif not why:
            return None
        if self.ending != "converged":
            self._refuse_coefficients(part)
        return self._estimates(part, coef, side * ~(self.has_factor & is_penalised), np.nan, why)

    def _estimates(
        self,
        part: FreePart,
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

    def _refuse_coefficients(self, part: FreePart) -> NoReturn:
        """They are not the optimum."""
        if self.ending == "unbounded":
            raise _separation("")
        if self.ending != "converged":
            raise ValueError(
                f"The fit did not converge (its stop_reason is {self.ending!r}), and standard "
                "errors hold only at the optimum. Fit again, with no max_iter or max_time."
            )
        aliased = _listed(self.names[part.is_aliased])
        raise ValueError(
            "The coefficients are not the optimum for these rows, so standard errors would be "
            "wrong. Pass the X, y and sample_weight that the model was fitted to. If these are "
            f"they, fit again, with a tol under {self.problem.tol:g} and no edits afterwards."
            + f" Rounding may have spoilt the fit, as {aliased} are aliased."
            * bool(aliased)
        )

    def _refuse_separation(self, part: FreePart, direction: Array) -> NoReturn:
        sizes = np.abs(direction).max(axis=1)[int(self.problem.has_intercept) :]
        names = self.names[part.is_used][int(self.problem.has_intercept) :]
        found = _listed(names[sizes > 1e-3 * sizes.max(initial=0)])
        raise _separation(f" by {found}" * bool(found))


def _allowance(wanted: float) -> float:
    """A squared distance from the optimum, in standard errors."""
    return min(max(wanted, _NEAR**2), _FAR**2)


def _listed(names: Array) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" * (len(names) > _MOST_NAMES)
    return f"the columns {names[:_MOST_NAMES].tolist()}{more}" if len(names) else ""


def _separation(culprits: str) -> ValueError:
    return ValueError(
        f"The classes are separated{culprits}, wholly or in part, so some coefficients are "
        "infinite and have no standard errors. Drop such columns, or pool rare categories with "
        "make_table_encoder(min_frequency=...)."
    )
