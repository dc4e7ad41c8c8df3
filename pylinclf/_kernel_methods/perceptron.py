"""The dual perceptron."""

from typing import Any, ClassVar, Self

import numpy as np

from .._data.targets import Targets
from .._estimator.base import fits
from .._estimator.kernel import KERNEL_RULES
from .._estimator.mistake_rule import PERCEPTRON_RULES, perceptron_options, perceptron_report
from .._model.expansion import Expansion
from .._solvers.kernel_perceptron import KernelPerceptronProblem
from ..kernels._training import TrainingGram
from .base import KernelClassifier


class KernelPerceptron(KernelClassifier):
    """The kernel (dual) perceptron, one-vs-rest for more than two classes.

    Its score is f(x) = sum_i weight_i alpha_i y_i (k(x_i, x) + 1), where the 1 gives the intercept.
    It takes the rows in turn, and adds 1 to alpha_i for each that it gets wrong. It converges on a
    pass with no mistake.

    Parameters
    ----------
    {kernel, degree, gamma, coef0, fit_intercept, average, tol/perceptron, n_iter_no_change}
    {shuffle, random_state/shuffle}
    cache_size : float, default=200
        Megabytes for keeping kernel values.
    {class_weight, max_iter, max_time, verbose, warm_start, n_jobs}

    Attributes
    ----------
    {classes_}
    alpha_ : ndarray of shape (1, n_samples) or (n_classes, n_samples)
        The number of mistakes that each score made on each training row.
    {support_, support_vectors_, dual_coef_, intercept_, kernel_, n_iter_/perceptron}
    {report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from pylinclf import KernelPerceptron
    >>> X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1]
    >>> model = KernelPerceptron().fit(X, y)
    >>> model.predict(X).tolist(), model.alpha_.shape
    ([0, 0, 1, 1], (1, 4))
    """

    _rules: ClassVar = KERNEL_RULES | PERCEPTRON_RULES
    alpha_: Any

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        fit_intercept: bool = True,
        average: bool = False,
        tol: float | None = 1e-3,
        n_iter_no_change: int = 5,
        shuffle: bool = True,
        random_state: Any = 0,
        cache_size: float = 200,
        class_weight: Any = None,
        max_iter: int | None = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _problem(
        self, gram: TrainingGram, targets: Targets, start: Expansion
    ) -> KernelPerceptronProblem:
        options = perceptron_options(self, self.max_iter)
        return KernelPerceptronProblem(
            gram, targets, options, self.fit_intercept, self.average, self.cache_size, start.coef
        )

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it.

        Parameters
        ----------
        {X/kernel, y, sample_weight/perceptron}
        """
        targets, start, model = self._fit(X, y, sample_weight, may_shift=False)
        counts = np.zeros((len(self.intercept_), len(model.coef)), np.int64)
        if model.mistakes is not None:
            counts[targets.live if len(counts) > 1 else 0] = model.mistakes
        goes_on = start.coef.any() and self.alpha_.shape == counts.shape
        self.alpha_ = self.alpha_ + counts if goes_on else counts
        self.report_ = perceptron_report(self, model.reports)
        return self
