"""The bound on float32 kernel values, against long double arithmetic on hostile rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from pylinclf import _core
from pylinclf import kernels as k
from pylinclf._data.points import as_table

WORK = _core.Execution(2)
ROWS = 48
U = 2.0**-24


def overlap(term):
    return lambda X: np.array([term(x, X).sum(axis=1) for x in X])


dot = overlap(np.multiply)
squared = overlap(lambda u, v: (u - v) ** 2)
manhattan = overlap(lambda u, v: abs(u - v))
least = overlap(np.minimum)
harmonic = overlap(lambda u, v: 2 * u * v / np.where(u + v > 0, u + v, 1))
chi_square = overlap(lambda u, v: (u - v) ** 2 / np.where(u + v > 0, u + v, 1))


def normalised(K):
    lengths = np.sqrt(np.where(K.diagonal() > 0, K.diagonal(), np.inf))
    return K / lengths / lengths[:, None]


# Each takes g, which brings the rows' typical squared length or distance to about one.
KERNELS = {
    "linear": (lambda g: k.Linear(), lambda X, g: dot(X)),
    "cubic": (lambda g: k.Polynomial(3, g, 0.3), lambda X, g: (g * dot(X) + 0.3) ** 3),
    "seventh": (lambda g: k.Polynomial(7, g / 9), lambda X, g: (g / 9 * dot(X)) ** 7),
    "rbf": (lambda g: k.RBF(g), lambda X, g: np.exp(-g * squared(X))),
    "sharp rbf": (lambda g: k.RBF(30 * g), lambda X, g: np.exp(-30 * g * squared(X))),
    "flat rbf": (lambda g: k.RBF(g / 1e3), lambda X, g: np.exp(-g / 1e3 * squared(X))),
    "laplacian": (lambda g: k.Laplacian(g**0.5), lambda X, g: np.exp(-(g**0.5) * manhattan(X))),
    "intersection": (lambda g: k.Intersection(), lambda X, g: least(X)),
    "chi-square": (lambda g: k.ChiSquare(), lambda X, g: harmonic(X)),
    "exp chi-square": (
        lambda g: k.ExpChiSquare(g**0.5),
        lambda X, g: np.exp(-(g**0.5) * chi_square(X)),
    ),
    "cosine": (lambda g: k.Linear().normalized(), lambda X, g: normalised(dot(X))),
    "sum of products": (
        lambda g: 0.1 * k.RBF(g) * k.Polynomial(2, g, 1) + g * k.Linear() + 0.7,
        lambda X, g: 0.1 * np.exp(-g * squared(X)) * (g * dot(X) + 1) ** 2 + g * dot(X) + 0.7,
    ),
    "power": (lambda g: (k.RBF(g) + 0.1) ** 5, lambda X, g: (np.exp(-g * squared(X)) + 0.1) ** 5),
    "horner": (
        lambda g: (g * k.Linear()).polynomial([0.3, 0, 1e-3, 0.7]).normalized(),
        lambda X, g: normalised(0.3 + 1e-3 * (g * dot(X)) ** 2 + 0.7 * (g * dot(X)) ** 3),
    ),
    "underflow and back": (
        lambda g: 1e20 * (1e20 * (1e-21 * (1e-21 * k.RBF(g)) ** 1) ** 1) ** 1,
        lambda X, g: 0.01 * np.exp(-g * squared(X)),
    ),
}
FOR_HISTOGRAMS = ("intersection", "chi-square", "exp chi-square")


def far_clump(random):
    X = random.normal(size=(ROWS, 5))
    X[:6] = 0.01 * X[:6] + [0, 48, 0, 0, 0]
    return X


def one_way_roundings(features):
    """Every conversion and nearly every addition rounds down, so that no error cancels."""

    def make(random):
        X = np.full((ROWS, features), np.sqrt(0.99 * U))
        X[:, 0] = 1
        return X * (1 + 0.99 * U) * 2.0 ** random.integers(-1, 2, size=(ROWS, 1))

    return make


def text(random):
    """Frequent and rare features, long rows and an empty one."""
    chance = np.minimum(30 / np.arange(1, 1501), 1) * random.uniform(size=(ROWS, 1)) ** 2
    X = random.lognormal(size=chance.shape) * (random.uniform(size=chance.shape) < chance)
    X[0], X[1] = 0, 0.1
    return X


DATA = {
    "one feature": lambda random: random.normal(size=(ROWS, 1)),
    "far clump": far_clump,
    "sentinel": lambda random: np.where(
        random.uniform(size=(ROWS, 8)) < 0.01, -999, random.normal(size=(ROWS, 8))
    ),
    "offset": lambda random: 1e6 + random.normal(size=(ROWS, 20)),
    "near duplicates": lambda random: (
        random.normal(size=30) + 1e-7 * random.normal(size=(ROWS, 30))
    ),
    "mixed lengths": lambda random: (
        random.normal(size=(ROWS, 9)) * np.logspace(-30, 0, ROWS)[:, None]
    ),
    "tiny": lambda random: 1e-21 * random.normal(size=(ROWS, 9)),
    "huge": lambda random: 1e12 * random.normal(size=(ROWS, 9)),
    "one way, one run": one_way_roundings(64),
    "one way, many runs": one_way_roundings(700),
    "binary": lambda random: 0.1 * (random.uniform(size=(ROWS, 120)) < 0.1),
    "text": text,
}


def in_single_precision(kernel, X, coef):
    points = as_table(X, WORK)
    return kernel._bind(points, points, WORK).in_single_precision(coef, WORK)


def share_of_bound(name, data):
    """The largest error over its bound, or None if float32 is not used."""
    random = np.random.default_rng(0)
    X, coef = DATA[data](random), random.lognormal(size=ROWS)
    X = abs(X) if name in FOR_HISTOGRAMS else X
    make, exact = KERNELS[name]
    centred = X - X.mean(axis=0) if "rbf" in name or name == "laplacian" else X
    g = 1 / np.square(centred).sum(axis=1).mean()
    found = in_single_precision(make(g), X, coef)
    if found is None:
        return None
    K32, bounds, sums, product_rounding = found
    K = exact(X.astype(np.longdouble), np.longdouble(g))
    size, rounding = bounds.T
    sizes = np.outer(size, size)
    assert np.all(abs(K) <= sizes * (1 + 1e-12))

    # The error must not depend on a value's place, nor on how X is stored.
    assert_array_equal(K32, K32.T)
    order = random.permutation(ROWS)[: ROWS - 5]
    if data in ("binary", "text"):
        assert_array_equal(in_single_precision(make(g), sparse.csr_array(X), coef)[0], K32)
    if name == "linear" and data != "text":
        again = in_single_precision(make(g), X[order], coef[order])[0]
        assert_array_equal(again, K32[np.ix_(order, order)])

    largest_terms = sizes * np.exp(rounding + rounding[:, None]) @ coef
    assert np.all(abs(sums - K32.astype(float) @ coef) <= product_rounding * largest_terms)
    return float((abs(K32 - K) / (sizes * np.expm1(rounding + rounding[:, None]))).max())


@pytest.mark.parametrize("name", KERNELS)
def test_the_bound_holds_for_every_value(name):
    shares = {data: share_of_bound(name, data) for data in DATA}
    shares = {data: share for data, share in shares.items() if share is not None}
    assert max(shares.values(), default=0) <= 1, shares
    assert len(shares) >= 7 or name == "underflow and back", "float32 is hardly ever used"


@pytest.mark.parametrize("data", ["one way, one run", "one way, many runs"])
def test_the_bound_is_nearly_reached(data):
    assert share_of_bound("linear", data) > 0.6


def test_the_exponential_is_as_accurate_as_the_bound_assumes():
    """Small whole numbers have exact distances, and this gamma is exact in base two."""
    X = np.r_[-700:701][:, None] * 1.0
    K32 = in_single_precision(k.Laplacian(np.log(2) / 512), X, np.zeros(len(X)))[0]
    assert abs(K32 / np.exp2(-abs(X - X.T) / 512) - 1).max() <= 4 * U


@pytest.mark.parametrize(
    "kernel",
    [
        k.Sigmoid(),
        k.Polynomial(coef0=-1),
        k.ExpDistance(),
        k.Linear().exp(),
        k.RBF() + k.Function(np.inner) ** 0,
        k.RBF(1e6),
        1e40 * k.RBF(),
    ],
    ids=repr,
)
def test_a_kernel_with_no_useful_bound_stays_in_float64(kernel):
    assert in_single_precision(kernel, far_clump(np.random.default_rng(0)), np.ones(ROWS)) is None
