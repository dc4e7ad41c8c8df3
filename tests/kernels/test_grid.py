"""Rows that lie on a grid, or just off one, against long double arithmetic."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import pylinclf as pl
from pylinclf import _core
from pylinclf import kernels as k
from pylinclf._data.points import as_table
from pylinclf._runtime.routes import overridden

WORK = _core.Execution(2)
ROWS, UNSAMPLED = 277, 100  # the grid is guessed from rows that are spread evenly


def levels(count, width, density=1):
    random = np.random.default_rng(width)
    return random.integers(count, size=(ROWS, width)) * (random.random((ROWS, width)) < density)


def changed(X, value):
    X = X.astype(float)
    X[UNSAMPLED, -1] = value
    return X


def jittered(X, size):
    return X * (1 + size * np.random.default_rng(0).uniform(-1, 1, X.shape))


GRIDS = {
    "bits": levels(2, 70, 0.4),
    "many bits in a row": levels(2, 560) | levels(2, 561)[:, 1:],
    "scaled bits": 0.3 * levels(2, 45, 0.2),
    "signs": 2 * levels(2, 33) - 1,
    "genotypes": levels(3, 50),
    "pixels": levels(256, 67) / 255,
    "float32 pixels": (levels(256, 67) / 255).astype(np.float32),
    "uint8": levels(256, 41).astype(np.uint8),
    "thousandths": (levels(2001, 30) - 1000) / 1000,
    "printed to six digits": (levels(16, 16) * 2 / 15 - 1).round(6),
    "far from zero": levels(50, 20) / 8 + 1e6,
    "rounded, far from zero": levels(50, 20) / 1000 + 1e9,
    "sums beyond 32 bits": levels(32000, 40),
    "a last bit off": jittered(levels(256, 30) / 255, 2e-16),
    "ten digits off": jittered(levels(256, 30) / 255, 1e-10),
    "seven digits off": jittered(levels(16, 30), 4e-7),
    "a bit that is two": changed(levels(2, 70, 0.4), 2),
    "a bit that is nearly one": changed(levels(2, 70, 0.4), 1 + 1e-9),
    "a pixel beyond a byte": changed(levels(256, 30), 256),
    "a negative pixel": changed(levels(256, 30), -1),
    "half a step": changed(levels(9, 30), 0.5),
    "a thousandth of a step": changed(levels(9, 30), 3.001),
    "a sentinel": changed(levels(9, 30), 1e5),
}


def pairs(X, term):
    return np.array([term(x, X).sum(axis=1) for x in X])


def ratio(shared, covered):
    return np.where(covered > 0, shared / np.where(covered > 0, covered, 1), 1)


def kernels_and_values(X):
    X = X.astype(np.longdouble)
    dots, squares = X @ X.T, pairs(X, lambda u, v: (u - v) ** 2)
    by_dot, by_distance = float(1 / dots.diagonal().mean()), float(1 / np.median(squares))
    yield k.RBF(3 * by_distance), np.exp(-3 * by_distance * squares)
    yield k.Polynomial(3, by_dot, 1), (by_dot * dots + 1) ** 3
    yield k.Tanimoto(), ratio(dots, dots.diagonal() + dots.diagonal()[:, None] - dots)
    if X.min() >= 0 and X.shape[1] < 100:
        yield k.MinMax(), ratio(pairs(X, np.minimum), pairs(X, np.maximum))


@pytest.mark.parametrize("name", GRIDS)
def test_values_are_those_of_the_users_numbers(name):
    X = GRIDS[name]
    points, coef = as_table(X, WORK), np.ones(ROWS)
    for kernel, exact in kernels_and_values(X):
        K = kernel(X)
        assert_allclose(K, exact.astype(float), rtol=1e-13, atol=1e-14 * float(exact.max()))
        assert_array_equal(kernel(sparse.csr_array(X)), K)
        assert_allclose(kernel(X[:260], np.asfortranarray(X[9:])), K[:260, 9:], 1e-13, 1e-14)
        if found := kernel._bind(points, points, WORK).in_single_precision(coef, WORK):
            sizes, roundings = found[1].T
            bound = np.outer(sizes, sizes) * np.expm1(roundings + roundings[:, None])
            assert np.all(abs(found[0] - exact) <= bound)


@pytest.mark.parametrize("name", ["bits", "pixels", "printed to six digits", "thousandths"])
def test_a_grid_is_found(name):
    points = as_table(GRIDS[name], WORK)
    with overridden(grid=False):
        plain = k.RBF()._bind(points, points, WORK).cost
    if name == "bits" or _core.instruction_set.startswith("avx"):
        assert k.RBF()._bind(points, points, WORK).cost < plain


def test_rows_that_share_a_grid_point_keep_their_distance():
    X = GRIDS["pixels"].copy()
    X[1] = X[0]
    X[1, X[0].argmax()] = np.nextafter(X[0].max(), 0)
    gap = X[0].max() - X[1, X[0].argmax()]
    assert_allclose(k.RBF(1 / gap**2)(X)[0, 1], np.exp(-1))


def fingerprints(rows, bits=300):
    random = np.random.default_rng(0)
    X = random.random((rows, bits)) < 0.1
    X[:2] = False
    return X, (X @ random.normal(size=bits) > 0).astype(int)


def jaccard(X, Z):
    return ratio((X[:, None] & Z).sum(axis=2), (X[:, None] | Z).sum(axis=2))


@pytest.mark.parametrize("kernel", [k.Tanimoto(), k.MinMax()])
@pytest.mark.parametrize("rows", [5, ROWS])
def test_fingerprints_in_any_form_give_jaccards_index(kernel, rows):
    X = fingerprints(rows)[0]
    forms = [X, X.astype(np.uint8), X.astype(np.float32), X.tolist(), sparse.csc_array(X)]
    for form in forms:
        assert_array_equal(kernel(form), jaccard(X, X))
    assert_array_equal(kernel.diag(X), 1)
    composed = (2 * kernel.on(slice(100)) + k.Linear()) ** 2
    assert_allclose(composed(X), (2 * jaccard(X[:, :100], X[:, :100]) + 1.0 * X @ X.T) ** 2)


@pytest.mark.parametrize("name", ["tanimoto", "minmax"])
@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (pl.SVC(tol=1e-8), "decision_function"),
        (pl.SVC(tol=1e-8), "predict"),
        (pl.NuSVR(tol=1e-8), "predict"),
        (pl.OneClassSVM(tol=1e-8), "decision_function"),
        (pl.KernelRidge(), "predict"),
        (pl.KernelLogisticRegression(tol=1e-13), "predict_proba"),
        (pl.KernelPerceptron(), "decision_function"),
        (pl.KernelPCA(3), "transform"),
        (pl.Nystroem(random_state=0), "transform"),
    ],
)
def test_every_estimator_equals_its_precomputed_twin(name, estimator, method):
    X, y = fingerprints(700)
    K = jaccard(X, X[:400])
    expected = getattr(estimator.set_params(kernel="precomputed").fit(K[:400], y[:400]), method)(K)
    found = getattr(estimator.set_params(kernel=name).fit(X[:400], y[:400]), method)
    assert_allclose(found(X), expected, atol=1e-5)
    assert_allclose(found(X[:1]), expected[:1], atol=1e-5)


def test_a_search_takes_fingerprint_kernels():
    search = pl.SVCCV(Cs=[1, 10], kernels=["tanimoto", "minmax"]).fit(*fingerprints(300))
    assert_allclose(*search.cv_results_["mean_test_score"].reshape(2, 2))


def test_a_bit_matrix_is_never_copied_to_floats():
    X, y = fingerprints(1000, 2048)
    tracemalloc.start()
    model = pl.SVC(kernel="tanimoto").fit(X, y)
    model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * X.nbytes
    assert model.support_vectors_.dtype == np.uint8


def test_what_the_ratios_cannot_take_is_refused():
    with pytest.raises(ValueError, match=r"Negative values.*MinMax.*column 1"):
        k.MinMax()([[1, -1]])
    with pytest.raises(ValueError, match="magnitude"):
        k.Tanimoto()([[1e-170, 0], [0, 1e-170]])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    "estimator",
    [pl.LogisticRegression(), pl.LinearSVC(loss="hinge"), pl.RidgeClassifier(), pl.SVC()],
)
def test_bytes_give_the_model_of_their_floats(estimator, order):
    X = np.asarray(levels(5, 40), np.uint8, order)
    y = X[:, :3].argmax(axis=1)
    expected = estimator.fit(X.astype(float), y).decision_function(X.astype(float))
    assert_allclose(estimator.fit(X, y).decision_function(X), expected, atol=1e-3)


def test_a_long_row_leaves_the_others_on_the_grid():
    """Direct differences are far slower than the grid, and differ from it in their last bits."""
    X = levels(4, 50) / 255
    spoilt = X.copy()
    spoilt[UNSAMPLED] = 1
    kernel, others = k.RBF(500), slice(UNSAMPLED)
    assert_array_equal(kernel(spoilt)[others, others], kernel(X)[others, others])
