"""The options and the report that the primal and the dual perceptron share."""

import math
from collections.abc import Sequence
from typing import Any

from sklearn.utils import check_random_state

from .. import _core
from .._api.parameters import COMMON_RULES, NON_NEGATIVE, NONE, stop_rule
from .._model.report import FitReport, Report, summarise, warn_unless_converged

PERCEPTRON_RULES = COMMON_RULES | {"tol": NON_NEGATIVE | NONE}


def perceptron_options(estimator: Any, max_iter: int | None) -> _core.PerceptronOptions:
    random = check_random_state(estimator.random_state)
    return _core.PerceptronOptions(
        rule=stop_rule(math.nan if estimator.tol is None else estimator.tol, max_iter),
        patience=int(estimator.n_iter_no_change),
        has_intercept=bool(estimator.fit_intercept),
        averages=bool(estimator.average),
        shuffles=bool(estimator.shuffle),
        seed=int.from_bytes(random.bytes(8)) if estimator.shuffle else 0,
    )


def perceptron_report(estimator: Any, outcomes: Sequence[Report]) -> FitReport:
    """Stalling is how a perceptron ends on inseparable data, so only a limit is worth a warning."""
    reasons = {outcome.stop_reason for outcome in outcomes}
    for limit in reasons & {"max_iter", "max_time"}:
        warn_unless_converged(limit, type(estimator).__name__)
    return summarise(outcomes)
