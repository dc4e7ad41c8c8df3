import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, linear_model, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

from pylinclf import LinearSVC, LogisticRegression, Perceptron, RidgeClassifier
from pylinclf import _reference as ref

from ..common import LINEAR, blobs, each

SHAPES = [(300, 4, 1), (60, 200, 1), (400, 700, 0.05)]


def problem(rows, d, density, classes=2):
    X, y = blobs(rows, classes, d, sep=1.5)
    X[:, 3:] *= np.random.default_rng(1).random((rows, d - 3)) < density
    return X, sparse.csr_array(X) if density < 1 else X, y


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("classes", [2, 5])
@pytest.mark.parametrize("solver", ["auto", "cd", "newton"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_logistic_regression_equals_scikit_learns(shape, classes, solver, fit_intercept):
    X, stored, y = problem(*shape, classes)
    weights = np.random.default_rng(2).random(len(y))
    params = {"C": 0.7, "fit_intercept": fit_intercept}
    ours = LogisticRegression(solver=solver, tol=1e-12, **params).fit(stored, y, weights)
    theirs = linear_model.LogisticRegression(solver="newton-cg", tol=1e-9, **params)
    theirs.fit(stored, y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=2e-5)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=2e-5)
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("l1_ratio", [1, 0.4])
@pytest.mark.parametrize("solver", ["cd", "newton"])
def test_l1_solutions_meet_their_optimality_conditions(shape, classes, l1_ratio, solver):
    X, stored, y = problem(*shape, classes)
    model = LogisticRegression(l1_ratio=l1_ratio, solver=solver, tol=1e-11).fit(stored, y)
    errors = (model.predict_proba(X) - np.eye(classes)[y])[:, -len(model.coef_) :]
    slopes = errors.T @ X + (1 - l1_ratio) * model.coef_
    is_zero = model.coef_ == 0
    assert_allclose(errors.sum(axis=0), 0, atol=1e-4)
    assert_allclose(slopes[~is_zero], -l1_ratio * np.sign(model.coef_[~is_zero]), atol=1e-4)
    assert np.all(np.abs(slopes[is_zero]) <= l1_ratio + 1e-4)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("model", "loss", "l1_ratio"),
    [
        (LogisticRegression(), "logistic", 0),
        (LogisticRegression(l1_ratio=1), "logistic", 1),
        (LinearSVC(), "squared_hinge", 0),
        (LinearSVC(loss="hinge"), "hinge", 0),
        (LinearSVC(penalty="l1"), "squared_hinge", 1),
    ],
)
def test_the_objective_is_right_and_the_gap_is_a_bound(shape, model, loss, l1_ratio):
    X, stored, y = problem(*shape)
    optimum = clone(model).set_params(tol=1e-10).fit(stored, y).report_.objective
    for tol in 0.3, 1e-2, 1e-5:
        rough = clone(model).set_params(tol=tol).fit(stored, y)
        objective = ref.linear_objective(
            X, 2 * y - 1, rough.coef_[0], rough.intercept_[0], loss=loss, C=1, l1_ratio=l1_ratio
        )
        assert rough.report_.objective == pytest.approx(objective, rel=1e-10)
        assert objective - optimum - 1e-9 <= rough.report_.duality_gap <= tol * objective


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "params", [{}, {"loss": "hinge"}, {"penalty": "l1", "dual": False, "C": 0.1}]
)
def test_linear_svc_equals_liblinear(shape, params):
    _, stored, y = problem(*shape, classes=3)
    ours = LinearSVC(fit_intercept=False, tol=1e-11, **params).fit(stored, y)
    theirs = svm.LinearSVC(fit_intercept=False, tol=1e-7, max_iter=10**6, random_state=0, **params)
    assert_allclose(ours.coef_, theirs.fit(stored, y).coef_, atol=1e-4)


def test_unpenalised_softmax_has_a_singular_hessian_and_works():
    X, y = blobs(300, 3, sep=1)
    X = np.column_stack([X, X[:, 0] + X[:, 1]])
    model = LogisticRegression(C=np.inf).fit(X, y)
    errors = model.predict_proba(X) - np.eye(3)[y]
    assert_allclose(errors.T @ np.column_stack([X, np.ones(300)]), 0, atol=1e-3)
    assert model.report_.duality_gap is None


@pytest.mark.parametrize("weight", [1e9, 1e12])
def test_a_heavy_row_does_not_end_an_unpenalised_fit_early(weight):
    X, y = blobs(200, sep=1)
    weights = np.r_[weight, np.ones(199)]
    model = LogisticRegression(C=np.inf).fit(X, y, weights)
    errors = weights * (model.predict_proba(X)[:, 1] - y)
    assert_allclose(errors @ np.column_stack([X, np.ones(200)]), 0, atol=0.01)


