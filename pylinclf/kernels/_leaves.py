"""The leaves: basic kernels, from which expressions are built."""

import functools
import math
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp

from .. import _core
from .._api.parameters import CALLABLE, DEGREE, FINITE, GAMMA, POSITIVE, Rule, number
from .._core import Formula, Overlap
from .._data.points import Array, Points
from .._data.variance import Variance, entry_variance
from ._base import Kernel
from ._binding import Binding, for_both
from ._user import each_pair

_PRODUCT = Overlap.PRODUCT
# Making a formula takes a tenth of the time to predict a row.
_cached_formula = functools.lru_cache(Formula)
FACTOR = number(
    "a finite number of at least 0, since a negative one is not positive semi-definite",
    lambda x: 0 <= x < math.inf,
)


class Leaf(Kernel):
    """A kernel of the form formula(s), where s is a sum over the features of two rows.

    ``_overlap`` is the term for one feature: the product, minimum or harmonic mean of its two
    values. With ``_is_distance``, s is the distance s(x, x) + s(z, z) - 2 s(x, z) instead. For
    these terms that is the squared Euclidean, the L1 and the chi-square distance.
    """

    _rules: ClassVar = {"gamma": GAMMA, "degree": DEGREE, "coef0": FINITE}
    _overlap: ClassVar[Overlap] = _PRODUCT
    _is_for_histograms: ClassVar[bool] = False
    gamma: Any

    def __init__(self) -> None:
        super().__init__()

    def _formula(self) -> Formula:
        return Formula("power")

    def _direct_formula(self) -> Formula | None:
        is_plain = self._overlap is _PRODUCT and type(self)._add_to is Leaf._add_to
        return self._formula() if is_plain else None

    def _calls_python(self) -> bool:
        return False

    def _is_user_defined(self) -> bool:
        return False

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        return binding.expression.leaf(self._compare(binding, left, right), self._formula())

    def _compare(self, binding: Binding, left: Points, right: Points) -> int:
        if self._is_for_histograms:
            for_both(self._require_non_negative, left, right)
        return binding.compare(left, right, self._overlap, self._is_distance)

    def _require_non_negative(self, points: Points) -> None:
        X = points.table
        values = X.data[: X.nnz] if points.is_sparse else X
        if values.size and values.min() < 0:
            columns = X.indices[: X.nnz][values < 0] if points.is_sparse else np.where(X < 0)[1]
            column = int(columns.min())
            raise ValueError(
                f"Negative values in data: {type(self).__name__} is for counts and histograms, and "
                f"column {points.names[column] if points.names else column!r} has a negative value."
            )

    def _depends_on_data(self) -> bool:
        return isinstance(vars(self).get("gamma"), str)

    def _resolve(
        self,
        points: Points,
        weights: Array | None,
        work: _core.Execution,
        variance_of: Variance = entry_variance,
    ) -> Self:
        self._check()
        if not self._depends_on_data():
            return self._with()
        if self.gamma == "auto":
            return self._with(gamma=1 / points.features)
        variance = variance_of(points, np.ones(len(points)) if weights is None else weights, work)
        gamma = 1 / (points.features * variance) if variance != 0 else 1.0
        if not 0 < gamma < math.inf or 0 < points.magnitude < 1e-150:
            raise _core.MagnitudeError(
                "The magnitude of X is too extreme for gamma='scale'. Scale X."
            )
        return self._with(gamma=gamma)


class Linear(Leaf):
    """The dot product of two rows: k(x, z) = x . z.

    Examples
    --------
    >>> from pylinclf.kernels import Linear
    >>> Linear()([[1, 2]], [[3, 4]]).tolist()
    [[11.0]]
    """


