"""The benchmarks' data sets. Each function returns (X, y), with X dense or CSR in float64.

Files are read from the folder named by PYLINCLF_DATA, once: the parsed arrays are cached.
"""

import bz2
import gzip
import lzma
import os
from functools import wraps
from pathlib import Path

import joblib
import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file, make_blobs
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.preprocessing import MultiLabelBinarizer, minmax_scale, normalize, scale

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pylinclf"
DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
OPENERS = {"": open, ".xz": lzma.open, ".bz2": bz2.open, ".gz": gzip.open}


def cached(function):
    on_disk = joblib.Memory(CACHE, verbose=0).cache(function)
    # Unlike joblib's wrapper, a plain function can be pickled for a contender's process.
    return wraps(function)(lambda *args, **kwargs: on_disk(*args, **kwargs))


def heart():
    return _dense(*_libsvm("heart_scale", n_features=13))


def a9a():
    return _libsvm("a9a", n_features=123)


def w8a():
    return _libsvm("w8a", n_features=300)


def ijcnn1():
    return _dense(*_libsvm("ijcnn1", n_features=22))


def letter():
    return _dense(*_libsvm("letter.scale", n_features=16))


def usps(n_rows=None):
    X, y = _libsvm("usps", n_features=256)
    return _dense(X[:n_rows], y[:n_rows])


def usps_nonnegative():
    X, y = usps()
    return (X + 1) / 2, y


def shuttle_scaled():
    X, y = _dense(*_libsvm("shuttle", "shuttle.scale", n_features=9))
    return minmax_scale(X, (-1, 1)), y


def shuttle_standardised():
    X, y = _dense(*_libsvm("shuttle", "shuttle.scale", n_features=9))
    return scale(X), y


@cached
def abalone():
    """Standardised, the number of rings too."""
    import pandas as pd

    with _open("abalone.csv") as file:
        table = pd.read_csv(file)
    return scale(pd.get_dummies(table.iloc[:, :-1]).to_numpy(float)), scale(table.iloc[:, -1] * 1.0)


@cached
def protein():
    """Standardised, the target too."""
    with _open("protein.csv") as file:
        table = scale(np.loadtxt(file, delimiter=","))
    return table[:, :-1].copy(), table[:, -1].copy()


def svmguide1_scaled():
    X, y = _dense(*_libsvm("svmguide1", n_features=4))
    return minmax_scale(X, (-1, 1)), y


def arcene_standardised():
    X, y = _dense(*_libsvm("arcene", n_features=10_000))
    return scale(X), y


def covtype():
    """Class 2 against the rest, unscaled."""
    X, y = _dense(*_libsvm("covtype", n_features=54))
    return X, np.where(y == 2, 1, -1)


@cached
def covtype_standardised():
    X, y = covtype()
    return (X - X.mean(axis=0)) / X.std(axis=0), y


@cached
def covtype_sample(n_rows):
    """A random sample, taken after scaling all rows to [0, 1]."""
    X, y = covtype()
    rows = np.random.RandomState(0).permutation(len(y))[:n_rows]
    return minmax_scale(X)[rows], y[rows]


@cached
def news():
    texts, y = _posts()
    return _canonical_csr(TfidfVectorizer().fit_transform(texts)), y


@cached
def news_bigrams():
    """With the unsorted indices that the vectoriser leaves."""
    texts, y = _posts()
    return TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True).fit_transform(texts), y


@cached
def news_hashed():
    """300 posts in 2^20 hashed columns, and a last column of ones."""
    texts, y = _posts()
    rows = np.random.RandomState(0).permutation(len(y))[:300]
    words = HashingVectorizer().transform(texts[rows])
    return sparse.hstack([words, np.ones((len(rows), 1))], format="csr"), y[rows]


@cached
def news_all_hashed():
    """All posts in 2^19 hashed columns, as two classes."""
    texts, y = _posts()
    return HashingVectorizer(n_features=2**19).transform(texts), y < 10


@cached
def omniglot():
    """Centred, with rows of length one."""
    with _open("omniglot_small.csv") as file:
        table = np.loadtxt(file, delimiter=",", dtype=str)
    X = table[:, :-1].astype(float)
    return normalize(X - X.mean(axis=0)), np.unique(table[:, -1], return_inverse=True)[1]


@cached
def stackex_cooking():
    """Rows of length one, and an indicator matrix of 400 labels."""
    with _open("stackex_cooking") as file:
        X, tags = load_svmlight_file(file, multilabel=True)
    return _canonical_csr(normalize(X)), MultiLabelBinarizer(sparse_output=True).fit_transform(tags)


def news_binary():
    X, y = news()
    return X, np.where(y < 10, 1, -1)


def fashion(n_rows):
    pixels = _idx("train-images-idx3-ubyte", header_bytes=16).reshape(-1, 28 * 28)
    labels = _idx("train-labels-idx1-ubyte", header_bytes=8)
    return pixels[:n_rows] / 255, labels[:n_rows].astype(int)


def hundred_blobs():
    return make_blobs(10_000, n_features=20, centers=100, center_box=(-2, 2), random_state=0)


def _posts():
    import pandas as pd

    with _open("20news_train.csv") as file:
        posts = pd.read_csv(file, keep_default_na=False)
    return posts["text"].to_numpy(), np.unique(posts["label"].to_numpy(str), return_inverse=True)[1]


@cached
def _libsvm(*names, n_features):
    with _open(*names) as file:
        X, y = load_svmlight_file(file, zero_based=False, n_features=n_features)
    return _canonical_csr(X), y.astype(int)


@cached
def _idx(name, header_bytes):
    with _open(name, also_in=[DEBIAN_FASHION_MNIST]) as file:
        return np.frombuffer(file.read(), np.uint8, offset=header_bytes)


def _open(*names, also_in=()):
    folders = [Path(os.environ.get("PYLINCLF_DATA", ".")), *also_in]
    for stem in (folder / name for folder in folders for name in names):
        for suffix, opener in OPENERS.items():
            if Path(f"{stem}{suffix}").is_file():
                return opener(f"{stem}{suffix}", "rb")
    raise FileNotFoundError(
        f"no file {names[0]} in {folders[0].resolve()}: set PYLINCLF_DATA to the folder that "
        "holds it (benchmarks/README.md says where to get it)"
    )


def _canonical_csr(X):
    """Sorted 32-bit indices, which every contender reads without converting."""
    X = sparse.csr_matrix(X).sorted_indices()
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


def _dense(X, y):
    return X.toarray(), y
