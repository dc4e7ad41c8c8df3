"""The kernel support vector classifiers."""

from typing import Any, ClassVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .._api.parameters import POSITIVE_OR_INFINITE
from .._data.points import Array
from .._data.targets import Targets
from .._runtime.warning import warn
from .._solvers.svm import NU_ROUNDING
from .pairwise import PairwiseClassifier


def _infeasibility(nu: float, targets: Targets, weights: Array) -> str | None:
    """Why ``nu`` is too large for these weights of the rows, if it is."""
    totals = np.bincount(targets.labels, weights)[targets.live]
    lightest, heaviest = totals.argmin(), totals.argmax()
    limit = 2 / (1 + totals[heaviest] / totals[lightest])
    if nu <= limit * (1 + NU_ROUNDING):
        return None
    light, heavy = targets.classes[targets.live[[lightest, heaviest]]].tolist()
    return (
        f"The specified nu is infeasible: it can be at most {limit:.6g}, twice the share of class "
        f"{light!r} in its pair with class {heavy!r}; got {nu}."
    )


class SVC(PairwiseClassifier):
    """A support vector classifier with any kernel, one-vs-one for more than two classes.

    For each pair of classes it minimises

        ||w||^2 / 2 + C sum_i weight_i max(0, 1 - y_i (w . phi(x_i) + b))

    where phi is the kernel's feature map. It solves the dual by sequential minimal optimisation
    (SMO) with second-order selection of pairs, on one working set of rows at a time.

    Parameters
    ----------
    C : float, default=1.0
        The price of a margin violation. A smaller value regularises more. ``np.inf`` asks for a
        hard margin, and raises a ``ValueError`` if there is none.
    {kernel, degree, gamma, coef0}
    {shrinking, probability, tol/kkt, cache_size, class_weight, verbose, max_iter}
    {decision_function_shape, break_ties}
    {random_state/platt, max_time, warm_start, n_jobs}

    Attributes
    ----------
    {classes_, class_weight_, support_, support_vectors_, n_support_/pairs, dual_coef_/pairs}
    {intercept_/pairs, coef_/pairs, margin_/pairs, probA_, probB_, kernel_, n_iter_/pairs}
    {fit_status_, shape_fit_}
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import SVC
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], ["same", "same", "differ", "differ"]
    >>> model = SVC(C=10).fit(X, y)
    >>> model.predict([[0.9, 0.9], [0.1, 0.9]]).tolist()
    ['same', 'differ']
    >>> model.n_support_.tolist(), model.kernel_
    ([2, 2], RBF(gamma=2.0))
    """

    _rules: ClassVar = PairwiseClassifier._rules | {"C": POSITIVE_OR_INFINITE}

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())


class NuSVC(PairwiseClassifier):
    """A support vector classifier that is tuned by a share of the rows, ``nu``, in place of C.

    For each pair of classes it minimises, over w, b and the margin rho,

        ||w||^2 / 2 + sum_i weight_i (max(0, rho - y_i (w . phi(x_i) + b)) - nu rho)

    by the solver of ``SVC``. The result is divided by rho, which makes it the ``SVC`` of C = 1 /
    rho.

    Parameters
    ----------
    nu : float, default=0.5
        At most this share of a pair's weight is inside its margin, and at least this share is on
        support vectors. It cannot exceed twice the share of the lighter class. If the classes
        overlap by more than ``nu`` there is no margin, and the fit raises a ``ValueError``.
    {kernel, degree, gamma, coef0}
    {shrinking, probability, tol/kkt, cache_size, class_weight, verbose, max_iter}
    {decision_function_shape, break_ties}
    {random_state/platt, max_time, warm_start, n_jobs}

    Attributes
    ----------
    {classes_, class_weight_, support_, support_vectors_, n_support_/pairs, dual_coef_/pairs}
    {intercept_/pairs, coef_/pairs, margin_/pairs, probA_, probB_, kernel_, n_iter_/pairs}
    {fit_status_, shape_fit_}
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import NuSVC
    >>> model = NuSVC(nu=0.5, kernel="linear").fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> model.predict([[1.5], [2.5]]).tolist(), model.support_.tolist()
    ([0, 1], [1, 2])
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: Any = None,
        verbose: int = False,
        max_iter: int | None = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _targets(self, y: Any, sample_weight: Any, rows: int) -> Targets:
        targets = super()._targets(y, sample_weight, rows)
        # scikit-learn ignores class_weight here, so a call that it accepts must not fail for that.
        cause = _infeasibility(self.nu, targets, targets.weights)
        if cause and _infeasibility(self.nu, targets, targets.sample_weights):
            raise ValueError(f'{cause} Lower nu, or pass class_weight="balanced".')
        return targets

    def _review(self, problem: Any) -> None:
        if self.report_.stop_reason != "unbounded":
            return super()._review(problem)
        cause = _infeasibility(self.nu, problem.targets, problem.targets.weights)
        message = f"{cause} class_weight has made it so, and the heavier class always wins."
        warn(message, ConvergenceWarning)