class Polynomial(Leaf):
    """A power of the scaled and shifted dot product: k(x, z) = (gamma x . z + coef0) ^ degree.

    Parameters
    ----------
    degree : int, default=3
        The power, at least 0.
    {gamma/leaf}
    coef0 : float, default=0.0
        The shift. A positive one brings in the lower powers too. With a negative one the kernel is
        not positive semi-definite.

    Examples
    --------
    >>> from pylinclf.kernels import Polynomial
    >>> Polynomial(degree=2, coef0=1)([[1, 2]], [[3, 4]]).round(2).tolist()
    [[144.0]]
    """

    degree: int
    coef0: float

    def __init__(self, degree: int = 3, gamma: float | str = 1.0, coef0: float = 0.0) -> None:
        Kernel.__init__(self, degree=degree, gamma=gamma, coef0=coef0)

    def _formula(self) -> Formula:
        return _cached_formula("power", self.gamma, self.coef0, int(self.degree))

    def _is_mercer(self) -> bool:
        return bool(self.coef0 >= 0)


class Sigmoid(Leaf):
    """The hyperbolic tangent of the dot product: k(x, z) = tanh(gamma x . z + coef0).

    It is not positive semi-definite, so a fit with it reports no duality gap.

    Parameters
    ----------
    {gamma/leaf}
    coef0 : float, default=0.0
        The constant that is added to gamma x . z.

    Examples
    --------
    >>> from pylinclf.kernels import Sigmoid
    >>> Sigmoid(gamma=0.1)([[1, 2]], [[3, 4]]).round(2).tolist()
    [[0.8]]
    """

    coef0: float

    def __init__(self, gamma: float | str = 1.0, coef0: float = 0.0) -> None:
        Kernel.__init__(self, gamma=gamma, coef0=coef0)

    def _formula(self) -> Formula:
        return Formula("tanh", self.gamma, self.coef0)

    def _is_mercer(self) -> bool:
        return False


class Intersection(Leaf):
    """The overlap of two histograms: k(x, z) = sum_j min(x_j, z_j). No entry may be negative.

    Examples
    --------
    >>> from pylinclf.kernels import Intersection
    >>> Intersection()([[1, 4]], [[3, 2]]).tolist()
    [[3.0]]
    """

    _overlap = Overlap.MINIMUM
    _is_for_histograms = True


class ChiSquare(Leaf):
    """The additive chi-square kernel of histograms: k(x, z) = sum_j 2 x_j z_j / (x_j + z_j).

    Each term is the harmonic mean of two entries, and 0 / 0 counts as 0. No entry may be negative.

    Examples
    --------
    >>> from pylinclf.kernels import ChiSquare
    >>> ChiSquare()([[1, 0]], [[3, 0]]).round(2).tolist()
    [[1.5]]
    """

    _overlap = Overlap.HARMONIC
    _is_for_histograms = True


class Similarity(Leaf):
    """The base of leaves that are an overlap as a share of what the two rows cover together."""

    def _keeps_bytes(self) -> bool:
        return True

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        return binding.expression.ratio(self._compare(binding, left, right), binding.work)


class Tanimoto(Similarity):
    """The similarity of two fingerprints: k(x, z) = x . z / (x . x + z . z - x . z).

    For bits, it is the number that both rows have over the number that either has: Jaccard's index.
    Two empty rows have similarity 1. Estimators know it by the name "tanimoto".

    Examples
    --------
    >>> from pylinclf.kernels import Tanimoto
    >>> Tanimoto()([[1, 1, 1, 0]], [[0, 1, 1, 1], [0, 0, 0, 0]]).tolist()
    [[0.5, 0.0]]
    """


class MinMax(Similarity):
    """The similarity of two rows of counts: k(x, z) = sum_j min(x_j, z_j) / sum_j max(x_j, z_j).

    No entry may be negative, and two empty rows have similarity 1. For bits it equals ``Tanimoto``.
    Estimators know it by the name "minmax".

    Examples
    --------
    >>> from pylinclf.kernels import MinMax
    >>> MinMax()([[1, 5]], [[3, 1]]).tolist()
    [[0.25]]
    """

    _overlap = Overlap.MINIMUM
    _is_for_histograms = True


class Decay(Leaf):
    """The base of leaves of the form exp(-gamma * distance)."""

    _is_distance = True

    def __init__(self, gamma: float | str = 1.0) -> None:
        Kernel.__init__(self, gamma=gamma)

    def _formula(self) -> Formula:
        return _cached_formula("exp", -float(self.gamma))


