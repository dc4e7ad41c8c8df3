"""The kernel support vector classifier."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import log_expit
from sklearn.utils import check_random_state

from .. import _core, kernels
from .._dask.mixin import OnPartitions
from .._data.centring import NO_CENTRE
from .._data.points import Array, Points
from .._data.targets import NEVER, Targets, encode_targets
from .._estimator.base import by_rows, fits, only_if, require_finite
from .._estimator.classifier import Classifier
from .._estimator.parameters import FLAG, POSITIVE, POSITIVE_OR_INFINITE, one_of
from .._estimator.report import summarise, warn_unless_converged
from .._estimator.watched import Watched
from .._runtime.memory import batches
from .._runtime.run import Run, execution
from .._solvers import platt
from .._solvers.one_vs_one import Solution, SvmTraining
from .._solvers.pairs import coef_by_pair, pair_count
from ..kernels._estimator import KERNEL_RULES, KernelEstimator, with_intercepts
from ..kernels._training import TrainingGram
from .export import svc_to_sklearn


def _wants_probability(model: Any) -> bool:
    return not isinstance(model.probability, str) and bool(model.probability)


def has_probability(model: Any) -> bool:
    if not _wants_probability(model):
        raise AttributeError("predict_proba is not available when probability=False.")
    return True


class SVC(OnPartitions, KernelEstimator, Classifier):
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
    shrinking : bool, default=True
        Whether to set aside dual variables that seem settled at a bound, which usually saves time.
        The result meets ``tol`` either way.
    {probability, tol/kkt, cache_size, class_weight, verbose, max_iter}
    decision_function_shape : {"ovr", "ovo"}, default="ovr"
        Whether ``decision_function`` gives a score for each class, or one for each pair of classes.
        Two classes always have one score.
    break_ties : bool, default=False
        Whether a tied vote goes to the class with the higher "ovr" score, and not to the first. It
        needs ``decision_function_shape="ovr"``.
    {random_state/platt, max_time, warm_start, n_jobs}

    Attributes
    ----------
    {classes_}
    class_weight_ : ndarray of shape (n_classes,)
        The factor on C that ``class_weight`` gave each class.
    {support_, support_vectors_}
    n_support_ : ndarray of shape (n_classes,)
        The number of support vectors of each class. They are stored class by class.
    dual_coef_ : ndarray of shape (n_classes - 1, n_support)
        Each support vector's y_i alpha_i, in its problem against each of the other classes in their
        order. It is dense, also for sparse X.
    intercept_ : ndarray of shape (n_pairs,)
        The intercept b of each pair of classes, in the order (0, 1), (0, 2), ..., (1, 2), ...
    coef_ : ndarray of shape (n_pairs, n_features)
        The coefficients w of each pair, always dense. Only the linear kernel has them.
    margin_ : ndarray of shape (n_pairs,)
        The width of each pair's margin in feature space, 2 / ||w||.
    probA_, probB_ : ndarray of shape (n_pairs,)
        The slope and offset of each pair's sigmoid in Platt scaling. They are empty without
        ``probability``.
    {kernel_}
    n_iter_ : ndarray of shape (n_pairs,)
        The number of steps for each pair of classes. A step of SMO moves two dual variables.
    fit_status_ : int
        0 if the fit converged, and otherwise 1.
    shape_fit_ : tuple of int
        The shape of X in ``fit``.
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

    _rules: ClassVar = KERNEL_RULES | {
        "C": POSITIVE_OR_INFINITE,
        "break_ties": FLAG,
        "decision_function_shape": one_of("ovr", "ovo"),
        # "deprecated" is scikit-learn's default, which arrives with a copy of its parameters.
        "probability": FLAG | one_of("deprecated"),
        "shrinking": FLAG,
        "tol": POSITIVE,
    }
    support_: Array
    support_vectors_, dual_coef_, n_support_ = Watched(), Watched(), Watched()
    _fitted_C: float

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

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it.

        Parameters
        ----------
        {X/kernel, y, sample_weight}
        """
        self._require_tie_scores()
        with Run(self) as run:
            points = self._read_kernel_rows(X, run.untimed)
            targets = encode_targets(y, sample_weight, self.class_weight, len(points))
            gram = self._bind(points, targets.sample_weights, run.untimed, has_intercept=True)
            training = self._training(gram, targets)
            share = 1 / (1 + platt.FOLDS * _wants_probability(self))
            start = self._start(targets)
            (solution,) = training.solve(targets.weights, [self.C], start, run, share)
            self._adopt(training, targets, solution, run)
        warn_unless_converged(self.report_.stop_reason, "SVC")
        return self

    @by_rows
    def decision_function(self, X: Any) -> Array:
        """Return the scores of each row.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples,), (n_samples, n_classes) or (n_samples, n_pairs)
            For two classes, one score, positive for ``classes_[1]``. Otherwise "ovr" gives each
            class's votes, plus a fraction that grows with its decision values. "ovo" gives each
            pair's decision value, positive for its first class.
        """
        if len(self.classes_) == 2:
            return self._map_decisions(X, np.ravel)
        if self.decision_function_shape == "ovo":
            return self._map_decisions(X, np.asarray)
        return self._map_decisions(X, self._class_scores)

    @by_rows
    def predict(self, X: Any) -> Array:
        """Return the class that wins the most pairs, for each row.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from ``classes_``.
        """
        self._require_tie_scores()
        return self.classes_.take(self._map_decisions(X, self._winners))

    @only_if(has_probability)
    @by_rows
    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class for each row. It needs ``probability=True``.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of ``classes_``. The likeliest class need not be that of ``predict``.
        """
        return np.asarray(np.exp(self.predict_log_proba(X)))

    @only_if(has_probability)
    @by_rows
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of ``predict_proba``, which is always finite.

        Parameters
        ----------
        {X/new}

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of ``classes_``.
        """
        if not self.probA_.size:
            raise ValueError("This SVC was fitted with probability=False. Fit it again.")
        return self._map_decisions(X, self._log_probabilities)

    @property
    def coef_(self) -> Array:
        """The coefficients w of each pair of classes, for the linear kernel only."""
        self._require_fitted()
        if type(self.kernel_) is not kernels.Linear:
            raise AttributeError("coef_ is only available when using a linear kernel.")
        if (linear_coef := self._linear_coef) is not None:
            return np.array(linear_coef.toarray() if sp.issparse(linear_coef) else linear_coef)
        return coef_by_pair(self.support_vectors_, self._support_labels(), self.dual_coef_.T)

    def to_sklearn(self) -> Any:
        """Return scikit-learn's ``SVC``, fitted, with the same predictions.

        The kernel must be linear, polynomial, RBF, sigmoid or precomputed.
        """
        self._require_fitted()
        return svc_to_sklearn(self)

    def _empty_result(self, method: str, dtype: Any) -> Array:
        pairs = pair_count(len(self.classes_))
        if method == "decision_function" and self.decision_function_shape == "ovo" and pairs > 1:
            return np.empty((0, pairs))
        return super()._empty_result(method, dtype)

    def _require_tie_scores(self) -> None:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")

    def _training(self, gram: TrainingGram, targets: Targets) -> SvmTraining:
        classes = len(targets.classes)
        return SvmTraining(gram, targets.labels, classes, self._limits(), bool(self.shrinking))

    def _sign(self) -> int:
        """scikit-learn turns LIBSVM's binary model round, so that positive is ``classes_[1]``."""
        return -1 if len(self.classes_) == 2 else 1

    def _support_labels(self) -> Array:
        return np.repeat(np.arange(len(self.classes_)), self.n_support_)

    def _start(self, targets: Targets) -> Array | None:
        """The last fit's dual coefficients as a warm start, if they can belong to these rows."""
        rows = len(targets.labels)
        if not self._can_warm_start(targets.classes) or self.support_.max(initial=0) >= rows:
            return None
        if not np.array_equal(targets.labels[self.support_], self._support_labels()):
            return None
        start = np.zeros((rows, len(self.classes_) - 1))
        # Most nonzero alphas are at their bound C, and stay there as it changes, so scale them.
        growth = self.C / self._fitted_C if np.isfinite(self.C + self._fitted_C) else 1
        start[self.support_] = self._sign() * growth * self.dual_coef_.T
        return start

    def _adopt(self, training: SvmTraining, targets: Targets, solution: Solution, run: Run) -> None:
        """Set the fitted attributes from a solution, and fit probabilities if they are wanted."""
        gram, labels = training.gram, targets.labels
        support = np.flatnonzero(solution.coef.any(axis=1) & (targets.weights > 0))
        support = support[np.argsort(labels[support], kind="stable")]
        self.classes_, self.class_weight_ = targets.classes, targets.class_weights
        self._live, self._fitted_C = targets.live, float(self.C)
        self.shape_fit_ = gram.points.data.shape
        self.support_ = support.astype(np.int32 if len(labels) < 2**31 else np.int64)
        self.support_vectors_ = self._kept_rows(gram.points, support)
        self.n_support_ = np.bincount(labels[support], minlength=training.classes).astype(np.int32)
        self.dual_coef_ = (self._sign() * solution.coef[support]).T
        linear_coef, intercepts = training.uncentre(solution)
        self.intercept_ = self._sign() * intercepts
        self._linear_coef = None if linear_coef is None else self._sign() * linear_coef
        self.margin_ = solution.margins.copy()
        self.n_iter_ = solution.iterations.copy()
        self.probA_, self.probB_ = np.empty(0), np.empty(0)
        self.report_ = summarise(solution.outcomes, has_dual=training.has_dual(solution))
        self.fit_status_ = int(not self.report_.converged)
        if _wants_probability(self):
            random = check_random_state(self.random_state)
            decisions, outcomes = platt.held_out_decisions(
                training, targets, self.C, solution, random, run
            )
            # Class weights are left out, so that the probabilities are those of the data.
            counts = targets.sample_weights * (targets.weights > 0)
            self.probA_, self.probB_ = platt.fit_sigmoids(decisions, labels, counts)
            if self.report_.converged:
                warn_unless_converged(summarise(outcomes).stop_reason, "A fold for predict_proba")

    def _map_decisions(self, X: Any, reduce: Callable[[Array], Array]) -> Array:
        """Apply ``reduce`` to the pairs' decisions, a batch at a time."""
        work = execution(self.n_jobs)
        points = self._read_new_rows(X, work)
        decisions = self._sums_by_pair(points, work)
        return np.concatenate(
            [
                reduce(require_finite(with_intercepts(decisions(rows), self.intercept_)))
                for rows in batches(len(points), pair_count(len(self.classes_)))
            ]
        )

    def _sums_by_pair(self, points: Points, work: _core.Execution) -> Callable[[slice], Array]:
        """A function from a range of the points to their decisions, less the intercepts."""
        linear_coef = self._linear_coef if type(self.kernel_) is kernels.Linear else None
        if linear_coef is None:
            if np.shape(self.n_support_) != np.shape(self.classes_):
                raise ValueError("n_support_ does not match classes_.")
            expression, columns = self._bind_new_rows(
                points, self.support_vectors_, self.support_, work
            )
            sizes = np.asarray(self.n_support_, dtype=np.int64)
            coef = np.ascontiguousarray(np.transpose(self.dual_coef_), dtype=np.float64)
            return lambda rows: _core.pair_decisions(
                expression=expression,
                rows=np.arange(rows.start, rows.stop),
                support=columns,
                class_sizes=sizes,
                coef=coef,
                execution=work,
            )
        if linear_coef.shape[0] != pair_count(len(self.classes_)):
            raise ValueError("The model's coefficients do not match its classes_.")

        def by_coefficients(rows: slice) -> Array:
            part = points if rows.stop - rows.start == len(points) else points.take(rows)
            if sp.issparse(linear_coef):
                return np.asarray((sp.csr_array(part.data) @ linear_coef.T).toarray())
            return _core.Design(part.matrix, NO_CENTRE).scores(
                linear_coef, np.zeros(len(linear_coef)), work
            )

        return by_coefficients

    def _class_scores(self, decisions: Array) -> Array:
        """Votes, plus a share of the decisions that is too small to overturn one."""
        votes, sums = _core.tally_votes(decisions, len(self.classes_))
        return np.asarray(votes + sums / (3 * (np.abs(sums) + 1)))

    def _winners(self, decisions: Array) -> Array:
        if len(self.classes_) == 2:
            return decisions[:, 0] >= 0  # LIBSVM gives a tie to the second class
        if self.break_ties:
            return np.asarray(self._class_scores(decisions).argmax(axis=1))
        return np.asarray(_core.tally_votes(decisions, len(self.classes_))[0].argmax(axis=1))

    def _log_probabilities(self, decisions: Array) -> Array:
        classes, live = len(self.classes_), self._live
        log_odds = -(self.probA_ * self._sign() * decisions + self.probB_)
        if len(live) < classes:
            log_odds = log_odds[:, np.isin(np.triu_indices(classes, 1), live).all(axis=0)]
        result = np.full((len(decisions), classes), NEVER)
        if len(live) == 2:
            result[:, live] = log_expit(log_odds * [1, -1])
        else:
            result[:, live] = np.log(platt.couple(log_odds, len(live)))
        return result
