"""SVR, NuSVR, NuSVC and OneClassSVM, against LIBSVM, the numpy reference and their own theory."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, svm
from sklearn.exceptions import ConvergenceWarning

from pylinclf import SVC, SVCCV, SVR, NuSVC, NuSVR, OneClassSVM, kernels
from pylinclf import _reference as ref

from ..common import blobs, each, outputs, wavy_plane

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

X, t = wavy_plane()
y = blobs(200)[1]
MACHINES = [SVR(C=3), NuSVR(nu=0.3, C=3), NuSVC(nu=0.413), OneClassSVM(nu=0.2)]


def problem(machine, rows=200):
    """The rows are off the origin, which the linear one-class machine needs."""
    X, t = wavy_plane(rows)
    return X + 2, blobs(rows)[1] if isinstance(machine, NuSVC) else t


def dual_of(model, target, weights):
    """The reference's statement of the model's problem, its beta there, and its unit of scores."""
    beta = np.zeros(len(weights))
    beta[model.support_] = model.dual_coef_[0]
    if isinstance(model, NuSVC):
        rho = model.nu * weights.sum() / np.abs(beta).sum()
        return ref.nu_svc_dual(2.0 * target - 1, weights, model.nu), rho * beta, rho
    if isinstance(model, OneClassSVM):
        return ref.one_class_dual(weights, model.nu), beta, 1
    if isinstance(model, NuSVR):
        return ref.nu_svr_dual(target, model.C * weights, model.nu), beta, 1
    return ref.svr_dual(target, model.C * weights, model.epsilon), beta, 1


@each(MACHINES)
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_each_machine_equals_libsvm_and_exports_to_it(estimator, kernel, form):
    X, target = problem(estimator)
    changes = {"kernel": kernel, "gamma": 0.2, "degree": 2, "tol": 1e-7}
    ours = clone(estimator).set_params(**changes).fit(form(X), target)
    kind = getattr(svm, type(ours).__name__)
    shared = {key: getattr(ours, key) for key in ("C", "nu") if hasattr(ours, key)}
    theirs = kind(**changes, **shared).fit(X, target)
    expected = outputs(theirs, X)
    assert_allclose(outputs(ours, X), expected, atol=1e-3 * np.abs(expected).max())
    assert_allclose(outputs(ours.to_sklearn(), form(X)), outputs(ours, X), atol=1e-7)


@each(MACHINES)
@pytest.mark.parametrize("rows", [120, 700, 2500])
@pytest.mark.parametrize("kernel", [kernels.RBF(0.5), kernels.Linear()], ids=repr)
def test_the_report_is_true_in_float64(estimator, rows, kernel):
    X, target = problem(estimator, rows)
    weights = np.random.default_rng(0).integers(3, size=rows).astype(float)
    model = clone(estimator).set_params(kernel=kernel).fit(X, target, weights)
    dual, beta, unit = dual_of(model, target, weights)
    scores = (ref.rbf(X, X, 0.5) if isinstance(kernel, kernels.RBF) else X @ X.T) @ beta
    assert_allclose(np.bincount(dual.rows, dual.variables(beta)), beta, atol=1e-12)
    assert_allclose(beta.sum(), sum(dual.sums), atol=1e-8)
    assert model.report_.converged
    assert dual.kkt_violation(beta, scores) <= model.tol * unit
    assert dual.duality_gap(beta, scores) <= model.report_.duality_gap + 1e-7
    assert abs(dual.objective(beta, scores) - model.report_.objective) <= (
        model.report_.duality_gap + 1e-7
    )


@each(MACHINES)
def test_a_composed_kernel_gives_the_references_model(estimator):
    X, target = problem(estimator, 80)
    kernel = kernels.RBF(0.5) + 0.3 * kernels.Laplacian(0.2)
    K = ref.rbf(X, X, 0.5) + 0.3 * ref.laplacian(X, X, 0.2)
    model = clone(estimator).set_params(kernel=kernel, tol=1e-9).fit(X, target)
    dual, _, unit = dual_of(model, target, np.ones(80))
    beta, multipliers = dual.solve(K, tol=1e-10)
    assert_allclose(unit * outputs(model, X), K @ beta + multipliers.mean(), atol=1e-6)


@pytest.mark.parametrize("nu", [0.1, 0.35, 0.8])
@pytest.mark.parametrize("kind", [NuSVC, NuSVR, OneClassSVM])
def test_nu_bounds_the_margin_errors_above_and_the_support_vectors_below(kind, nu):
    model = kind(nu=nu, gamma=2, tol=1e-9).fit(X, y if kind is NuSVC else t)
    if kind is NuSVR:
        residuals = np.abs(t - model.predict(X))
        shortfalls = residuals - residuals[model.support_].min()
    else:
        scores = model.decision_function(X)
        shortfalls = 1 - (2 * y - 1) * scores if kind is NuSVC else -scores
    assert np.mean(shortfalls > 1e-6) <= nu <= len(model.support_) / len(X)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_nu_svc_equals_svc_at_the_matching_c(kernel):
    model = NuSVC(nu=0.4, kernel=kernel, tol=1e-9).fit(X, y)
    C = np.abs(model.dual_coef_).sum() / (0.4 * len(X))
    twin = SVC(C=C, kernel=kernel, tol=1e-9).fit(X, y)
    assert_allclose(model.decision_function(X), twin.decision_function(X), atol=1e-6)
    assert_allclose(model.margin_, twin.margin_, rtol=1e-6)


def test_nu_svc_has_pairs_and_probabilities():
    X, y = blobs(240, 4, 4)
    settings = {"tol": 1e-8, "decision_function_shape": "ovo"}
    ours = NuSVC(**settings, probability=True, random_state=0).fit(X, y)
    theirs = svm.NuSVC(**settings).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert np.mean(ours.predict_proba(X).argmax(axis=1) == ours.predict(X)) > 0.95


def test_svr_computes_a_kernel_value_once_for_both_of_a_rows_variables():
    X, t = wavy_plane(4000)
    counts = []

    def rbf(A, B):
        counts.append(len(A) * len(B))
        return ref.rbf(A, B, 2)

    model = SVR(kernel=rbf, epsilon=0.01).fit(X, t)
    assert len(model.support_) > 3500
    assert sum(counts) < 2 * len(X) ** 2


@each(MACHINES)
def test_a_warm_start_reaches_the_same_model_in_fewer_steps(estimator):
    X, target = problem(estimator)
    cold = clone(estimator).set_params(tol=1e-5).fit(X, target)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        warm = clone(cold).set_params(warm_start=True, max_iter=20).fit(X, target)
    warm.set_params(max_iter=-1).fit(X, target)
    assert_allclose(outputs(warm, X), outputs(cold, X), atol=1e-4)
    assert np.sum(warm.fit(X, target).n_iter_) < np.sum(cold.n_iter_) / 4


@each(MACHINES)
def test_max_time_ends_a_fit_with_a_warning(estimator):
    X, target = problem(estimator, 3000)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = clone(estimator).set_params(max_time=0).fit(X, target)
    assert np.isfinite(outputs(model, X)).all()


@each(MACHINES)
def test_a_zero_weight_drops_its_row_from_a_precomputed_kernel(estimator):
    X, target = problem(estimator)
    K, kept = ref.rbf(X, X, 0.3), np.arange(200) != 3
    model = clone(estimator).set_params(kernel="precomputed", tol=1e-9).fit(K, target, kept)
    dropped = clone(estimator).set_params(gamma=0.3, tol=1e-9).fit(X[kept], target[kept])
    assert_allclose(outputs(model, K), outputs(dropped, X), atol=1e-6)
    assert_array_equal(model.support_, np.flatnonzero(kept)[dropped.support_])


def test_one_class_attributes_agree():
    model = OneClassSVM(nu=0.2)
    labels = model.fit_predict(X)
    assert_allclose(model.score_samples(X) - model.offset_, model.decision_function(X), atol=1e-12)
    assert_array_equal(labels, np.where(model.decision_function(X) > 0, 1, -1))
    assert 0.15 < np.mean(labels == -1) <= 0.2


@pytest.mark.parametrize(("nu", "weight"), [(1e-6, 1), (0.1, 1e-5), (0.1, 1e5)])
def test_one_class_stops_by_a_rule_that_scales_with_nu_and_the_weights(nu, weight):
    labels = OneClassSVM(nu=nu).fit_predict(X, sample_weight=np.full(200, weight))
    assert nu - 0.05 <= np.mean(labels == -1) <= nu


def test_rows_on_the_one_class_margin_are_inliers():
    assert np.mean(OneClassSVM(nu=0.01, tol=1e-12).fit_predict(X) == -1) <= 0.01
    assert_array_equal(OneClassSVM().fit_predict(np.ones((10, 3))), 1)


def test_a_one_class_machine_around_the_origin_is_refused():
    with pytest.raises(ValueError, match="surround the origin"):
        OneClassSVM(kernel="linear", nu=0.1).fit(X - X.mean(axis=0))


def test_a_nu_too_small_for_a_margin_is_refused():
    X, y = blobs(200, sep=1)
    with pytest.raises(ValueError, match=r"no margin.*Raise nu"):
        NuSVC(nu=0.5, kernel="linear").fit(X, y)
    assert NuSVC(nu=0.6, kernel="linear").fit(X, y).score(X, y) > 0.74


def test_a_margin_that_keeps_thinning_is_refused_within_a_million_steps():
    random = np.random.default_rng(0)
    X = random.normal(size=(8000, 4))
    y = X[:, 0] + 1.5 * random.normal(size=8000) > 0
    with pytest.raises(ValueError, match=r"no margin.*Raise nu"):
        NuSVC(max_iter=1_000_000).fit(X, y)
    assert NuSVC(nu=0.7).fit(X, y).score(X, y) > 0.68


def test_the_advice_for_a_stalled_fit_names_only_parameters_that_exist():
    with pytest.warns(ConvergenceWarning, match="stalled") as caught:
        NuSVC(nu=0.6, tol=1e-300).fit(X, y)
    assert not re.search(r"\b(C|alpha)\b", str(caught[0].message))


@pytest.mark.parametrize("kind", [SVC, SVR, OneClassSVM, SVCCV])
def test_derived_arrays_are_read_only(kind):
    settings = {"kernels": ["linear"], "Cs": [1]} if kind is SVCCV else {"kernel": "linear"}
    model = kind(**settings).fit(X + 2, y)
    for name in ["coef_", "offset_"] if kind is OneClassSVM else ["coef_"]:
        with pytest.raises(ValueError, match="read-only"):
            getattr(model, name)[:] = 0


def test_nu_at_its_limit_gives_a_finite_model_and_beyond_it_an_error():
    assert np.isfinite(OneClassSVM(nu=1).fit(X).decision_function(X)).all()
    rare = (np.arange(200) < 40) & (y == 1)
    assert np.isfinite(NuSVC(nu=0.2).fit(X, rare).decision_function(X)).all()
    with pytest.raises(ValueError, match=r"at most 0\.2, twice the share of class True"):
        NuSVC(nu=0.21).fit(X, rare)


def test_nu_svc_honours_class_weights():
    by_class = NuSVC(nu=0.3, class_weight={1: 3}, tol=1e-9).fit(X, y)
    repeated = np.arange(200).repeat(1 + 2 * y)
    by_rows = NuSVC(nu=0.3, tol=1e-9, gamma=by_class.kernel_.gamma).fit(X[repeated], y[repeated])
    assert_allclose(by_class.decision_function(X), by_rows.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_class_weights_that_make_nu_infeasible_concede_their_pairs_with_a_warning(kernel):
    X, y = blobs(150, 3)
    model = NuSVC(nu=0.5, kernel=kernel, class_weight={0: 9}, decision_function_shape="ovo")
    with pytest.warns(ConvergenceWarning, match=r"at most 0\.2,.*class_weight has made it so"):
        decisions = model.fit(X, y).decision_function(X)
    assert model.report_.stop_reason == "unbounded"
    assert_allclose(decisions[:, :2], 1)
    assert np.mean((decisions[y > 0, 2] > 0) == (y[y > 0] == 1)) > 0.85


@pytest.mark.parametrize("unit", [1e6, 1, 1e-4, 1e-6])
def test_the_units_of_y_do_not_matter(unit):
    for model in SVR(C=unit, epsilon=0.1 * unit), NuSVR(C=unit):
        assert model.fit(X, t * unit).score(X, t * unit) > 0.96


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_targets_inside_the_tube_give_the_midrange_and_a_warning(kernel):
    with pytest.warns(UserWarning, match="epsilon=0.1"):
        model = SVR(kernel=kernel).fit(X, t / 100)
    assert model.support_.size == 0
    assert_allclose(model.predict(X), (t.min() + t.max()) / 200)
    assert_allclose(model.to_sklearn().predict(X), model.predict(X))


@pytest.mark.parametrize("kind", [SVR, NuSVR])
@pytest.mark.filterwarnings("ignore:.*Scale the features")
def test_a_linear_regression_on_unscaled_rows_ends_near_the_optimum(kind):
    assert kind(kernel="linear").fit(X * 1000, t).score(X * 1000, t) > 0.99
