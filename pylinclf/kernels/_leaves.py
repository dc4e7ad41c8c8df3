"""The basic kernels. Each is a way to compare two rows, and a formula of the result."""

import math
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._core import Formula, Overlap
from .._data.points import Array, Points
from .._data.variance import entry_variance
from .._estimator.parameters import CALLABLE, DEGREE, FINITE, GAMMA, POSITIVE, Rule, number
from ._base import Kernel
from ._binding import Binding, for_both
from ._user import each_pair

FACTOR = number(
    "a finite number of at least 0, since a negative one is not positive semi-definite",
    lambda x: 0 <= x < math.inf,
)


class Leaf(Kernel):
    """formula(s), where s sums ``_overlap`` over the features, or is the distance from it."""

    _rules: ClassVar = {"gamma": GAMMA, "degree": DEGREE, "coef0": FINITE}
    _overlap: ClassVar[Overlap] = Overlap.PRODUCT
    _is_distance: ClassVar[bool] = False
    _is_for_histograms: ClassVar[bool] = False
    gamma: Any

    def __init__(self) -> None:
        super().__init__()

    def _formula(self) -> Formula:
        return Formula("power")

    def _calls_python(self) -> bool:
        return False

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        if self._is_for_histograms:
            for_both(self._require_non_negative, left, right)
        comparison = binding.compare(left, right, self._overlap, self._is_distance)
        return binding.expression.leaf(comparison, self._formula())

    def _require_non_negative(self, points: Points) -> None:
        X = points.table
        values = X.data[: X.nnz] if points.is_sparse else X
        if values.size and values.min() < 0:
            columns = X.indices[: X.nnz][values < 0] if points.is_sparse else np.where(X < 0)[1]
            column = int(columns.min())
            raise ValueError(
                f"Negative values in data: {type(self).__name__} is for histograms, and column "
                f"{points.names[column] if points.names else column!r} has a negative value."
            )

    def _depends_on_data(self) -> bool:
        return isinstance(vars(self).get("gamma"), str)

    def _resolve(self, points: Points, weights: Array | None, work: _core.Execution) -> Self:
        self._check()
        if not self._depends_on_data():
            return self._with()
        if self.gamma == "auto":
            return self._with(gamma=1 / points.features)
        variance = entry_variance(
            points, np.ones(len(points)) if weights is None else weights, work
        )
        gamma = 1 / (points.features * variance) if variance != 0 else 1.0
        if not 0 < gamma < math.inf or 0 < points.magnitude < 1e-150:
            raise ValueError("The magnitude of X is too extreme for gamma='scale'. Scale X.")
        return self._with(gamma=gamma)


class Linear(Leaf):
    """x . z"""


class Polynomial(Leaf):
    """(gamma x . z + coef0) ^ degree. With a negative ``coef0`` it is not a Mercer kernel."""

    degree: int
    coef0: float

    def __init__(self, degree: int = 3, gamma: float | str = 1.0, coef0: float = 0.0) -> None:
        Kernel.__init__(self, degree=degree, gamma=gamma, coef0=coef0)

    def _formula(self) -> Formula:
        return Formula("power", self.gamma, self.coef0, int(self.degree))

    def _is_mercer(self) -> bool:
        return bool(self.coef0 >= 0)


class Sigmoid(Leaf):
    """tanh(gamma x . z + coef0). It is not a Mercer kernel."""

    coef0: float

    def __init__(self, gamma: float | str = 1.0, coef0: float = 0.0) -> None:
        Kernel.__init__(self, gamma=gamma, coef0=coef0)

    def _formula(self) -> Formula:
        return Formula("tanh", self.gamma, self.coef0)

    def _is_mercer(self) -> bool:
        return False


class Intersection(Leaf):
    """The sum over features of min(u, v), for histograms."""

    _overlap = Overlap.MINIMUM
    _is_for_histograms = True


class ChiSquare(Leaf):
    """The sum over features of 2 u v / (u + v), for histograms. A term 0 / 0 counts as 0."""

    _overlap = Overlap.HARMONIC
    _is_for_histograms = True


class Decay(Leaf):
    """exp(-gamma distance)"""

    _is_distance = True

    def __init__(self, gamma: float | str = 1.0) -> None:
        Kernel.__init__(self, gamma=gamma)

    def _formula(self) -> Formula:
        return Formula("exp", -float(self.gamma))


class RBF(Decay):
    """exp(-gamma ||x - z||^2). ``gamma`` may be "scale" or "auto", as in ``SVC``."""

    @classmethod
    def from_sigma(cls, sigma: float) -> Self:
        """The Gaussian of width ``sigma``: gamma = 1 / (2 sigma^2)."""
        POSITIVE.check("sigma", sigma, "RBF.from_sigma")
        return cls(gamma=0.5 / sigma / sigma)


