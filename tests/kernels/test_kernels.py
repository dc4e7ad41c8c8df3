import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import clone
from sklearn.model_selection import GridSearchCV

from pylinclf import SVC, kernels
from pylinclf import _reference as ref
from pylinclf.kernels import RBF, Bilinear, ChiSquare, Constant, Function, Linear, Polynomial

from ..common import blobs, dense

LEAVES = [
    (Linear(), ref.linear),
    (Polynomial(3, 0.1, 1), lambda X, Y: ref.polynomial(X, Y, 3, 0.1, 1)),
    (kernels.Sigmoid(0.1, -0.5), lambda X, Y: ref.sigmoid(X, Y, 0.1, -0.5)),
    (RBF(0.3), lambda X, Y: ref.rbf(X, Y, 0.3)),
    (kernels.Laplacian(0.3), lambda X, Y: ref.laplacian(X, Y, 0.3)),
    (kernels.ExpDistance(gamma=0.3), lambda X, Y: ref.exp_distance(X, Y, 0.3)),
    (kernels.Intersection(), ref.intersection),
    (ChiSquare(), ref.chi_square),
    (kernels.ExpChiSquare(0.3), lambda X, Y: ref.exp_chi_square(X, Y, 0.3)),
]


def histograms(rows, cols, density, seed=0):
    random = np.random.default_rng(seed)
    return random.random((rows, cols)) * (random.random((rows, cols)) < density)


@pytest.mark.parametrize(("kernel", "formula"), LEAVES)
@pytest.mark.parametrize(("cols", "density"), [(1, 1), (17, 1), (140, 0.8), (60, 0.1), (700, 0.02)])
def test_leaves_equal_their_formulas(kernel, formula, cols, density):
    X, Y = histograms(29, cols, density), histograms(135, cols, density, seed=1)
    K = kernel(X, Y)
    assert_allclose(K, formula(X, Y), rtol=1e-12, atol=1e-13)
    assert_array_equal(kernel(sparse.csr_array(X), sparse.csr_array(Y)), K)
    assert_array_equal(kernel(X[3:4], sparse.csr_array(Y)), K[3:4])
    assert_allclose(kernel(Y), formula(Y, Y), rtol=1e-12, atol=1e-13)
    assert_allclose(kernel.diag(Y), np.diag(formula(Y, Y)), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("cols", [7, 63, 64, 65, 128, 600])
def test_no_entry_is_lost_among_zeros(cols, dtype):
    X = np.diag(np.arange(cols) - 2.5).astype(dtype)
    for form in (X, np.asfortranarray(X), sparse.csr_array(X)):
        assert_array_equal(Linear()(form, form), X @ X.T)


@pytest.mark.parametrize("size", [1, 2, 3, 5, 6, 7, 8, 9, 15, 16, 17, 63, 64, 65, 97, 129, 385])
def test_sizes_around_every_tile_and_vector_width(size):
    random = np.random.default_rng(size)
    for rows, cols, depth in (size, 7, 5), (7, size, 5), (7, 19, size):
        X, Y = random.normal(size=(rows, depth)), random.normal(size=(cols, depth))
        assert_allclose(RBF(0.01)(X, Y), ref.rbf(X, Y, 0.01), rtol=1e-12)


def test_laplacian_of_signed_sparse_rows():
    X = histograms(40, 600, 0.03) - histograms(40, 600, 0.03, seed=1)
    assert_allclose(
        kernels.Laplacian(0.1)(sparse.csr_array(X)), ref.laplacian(X, X, 0.1), rtol=1e-12
    )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "move",
    [
        lambda X: X + 1e8,
        lambda X: X + 1e8 * (np.arange(len(X)) % 2)[:, None],
        lambda X: (X + 1e4).astype(np.float32),
    ],
)
def test_distances_do_not_cancel_far_from_zero(form, move):
    X = move(blobs(50)[0])
    assert_allclose(RBF(0.5)(form(X)), np.exp(-0.5 * cdist(X, X, "sqeuclidean")), atol=1e-12)


def test_hashed_features_need_no_memory_per_column():
    X = sparse.csr_array(([1.0, 2.0, 3.0], [5, 2**30, 5], [0, 2, 3]), shape=(2, 2**31 - 1))
    assert_allclose(RBF(0.1)(X), np.exp(-0.1 * np.array([[0, 8], [8, 0]])))