@pytest.mark.parametrize("classes", [2, 3])
def test_unpenalised_separable_data_says_so(classes):
    X, y = blobs(60, classes, sep=20)
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = LogisticRegression(penalty=None).fit(X, y)
    assert model.report_.stop_reason == "unbounded"
    assert model.score(X, y) == 1


@pytest.mark.parametrize("shape", [*SHAPES, (3000, 4000, 0.002)])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_ridge_equals_scikit_learns(shape, classes, fit_intercept):
    _, stored, y = problem(*shape, classes)
    params = {"alpha": 0.5, "fit_intercept": fit_intercept, "class_weight": "balanced"}
    ours = RidgeClassifier(tol=1e-13, **params).fit(stored, y)
    theirs = linear_model.RidgeClassifier(tol=1e-12, **params).fit(stored, y)
    assert_allclose(ours.coef_, theirs.coef_.reshape(ours.coef_.shape), atol=1e-5)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("rows", "d"), [(100, 3), (20, 50)])
def test_plain_least_squares_gives_the_shortest_solution(form, rows, d):
    X, y = blobs(rows, d=d)
    X = np.column_stack([X, 3 * X[:, 0] - X[:, 1], np.full(rows, 0.1)])
    model = RidgeClassifier(alpha=0).fit(form(X), y)
    expected = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ (2.0 * y - 1)
    assert_allclose(model.coef_, expected, atol=1e-9)


def test_plain_least_squares_keeps_weak_directions():
    t = np.linspace(0, 1, 200)
    X, y = np.vander(t, 13)[:, :-1], np.sin(20 * t) > 0
    fitted = np.polynomial.Legendre.fit(t, 2.0 * y - 1, 12)(t)
    assert_allclose(RidgeClassifier(alpha=0).fit(X, y).decision_function(X), fitted, atol=1e-5)


@pytest.mark.parametrize("average", [False, True])
def test_perceptron_makes_the_textbook_updates(average):
    X, y = blobs(80, sep=1)
    params = {"average": average, "max_iter": 7}
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = Perceptron(eta0=0.5, shuffle=False, tol=None, **params).fit(X, y)
    w, b, _ = ref.perceptron(X, 2 * y - 1, learning_rate=0.5, **params)
    assert_allclose(model.coef_[0], w)
    assert_allclose(model.intercept_[0], b)

    stepwise = Perceptron(eta0=0.5, shuffle=False, average=average)
    for rows in np.split(np.tile(np.arange(80), 7), 28):
        stepwise.partial_fit(X[rows], y[rows], classes=[0, 1])
    assert_allclose(stepwise.coef_, model.coef_)


def test_perceptron_stalls_quietly_and_ends_without_a_rule():
    X, y = blobs(100, 3, sep=0.5)
    assert Perceptron().fit(X, y).report_.stop_reason == "stalled"
    assert Perceptron(tol=None).fit(X[:30], y[:30] > 0).report_.stop_reason == "stalled"


def test_partial_fit_checks_its_labels():
    X, y = blobs(20)
    with pytest.raises(ValueError, match="first call"):
        Perceptron().partial_fit(X, y)
    with pytest.raises(ValueError, match="not among"):
        Perceptron().partial_fit(X, y + 1, classes=[0, 1])


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC(), LinearSVC(penalty="l1")])
def test_a_warm_start_makes_a_path_cheap(model):
    X, y = blobs(500, d=6)
    warm = clone(model).set_params(warm_start=True).fit(X, y).set_params(C=1.2).fit(X, y)
    cold = clone(model).set_params(C=1.2).fit(X, y)
    assert np.sum(warm.n_iter_) < np.sum(cold.n_iter_)
    assert_allclose(warm.coef_, cold.coef_, atol=1e-3)


@each([*LINEAR, Perceptron(average=True)])
def test_scikit_learns_wrappers_accept_them(estimator):
    X, y = blobs(150, 3, d=6, sep=4)
    assert OneVsOneClassifier(estimator).fit(X, y).score(X, y) > 0.95
    labels = np.column_stack([y == 0, y < 2])
    assert OneVsRestClassifier(estimator).fit(X, labels).score(X, labels) > 0.9
    assert_array_equal(RFE(estimator, n_features_to_select=3).fit(X, y).get_support(True), range(3))