class Laplacian(Decay):
    """exp(-gamma ||x - z||_1)"""

    _overlap = Overlap.MINIMUM


class ExpChiSquare(Decay):
    """exp(-gamma sum of (u - v)^2 / (u + v)), for histograms: scikit-learn's "chi2"."""

    _overlap = Overlap.HARMONIC
    _is_for_histograms = True


class ExpDistance(Decay):
    """exp(-gamma d(x, z)). It is not a Mercer kernel for every metric: see ``check_mercer``.

    ``metric`` is "euclidean", which runs natively, a name that SciPy's ``cdist`` knows, or a
    function of two points.
    """

    _rules: ClassVar = {
        "gamma": GAMMA,
        "metric": CALLABLE
        | Rule(
            "the name of a metric that needs no statistics of the data (for 'seuclidean' and "
            "'mahalanobis', whiten X with warped())",
            lambda name: (
                isinstance(name, str)
                and name.lower() not in ("seuclidean", "se", "s", "mahalanobis", "mahal", "mah")
            ),
        ),
    }
    _native: ClassVar = {"sqeuclidean": RBF, "cityblock": Laplacian, "manhattan": Laplacian}
    metric: Any

    def __init__(self, metric: Any = "euclidean", gamma: float | str = 1.0) -> None:
        Kernel.__init__(self, metric=metric, gamma=gamma)

    def _formula(self) -> Formula:
        return Formula("exp_of_root", -float(self.gamma))

    def _is_user_defined(self) -> bool:
        return self.metric not in ("euclidean", *self._native)

    def _calls_python(self) -> bool:
        return callable(self.metric)

    def _distances(self, X: Any, Z: Any) -> Any:
        from scipy.spatial.distance import cdist

        X, Z = (rows.toarray() if sp.issparse(rows) else rows for rows in (X, Z))
        return each_pair(self.metric, X, Z) if callable(self.metric) else cdist(X, Z, self.metric)

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        if self.metric == "euclidean":
            return super()._add_to(binding, left, right)
        if not self._is_user_defined():
            return self._native[self.metric](self.gamma)._add_to(binding, left, right)
        if not callable(self.metric):
            left, right = for_both(
                lambda rows: rows if rows.is_table else Points(rows.table), left, right
            )
        distances = binding.call(self._distances, left, right)
        return binding.expression.mapped(distances, Formula("exp", -float(self.gamma)))


class Constant(Kernel):
    """The same ``value`` for every pair."""

    _rules: ClassVar = {"value": FACTOR}
    value: float

    def __init__(self, value: float = 1.0) -> None:
        super().__init__(value=value)

    def _takes_objects(self) -> bool:
        return True

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        return binding.expression.constant(self.value)


class Bilinear(Kernel):
    """x' A z, for a symmetric positive semi-definite matrix A."""

    A: Any

    def __init__(self, A: Any) -> None:
        super().__init__(A=A.toarray() if sp.issparse(A) else np.array(A))

    def _check(self) -> None:
        self._factor()

    def _factor(self) -> Array:
        """L, with A = L L'."""
        A = np.asarray(self.A, dtype=np.float64)
        if A.ndim != 2 or A.shape[0] != A.shape[1] or not A.size or not np.isfinite(A).all():
            raise ValueError(f"A must be a square matrix of finite numbers; got shape {A.shape}.")
        # With a unit diagonal, features of very different scales all keep their digits.
        scale = np.sqrt(np.abs(np.diag(A)))
        scale[scale == 0] = 1
        unit = A / scale / scale[:, None]
        noise = 1e-6 if np.asarray(self.A).dtype == np.float32 else 1e-10
        if np.abs(unit - unit.T).max() > noise:
            raise ValueError("A must be symmetric, or x'Az is not a kernel.")
        eigenvalues, vectors = np.linalg.eigh(unit)
        if eigenvalues[0] < -noise * eigenvalues[-1]:
            raise ValueError(
                "A must be positive semi-definite, but it is indefinite: its least eigenvalue is "
                f"{np.linalg.eigvalsh(A)[0]:.4g}."
            )
        return np.asarray(scale[:, None] * vectors * np.sqrt(eigenvalues.clip(0)))

    def _embed(self, points: Points) -> Points:
        if points.features != len(self.A):
            raise ValueError(f"X has {points.features} features, but A is for {len(self.A)}.")
        return Points(np.asarray(points.table @ self._factor()))

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        return Linear()._add_to(binding, *for_both(self._embed, left, right))
