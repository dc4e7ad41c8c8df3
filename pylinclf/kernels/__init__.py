"""Kernels, as values that add, multiply and compose.

>>> from pylinclf.kernels import RBF, Polynomial
>>> kernel = 2 * RBF(gamma=0.5).on([0, 1]) + Polynomial(degree=2, coef0=1)

Pass one to any kernel estimator, or call it: ``kernel(X, Y)`` is the Gram matrix. The whole
expression is evaluated in C++, tile by tile.
"""

from .._api.saving import publish as _publish

# Operators and methods build these. They are here for pickles, which name them.
from ._algebra import Exp, Normalized, PolynomialOf, Power, Product, Sum  # noqa: F401
from ._base import Kernel
from ._features import feature_dimension, feature_map
from ._inputs import OnColumns, ScaledBy, Warped  # noqa: F401
from ._leaves import (
    RBF,
    Bilinear,
    ChiSquare,
    Constant,
    ExpChiSquare,
    ExpDistance,
    Intersection,
    Laplacian,
    Linear,
    MinMax,
    Polynomial,
    Sigmoid,
    Tanimoto,
)
from ._mercer import MercerReport, check_mercer
from ._user import Compiled, Function, Pairwise  # noqa: F401

__all__ = [
    "RBF",
    "Bilinear",
    "ChiSquare",
    "Compiled",
    "Constant",
    "ExpChiSquare",
    "ExpDistance",
    "Function",
    "Intersection",
    "Kernel",
    "Laplacian",
    "Linear",
    "MercerReport",
    "MinMax",
    "Polynomial",
    "Sigmoid",
    "Tanimoto",
    "check_mercer",
    "feature_dimension",
    "feature_map",
]

_publish(globals())