def random_tree(random, leaves, depth):
    """A kernel, and the same as a numpy function."""
    if depth == 0:
        return leaves[random.integers(len(leaves))]
    k, f = random_tree(random, leaves, depth - 1)
    other, g = random_tree(random, leaves, random.integers(depth))
    c = random.random()

    def size(X):
        return 1 + dense(X)[:, 0]

    def length(X):
        return np.sqrt(np.where(np.diag(f(X, X)) == 0, np.inf, np.diag(f(X, X))))

    return [
        (k + other, lambda X, Y: f(X, Y) + g(X, Y)),
        (k * other, lambda X, Y: f(X, Y) * g(X, Y)),
        (c * k + 1, lambda X, Y: c * f(X, Y) + 1),
        (k**2, lambda X, Y: f(X, Y) ** 2),
        (k.polynomial([1, 0, c]), lambda X, Y: 1 + c * f(X, Y) ** 2),
        (k.normalized().exp(), lambda X, Y: np.exp(f(X, Y) / np.outer(length(X), length(Y)))),
        (k.scaled_by(size), lambda X, Y: np.outer(size(X), size(Y)) * f(X, Y)),
        (k.warped(lambda X: X * c), lambda X, Y: f(X * c, Y * c)),
        (k.on([2, 0, 1]), lambda X, Y: f(X[:, [2, 0, 1]], Y[:, [2, 0, 1]])),
        (k + Function(lambda X, Y: X @ Y.T), lambda X, Y: f(X, Y) + X @ Y.T),
    ][random.integers(10)]


def moderate_tree(random, leaves, X):
    """A leaf may be large or indefinite, so some trees overflow or have no value. The numpy formula
    alone says which, so that a fault in the kernel cannot excuse a tree."""
    for _ in range(100):
        kernel, formula = random_tree(random, leaves, 3)
        with np.errstate(all="ignore"):
            if np.abs(formula(X, X)).max() < 1e100:
                return kernel, formula
    pytest.fail("No expression of these leaves has finite values.")


# Leaves such as may be added: a bounded one, a huge one, and one with a negative diagonal.
OTHER_LEAVES = [
    (kernels.ExpDistance("chebyshev"), lambda X, Y: np.exp(-cdist(X, Y, "chebyshev"))),
    ((40 * Linear()).exp(), lambda X, Y: np.exp(40 * X @ Y.T)),
    (Polynomial(3, 1, -1), lambda X, Y: (X @ Y.T - 1) ** 3),
]


@pytest.mark.parametrize("seed", range(90))
def test_random_expressions_equal_numpy(seed):
    leaves = LEAVES if seed < 60 else OTHER_LEAVES + LEAVES[::-3]
    X, Y = histograms(20, 12, 0.25, seed), histograms(31, 12, 0.25, seed + 1)
    kernel, formula = moderate_tree(np.random.default_rng(seed), leaves, np.vstack([X, Y]))
    for form in np.asarray, sparse.csr_array:
        assert_allclose(kernel(form(X), form(Y)), formula(X, Y), rtol=1e-10, atol=1e-10)
    assert_allclose(kernel.diag(X), np.diag(formula(X, X)), rtol=1e-10, atol=1e-10)


def test_bilinear_and_other_metrics():
    X = blobs(20)[0]
    assert_allclose(Linear().normalized()(X), ref.cosine(X, X), atol=1e-14)
    A = np.array([[2.0, 1, 0], [1, 1, 0], [0, 0, 0]])
    assert_allclose(Bilinear(A)(X), ref.bilinear(X, X, A), atol=1e-12)
    for metric in "chebyshev", "cityblock", lambda u, v: abs(u - v).max():
        assert_allclose(kernels.ExpDistance(metric, 0.5)(X), np.exp(-0.5 * cdist(X, X, metric)))
    assert RBF.from_sigma(0.5) == RBF(gamma=2)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: -2 * RBF(), "positive semi-definite"),
        (lambda: RBF() + -1, "positive semi-definite"),
        (lambda: RBF() - Linear(), "positive semi-definite"),
        (lambda: RBF() ** 0.5, "fractional"),
        (lambda: RBF().polynomial([1, -1]), "negative"),
        (lambda: Bilinear([[1, 2], [2, 1]]), "indefinite"),
        (lambda: Bilinear([[1, 1], [0, 1]]), "symmetric"),
        (lambda: RBF(gamma=-1), "gamma"),
        (lambda: (2 * RBF()).set_params(k0__value=-1), "negative"),
        (lambda: ChiSquare()([[1, 0, -1.0]]), "column 2"),
        (lambda: ChiSquare().on([0, 2])(sparse.csr_array([[1, 0, -1.0]])), "column 2"),
        (lambda: RBF().on([3])(np.eye(2)), "column 3"),
        (lambda: RBF().on(["a"])(np.eye(2)), "DataFrame"),
        (lambda: RBF()(np.eye(2), np.eye(3)), "features"),
        (lambda: Polynomial(9)([[1e60]]), "overflow"),
        (lambda: Function(lambda X, Y: np.ones(3))(np.eye(2)), "shape"),
        (lambda: kernels.feature_map(RBF(), np.eye(2)), "order"),
        (lambda: kernels.feature_map(ChiSquare(), np.eye(2)), "no explicit"),
    ],
)
def test_refusals_give_their_reason(build, cause):
    with pytest.raises(ValueError, match=cause):
        build()


