import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score

from pylinclf import SVC, LinearSVC, kernels
from pylinclf import _reference as ref

from ..common import blobs, svm_pairs
from ..peers import import_peer


def audit(model, X, y, C):
    """The dual objective and the KKT violation, from the model's alphas and the reference."""
    objective, violation = 0, 0
    K = model.kernel_(X)
    for rows, signs, alpha in svm_pairs(model, y):
        assert abs(signs @ alpha) <= 1e-9 * alpha.sum()
        assert alpha.max() <= C
        objective += ref.dual_objective(K[np.ix_(rows, rows)], signs, alpha)
        violation = max(violation, ref.kkt_violation(K[np.ix_(rows, rows)], signs, alpha, C))
    return objective, violation


def test_hard_margin_worked_example():
    X = [(4, 8), (5, 4), (12, 10), (17, 3), (7, 5), (3, 5)]
    model = SVC(kernel="linear", C=np.inf, tol=1e-9).fit(X, [1, -1, 1, -1, 1, -1])
    assert_allclose(model.coef_, [[0.5, 3.5]])
    assert_allclose(model.intercept_, [-20])
    assert_allclose(model.margin_, [0.5657], atol=1e-4)
    assert sorted(model.support_) == [3, 4, 5]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_vanishing_margin_is_an_error(kernel):
    X, y = blobs(60, sep=0.5)
    X[1] = X[0]
    with pytest.raises(ValueError, match="finite C"):
        SVC(kernel=kernel, C=np.inf).fit(X, y)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
def test_attributes_equal_libsvms(kernel, classes):
    X, y = blobs(150, classes, d=5)
    params = {"kernel": kernel, "coef0": 1, "tol": 1e-8, "class_weight": {0: 2}}
    ours, theirs = SVC(**params).fit(X, y), svm.SVC(**params).fit(X, y)
    for name in "support_", "n_support_", "support_vectors_", "class_weight_", "shape_fit_":
        assert_array_equal(getattr(ours, name), getattr(theirs, name))
    for name in ["dual_coef_", "intercept_"] + ["coef_"] * (kernel == "linear"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-3)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    for shape, ties in ("ovr", False), ("ovr", True), ("ovo", False):
        for model in ours, theirs:
            model.set_params(decision_function_shape=shape, break_ties=ties)
        assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
        assert_array_equal(ours.predict(X), theirs.predict(X))


@pytest.mark.parametrize("seed", range(6))
def test_the_optimum_and_gap_agree_with_a_qp_solver(seed):
    cvxopt = import_peer("cvxopt")
    X, y = blobs(50, sep=1, seed=seed)
    C, signs = 10.0 ** (seed - 2), 2.0 * y - 1
    Q = ref.rbf(X, X, 0.5) * np.outer(signs, signs)
    box = np.vstack([-np.eye(50), np.eye(50)]), np.repeat([0, C], 50)
    problem = map(cvxopt.matrix, (Q, -np.ones(50), *box, signs[None], 0.0))
    options = {"show_progress": False, "abstol": 1e-11, "reltol": 1e-11}
    optimum = -cvxopt.solvers.qp(*problem, options=options)["primal objective"]
    assert SVC(C=C, gamma=0.5, tol=1e-8).fit(X, y).report_.objective == pytest.approx(optimum)
    rough = SVC(C=C, gamma=0.5, tol=0.3).fit(X, y).report_
    assert rough.objective - 1e-9 <= optimum <= rough.objective + rough.duality_gap + 1e-9