@pytest.mark.parametrize("model", [LogisticRegression(penalty="l1"), LinearSVC(penalty="l1")])
def test_select_from_model_knows_an_l1_penalty(model):
    assert SelectFromModel(model).fit(*blobs(50)).threshold_ == 1e-5


@pytest.mark.parametrize("C", [1, np.inf])
def test_softmax_on_many_correlated_features(C):
    """Its Hessian is too large to factor at every step, and too ill-conditioned for a diagonal."""
    X, y = blobs(3000, 12, d=220, sep=1)
    X = np.cumsum(X, axis=1)
    model = LogisticRegression(C=C, tol=1e-12).fit(X, y)
    errors = model.predict_proba(X) - np.eye(12)[y]
    assert_allclose(errors.T @ X + model.coef_ / C, 0, atol=2e-3)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("alpha", [[0.1, 30, 2], np.array([0.5])])
def test_ridge_takes_an_alpha_for_each_class(shape, alpha):
    X, stored, y = problem(*shape, classes=3)
    ours = RidgeClassifier(alpha).fit(stored, y)
    theirs = linear_model.RidgeClassifier(np.array(alpha), solver="svd").fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-8)
    errors = theirs.decision_function(X) - (2 * np.eye(3)[y] - 1)
    penalty = np.sum(alpha * np.square(theirs.coef_).sum(axis=1))
    assert ours.report_.objective == pytest.approx(np.square(errors).sum() + penalty)


def test_ridge_alphas_follow_their_classes():
    X, y = blobs(90, 3)
    model = RidgeClassifier([0, 1, 40]).fit(X, y, y != 1)
    for label, alpha in (0, 0), (2, 40):
        alone = linear_model.Ridge(alpha).fit(X[y != 1], np.where(y == label, 1, -1)[y != 1])
        assert_allclose(model.coef_[label], alone.coef_)
    for alpha, labels in ([1, 2], y), ([1, 2], y == 0), ([1, -2, 3], y), ([], y):
        with pytest.raises(ValueError, match="alpha"):
            RidgeClassifier(alpha).fit(X, labels)


@pytest.mark.parametrize("constant_columns", [1, 300])
def test_plain_least_squares_says_when_it_has_lost_a_column(constant_columns):
    """The labels are in the last bits of a column, which an SVD takes for rounding."""
    X, y = blobs(200, sep=0)
    X = np.column_stack([X, 2.0**50 + y, np.ones((200, constant_columns))])
    X[:, 0] *= 1e15
    with pytest.warns(ConvergenceWarning, match="Scale"):
        report = RidgeClassifier(alpha=0).fit(X, y).report_
    assert (report.stop_reason, report.objective > 100) == ("stalled", True)
    X[:, 3] = y
    assert RidgeClassifier(alpha=0).fit(X, y).report_.objective < 1e-12


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("model", [RidgeClassifier(alpha=0), LogisticRegression(C=np.inf)])
def test_every_row_counts_in_a_columns_magnitude(model, form):
    X, y = blobs(1280, sep=1)
    is_odd = np.arange(1280) % 10 > 7  # an even sample of 128 rows has none of these
    with pytest.raises(ValueError, match=r"Column 3 .* too small"):
        clone(model).fit(form(np.column_stack([X, 1e-200 * y * is_odd])), y)
    ordinary = np.column_stack([X, np.where(is_odd, X[::-1, 0], 1e-200)])
    assert clone(model).fit(form(ordinary), y).report_.converged


@pytest.mark.parametrize("model", [LogisticRegression(), LinearSVC()])
def test_a_sentinel_does_not_drag_the_centre(model):
    """Far on its own side, the row has no loss. The shifted column calls for centring."""
    X, y = blobs(200, sep=1)
    X[0, 0], X[:, 2] = 1e12, X[:, 2] + 100
    expected = clone(model).fit(X[1:], y[1:]).report_.objective
    assert clone(model).fit(X, y).report_.objective == pytest.approx(expected)


@pytest.mark.parametrize("far", [1e9, 1e20])
def test_one_far_row_does_not_pass_for_separable_data(far):
    """The row is on its own side, so it costs nothing at the optimum of the others."""
    X, y = blobs(1280, sep=1)
    X[0, 0] = far
    X[:, 2] += 100
    with_row, without = (LogisticRegression(C=np.inf).fit(X[k:], y[k:]) for k in (0, 1))
    assert_allclose(with_row.coef_, without.coef_, atol=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_penalty_that_overrides_l1_ratio_warns_once(classes):
    X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % classes
    with pytest.warns(UserWarning, match="overrides l1_ratio") as caught:
        LogisticRegression(penalty="l1", l1_ratio=0.5).fit(X, y)
    assert len(caught) == 1
