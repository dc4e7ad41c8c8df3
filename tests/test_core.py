"""The extension checks its own arguments, so that no mistake above it can read out of bounds."""

import numpy as np
import pytest

from pylinclf import _core

WORK, RULE = _core.Execution(2), _core.StopRule(1e-3)
ROWS = _core.Matrix(np.eye(4))
LABELS, ONES = np.array([0, 1, 0, 1]), np.ones(4)


def expression():
    built = _core.Expression(4, 4)
    comparison = built.compare(ROWS, ROWS, _core.Overlap.PRODUCT, False, _core.Execution(1))
    built.leaf(comparison, _core.Formula("power"))
    return built


def design():
    return _core.Design(ROWS, np.empty(0))


def svm(**changes):
    rows = {"machine": _core.Machine.CLASSIFIER, "labels": LABELS, "classes": 2, "real": None}
    terms = {"bounds": ONES, "nu": None, "rule": RULE, "scales": [1], "start": None}
    settings = {"linear_rows": None, "cache_bytes": 0, "shrinking": True}
    problem = _core.SvmProblem(*(rows | terms | settings | changes).values())
    return _core.fit_svm(expression(), [problem], WORK)[0]


def linear(**changes):
    rows = {"loss": _core.Loss.LOGISTIC, "labels": LABELS, "classes": 2, "costs": ONES}
    terms = {"label_sets": None, "real": None, "l1": 0, "l2": 1, "has_intercept": True}
    settings = {"rule": RULE, "scales": [1], "start": None, "method": ""}
    problem = _core.LinearProblem(*(rows | terms | settings | changes).values(), False, False)
    return _core.fit_linear(ROWS, [problem], WORK, lambda size: None)[0]


def test_the_calls_below_work_as_they_stand():
    assert svm()[3][0].stop_reason == linear()[3][0].stop_reason == "converged"


def test_long_argument_lists_take_keywords_only():
    with pytest.raises(TypeError):
        _core.PerceptronOptions(RULE, 5, True, False, True, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: _core.Execution(0), "threads must be positive"),
        (lambda: _core.Matrix(np.ones(3)), "wrong number of dimensions"),
        (lambda: _core.Matrix(np.eye(2, dtype=int)), "unsupported dtype"),
        (lambda: _core.Matrix(ONES, np.arange(4), np.array([0, 5]), 4), "indptr must rise"),
        (
            lambda: _core.Matrix(ONES, np.arange(4), np.array([0, 4]), 3),
            "malformed: an index is out of range",
        ),
        (lambda: _core.Matrix(ONES, np.zeros(4, int), np.array([0, 4]), 3), "sorted and distinct"),
        (lambda: _core.Expression(4, 4).symmetric(WORK), "no such node"),
        (lambda: _core.Expression(5, 4).stored(ROWS), "operand does not match"),
        (lambda: expression().mapped(7, _core.Formula("exp")), "no such node"),
        (lambda: _core.Formula("cosh"), "no profile 'cosh', only power, exp"),
        (lambda: expression().combined([], False), "needs at least one kernel"),
        (
            lambda: expression().scaled(0, ONES[:3], ONES),
            "scaling function's result has the wrong shape",
        ),
        (lambda: expression().block(np.array([4]), np.array([0]), WORK), "^rows holds an index"),
        (
            lambda: expression().product(np.array([-1]), np.ones((1, 1)), WORK),
            "^cols holds an index",
        ),
        (
            lambda: _core.BoundMachine(
                expression=expression(),
                support=LABELS,
                class_sizes=[3, 3],
                coef=ONES[:, None],
                intercepts=ONES[:1],
                execution=WORK,
            ).decisions(LABELS),
            "n_support_ does not add up",
        ),
        (lambda: _core.tally_votes(np.ones((2, 2)), 3), "decisions has the wrong shape"),
        (lambda: _core.Design(ROWS, ONES[:3]), "centre has the wrong length"),
        (lambda: design().scores(np.ones((1, 3)), ONES[:1], WORK), "coef_ has the wrong shape"),
        (lambda: svm(labels=LABELS + 1), "^labels holds an index"),
        (lambda: svm(bounds=ONES[:3]), "bounds has the wrong shape"),
        (lambda: svm(bounds=ONES * np.nan), "bounds must not be negative"),
        (lambda: svm(scales=ONES[:0]), "scales must be positive"),
        (lambda: svm(start=np.ones((4, 2))), "start has the wrong shape"),
        (lambda: svm(linear_rows=_core.Matrix(np.eye(3))), "rows do not match the kernel matrix"),
        (lambda: linear(labels=-LABELS), "^labels holds an index"),
        (lambda: linear(costs=-ONES), "weights must not be negative"),
        (lambda: linear(classes=2**40), "two classes or more, and a row for each"),
        (lambda: linear(start=np.ones((1, 4))), "start has the wrong shape"),
        (lambda: linear(loss=_core.Loss.SOFTMAX), "softmax needs three classes"),
    ],
)
def test_a_bad_argument_is_a_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()
