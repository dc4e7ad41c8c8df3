"""Cross-validated searches for a support vector machine's C, gamma, epsilon and kernel."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.utils import check_random_state

from .. import kernels
from .._api.parameters import GAMMA, NON_NEGATIVE, NONE, POSITIVE, POSITIVE_OR_INFINITE
from .._data.points import Array
from .._estimator.kernel import KERNEL_RULES, is_precomputed, named_kernel
from .._estimator.posing import kernel_of
from .._runtime.run import execution
from .._svm.svc import SVC
from .._svm.svr import SVR
from .base import SEARCH_RULES, ProbabilisticSearch, SearchEstimator, SearchRegressor
from .grid import SIZE, Axis, Grid, is_count, list_of, spaced
from .scales import natural_gamma, squared_radii, target_unit, weight_unit
from .tasks import Dataset, takes_objects

_KERNEL_SEARCH_RULES = SEARCH_RULES | {
    "gammas": list_of(GAMMA) | SIZE | NONE,
    "kernels": list_of(KERNEL_RULES["kernel"]) | KERNEL_RULES["kernel"] | NONE,
}
# Default grids, as a count and a range of exponents of two, in the units of the data.
_SVC_CS, _SVR_CS, _EPSILONS = (7, (-2, 10)), (5, (-2, 6)), (3, (-5, -1))
_GAMMAS = (6, (-6, 4))
_WIDEST_STEP = 10
# With more features than rows, a linear model soon fits every row, and then stops changing.
_WIDE_EXPONENTS = (-3, 6)


def _axis(name: str, given: Any, default: tuple[int, tuple[int, int]], units: Any) -> Axis:
    """``units`` gives that of each end of a default grid. A single value is the first unit."""
    if not is_count(given):
        return Axis.listed(name, given)
    first, last = np.broadcast_to(units(), 2)
    if given == 1:
        return Axis.chosen(name, [first])
    count, (low, high) = default
    step = math.inf if given else _WIDEST_STEP
    return Axis.chosen(name, spaced(first * 2.0**low, last * 2.0**high, given or count, step))


class KernelSearch(SearchEstimator):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = any(map(is_precomputed, self._listed_kernels()))
        return tags

    def _listed_kernels(self) -> list[Any]:
        if isinstance(self.kernels, (list, tuple, np.ndarray)):
            return list(self.kernels)
        return ["rbf" if self.kernels is None else self.kernels]

    def _readers(self) -> list[Any]:
        return [self._model(kernel=kernel) for kernel in self._listed_kernels()]

    def _gamma_axes(self, kernel: Any, data: Dataset) -> list[Axis]:
        """The values of gamma for one of the listed kernels, if it has any to search."""
        is_named = isinstance(kernel, str) and not is_precomputed(kernel)
        leaf: Any = named_kernel(kernel, 1.0, 3, 0) if is_named else kernel
        is_searched = isinstance(leaf, kernels.Kernel) and "gamma" in vars(leaf)
        if is_searched and self.gammas is None and not is_named:
            # Someone who lists several leaves of one kind wants them as they are.
            is_searched = list(map(type, self._listed_kernels())).count(type(leaf)) == 1
        unit = partial(natural_gamma, leaf, data.points, data.all_weights, execution(self.n_jobs))
        return [_axis("gamma", self.gammas, _GAMMAS, unit)] if is_searched else []

    def _grid(
        self,
        kernel: Any,
        data: Dataset,
        Cs: tuple[int, tuple[int, int]],
        unit: float,
        *others: Axis,
    ) -> Grid:
        """``unit`` is that of the decisions."""
        fixed = {} if self.kernels is None else {"kernel": kernel}
        axes = (*others, *self._gamma_axes(kernel, data))
        grid = Grid(axes, fixed, {"gamma": None, "kernel": kernel})
        # The radius is taken at the middle gamma.
        model = self._model(**grid.params(tuple(size // 2 for size in grid.shape)))
        points, weights = data.readings[takes_objects(model)], data.all_weights
        if type(kernel_of(model)) is kernels.Linear and points.features > len(points):
            Cs = Cs[0], _WIDE_EXPONENTS

        def units() -> Array:
            radii = squared_radii(model, points, weights, execution(self.n_jobs))
            return unit / radii / weight_unit(weights)

        return replace(grid, axes=(_axis("C", self.Cs, Cs, units), *axes))


class SVCCV(KernelSearch, ProbabilisticSearch):
    """An ``SVC`` whose C, gamma and kernel are chosen by a cross-validated grid search.

    It gives ``GridSearchCV``'s scores, to within ``tol``, in less time: each C starts from
    the solution at the one below, and fits share kernel values.

    Parameters
    ----------
    Cs : list of float, int or None, default=None
        The values of C to try, or how many to space geometrically from 1/4 to 1024. None is 7. A
        spaced grid is divided by the typical k(x, x), which for an RBF kernel is 1. For a linear
        kernel on more features than rows, it runs from 1/8 to 64. It grows while its best is on
        the edge, as spaced gammas do.
    {gammas, kernels, preprocessor, cv, scoring, refit, degree, coef0, probability, tol/kkt}
    {cache_size/search, class_weight, max_iter, max_time/search, random_state/platt, verbose}
    {warm_start/search, n_jobs/search}

    Attributes
    ----------
    {best_estimator_, best_params_, best_score_, best_index_, cv_results_, n_splits_}
    {classes_, coef_/search, intercept_/search, n_iter_/search, report_}
    {n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pylinclf import SVCCV
    >>> search = SVCCV(Cs=[0.1, 1, 10], gammas=[0.01, 0.1, 100]).fit(*load_iris(return_X_y=True))
    >>> search.best_params_["gamma"], search.best_score_ > 0.9
    (0.1, True)
    """

    _kind = SVC
    _passed_on = (
        "degree",
        "coef0",
        "probability",
        "tol",
        "cache_size",
        "class_weight",
        "max_iter",
        "random_state",
    )
    _rules: ClassVar = (
        SVC._rules | _KERNEL_SEARCH_RULES | {"Cs": list_of(POSITIVE_OR_INFINITE) | SIZE | NONE}
    )

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        kernels: Any = None,
        preprocessor: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        degree: int = 3,
        coef0: float = 0.0,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        max_iter: int | None = -1,
        max_time: float | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _grids(self, data: Dataset) -> list[Grid]:
        return [self._grid(kernel, data, _SVC_CS, 1) for kernel in self._listed_kernels()]

    def _fold_params(self) -> dict[str, Any]:
        settings = {"probability": self.probability and self.scoring is not None}
        if settings["probability"] and not isinstance(self.random_state, (int, np.integer)):
            # Tasks would draw from a shared generator in whichever order they ran.
            settings["random_state"] = check_random_state(self.random_state).randint(2**31 - 1)
        return settings


class SVRCV(KernelSearch, SearchRegressor):
    """An ``SVR`` whose C, epsilon, gamma and kernel are chosen by a cross-validated grid search.

    It gives ``GridSearchCV``'s scores, to within ``tol``, in less time. The default grids follow
    the units of X and y, which wild values do not move, and grow while their best is on the edge.

    Parameters
    ----------
    Cs : list of float, int or None, default=None
        The values of C to try, or how many to space geometrically from 1/4 to 64 standard
        deviations of y. None is 5. A spaced grid is divided by the typical k(x, x), which for an
        RBF kernel is 1.
    {gammas}
    epsilons : list of float, int or None, default=None
        The values of epsilon to try, or how many to space geometrically from 1/32 to 1/2 of the
        standard deviation of y. None is 3.
    {kernels, preprocessor, cv, scoring, refit, degree, coef0, tol/svr, cache_size/search}
    {max_iter, max_time/search, verbose, warm_start/search, n_jobs/search}

    Attributes
    ----------
    {best_estimator_, best_params_, best_score_, best_index_, cv_results_, n_splits_}
    {coef_/search, intercept_/search, n_iter_/search, report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> import numpy as np
    >>> from pylinclf import SVRCV
    >>> random = np.random.default_rng(0)
    >>> X = random.uniform(0, 6, size=(200, 1))
    >>> y = 1000 * np.sin(X[:, 0]) + random.normal(0, 200, size=200)
    >>> round(SVRCV().fit(X, y).best_score_, 1)
    0.9
    """

    _kind = SVR
    _passed_on = ("degree", "coef0", "tol", "cache_size", "max_iter")
    _rules: ClassVar = (
        SVR._rules
        | _KERNEL_SEARCH_RULES
        | {
            "Cs": list_of(POSITIVE) | SIZE | NONE,
            "epsilons": list_of(NON_NEGATIVE) | SIZE | NONE,
        }
    )

    def __init__(
        self,
        *,
        Cs: Any = None,
        gammas: Any = None,
        epsilons: Any = None,
        kernels: Any = None,
        preprocessor: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        degree: int = 3,
        coef0: float = 0.0,
        tol: float = 1e-3,
        cache_size: float = 200,
        max_iter: int | None = -1,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _grids(self, data: Dataset) -> list[Grid]:
        unit = target_unit(data.y, data.all_weights)
        # A single default is a usual tube, and not one as wide as the targets' spread.
        is_single = is_count(self.epsilons) and self.epsilons == 1
        tubes = _axis("epsilon", self.epsilons, _EPSILONS, lambda: unit / 8 if is_single else unit)
        return [self._grid(kernel, data, _SVR_CS, unit, tubes) for kernel in self._listed_kernels()]
