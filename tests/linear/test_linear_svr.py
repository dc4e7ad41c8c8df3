"""LinearSVR, against the numpy reference and LIBLINEAR."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm

from pylinclf import SVR, LinearSVR
from pylinclf import _reference as ref

from ..common import wavy_plane

X, t = wavy_plane()
POWERS = {"epsilon_insensitive": 1, "squared_epsilon_insensitive": 2}
each_loss = pytest.mark.parametrize("loss", POWERS)


@each_loss
@pytest.mark.parametrize("epsilon", [0, 0.4])
@pytest.mark.parametrize("shape", [(90, 4), (30, 70)], ids=str)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_gap_bounds_the_distance_to_the_references_optimum(loss, epsilon, shape, form):
    random = np.random.default_rng(1)
    X = random.normal(size=shape) * (random.random(shape) < 0.6)
    t = X @ random.normal(size=shape[1]) + random.standard_t(2, shape[0]) + 7
    w, b = ref.linear_svr(X, t, 0.5, epsilon, POWERS[loss])
    optimum = ref.tube_objective(X, t, w, b, 0.5, epsilon, POWERS[loss])
    for tol in 1e-2, 1e-10:
        model = LinearSVR(C=0.5, epsilon=epsilon, loss=loss, tol=tol).fit(form(X), t)
        ours = ref.tube_objective(X, t, model.coef_, model.intercept_, 0.5, epsilon, POWERS[loss])
        assert model.report_.objective == pytest.approx(ours, rel=1e-10)
        assert ours - optimum <= model.report_.duality_gap + 1e-9 <= tol * ours + 2e-9
    assert_allclose(model.predict(X), X @ w + b, atol=1e-3)


@each_loss
def test_without_an_intercept_it_equals_liblinear(loss):
    settings = {"loss": loss, "epsilon": 0.1, "fit_intercept": False, "tol": 1e-9}
    weights = 1.0 + np.arange(200) % 3
    ours = LinearSVR(**settings).fit(X, t, weights)
    theirs = svm.LinearSVR(**settings, max_iter=10**6, random_state=0).fit(X, t, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4)
    assert_allclose(ours.to_sklearn().predict(X), ours.predict(X), atol=1e-12)


@each_loss
def test_the_intercept_is_not_penalised(loss):
    plain, shifted = (LinearSVR(loss=loss).fit(X + move, t + 1000) for move in (0, 1e6))
    assert plain.score(X, t + 1000) > 0.995
    assert plain.intercept_ == pytest.approx(1000, abs=0.1)
    assert_allclose(shifted.predict(X + 1e6), plain.predict(X), atol=1e-3)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_the_units_of_y_do_not_matter(unit):
    expected = LinearSVR(epsilon=0.1).fit(X, t).coef_
    scaled = LinearSVR(C=unit, epsilon=0.1 * unit).fit(X, t * unit)
    assert_allclose(scaled.coef_ / unit, expected, atol=1e-3)


def test_an_interval_of_intercepts_gives_its_middle_as_in_svr():
    rows, targets = [[0.0], [0.0], [0.0], [0.0]], [0, 1, 5, 20]
    assert LinearSVR().fit(rows, targets).intercept_ == pytest.approx(3)
    assert SVR(kernel="linear", epsilon=0).fit(rows, targets).intercept_ == pytest.approx(3)


@each_loss
def test_targets_inside_the_tube_give_the_midrange_and_a_warning(loss):
    with pytest.warns(UserWarning, match="epsilon=20"):
        model = LinearSVR(loss=loss, epsilon=20).fit(X, t)
    assert_allclose(model.predict(X), (t.min() + t.max()) / 2)


@each_loss
def test_empty_columns_get_zeros_also_in_a_warm_start(loss):
    wide = sparse.hstack([sparse.csr_array((200, 100_000)), X], format="csr")
    model = LinearSVR(loss=loss, warm_start=True).fit(wide, t)
    cold_steps = model.n_iter_
    assert_array_equal(model.fit(wide, t).coef_[:-3], 0)
    assert_allclose(model.coef_[-3:], LinearSVR(loss=loss).fit(X, t).coef_, atol=1e-3)
    assert POWERS[loss] == 1 or model.n_iter_ < cold_steps  # the plain loss restarts its duals
