"""The extension checks its own arguments, so that no mistake above it can read out of bounds."""

import numpy as np
import pytest

from pylinclf import _core

WORK, RULE = _core.Execution(2), _core.StopRule(1e-3)
ROWS = _core.Matrix(np.eye(4))
LABELS, ONES = np.array([0, 1, 0, 1]), np.ones(4)


def expression():
    built = _core.Expression(4, 4)
    comparison = built.compare(ROWS, ROWS, _core.Overlap.PRODUCT, False)
    built.leaf(comparison, _core.Formula(_core.Profile.POWER))
    return built


def design():
    return _core.Design(ROWS, np.empty(0))


def svm(**changes):
    arguments = {"labels": LABELS, "classes": 2, "bounds": ONES, "scales": ONES[:1], "start": None}
    settings = {"rule": RULE, "cache_bytes": 0, "shrinking": True, "linear_rows": None}
    return _core.train_svm(expression(), **arguments | settings | changes, execution=WORK)


def linear(**changes):
    arguments = {"loss": _core.Loss.LOGISTIC, "labels": LABELS, "classes": 2, "costs": ONES}
    settings = {"l1": 0, "l2": 1, "has_intercept": True, "method": _core.Method.AUTO, "start": None}
    rest = {"rule": RULE, "wants_slopes": False, "execution": WORK}
    return _core.train_linear(design(), **arguments | settings | rest | changes)


def test_the_calls_below_work_as_they_stand():
    assert svm()[3][0].stop_reason == linear()[2][0].stop_reason == "converged"


@pytest.mark.parametrize(
    "call",
    [
        lambda: _core.Execution(0),
        lambda: _core.Matrix(np.ones(3)),
        lambda: _core.Matrix(np.eye(2, dtype=int)),
        lambda: _core.Matrix(ONES, np.arange(4), np.array([0, 5]), 4),
        lambda: _core.Matrix(ONES, np.arange(4), np.array([0, 4]), 3),
        lambda: _core.Matrix(ONES, np.zeros(4, int), np.array([0, 4]), 3),
        lambda: _core.Expression(4, 4).symmetric(WORK),
        lambda: _core.Expression(5, 4).stored(ROWS),
        lambda: expression().mapped(7, _core.Formula(_core.Profile.EXP)),
        lambda: expression().combined([], False),
        lambda: expression().scaled(0, ONES[:3], ONES),
        lambda: expression().block(np.array([4]), np.array([0]), WORK),
        lambda: expression().product(np.array([-1]), np.ones((1, 1)), WORK),
        lambda: _core.pair_decisions(expression(), LABELS, LABELS, [3, 3], ONES[:, None], WORK),
        lambda: _core.tally_votes(np.ones((2, 2)), 3),
        lambda: _core.Design(ROWS, ONES[:3]),
        lambda: design().scores(np.ones((1, 3)), ONES[:1], WORK),
        lambda: svm(labels=LABELS + 1),
        lambda: svm(bounds=ONES[:3]),
        lambda: svm(bounds=ONES * np.nan),
        lambda: svm(scales=ONES[:0]),
        lambda: svm(start=np.ones((4, 2))),
        lambda: svm(linear_rows=_core.Matrix(np.eye(3))),
        lambda: linear(labels=-LABELS),
        lambda: linear(costs=-ONES),
        lambda: linear(classes=2**40),
        lambda: linear(start=np.ones((1, 4))),
        lambda: linear(loss=_core.Loss.SOFTMAX),
    ],
)
def test_a_bad_argument_is_a_value_error(call):
    with pytest.raises(ValueError, match=r"\w+ \w+"):
        call()