@pytest.mark.parametrize(
    ("params", "d", "density"),
    [
        ({"C": 10}, 4, 1),
        ({"C": 10, "shrinking": False}, 4, 1),
        ({"C": 1000, "gamma": 3}, 3, 1),
        ({"C": 100, "tol": 1e-7}, 4, 1),
        ({"cache_size": 0.5}, 150, 1),
        ({"C": 5, "gamma": 0.05}, 900, 0.03),
        ({"kernel": "poly", "coef0": 1}, 6, 1),
        ({"kernel": "linear"}, 6, 1),
        ({"kernel": 2 * kernels.RBF(0.5).on([0, 1]) + kernels.Laplacian(0.1)}, 6, 1),
    ],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_large_problems_meet_tol_in_float64(params, d, density, classes):
    X, y = blobs(1800, classes, d, sep=1.5)
    X[:, 3:] *= np.random.default_rng(1).random((len(X), d - 3)) < density
    model = SVC(**params).fit(sparse.csr_array(X) if density < 1 else X, y)
    objective, violation = audit(model, X, y, model.C)
    assert violation <= model.tol * (1 + 1e-6)
    assert model.report_.objective == pytest.approx(objective, rel=2e-6)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_thousands_of_free_variables_meet_tol_on_any_number_of_threads(kernel):
    X, y = blobs(5000, 2, d=20, sep=0.5)
    params = {"kernel": kernel, "C": 100, "gamma": 0.1, "degree": 5, "coef0": 1}
    alone, shared = (SVC(**params, n_jobs=jobs).fit(X, y) for jobs in (1, 3))
    assert np.sum(np.abs(shared.dual_coef_) < shared.C) > 2000
    assert audit(shared, X, y, shared.C)[1] <= shared.tol * (1 + 1e-6)
    assert_array_equal(alone.dual_coef_, shared.dual_coef_)


@pytest.mark.parametrize(("d", "density", "classes"), [(150, 1, 3), (150, 1, 2), (2000, 0.04, 2)])
def test_the_cache_size_changes_no_bit(d, density, classes):
    X, y = blobs(3000, classes, d, sep=1)
    X[:, 3:] *= np.random.default_rng(1).random((len(X), d - 3)) < density
    # Too small for packed columns, enough for those alone, and enough for everything.
    small, medium, large = (SVC(cache_size=size).fit(X, y) for size in (0.2, 16, 200))
    assert_array_equal(small.dual_coef_, large.dual_coef_)
    assert_array_equal(medium.dual_coef_, large.dual_coef_)


@pytest.mark.parametrize(("d", "density"), [(5, 1), (200, 1), (60, 0.2), (2000, 0.02)])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "chi2", "poly"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_decision_has_the_same_bits_in_any_batch(d, density, kernel, form):
    X, y = blobs(700, 3, d, sep=1)
    X = np.abs(X) * (np.random.default_rng(1).random(X.shape) < density)
    model = SVC(kernel=kernel, gamma=1 / d, decision_function_shape="ovo").fit(form(X), y)
    whole = model.decision_function(X)
    for rows in (1, 2, 7, 96, 97):
        assert_array_equal(model.decision_function(X[:rows]), whole[:rows])


def test_linear_kernel_is_linear_svc_with_the_hinge():
    X, y = blobs(3000, d=10, sep=1)
    ours, primal = SVC(kernel="linear", tol=1e-6).fit(X, y), LinearSVC(loss="hinge").fit(X, y)
    assert_allclose(ours.coef_, primal.coef_, atol=1e-3)
    assert_allclose(ours.dual_coef_ @ ours.support_vectors_, ours.coef_, atol=1e-9)
    assert_allclose(ours.margin_, primal.margin_, rtol=1e-3)


@pytest.mark.parametrize("C", [0.3, 1, 3])
def test_a_warm_start_reaches_the_optimum_sooner(C):
    X, y = blobs(600, 3, sep=1.5)
    warm = SVC(warm_start=True).fit(X, y).set_params(C=C).fit(X, y)
    assert audit(warm, X, y, C)[1] <= 1e-3
    assert warm.n_iter_.sum() < SVC(C=C).fit(X, y).n_iter_.sum()


def test_precomputed_and_callable_kernels():
    X, y = blobs(900, 3, sep=5)
    named = SVC(gamma=0.1, tol=1e-8, decision_function_shape="ovo").fit(X, y)
    shapes = []

    def rbf(A, B):
        shapes.append((len(A), len(B)))
        return ref.rbf(A, B, 0.1)

    for kernel, rows in ("precomputed", ref.rbf(X, X, 0.1)), (rbf, X):
        model = SVC(kernel=kernel, tol=1e-8, decision_function_shape="ovo").fit(rows, y)
        assert model.report_.duality_gap < 1e-5
        assert all(a * b < len(X) ** 2 / 2 for a, b in shapes)
        shapes.clear()
        assert_allclose(
            model.decision_function(rows[:5]), named.decision_function(X[:5]), atol=1e-6
        )
    assert sum(b for _, b in shapes) == len(model.support_)
    assert_allclose(
        cross_val_score(SVC(kernel="precomputed"), ref.rbf(X, X, 0.1), y),
        cross_val_score(SVC(gamma=0.1), X, y),
    )


def test_a_string_kernel():
    def shared_letters(A, B):
        return np.array([[len(set(a) & set(b)) for b in B] for a in A])

    model = SVC(kernel=shared_letters).fit(
        ["abc", "bca", "cab", "xyz", "zy", "yzx"], list("pppqqq")
    )
    assert model.predict(["aabb", "zzx"]).tolist() == ["p", "q"]


@pytest.mark.parametrize("classes", [2, 4])
def test_probabilities_are_calibrated_and_leave_predict_alone(classes):
    (X, y), (new, truth) = blobs(400, classes, d=4), blobs(2000, classes, d=4, seed=1)
    params = {"class_weight": {0: 5}, "random_state": 0}
    model = SVC(probability=True, **params).fit(X, y)
    assert_array_equal(model.predict(new), SVC(**params).fit(X, y).predict(new))
    assert_allclose(model.predict_proba(new).sum(axis=1), 1)
    theirs = CalibratedClassifierCV(SVC(**params), ensemble=False).fit(X, y)
    loss = log_loss(truth, model.predict_proba(new))
    assert loss < 1.05 * log_loss(truth, theirs.predict_proba(new))
    assert not hasattr(SVC(), "predict_proba")


@pytest.mark.parametrize("limit", [{"max_iter": 3}, {"max_time": 0}])
def test_limits_warn(limit):
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = SVC(**limit).fit(*blobs(500))
    assert (model.report_.stop_reason, model.fit_status_) == (next(iter(limit)), 1)
    assert model.predict(blobs(5)[0]).shape == (5,)


def test_verbose_shows_a_bar_and_silence_is_the_default(capfd):
    SVC().fit(*blobs(100))
    assert capfd.readouterr() == ("", "")
    SVC(verbose=True).fit(*blobs(100))
    assert "100%" in capfd.readouterr().err


def test_a_function_gets_integers_as_integers():
    X, y = blobs(60)
    K, rows = ref.rbf(X, X, 0.5), np.arange(60)[:, None]
    model = SVC(kernel=lambda A, B: K[A, B.T]).fit(rows, y)
    assert_array_equal(model.predict(rows), SVC(gamma=0.5).fit(X, y).predict(X))


def test_named_columns_of_a_table_that_also_has_text():
    X, y = blobs(60)
    table = pd.DataFrame({"a": X[:, 0], "word": np.where(X[:, 1] > 1, "up", "down"), "c": X[:, 2]})
    kernel = kernels.RBF().on(["a", "c"]) + kernels.Function(lambda A, B: A == B.T).on("word")
    K = ref.rbf(X[:, ::2], X[:, ::2], 1) + np.equal.outer(X[:, 1] > 1, X[:, 1] > 1)
    model = SVC(kernel=kernel, tol=1e-8).fit(table, y)
    expected = SVC(kernel="precomputed", tol=1e-8).fit(K, y).decision_function(K)
    assert_allclose(model.decision_function(table), expected, atol=1e-6)
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[["c", "word", "a"]])
