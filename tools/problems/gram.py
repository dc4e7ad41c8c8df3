"""Random kernels, each with its matrix by direct formulas and a bound on float64's error in it."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.distance import cdist

from pylinclf import kernels

from .data import log_uniform
from .verdict import EPSILON

# pylinclf takes a distance from two norms and a product where that costs at most three digits.
CANCELLATION = 1e3
UNDERFLOW = 1e-300


@dataclass
class Gram:
    kernel: object
    values: np.ndarray
    errors: np.ndarray
    named: dict = field(default_factory=dict)  # parameters that give the same kernel by its name
    is_mercer: bool = True

    @property
    def parameters(self):
        return self.named or {"kernel": self.kernel}

    def product(self, columns, coef):
        """K[:, columns] @ coef, and a bound on its error."""
        block = self.values[:, columns]
        errors = self.errors[:, columns] + (len(coef) + 2) * EPSILON * np.abs(block)
        return block @ coef, errors @ np.abs(coef)


def typical_gamma(random, X, power, sharpness):
    """About `sharpness` over the median distance, which outliers do not move."""
    pairs = X[random.integers(len(X), size=(2, 64))]
    distance = np.median((np.abs(pairs[0] - pairs[1]) ** power).sum(axis=1))
    return sharpness * log_uniform(random, 0.3, 10) / float(distance or 1)


def of_distance(kernel, name, X, power):
    exponents = kernel.gamma * cdist(X, X, {1: "cityblock", 2: "sqeuclidean"}[power])
    # The two norms are from a centre that is no further out than the furthest row.
    norms = 2 * 2**power * kernel.gamma * (np.abs(X) ** power).sum(axis=1).max()
    loss = 1 + np.minimum(CANCELLATION * (1 + exponents), norms)
    values = np.exp(-exponents)
    errors = (X.shape[1] + 4) * EPSILON * loss * values + UNDERFLOW
    return Gram(kernel, values, errors, {"kernel": name, "gamma": kernel.gamma})


def rbf(random, X, sharpness=1):
    return of_distance(kernels.RBF(typical_gamma(random, X, 2, sharpness)), "rbf", X, 2)


def laplacian(random, X, sharpness=1):
    gamma = typical_gamma(random, X, 1, sharpness)
    return of_distance(kernels.Laplacian(gamma), "laplacian", X, 1)


def dot_products(X, gamma=1, coef0=0):
    errors = (X.shape[1] + 2) * EPSILON * (gamma * np.abs(X) @ np.abs(X).T + abs(coef0))
    return Gram(kernels.Linear(), gamma * X @ X.T + coef0, errors)


def unit_gamma(random, X):
    return log_uniform(random, 0.1, 3) / float(np.median(np.square(X).sum(axis=1)) or 1)


def polynomial(random, X):
    degree, coef0, gamma = int(random.integers(1, 4)), int(random.choice(2)), unit_gamma(random, X)
    gram = power(dot_products(X, gamma, coef0), degree)
    named = {"kernel": "poly", "degree": degree, "gamma": gamma, "coef0": coef0}
    return Gram(kernels.Polynomial(degree, gamma, coef0), gram.values, gram.errors, named)


def sigmoid(random, X):
    gamma = unit_gamma(random, X)
    inner = dot_products(X, gamma, -0.5)
    kernel, errors = kernels.Sigmoid(gamma, -0.5), inner.errors + 4 * EPSILON
    return Gram(kernel, np.tanh(inner.values), errors, is_mercer=False)


def cosine(random, X):
    gram = normalised(dot_products(X))
    return Gram(gram.kernel, gram.values, gram.errors, {"kernel": "cosine"})


def similarity(random, X):
    kernel, term = [(kernels.Tanimoto(), np.multiply), (kernels.MinMax(), np.minimum)][
        random.integers(2)
    ]
    shared = sum(term(column[:, None], column) for column in X.T)
    covered = shared.diagonal() + shared.diagonal()[:, None] - shared
    values = np.divide(shared, covered, out=np.ones_like(shared), where=covered > 0)
    return Gram(kernel, values, (4 * X.shape[1] + 16) * EPSILON * values)


def histogram(random, X):
    if random.random() < 0.5:
        return similarity(random, X)
    kernel, term = [
        (kernels.Intersection(), np.minimum),
        (kernels.ChiSquare(), lambda u, v: 2 * u * v / np.maximum(u + v, UNDERFLOW)),
    ][random.integers(2)]
    values = sum(term(column[:, None], column) for column in X.T)
    return Gram(kernel, values, (X.shape[1] + 4) * EPSILON * values)


def python_function(random, X):
    gamma = typical_gamma(random, X, 2, 1)

    def cauchy(left, right):
        left, right = (rows.toarray() if hasattr(rows, "nnz") else rows for rows in (left, right))
        return 1 / (1 + gamma * cdist(left, right, "sqeuclidean"))

    values = cauchy(X, X)
    return Gram(kernels.Function(cauchy), values, (X.shape[1] + 4) * EPSILON * values)


def centred_linear(X):
    """With a free intercept, the linear kernel poses the same problem from any centre.

    pylinclf centres the rows unless they are within their own range of zero.
    """
    centred = X - X.mean(axis=0)
    largest = np.square(2 * np.ptp(X, axis=0)).sum()
    values = centred @ centred.T
    errors = np.full_like(values, (len(X) + X.shape[1]) * EPSILON * largest)
    return Gram(kernels.Linear(), values, errors, {"kernel": "linear"})


def added(first, second, factor):
    values = first.values + factor * second.values
    rounding = 2 * EPSILON * (np.abs(first.values) + factor * np.abs(second.values))
    errors = first.errors + factor * second.errors + rounding
    return Gram(first.kernel + factor * second.kernel, values, errors)


def multiplied(first, second):
    values = first.values * second.values
    errors = first.errors * (np.abs(second.values) + second.errors)
    errors += second.errors * np.abs(first.values) + EPSILON * np.abs(values) + UNDERFLOW
    return Gram(first.kernel * second.kernel, values, errors)


def power(gram, degree):
    result = gram
    for _ in range(degree - 1):
        result = multiplied(result, gram)
    return Gram(gram.kernel**degree, result.values, result.errors)


def normalised(gram):
    diagonal = np.where(gram.values.diagonal() > 0, gram.values.diagonal(), np.inf)
    scales = np.outer(diagonal**-0.5, diagonal**-0.5)
    values, relative = gram.values * scales, gram.errors.diagonal() / diagonal + 4 * EPSILON
    errors = gram.errors * scales + np.abs(values) * np.add.outer(relative, relative)
    return Gram(gram.kernel.normalized(), values, errors)


def leaf(random, X):
    is_small_histogram = bool(X.min() >= 0) and X.shape[1] <= 12
    choices = [rbf, rbf, rbf, laplacian, polynomial, cosine] + [histogram] * 3 * is_small_histogram
    return random.choice(choices)(random, X)


def composed(random, X, depth=2):
    def part(rows=X):
        is_deeper = depth > 1 and random.random() < 0.3
        return composed(random, rows, depth - 1) if is_deeper else leaf(random, rows)

    def on_columns():
        columns = random.permutation(X.shape[1])[: random.integers(X.shape[1]) + 1]
        gram = part(X[:, columns])
        return Gram(gram.kernel.on(columns.tolist()), gram.values, gram.errors)

    return random.choice(
        [
            lambda: added(part(), on_columns(), log_uniform(random, 1e-2, 1e2)),
            lambda: multiplied(part(), on_columns()),
            lambda: power(part(), int(random.integers(2, 4))),
            lambda: normalised(polynomial(random, X)),
            lambda: normalised(added(part(), part(), 1.0)),
            on_columns,
        ]
    )()


def precomputed(random, X):
    values = leaf(random, X).values
    return Gram("precomputed", (values + values.T) / 2, np.zeros_like(values))
