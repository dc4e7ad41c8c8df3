"""Seeded data of the kinds that users bring. Each function returns (X, y)."""

import numpy as np
from scipy import sparse

FAMILY_SIZE = 10


def embeddings(rows, features, classes):
    """Like a network's features: float32 rows of length one, off centre, with a spectrum that
    decays, and classes that come in families.
    """
    random = np.random.default_rng(0)
    y = np.arange(rows) % classes
    family_centres = random.normal(0, 0.6, (classes // FAMILY_SIZE + 1, features))
    class_offsets = random.normal(0, 0.2, (classes, features))
    latent = family_centres[y // FAMILY_SIZE] + class_offsets[y]
    latent += random.normal(size=latent.shape)
    variances = 1 / np.arange(1, features + 1)
    rotation = np.linalg.qr(random.normal(size=(features, features))).Q
    X = latent * np.sqrt(variances) @ rotation
    X += random.normal(0, np.sqrt(variances.mean()), features)
    X /= np.linalg.norm(X, axis=1)[:, None]
    return X.astype(np.float32), y


def fingerprints(rows, bits=2048):
    """Series of molecules that share a scaffold, with about 50 bits each and a noisy activity."""
    random = np.random.default_rng(0)
    chances = np.minimum(6 / np.arange(1, bits + 1) ** 0.95, 0.9)
    scaffolds = random.random((rows // 50 + 1, bits)) < chances / 2
    X = scaffolds[random.integers(len(scaffolds), size=rows)]
    for part in np.array_split(X, rows // 1000 + 1):
        part |= random.random(part.shape) < chances / 2
    activity = X @ random.normal(size=bits).astype(np.float32)
    return X, activity + random.normal(size=rows) * activity.std() / 2 > np.median(activity)


def noisy_plane(rows, features, order="C"):
    """Independent normal features, and two classes on the sides of a blurred plane."""
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, features))
    scores = X @ random.normal(0, features**-0.5, features)
    return np.asarray(X, order=order), (scores > random.normal(0, 0.5, rows)).astype(int)


def table(seed, rows, features, classes, density, correlation, scaling, dtype, order):
    """Labels that a noisy linear rule explains. `order` is "C", "F", "csr" or "unsorted csr"."""
    random = np.random.default_rng(seed)
    if density < 1:
        X = _word_counts(random, rows, features, density)
    else:
        factors = random.normal(size=(rows, 5)) @ random.normal(0, 5**-0.5, (5, features))
        X = np.sqrt(1 - correlation) * random.normal(size=(rows, features))
        X += np.sqrt(correlation) * factors
    scores = X @ random.normal(size=(features, classes))
    scores = (scores - scores.mean(axis=0)) / (scores.std(axis=0) + 1e-12)
    y = (3 * scores + random.gumbel(size=scores.shape)).argmax(axis=1)
    y[: 2 * classes] = np.arange(2 * classes) % classes
    if density == 1:
        units = 10 ** random.uniform(-1, 1, features) if scaling == "mixed units" else 1
        X = (X + 3 * (scaling == "off centre")) * units
        X /= np.sqrt(features) if scaling == "unit rows" else 1
        return np.asarray(X, dtype=dtype, order=order), y
    if order == "unsorted csr":
        X = X[:, random.permutation(features)]  # SciPy leaves the picked columns in their old order
    return X.astype(dtype, copy=False), y


def _word_counts(random, rows, features, density):
    """Rows of length one, whose columns are as unequal in frequency as words are."""
    entries = rows * max(round(density * features), 3)
    columns = (features ** random.random(entries)).astype(np.int32) - 1
    places = random.integers(rows, size=entries, dtype=np.int32), columns
    X = sparse.csr_matrix((np.ones(entries), places), (rows, features)).log1p()
    X.data /= np.repeat(np.sqrt(np.ravel(X.multiply(X).sum(axis=1))), np.diff(X.indptr))
    return X
