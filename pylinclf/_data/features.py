"""``penalty_factor``, ``bounds`` and ``positive``, read as a few numbers for each feature."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from .points import Array
from .selection import positions_of


class FeaturePenalties(NamedTuple):
    factors: Array
    lower: Array
    upper: Array

    @classmethod
    def of(cls, factors: Any, bounds: Any, is_positive: bool, rows: Any) -> Self | None:
        """None if every feature has a factor of 1 and no bounds."""
        if factors is None and bounds is None and not is_positive:
            return None
        lower, upper = _sides(bounds)
        own = cls(
            _by_feature(factors, 1, rows, "penalty_factor"),
            _by_feature(lower, -np.inf, rows, "bounds").clip(0 if is_positive else -np.inf),
            _by_feature(upper, np.inf, rows, "bounds"),
        )
        if not np.all((own.factors >= 0) & (own.factors < np.inf)):
            raise ValueError(
                "penalty_factor must be finite and at least 0. To leave a feature out, give it "
                "bounds of 0 and 0."
            )
        if (is_empty := (own.lower > own.upper) | np.isinf(own.nearest_zero)).any():
            j = int(is_empty.argmax())
            raise ValueError(
                f"No coefficient of column {rows.names[j] if rows.names else j!r} is within its "
                f"bounds, from {own.lower[j]:g} to {own.upper[j]:g}"
                + (", since positive=True." if is_positive else ".")
            )
        return own if np.any(own.factors != 1) or own.is_bounded.any() else None

    @property
    def is_bounded(self) -> Array:
        return np.asarray(np.isfinite(self.lower) | np.isfinite(self.upper))

    @property
    def nearest_zero(self) -> Array:
        """The coefficients that an overwhelming penalty leaves."""
        return np.asarray(np.minimum(np.maximum(self.lower, 0), self.upper))

    def centred(self, coef: Array, columns: Array | None, is_penalised: bool) -> Array:
        """Shift each unpenalised column as near to a zero sum as its bounds allow."""
        factors, lower, upper = (each if columns is None else each[columns] for each in self)
        shift = coef.mean(axis=0).clip(coef.max(axis=0) - upper, coef.min(axis=0) - lower)
        return np.asarray((coef - shift * (factors * is_penalised == 0)).clip(lower, upper))


def _named(values: Any) -> Mapping[Any, Any] | None:
    """A Series is read by its labels, unless they merely count its entries."""
    keys = [key for key, _ in values.items()] if hasattr(values, "items") else []
    has_names = keys != list(range(len(keys)))
    return dict(values.items()) if has_names or isinstance(values, Mapping) else None


def _pair(bounds: Any) -> tuple[Any, Any]:
    if isinstance(bounds, (tuple, list, np.ndarray)) and len(bounds) == 2:
        return bounds[0], bounds[1]
    raise ValueError(
        f"bounds must be (lower, upper), or a dict of such pairs by column name; got {bounds!r}."
    )


def _sides(bounds: Any) -> tuple[Any, Any]:
    if bounds is None:
        return None, None
    if (named := _named(bounds)) is None:
        # Pairs by feature, as SciPy takes them, would pass for the two sides of two features.
        is_sequence = isinstance(bounds, (list, tuple))
        if is_sequence and all(type(each) is tuple and len(each) == 2 for each in bounds):
            raise ValueError(
                "bounds must be (lower, upper), and not a pair for each feature. Give each side as "
                "a number, a list or an array."
            )
        return _pair(bounds)
    lower, upper = ({name: _pair(pair)[side] for name, pair in named.items()} for side in (0, 1))
    return lower, upper


def _by_feature(values: Any, default: float, rows: Any, subject: str) -> Array:
    """From a number, an entry for each feature, or a dict. None stands for the default."""
    given = np.full(rows.features, None)
    if (named := _named(values)) is not None:
        for name, value in named.items():
            if not isinstance(name, str) and rows.names and name in rows.names:
                name = list(rows.names).index(name)  # a frame's columns may be numbers
            given[positions_of(name, rows.names, rows.features, subject)] = value
    elif (values := np.asarray(values)).shape not in ((), given.shape):
        raise ValueError(
            f"{subject} needs one number, or one for each of the {rows.features} features of X; "
            f"got the shape {values.shape}."
        )
    else:
        given = np.broadcast_to(values, given.shape)
    if given.dtype == object:
        given = np.array([default if each is None else each for each in given.tolist()])
    if given.dtype.kind not in "biuf" or given.ndim != 1 or np.isnan(given).any():
        raise ValueError(f"{subject} must hold numbers, and no NaN.")
    return given.astype(np.float64)