class RBF(Decay):
    """The Gaussian kernel, which falls with squared distance: k(x, z) = exp(-gamma ||x - z||^2).

    Parameters
    ----------
    {gamma/leaf}

    Examples
    --------
    >>> from pylinclf.kernels import RBF
    >>> RBF(gamma=0.5)([[0, 0]], [[0, 0], [1, 1]]).round(2).tolist()
    [[1.0, 0.37]]
    >>> RBF.from_sigma(2)
    RBF(gamma=0.125)
    """

    @classmethod
    def from_sigma(cls, sigma: float) -> Self:
        """Return the Gaussian kernel of a given width, which has gamma = 1 / (2 sigma^2).

        Parameters
        ----------
        sigma : float
            The Gaussian's standard deviation, above 0.
        """
        POSITIVE.check("sigma", sigma, "RBF.from_sigma")
        return cls(gamma=0.5 / sigma / sigma)


class Laplacian(Decay):
    """A kernel that falls with the L1 distance: k(x, z) = exp(-gamma sum_j |x_j - z_j|).

    Parameters
    ----------
    {gamma/leaf}

    Examples
    --------
    >>> from pylinclf.kernels import Laplacian
    >>> Laplacian(gamma=0.5)([[0, 0]], [[1, 3]]).round(3).tolist()
    [[0.135]]
    """

    _overlap = Overlap.MINIMUM


class ExpChiSquare(Decay):
    """A kernel that falls with the chi-square distance of two histograms.

    k(x, z) = exp(-gamma sum_j (x_j - z_j)^2 / (x_j + z_j)), where 0 / 0 counts as 0. No entry may
    be negative. Estimators know it by the name "chi2".

    Parameters
    ----------
    {gamma/leaf}

    Examples
    --------
    >>> from pylinclf.kernels import ExpChiSquare
    >>> ExpChiSquare()([[1, 0]], [[3, 0]]).round(2).tolist()
    [[0.37]]
    """

    _overlap = Overlap.HARMONIC
    _is_for_histograms = True


class ExpDistance(Decay):
    """A kernel that falls with a distance of your choice: k(x, z) = exp(-gamma d(x, z)).

    Not every distance makes it positive semi-definite. ``check_mercer`` tests that.

    Parameters
    ----------
    metric : str or callable, default="euclidean"
        The distance d: a name that SciPy's ``cdist`` knows, or a function of two points.
        "euclidean", "sqeuclidean", "cityblock" and "manhattan" run in C++. "seuclidean" and
        "mahalanobis" are refused, since they would change with each block of rows.
    {gamma/leaf}

    Examples
    --------
    >>> from pylinclf.kernels import ExpDistance
    >>> ExpDistance(gamma=0.2)([[0, 0]], [[3, 4]]).round(2).tolist()
    [[0.37]]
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
    """The same value for every pair of points: k(x, z) = value.

    A number in a sum or a product of kernels becomes one of these.

    Parameters
    ----------
    value : float, default=1.0
        The kernel's value, at least 0.

    Examples
    --------
    >>> from pylinclf.kernels import Constant
    >>> Constant(2)([[0]], [[1], [5]]).tolist()
    [[2.0, 2.0]]
    """

    _rules: ClassVar = {"value": FACTOR}
    value: float

    def __init__(self, value: float = 1.0) -> None:
        super().__init__(value=value)

    def _takes_objects(self) -> bool:
        return True

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        return binding.expression.constant(self.value)


class Bilinear(Kernel):
    """The dot product under a matrix: k(x, z) = x' A z.

    Parameters
    ----------
    A : array-like or sparse matrix of shape (n_features, n_features)
        A symmetric positive semi-definite matrix. The kernel keeps a dense copy.

    Examples
    --------
    >>> from pylinclf.kernels import Bilinear
    >>> Bilinear([[2, 0], [0, 1]])([[1, 2]], [[3, 4]]).round(2).tolist()
    [[14.0]]
    """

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