def test_a_kernel_is_a_value():
    text = "2 * RBF(gamma=0.5).on([0, 1]) + (ChiSquare() + 1) ** 2 * Polynomial(degree=2).exp()"
    kernel = eval(text)
    assert repr(kernel) == text
    assert pickle.loads(pickle.dumps(kernel)) == clone(kernel) == kernel
    assert b"._" not in pickle.dumps(kernel)
    assert np.float64(2) * RBF() == Constant(2) * RBF()

    shared = RBF(0.5)
    total = (shared + shared + Polynomial()).set_params(k0__gamma=3, k2__degree=2)
    assert total == RBF(3) + RBF(0.5) + Polynomial(2)
    assert shared == RBF(0.5)


def test_nested_parameters_can_be_searched():
    X, y = blobs(60, sep=4)
    grid = {"kernel__k0__gamma": [1e4, 0.1]}
    search = GridSearchCV(SVC(kernel=RBF() + 1), grid, cv=2).fit(X, y)
    assert search.best_estimator_.kernel_ == RBF(0.1) + 1


def test_names_and_scale_are_resolved_in_a_copy():
    X, y = blobs(40)
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    kernel = RBF("scale").on(["c", "a"])
    model = SVC(kernel=kernel).fit(frame, y)
    assert model.kernel_.columns == [2, 0]
    assert model.kernel_.kernel.gamma == pytest.approx(1 / (2 * X[:, [2, 0]].var()))
    assert kernel == RBF("scale").on(["c", "a"])


def test_long_sums_work_and_deep_nests_are_refused():
    X = blobs(10)[0]
    total = sum(RBF(gamma) for gamma in np.linspace(0, 1, 1500))
    assert_allclose(total(X), sum(ref.rbf(X, X, gamma) for gamma in np.linspace(0, 1, 1500)))
    assert pickle.loads(pickle.dumps(total)) == total

    deep = RBF()
    for _ in range(63):
        deep = deep**1
    assert_allclose(pickle.loads(pickle.dumps(clone(deep)))(X), RBF()(X))
    with pytest.raises(ValueError, match="64 levels"):
        deep.exp()


@pytest.mark.parametrize(
    ("kernel", "x", "z", "value"),
    [
        (Linear() ** 2, [1, 2, 3], [4, 5, 6], 1024),
        (Polynomial(2, coef0=1), [1, 2], [3, 4], 144),
    ],
)
def test_worked_examples(kernel, x, z, value):
    assert kernel([x], [z]).item() == value
    a, b = kernels.feature_map(kernel, [x, z])
    assert a @ b == pytest.approx(value)


@pytest.mark.parametrize(
    "kernel",
    [
        Polynomial(4, 0.5, 2),
        RBF(0.05),
        (2 * Linear().on([0]) + Polynomial(2)).normalized() * Bilinear(np.eye(3) + 1),
        (0.02 * Linear()).exp().scaled_by(lambda X: X[:, 0]) + Linear().polynomial([1, 0, 2]),
    ],
)
def test_explicit_features_give_the_kernel(kernel):
    X = blobs(12)[0]
    features = kernels.feature_map(kernel, X, order=14)
    assert features.shape[1] == kernels.feature_dimension(kernel, 3, order=14)
    assert_allclose(features @ features.T, kernel(X), rtol=1e-9, atol=1e-9)


def test_a_huge_map_is_counted_and_refused():
    assert kernels.feature_dimension(Polynomial(6), 100) == 1_609_344_100
    with pytest.raises(MemoryError, match="1,609,344,100 features"):
        kernels.feature_map(Polynomial(6), np.ones((1000, 100)))


def test_check_mercer_finds_a_witness():
    def path_length(u, v):  # in the complete bipartite graph K(2, 3)
        return 0 if u == v else 1 if (u < 2) != (v < 2) else 2

    kernel = kernels.ExpDistance(path_length, gamma=0.1)
    report = kernels.check_mercer(kernel, range(5))
    assert report.is_symmetric
    assert not report
    assert report.min_eigenvalue == pytest.approx(-0.02578, abs=1e-5)
    assert report.witness @ kernel(range(5)) @ report.witness == pytest.approx(
        report.min_eigenvalue
    )
    assert kernels.check_mercer(RBF() + Linear(), blobs(30)[0]).witness is None
    assert not kernels.check_mercer(lambda X, Y: X @ (Y + 1).T, blobs(5)[0]).is_symmetric
