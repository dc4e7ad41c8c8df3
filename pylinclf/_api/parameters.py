"""Rules for parameters, and the error that says which one is broken."""

import functools
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _core
from .._data.points import is_number


@dataclass(frozen=True)
class Rule:
    description: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Rule") -> "Rule":
        return Rule(
            f"{self.description}, or {other.description}",
            lambda value: self.accepts(value) or other.accepts(value),
        )

    def check(self, name: str, value: object, owner: str) -> None:
        if not self.accepts(value):
            raise ValueError(
                f"The {name!r} parameter of {owner} must be {self.description}; got {value!r}."
            )


@functools.cache
def defaults_of(kind: type) -> list[tuple[str, Any]]:
    return [(name, each.default) for name, each in inspect.signature(kind).parameters.items()]


def check_parameters(instance: object, rules: Mapping[str, Rule]) -> None:
    """The defaults of our own estimators need no check."""
    kind: Any = type(instance)
    state, is_ours = vars(instance), kind.__module__ == "pylinclf"
    for name, default in defaults_of(kind) if is_ours else dict.fromkeys(state, rules).items():
        if state[name] is not default and name in rules:
            rules[name].check(name, state[name], kind.__name__)


def number(description: str, holds: Callable[[Any], bool]) -> Rule:
    return Rule(description, lambda value: is_number(value) and holds(value))


def whole(description: str, holds: Callable[[Any], bool]) -> Rule:
    return number(description, lambda x: math.isfinite(x) and x == int(x) and holds(x))


def one_of(*options: str) -> Rule:
    listed = ", ".join(map(repr, options))
    return Rule(
        f"one of {listed}" if len(options) > 1 else listed,
        lambda value: isinstance(value, str) and value in options,
    )


NONE = Rule("None", lambda value: value is None)
FLAG = Rule("True or False", lambda x: isinstance(x, (int, np.bool_, np.integer)) and x in (0, 1))
FALSE = Rule("False, since True is not implemented", lambda x: FLAG.accepts(x) and not x)
CALLABLE = Rule("a callable", callable)
MAPPING = Rule("a dict", lambda value: isinstance(value, Mapping))
FINITE = number("a finite number", math.isfinite)
SHARE = number("a number from 0 to 1", lambda x: 0 <= x <= 1)
POSITIVE = number("a finite number above 0", lambda x: 0 < x < math.inf)
POSITIVE_OR_INFINITE = number("a number above 0", lambda x: x > 0)
NON_NEGATIVE = number("a finite number of at least 0", lambda x: 0 <= x < math.inf)
COUNT = whole("an integer of at least 1", lambda x: 1 <= x < 2**62)
DEGREE = whole("an integer of at least 0", lambda x: 0 <= x < 2**31)
GAMMA = NON_NEGATIVE | one_of("scale", "auto")
# scikit-learn's default for a parameter that it is retiring. It arrives with copied parameters.
DEPRECATED = one_of("deprecated")

# A name means the same in every estimator, unless its class says otherwise.
COMMON_RULES = {
    "C": POSITIVE,
    "alpha": NON_NEGATIVE,
    "average": FLAG,
    "cache_size": POSITIVE_OR_INFINITE,
    "class_weight": MAPPING | one_of("balanced") | NONE,
    "coef0": FINITE,
    "copy_X": FLAG,
    "degree": DEGREE,
    "dual": FLAG | one_of("auto"),
    "epsilon": NON_NEGATIVE,
    "eta0": POSITIVE,
    "fit_intercept": FLAG,
    "gamma": GAMMA | NONE,
    "intercept_scaling": POSITIVE,
    "kernel_params": MAPPING | NONE,
    "max_iter": whole("an integer of at least -1", lambda x: x >= -1) | NONE,
    "max_time": number("a number of seconds of at least 0", lambda x: x >= 0) | NONE,
    "n_iter_no_change": COUNT,
    "n_jobs": whole("a nonzero integer", lambda x: x != 0) | NONE,
    "positive": FLAG,
    "random_state": Rule(
        "an integer from 0 to 2**32 - 1",
        lambda x: isinstance(x, (int, np.integer)) and 0 <= int(x) < 2**32,
    )
    | Rule("a RandomState", lambda value: isinstance(value, np.random.RandomState))
    | NONE,
    "shuffle": FLAG,
    "tol": NON_NEGATIVE,
    "verbose": FLAG | COUNT,
    "warm_start": FLAG,
}


def iteration_limit(max_iter: float | None) -> int:
    """``max_iter`` as the core takes it: -1 is no limit."""
    return -1 if max_iter is None else int(min(max_iter, 2**62))


def stop_rule(tol: float, max_iter: float | None) -> _core.StopRule:
    return _core.StopRule(tol, iteration_limit(max_iter))


@dataclass(frozen=True)
class Limits:
    """The parameters that tell a kernel solver how far to go, and in how much memory."""

    tol: float
    max_iter: int | None
    cache_size: float
