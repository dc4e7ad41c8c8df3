"""The nu machines with the linear kernel, as a root search over linear fits.

Each equals a plain machine at some value of one parameter: the scale of the bounds for nu-SVC and
the one-class SVM, and epsilon for nu-SVR. As that grows, sum |beta_i| / sum bound_i falls, and nu
says where it must be.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from .. import _core
from .._data.points import Array
from .linear_svm import LinearFit, LinearRoute

_USUAL_FITS = 16  # for the progress bar
# The steps in the parameter's logarithm that look for a bracket.
_STRIDES = (1, 1, 2, 2, 4, 4, 4, 4, 4, 4)
# A margin this far under the rows' length is none. SMO confirms that, by a rule ten times as wide.
_NO_MARGIN = 1e-7


def nu_hinge(
    route: LinearRoute, is_positive: Array, bounds: Array, nu: float, has_intercept: bool
) -> LinearFit:
    """With an intercept this is nu-SVC, and without one the one-class SVM."""
    route, rows = route.split(_USUAL_FITS), route.points.exact(np.flatnonzero(bounds)[:1000])
    squares = np.square(rows.data if route.points.is_sparse else rows)
    length = math.sqrt(squares.sum() / rows.shape[0]) or 1

    def fit_at(factor: float, start: LinearFit | None) -> LinearFit:
        scale = factor / length**2 / math.sqrt(bounds.sum() * bounds.max())
        fit = route.hinge(is_positive, scale * bounds, has_intercept, start)
        has_margin = np.linalg.norm(fit.table[:-1]) > _NO_MARGIN * length * np.abs(fit.coef).sum()
        return replace(
            fit,
            coef=fit.coef / scale,
            duality_gap=fit.duality_gap / scale**2,
            converged=fit.converged and bool(has_margin),
        )

    return _search(fit_at, nu * bounds.sum(), route.limits.tol)


def nu_tube(route: LinearRoute, y: Array, bounds: Array, nu: float) -> LinearFit:
    route, spread = route.split(_USUAL_FITS), _core.target_units(y[bounds > 0], True)[1]

    def fit_at(factor: float, start: LinearFit | None) -> LinearFit:
        return route.tube(y, bounds, factor * spread / 4, start)

    return _search(fit_at, nu * bounds.sum(), route.limits.tol / max(spread, 1))


def _search(
    fit_at: Callable[[float, LinearFit | None], LinearFit], total: float, tol: float
) -> LinearFit:
    """The fit whose sum |beta_i| is ``total``, by Brent's method on the parameter's logarithm."""
    fits: dict[float, LinearFit] = {}

    @functools.cache
    def excess(place: float) -> float:
        nearest = min(fits, key=lambda other: abs(other - place), default=math.nan)
        fit = fits[place] = fit_at(math.exp(place), fits.get(nearest))
        return float(np.abs(fit.coef).sum() - total) if fit.converged else 0  # 0 ends the search

    place, direction = 0.0, np.sign(excess(0.0))
    for stride in _STRIDES if direction else ():
        before, place = place, place + direction * stride
        if direction * excess(place) <= 0:
            place = brentq(excess, before, place, xtol=tol / 10, disp=False)
            break
    fit = replace(fits[place], iterations=sum(each.iterations for each in fits.values()))
    across = [other for other in fits if excess(other) * excess(place) < 0]
    if not across:
        return fit
    # The duals may jump at the root. A mixture of both sides has exactly the right sum.
    other = min(across, key=lambda other: abs(other - place))
    weight = excess(place) / (excess(place) - excess(other))
    return replace(fit, coef=fit.coef + weight * (fits[other].coef - fit.coef))
