"""The candidates of an SVCCV, and their results in GridSearchCV's form."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from .. import kernels
from .._data.points import Array
from ..kernels._estimator import is_precomputed, named_kernel

# Ranges of exponents of two. gamma's is relative to the data's own scale.
_C_RANGE, _C_COUNT = (-2, 10), 7
_GAMMA_RANGE, _GAMMA_COUNT = (-6, 4), 6


@dataclass(frozen=True)
class Column:
    """One column of the grid: a kernel with one gamma, on which all values of C are tried."""

    position: int  # of the kernel in the user's list
    kernel: Any
    gamma: Any  # None if it is not searched

    def params(self) -> dict[str, Any]:
        """The parameters that give an ``SVC`` this kernel."""
        if self.gamma is None:
            return {"kernel": self.kernel}
        kernel = (
            self.kernel if isinstance(self.kernel, str) else self.kernel._with(gamma=self.gamma)
        )
        return {"gamma": self.gamma, "kernel": kernel}


def _is_count(values: Any) -> bool:
    return values is None or isinstance(values, (int, np.integer))


def _powers(count: int, exponents: tuple[int, int]) -> Array:
    return np.asarray(2 ** np.linspace(*exponents, count) if count > 1 else np.ones(1))


def values_of_C(Cs: Any) -> list[float]:
    return list(map(float, _powers(Cs or _C_COUNT, _C_RANGE) if _is_count(Cs) else Cs))


def _natural_gamma(leaf: kernels.Kernel, features: int, variance: float) -> float:
    """About 1 / the typical distance or product that the leaf's gamma multiplies."""
    if isinstance(leaf, (kernels.Laplacian, kernels.ExpChiSquare)):
        return 1 / (features * math.sqrt(variance))
    if isinstance(leaf, kernels.ExpDistance):
        return 1 / math.sqrt(features * variance)
    return 1 / (features * variance)


def make_columns(
    listed: Sequence[Any], gammas: Any, spread: Callable[[], tuple[int, float]]
) -> list[Column]:
    """``spread`` returns the number of features and their variance."""
    columns = []
    for position, kernel in enumerate(listed):
        is_named = isinstance(kernel, str) and not is_precomputed(kernel)
        leaf: Any = named_kernel(kernel, 1.0, 3, 0) if is_named else kernel
        is_searched = isinstance(leaf, kernels.Kernel) and "gamma" in vars(leaf)
        if is_searched and gammas is None and not is_named:
            # Someone who lists several leaves of one kind wants them as they are.
            is_searched = list(map(type, listed)).count(type(leaf)) == 1
        values = gammas if is_searched else [None]
        if is_searched and _is_count(gammas):
            factors = _powers(gammas or _GAMMA_COUNT, _GAMMA_RANGE)
            values = (_natural_gamma(leaf, *spread()) * factors).tolist()
        columns += [Column(position, kernel, gamma) for gamma in values]
    return columns


def _masked(values: list[Any]) -> Any:
    is_numeric = all(value is None or isinstance(value, (int, float)) for value in values)
    filled = [math.nan if value is None else value for value in values]
    array = np.fromiter(filled, dtype=float if is_numeric else object, count=len(values))
    return np.ma.masked_array(array, [value is None for value in values])


def tabulate(
    columns: list[Column], Cs: list[float], measures: Array, *, names_kernel: bool
) -> dict[str, Any]:
    """``measures`` is (columns, folds, Cs, [score, fit time, score time])."""
    order = sorted(
        (column.position, c, k) for k, column in enumerate(columns) for c in range(len(Cs))
    )
    results: dict[str, Any] = {
        "params": [{"C": Cs[c], **columns[k].params()} for _, c, k in order],
        "param_C": _masked([Cs[c] for _, c, _ in order]),
        "param_gamma": _masked([columns[k].gamma for _, _, k in order]),
        "param_kernel": _masked([columns[k].kernel for _, _, k in order]),
    }
    for params in () if names_kernel else results["params"]:
        del params["kernel"]
    table = np.array([measures[k, :, c] for _, c, k in order])
    for fold in range(table.shape[1]):
        results[f"split{fold}_test_score"] = table[:, fold, 0].copy()
    # A fold that no candidate could be scored on says nothing about any of them.
    table = table[:, ~np.isnan(table[:, :, 0]).all(axis=0)]
    if not table.size:
        raise ValueError("No fold could be fitted and scored: there are too few rows of a class.")
    for k, name in enumerate(("test_score", "fit_time", "score_time")):
        results[f"mean_{name}"] = table[:, :, k].mean(axis=1)
        results[f"std_{name}"] = table[:, :, k].std(axis=1)
    means = np.nan_to_num(results["mean_test_score"], nan=-np.inf)
    results["rank_test_score"] = rankdata(-means, method="min").astype(np.int32)
    return results
