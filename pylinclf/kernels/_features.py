"""Explicit features: phi(x) with phi(x) . phi(z) = k(x, z)."""

import math
from typing import Any

import numpy as np

from .._api.parameters import COUNT, DEGREE, NONE
from .._data.points import Array, Points, as_table
from .._runtime.memory import require_memory
from .._runtime.run import execution
from ._algebra import KERNEL, Exp, Normalized, PolynomialOf, Power, Product, Sum
from ._base import Kernel
from ._inputs import OnColumns, Reshaped, ScaledBy
from ._leaves import RBF, Bilinear, Constant, Linear, Polynomial


def feature_dimension(kernel: Kernel, d: int, *, order: int | None = None) -> int:
    """Count the features that ``feature_map`` would give, without computing them.

    Parameters
    ----------
    kernel : Kernel
        A kernel that ``feature_map`` takes. A ``warped`` one is refused, since its width depends on
        data.
    d : int
        The number of columns of X.
    {order}

    Returns
    -------
    int

    Examples
    --------
    >>> from pylinclf.kernels import Polynomial, feature_dimension
    >>> feature_dimension(Polynomial(degree=2, coef0=1), 100)
    5151
    """
    _check_arguments(kernel, order, "feature_dimension")
    COUNT.check("d", d, "feature_dimension")
    return _dimension(kernel, Points(np.broadcast_to(0.0, (0, int(d)))), order)


def feature_map(kernel: Kernel, X: Any, *, order: int | None = None) -> Array:
    """Return explicit features of the rows of X, whose dot products are the kernel.

    Parameters
    ----------
    kernel : Kernel
        The features are exact for linear, bilinear, constant and polynomial kernels, and for
        expressions of those. ``RBF`` and ``exp()`` have infinitely many, and need ``order``.
    X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
        The rows to map.
    {order}

    Returns
    -------
    ndarray of shape (n_samples, n_mapped_features)
        Dense, in float64. ``feature_dimension`` tells its width in advance.

    Examples
    --------
    >>> from pylinclf.kernels import Polynomial, feature_map
    >>> feature_map(Polynomial(degree=2), [[1, 2]]).round(2).tolist()
    [[1.0, 2.83, 4.0]]
    """
    _check_arguments(kernel, order, "feature_map")
    work = execution()
    points = as_table(X, work)
    kernel = kernel._resolve(points, None, work)
    dimension = _dimension(kernel, points, order)
    require_memory(
        24 * (len(points) + 2) * dimension,
        f"A map of {len(points):,} rows to {dimension:,} features",
        "Use the kernel itself in a kernel estimator, or Nystroem for a few features.",
    )
    return _features(kernel, points, order)


def _check_arguments(kernel: object, order: object, owner: str) -> None:
    KERNEL.check("kernel", kernel, owner)
    (DEGREE | NONE).check("order", order, owner)


def _as_series(kernel: Kernel, order: int | None) -> tuple[Kernel, dict[int, float]]:
    """The kernel as a base kernel, and the log of each of its powers' coefficients."""
    match kernel:
        case Polynomial() if kernel.coef0 >= 0:
            gamma = 1 if isinstance(kernel.gamma, str) else kernel.gamma
            base = gamma * Linear() + kernel.coef0 if kernel.coef0 else gamma * Linear()
            return base, {int(kernel.degree): 0}
        case Power():
            return kernel.kernel, {int(kernel.exponent): 0}
        case PolynomialOf():
            logs = {power: math.log(coef) for power, coef in enumerate(kernel.coefs) if coef}
            return kernel.kernel, logs or {0: -math.inf}
        case RBF() | Exp():
            if order is None:
                raise ValueError(f"{kernel!r} has infinitely many features. Pass order=.")
            logs = {power: -math.lgamma(power + 1) for power in range(int(order) + 1)}
            if isinstance(kernel, Exp):
                return kernel.kernel, logs
            return (1 if isinstance(kernel.gamma, str) else 2 * kernel.gamma) * Linear(), logs
    raise ValueError(f"{kernel!r} has no explicit feature map. Nystroem approximates one.")


def _dimension(kernel: Kernel, points: Points, order: int | None) -> int:
    match kernel:
        case Linear() | Bilinear():
            return points.features
        case Constant():
            return 1
        case Sum() | Product():
            sizes = [_dimension(part, points, order) for part in kernel._parts()]
            return sum(sizes) if isinstance(kernel, Sum) else math.prod(sizes)
        case Normalized() | ScaledBy():
            return _dimension(kernel.kernel, points, order)
        case Reshaped():
            if not len(points) and not isinstance(kernel, OnColumns):
                raise ValueError("The width of a warp is not known without data. Use feature_map.")
            return _dimension(kernel.kernel, kernel._prepare(points, execution()), order)
    base, logs = _as_series(kernel, order)
    size = _dimension(base, points, order)
    return sum(math.comb(size + power - 1, power) for power in logs)


def _features(kernel: Kernel, points: Points, order: int | None) -> Array:
    match kernel:
        case Linear():
            return points.dense()
        case Bilinear():
            return kernel._embed(points).dense()
        case Constant():
            return np.full((len(points), 1), math.sqrt(kernel.value))
        case Sum():
            return np.hstack([_features(part, points, order) for part in kernel._parts()])
        case Product():
            result = np.ones((len(points), 1))
            for part in kernel._parts():
                outer = result[:, :, None] * _features(part, points, order)[:, None, :]
                result = outer.reshape(len(points), -1)
            return result
        case Normalized():
            result = _features(kernel.kernel, points, order)
            lengths = np.linalg.norm(result, axis=1, keepdims=True)
            return np.asarray(result / np.where(lengths > 0, lengths, 1))
        case ScaledBy():
            return kernel._factors(points)[:, None] * _features(kernel.kernel, points, order)
        case Reshaped():
            return _features(kernel.kernel, kernel._prepare(points, execution()), order)
    base, logs = _as_series(kernel, order)
    inner = _features(base, points, order)
    result = np.hstack([math.exp(log / 2) * _monomials(inner, p) for p, log in logs.items()])
    if isinstance(kernel, RBF):
        result *= np.exp(-np.square(inner).sum(axis=1, keepdims=True) / 2)
    return result


def _monomials(X: Array, degree: int) -> Array:
    """The features of (x . z)^degree: each monomial times the root of its multinomial count."""
    result = np.ones((len(X), 1))
    # Of each monomial so far: its last variable, and how often that repeats.
    last = repeats = np.zeros(1, dtype=np.int64)
    for step in range(1, degree + 1):
        choices = X.shape[1] - last
        parent = np.repeat(np.arange(len(last)), choices)
        advance = np.arange(len(parent)) - (np.cumsum(choices) - choices)[parent]
        last, repeats = last[parent] + advance, np.where(advance, 0, repeats[parent]) + 1
        result = result[:, parent]
        result *= X[:, last]
        result *= np.sqrt(step / repeats)
    return result
