"""Rows, labels and weights, with the kinds of structure that mislead a solver."""

from dataclasses import dataclass

import numpy as np

NEW_ROWS = 8


@dataclass
class Data:
    rows: np.ndarray  # the training rows, and then NEW_ROWS that are only predicted
    y: np.ndarray
    weights: np.ndarray
    traits: list[str]

    @property
    def X(self):
        return self.rows[: len(self.y)]


def log_uniform(random, low, high):
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def few_rows(random, y):
    return random.choice(len(y), min(random.integers(3, 25), len(y) // 3), replace=False)


def blobs(random, rows, features, classes):
    y = np.arange(rows) % classes
    centres = random.choice([0, 1, 4]) * random.normal(size=(classes, features))
    return random.normal(size=(rows, features)) + centres[y] / np.sqrt(features) * 2, y


def noisy_planes(random, rows, features, classes):
    """Classes of unequal size."""
    X = random.normal(size=(rows, features))
    scores = X @ random.normal(size=(features, classes)) / np.sqrt(features)
    y = (scores + random.choice([0, 0.3]) * random.normal(size=scores.shape)).argmax(axis=1)
    y[:classes] = np.arange(classes)
    return X, y


def mirror_images(random, rows, features, classes):
    """Each odd class is the reflection of the class before it."""
    half, y = blobs(random, rows // 2, features, classes // 2)
    return np.vstack([half, -half]), np.r_[2 * y, 2 * y + 1]


def integer_grid(random, rows, features, classes):
    """Classes of equal size, and many ties."""
    X = random.integers(-2, 3, size=(rows - rows % classes, features)).astype(float)
    ranks = np.argsort(np.argsort(X.sum(axis=1), kind="stable"))
    return X, ranks * classes // len(X)


# Each of these changes X and y in place. The rows are about 1 apart in each feature.


def far_clump(random, X, y):
    rows = few_rows(random, y)
    X[rows] *= log_uniform(random, 1e-4, 0.1)
    X[rows, random.integers(X.shape[1])] += log_uniform(random, 4, 50) * np.sqrt(X.shape[1])
    y[rows] = random.permutation(y[rows])


def sentinels(random, X, y):
    columns = random.integers(X.shape[1], size=random.integers(1, 4))
    X[np.ix_(few_rows(random, y), columns)] = random.choice([-9, 99, -99, -999, 9999])


def near_duplicates(random, X, y):
    """Some rows move next to rows of another class."""
    for row in few_rows(random, y):
        noise = random.choice([0, 1e-7, 1e-4, 1e-2]) * random.normal(size=X.shape[1])
        X[row] = X[random.choice(np.flatnonzero(y != y[row]))] + noise


def mostly_zeros(random, X, y):
    X *= random.random(X.shape) < 0.2


def counts(random, X, y):
    X[:] = np.abs(np.round(X))


def pixels(random, X, y):
    """Every value moves to a grid, and may then miss it by a little."""
    steps = random.choice([1, 15, 255, 2000])
    ranks = (X - X.min()) / (np.ptp(X) or 1)
    X[:] = np.round(ranks * steps) / steps * random.choice([1, 4]) - random.choice([0, 0, 0.5])
    missing = random.random(X.shape) < random.choice([1, 1 / X.size])
    X += missing * random.choice([0, 0, 1e-16, 1e-10, 1e-7, 1e-5]) * random.normal(size=X.shape)


def bits(random, X, y):
    X[:] = np.quantile(X, random.uniform(0.5, 0.9)) < X


def repeated_rows(random, X, y):
    X[:] = X[random.integers(len(X) // 2, size=len(X))]


def mixed_units(random, X, y):
    X *= 10 ** random.uniform(-3, 3, X.shape[1])


def offset(random, X, y):
    X += log_uniform(random, 1, 1e4)


def running_sums(random, X, y):
    """Neighbouring columns are nearly the same, as in a spectrum."""
    X[:] = X.cumsum(axis=1) / np.sqrt(X.shape[1])


def redundant_columns(random, X, y):
    if X.shape[1] > 2:
        X[:, -1], X[:, -2] = 1, X[:, 0]


SHAPES = [blobs, blobs, noisy_planes, noisy_planes, mirror_images, integer_grid]
SPOILERS = {  # and how often each applies
    mostly_zeros: 0.12,
    counts: 0.1,
    repeated_rows: 0.06,
    far_clump: 0.3,
    sentinels: 0.12,
    near_duplicates: 0.15,
    redundant_columns: 0.1,
    mixed_units: 0.08,
    offset: 0.1,
    pixels: 0.15,
    bits: 0.05,
}


def random_weights(random, y):
    kind = random.choice(["equal", "integer", "heavy", "real"], p=[0.6, 0.15, 0.15, 0.1])
    weights = np.ones(len(y))
    if kind == "integer":
        weights = random.integers(4, size=len(y)).astype(float)
        weights[np.unique(y, return_index=True)[1]] = 1
    elif kind == "heavy":
        weights[few_rows(random, y)[:5]] = 10.0 ** random.integers(2, 6)
    elif kind == "real":
        weights = random.lognormal(size=len(y))
    return weights, f"{kind} weights"


def random_data(random, rows, features, classes, spoilers=SPOILERS):
    shape = random.choice(SHAPES)
    X, y = shape(random, rows, features, classes)
    traits = [shape.__name__]
    for spoil, share in spoilers.items():
        if random.random() < share:
            spoil(random, X, y)
            traits.append(spoil.__name__)
    midpoints = X[random.integers(len(X), size=(2, NEW_ROWS))].mean(axis=0)
    X = np.vstack([X, midpoints]).astype(np.float32 if random.random() < 0.2 else float)
    weights, weighting = random_weights(random, y)
    return Data(X, y, weights, [*traits, weighting])
