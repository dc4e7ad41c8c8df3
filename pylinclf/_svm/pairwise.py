"""A support vector classifier: a machine for each pair of classes, votes and probabilities."""

import math
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import log_expit

from .. import _core
from .._api.parameters import DEPRECATED, FLAG, one_of
from .._data.points import Array
from .._data.targets import NEVER, Targets, encode_targets
from .._estimator.base import by_rows, fits, only_if
from .._estimator.classifier import Classifier, is_batch
from .._model.pairs import pair_count, reordered_pairs
from .._model.report import warn_unless_converged
from .._model.svm import SvmModel
from .._model.svm_dual import SvmDual
from .._runtime.run import execution
from .._solvers import platt
from .base import SupportVectorMachine, wants_probability

_ZERO = np.zeros(())  # numpy compares with this in half the time that a float takes


def has_probability(model: Any) -> bool:
    if not wants_probability(model):
        raise AttributeError("predict_proba is not available when probability=False.")
    return True


class PairwiseClassifier(SupportVectorMachine, Classifier):
    _machine = _core.Machine.CLASSIFIER
    _rules: ClassVar = SupportVectorMachine._rules | {
        "break_ties": FLAG,
        "decision_function_shape": one_of("ovr", "ovo"),
        "probability": FLAG | DEPRECATED,
    }

    @fits
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model, and return it.

        Parameters
        ----------
        {X/kernel, y, sample_weight}
        """
        self._require_tie_scores()
        self._fit(X, y, sample_weight)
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
        if len(self.classes_) == 1:  # LIBSVM writes such a model if all rows had one label
            return self.classes_.repeat(len(self._read_new_rows(X, execution(self.n_jobs))))
        winners = self._batch_winners(X) if is_batch(X) else self._map_decisions(X, self._winners)
        return self.classes_.take(winners)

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
            raise ValueError(
                f"This {type(self).__name__} was fitted with probability=False. Fit it again."
            )
        return self._map_decisions(X, self._log_probabilities)

    def _empty_result(self, method: str, dtype: Any) -> Array:
        pairs = pair_count(len(self.classes_))
        if method == "decision_function" and self.decision_function_shape == "ovo" and pairs > 1:
            return np.empty((0, pairs))
        return super()._empty_result(method, dtype)

    def _require_tie_scores(self) -> None:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")

    def _targets(self, y: Any, sample_weight: Any, rows: int) -> Targets:
        return encode_targets(y, sample_weight, self.class_weight, rows)

    def _start(self, targets: Targets, support: Array) -> Array | None:
        return super()._start(targets, support) if self._can_warm_start(targets.classes) else None

    def _sign(self) -> int:
        """scikit-learn turns LIBSVM's binary model round, so that positive is ``classes_[1]``."""
        return -1 if len(self.classes_) == 2 else 1

    def _class_count(self) -> int:
        return len(self.classes_)

    def _class_sizes(self) -> Array:
        return np.asarray(self.n_support_)

    def _adopt(self, model: SvmDual) -> None:
        targets: Any = model.targets
        self.classes_, self.class_weight_ = targets.classes, targets.class_weights.copy()
        self._live = targets.live
        super()._adopt(model)
        norms = model.squared_norms.tolist()
        self.margin_ = np.array([math.inf if x <= 0 else 2 / math.sqrt(x) for x in norms])
        sigmoids: tuple[Array, Array] = model.sigmoids or (np.empty(0), np.empty(0))
        self.probA_, self.probB_ = sigmoids
        if self.report_.converged and model.sigmoids_reason == "max_time":
            self.report_ = replace(self.report_, converged=False, stop_reason="max_time")
            self.fit_status_ = 1
        elif self.report_.converged:
            warn_unless_converged(model.sigmoids_reason, "A fold for predict_proba")

    def _model(self) -> SvmModel:
        return replace(
            super()._model(),
            classes=self._classes(),
            live=self._live,
            slopes=np.asarray(self.probA_),
            offsets=np.asarray(self.probB_),
        )

    def _restore(self, model: SvmModel) -> None:
        self._adopt_classes(model.classes)
        super()._restore(model)
        self.n_support_, self.n_iter_ = model.sizes, np.zeros(len(model.intercepts), np.int32)
        self.probA_, self.probB_ = model.slopes, model.offsets
        self.probability = bool(model.slopes.size)
        self.class_weight_, self._live = np.ones(len(model.sizes)), np.arange(len(model.sizes))

    def _class_scores(self, decisions: Array) -> Array:
        """Votes, plus a share of the decisions that is too small to overturn one."""
        votes, sums = _core.tally_votes(decisions, len(self.classes_))
        return np.asarray(votes + sums / (3 * (np.abs(sums) + 1)))

    def _batch_winners(self, X: Any) -> Array:
        """Cheaper decisions settle most rows, under an error bound. The rest get float64 ones."""
        work = execution(self.n_jobs)
        points = self._read_new_rows(X, work)
        machine = self._machine_for(points, self.intercept_, work)
        if (winners := machine.clear_winners()) is None:
            return self._reduce_decisions(machine, np.arange(len(points)), self._winners)
        doubtful = np.flatnonzero(winners < 0)
        winners = 1 - winners if self._sign() < 0 else winners
        if doubtful.size:
            winners[doubtful] = self._reduce_decisions(machine, doubtful, self._winners)
        return winners

    def _winners(self, decisions: Array) -> Array:
        if (order := self._tie_order) is not None and not self.break_ties:
            pairs, signs = reordered_pairs(order)
            decisions = np.multiply(decisions[:, pairs], self._sign() * signs, order="C")
            return np.asarray(order[_core.tally_votes(decisions, len(order))[0].argmax(axis=1)])
        if len(self.classes_) == 2:
            return decisions.ravel() >= _ZERO  # LIBSVM gives a tie to the second class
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
