"""What every kernel can do, and what a new one must define."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from .. import _core
from .._data.points import Array, Points, as_objects, as_points, is_number, looks_like_table
from .._data.variance import Variance, entry_variance
from .._runtime.memory import require_memory
from .._runtime.run import execution
from ._binding import Binding
from ._value import Value


class Kernel(Value):
    """The base class of all kernels. Use a subclass, or wrap a function in ``Function``.

    ``c * k``, ``k + c``, ``k1 + k2``, ``k1 * k2`` and ``k ** p`` are kernels, as are the results of
    the methods here. Each of these rules keeps a positive semi-definite kernel so. Calling a kernel
    gives its Gram matrix.

    Parameters
    ----------
    **params : object
        A subclass's parameters. They become its attributes, by which it compares and prints.

    Examples
    --------
    >>> from pylinclf.kernels import Linear
    >>> kernel = (Linear() + 1) ** 2
    >>> kernel([[1], [2]]).round(2).tolist()
    [[4.0, 9.0], [9.0, 25.0]]
    """

    __array_ufunc__ = None  # so that a numpy scalar times a kernel is a kernel
    _is_distance: ClassVar[bool] = False  # whether a leaf's formula takes a distance
    _precedence: ClassVar[int] = 3  # of its repr: a sum has 0, a product 1 and a power 2

    def __call__(self, X: Any, Y: Any = None) -> Array:
        """Return the Gram matrix: k(x, y) for each row x of X and each row y of Y.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_rows_X, n_features)
            The first points. A kernel function of your own may take any sequence.
        Y : the same, of shape (n_rows_Y, n_features), or None, default=None
            The second points, from which a gamma of "scale" is worked out. None is X.

        Returns
        -------
        ndarray of shape (n_rows_X, n_rows_Y)
            The kernel values, in float64.
        """
        work = execution()
        takes_objects = self._takes_objects()
        left = right = as_points(
            X if Y is None else Y, work, takes_objects, "X" if Y is None else "Y"
        )
        if Y is not None and (right.is_table or looks_like_table(Y)):
            left = as_points(X, work, takes_objects and looks_like_table(X))
            width, wanted = left.data.shape[1], right.data.shape[1]
            if width != wanted:
                raise ValueError(f"X has {width} features, but Y has {wanted}.")
        elif Y is not None:
            left = as_objects(X)
        if left.names and right.names and left.names != right.names:
            raise ValueError("X and Y must have the same column names, in the same order.")
        require_memory(
            8 * len(left) * len(right),
            f"A {len(left):,} x {len(right):,} Gram matrix",
            "Pass the kernel itself to an estimator, which never stores the matrix.",
        )
        expression = self._resolve(right, None, work)._bind(left, right, work)
        if Y is None and not self._is_user_defined():
            return _require_no_overflow(expression.symmetric(work), work)
        matrix = expression.block(np.arange(len(left)), np.arange(len(right)), work)
        return _require_no_overflow(matrix, work)

    def diag(self, X: Any) -> Array:
        """Return k(x, x) for each row, without forming the Gram matrix.

        Parameters
        ----------
        X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
            The points. A kernel function of your own may take any sequence.
        """
        work = execution()
        points = as_points(X, work, self._takes_objects())
        values = self._resolve(points, None, work)._bind(points, points, work).diagonal(work)
        return _require_no_overflow(values[None], work).ravel()

    def polynomial(self, coefs: Sequence[float]) -> "Kernel":
        """Return the kernel coefs[0] + coefs[1] k + coefs[2] k^2 + ...

        Parameters
        ----------
        coefs : sequence of float
            The coefficient of each power, from the constant up. Each is at least 0.
        """
        from ._algebra import PolynomialOf

        return PolynomialOf(self, coefs)

    def exp(self) -> "Kernel":
        """Return the kernel exp(k(x, z))."""
        from ._algebra import Exp

        return Exp(self)

    def normalized(self) -> "Kernel":
        """Return the kernel k(x, z) / sqrt(k(x, x) k(z, z)), which is 0 where k(x, x) is."""
        from ._algebra import Normalized

        return Normalized(self)

    def scaled_by(self, f: Callable[[Any], Any]) -> "Kernel":
        """Return the kernel f(x) k(x, z) f(z).

        Parameters
        ----------
        f : callable
            Takes a block of rows, and returns a number for each.
        """
        from ._inputs import ScaledBy

        return ScaledBy(self, f)

    def warped(self, phi: Callable[[Any], Any]) -> "Kernel":
        """Return the kernel k(phi(x), phi(z)).

        Parameters
        ----------
        phi : callable
            Takes a block of rows, and returns a row for each, of any width.
        """
        from ._inputs import Warped

        return Warped(self, phi)

    def on(self, columns: Any) -> "Kernel":
        """Return this kernel applied to some columns only.

        Parameters
        ----------
        columns : int, str, slice or sequence
            The columns' positions, a boolean mask, or their names in a DataFrame.
        """
        from ._inputs import OnColumns

        return OnColumns(self, columns)

    def __add__(self, other: "Kernel | float") -> "Kernel":
        from ._algebra import Sum

        return Sum.join(self, other) if _is_operand(other) else NotImplemented

    def __radd__(self, other: float) -> "Kernel":
        from ._algebra import Sum

        if type(other) is int and other == 0:  # where the built-in sum() starts
            return self
        return Sum.join(other, self) if _is_operand(other) else NotImplemented

    def __mul__(self, other: "Kernel | float") -> "Kernel":
        from ._algebra import Product

        return Product.join(self, other) if _is_operand(other) else NotImplemented

    def __rmul__(self, other: float) -> "Kernel":
        from ._algebra import Product

        return Product.join(other, self) if _is_operand(other) else NotImplemented

    def __pow__(self, exponent: int) -> "Kernel":
        from ._algebra import Power

        return Power(self, exponent)

    def __neg__(self) -> "Kernel":
        raise ValueError("A negative kernel, or a difference, is not positive semi-definite.")

    def __sub__(self, other: object) -> "Kernel":
        return -self

    __rsub__ = __sub__

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        """Add this kernel's nodes to the binding's expression, and return the last one."""
        raise NotImplementedError

    def _direct_formula(self) -> _core.Formula | None:
        """The kernel as a formula of the dot product or the squared distance, if it is one."""
        return None

    def _parts(self) -> Iterator["Kernel"]:
        return (value for value in vars(self).values() if isinstance(value, Kernel))

    def _is_mercer(self) -> bool:
        """Whether it is positive semi-definite by construction."""
        return not self._is_user_defined() and all(part._is_mercer() for part in self._parts())

    def _is_user_defined(self) -> bool:
        """Whether some values come from outside the core, and so may not even be symmetric."""
        return any(part._is_user_defined() for part in self._parts())

    def _takes_objects(self) -> bool:
        """Whether X may be anything but a table of finite floats."""
        return self._calls_python()

    def _calls_python(self) -> bool:
        """Whether a user's function sees the rows, which must then keep the user's values."""
        return any(part._calls_python() for part in self._parts())

    def _keeps_bytes(self) -> bool:
        """Whether a model's copy of bool or uint8 rows is uint8, and not float64."""
        return any(part._keeps_bytes() for part in self._parts())

    def _depends_on_data(self) -> bool:
        return any(part._depends_on_data() for part in self._parts())

    def _resolve(
        self,
        points: Points,
        weights: Array | None,
        work: _core.Execution,
        variance_of: Variance = entry_variance,
    ) -> Self:
        """A copy with numbers for gamma="scale" and positions for column names."""
        self._check()
        parts = {
            name: part._resolve(points, weights, work, variance_of)
            for name, part in vars(self).items()
            if isinstance(part, Kernel)
        }
        # The parts are copies already, so they are kept out of the clone.
        return self._with(**dict.fromkeys(parts)).__sklearn_clone__()._with(**parts)

    def _bind(self, left: Points, right: Points, work: _core.Execution) -> _core.Expression:
        """The resolved kernel between two sets of points. ``right`` are the training rows."""
        binding = Binding(len(left), len(right), work)
        self._add_to(binding, left, right)
        return binding.expression

    def _operand(self, precedence: int) -> str:
        return repr(self) if self._precedence >= precedence else f"({self!r})"


def _is_operand(value: object) -> bool:
    return isinstance(value, Kernel) or is_number(value)


def _require_no_overflow(values: Array, work: _core.Execution) -> Array:
    if not np.isfinite(_core.Matrix(values).max_magnitude(work)):
        raise _core.MagnitudeError(
            "The kernel values overflow: their magnitude is too large. Scale X, or lower gamma or "
            "degree."
        )
    return values
