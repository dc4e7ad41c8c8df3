"""Kernels that are elementwise functions of other kernels."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import numpy as np

from .. import _core
from .._api.parameters import Rule, whole
from .._core import Formula
from .._data.points import Array, Points
from ._base import Kernel
from ._binding import Binding, for_both
from ._leaves import FACTOR, Constant
from ._value import describe

# Copying and pickling recurse, several Python frames to a level.
MAX_DEPTH = 64
KERNEL = Rule("a kernel", lambda value: isinstance(value, Kernel))


def _depth(kernel: Kernel) -> int:
    return 1 + max(map(_depth, kernel._parts()), default=0)


def _require_shallow(parts: Iterable[Kernel]) -> None:
    if any(_depth(part) >= MAX_DEPTH for part in parts):
        raise ValueError(
            f"A kernel can be nested at most {MAX_DEPTH} levels deep. A sum or a product is one "
            "level, however many terms it has."
        )


class Combination(Kernel):
    """A flat sum or product, whose parts are the parameters k0, k1, ..."""

    _symbol: ClassVar[str]

    @classmethod
    def join(cls, *operands: Kernel | float) -> Kernel:
        parts: list[Kernel] = []
        for operand in operands:
            if type(operand) is cls:
                parts.extend(vars(operand).values())
            else:
                parts.append(operand if isinstance(operand, Kernel) else Constant(operand))
                _require_shallow(parts[-1:])
        joined = object.__new__(cls)
        vars(joined).update({f"k{i}": part for i, part in enumerate(parts)})
        return joined

    def _check(self) -> None:
        for name, part in vars(self).items():
            KERNEL.check(name, part, type(self).__name__)

    def _takes_objects(self) -> bool:
        return all(part._takes_objects() for part in self._parts()) or self._calls_python()

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        nodes = [part._add_to(binding, left, right) for part in self._parts()]
        return binding.expression.combined(nodes, self._symbol == "*")

    def __repr__(self) -> str:
        parts = list(self._parts())
        words = [
            describe(part.value) if type(part) is Constant else part._operand(self._precedence)
            for part in parts
        ]
        if type(parts[0]) is type(parts[1]) is Constant:  # two bare numbers would make a number
            words[0] = repr(parts[0])
        return f" {self._symbol} ".join(words)


class Sum(Combination):
    _symbol = "+"
    _precedence = 0


class Product(Combination):
    _symbol = "*"
    _precedence = 1


class Derived(Kernel):
    """A kernel made from one other, by the method ``_method``."""

    _method: ClassVar[str]
    kernel: Kernel

    def _check(self) -> None:
        KERNEL.check("kernel", self.kernel, type(self).__name__)
        _require_shallow([self.kernel])
        super()._check()

    def _takes_objects(self) -> bool:
        return self.kernel._takes_objects() or self._calls_python()

    def __repr__(self) -> str:
        arguments = (describe(value) for name, value in vars(self).items() if name != "kernel")
        return f"{self.kernel._operand(3)}.{self._method}({', '.join(arguments)})"


class Power(Derived):
    _precedence = 2
    _rules: ClassVar = {
        "exponent": whole(
            "an integer of at least 0, since a fractional or negative power is not positive "
            "semi-definite",
            lambda x: 0 <= x < 2**31,
        )
    }
    exponent: int

    def __init__(self, kernel: Kernel, exponent: int) -> None:
        super().__init__(kernel=kernel, exponent=exponent)

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        formula = Formula("power", degree=int(self.exponent))
        return binding.expression.mapped(self.kernel._add_to(binding, left, right), formula)

    def __repr__(self) -> str:
        return f"{self.kernel._operand(3)} ** {describe(self.exponent)}"


class PolynomialOf(Derived):
    _method = "polynomial"
    _rules: ClassVar = {
        "coefs": Rule(
            f"a list of coefficients, each {FACTOR.description}",
            lambda x: np.ndim(x) == 1 and len(x) > 0 and all(map(FACTOR.accepts, x)),
        )
    }
    coefs: Any

    def __init__(self, kernel: Kernel, coefs: Sequence[float]) -> None:
        super().__init__(kernel=kernel, coefs=coefs)

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        child = self.kernel._add_to(binding, left, right)
        return binding.expression.polynomial(child, [float(coef) for coef in self.coefs])


class Exp(Derived):
    _method = "exp"

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel=kernel)

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        child = self.kernel._add_to(binding, left, right)
        return binding.expression.mapped(child, Formula("exp"))


class Normalized(Derived):
    _method = "normalized"

    def __init__(self, kernel: Kernel) -> None:
        super().__init__(kernel=kernel)

    def _add_to(self, binding: Binding, left: Points, right: Points) -> int:
        def factors(points: Points) -> Array:
            squares = self.kernel._bind(points, points, binding.work).diagonal(binding.work)
            if not np.all((squares >= 0) & (squares < np.inf)):
                raise _core.MagnitudeError(
                    "normalized() needs k(x, x) to be finite and not negative, but it is not: the "
                    "kernel is indefinite, or its magnitude overflows."
                )
            return np.asarray(1 / np.sqrt(np.where(squares > 0, squares, np.inf)))

        child = self.kernel._add_to(binding, left, right)
        return binding.expression.scaled(child, *for_both(factors, left, right))
