"""The problems that the comparison runs, by name.

X, y, params = load("a9a")
pylinclf.SVC(**params).fit(X, y)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from . import datasets, synthetic

SVMS = ("SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM")


@dataclass(frozen=True)
class Workload:
    name: str
    data: Callable
    model: str  # a class of pylinclf or pylinclf.kernels
    params: dict
    optimum: float | None = None  # summed over class pairs or one-vs-rest problems
    favourite: str = ""  # the start of the name of the likely fastest peer, which runs first
    patience: float = float("inf")  # seconds for a peer's fit, where none is known to finish
    rows: int | None = None
    dtype: str = "float64"

    @property
    def is_svm(self):
        return self.model in SVMS

    def load(self):
        X, y = self.data()
        if self.rows is not None:
            X, y = X[: self.rows], y[: self.rows]
        return X.astype(self.dtype, copy=False), y


def _svc(name, data, params, optimum=None, favourite="intelex", **options):
    params = {"kernel": "rbf", "tol": 1e-3} | params
    return Workload(name, data, "SVC", params, optimum, favourite, **options)


def _linear(model, name, data, params, optimum, favourite, **options):
    # Without an intercept every library solves the same problem: LIBLINEAR penalises its own.
    params = params | {"fit_intercept": False}
    return Workload(name, data, model, params, optimum, favourite, **options)


_logistic = partial(_linear, "LogisticRegression")
_linear_svc = partial(_linear, "LinearSVC")
_fashion_20k = partial(datasets.fashion, 20_000)
_covtype_50k = partial(datasets.covtype_sample, 50_000)
_USPS_RBF = {"kernel": "rbf", "gamma": 1 / 256}

KERNEL = [
    _svc("heart", datasets.heart, {"C": 1, "gamma": 1 / 13}, 100.8773, "scikit-learn"),
    _svc("a9a", datasets.a9a, {"C": 1, "gamma": 1 / 123}, 11596.356),
    _svc("ijcnn1", datasets.ijcnn1, {"C": 32, "gamma": 2}, 33139.94),
    _svc("letter", datasets.letter, {"C": 16, "gamma": 4}, 22903.298, "scikit-learn"),
    _svc(
        "usps-poly",
        datasets.usps,
        {"C": 10, "kernel": "poly", "degree": 3, "coef0": 1, "gamma": 1 / 256},
        816.2392,
        "scikit-learn",
    ),
    _svc("fashion-20k", _fashion_20k, {"C": 10, "gamma": 0.01}, 40283.80),
    _svc("news-rbf", datasets.news_binary, {"C": 4, "gamma": 1}, 2335.4356),
    _svc("covtype-50k", _covtype_50k, {"C": 32, "gamma": 8}, 300068.18),
]

LINEAR = [
    _logistic(
        "logit-news", datasets.news_binary, {"C": 100}, 38601.8476, "scikit-learn liblinear primal"
    ),
    _logistic(
        "logit-l1-news",
        datasets.news_binary,
        {"C": 10, "l1_ratio": 1},
        13310.5210,
        "scikit-learn liblinear",
    ),
    _logistic(
        "logit-l1-arcene",
        datasets.arcene_standardised,
        {"C": 1, "l1_ratio": 1},
        24.8547058,
        "skglm",
    ),
    _logistic(
        "logit-covtype",
        datasets.covtype_standardised,
        {"C": 1},
        298461.183,
        "scikit-learn newton-cholesky",
    ),
    _logistic("softmax-news", datasets.news, {"C": 10}, 40549.23, "scikit-learn sag"),
    _logistic(
        "softmax-fashion-20k", _fashion_20k, {"C": 0.1}, 845.794327, "scikit-learn newton-cg"
    ),
    _linear_svc(
        "hinge-a9a",
        datasets.a9a,
        {"C": 1, "loss": "hinge"},
        11433.8077,
        "scikit-learn liblinear dual",
    ),
    _linear_svc(
        "sqhinge-news-ovr",
        datasets.news,
        {"C": 1, "loss": "squared_hinge"},
        7063.36567,
        "scikit-learn liblinear dual",
    ),
    _linear_svc(
        "sqhinge-covtype",
        datasets.covtype_standardised,
        {"C": 1, "loss": "squared_hinge"},
        403405.920,
        "scikit-learn liblinear primal",
        patience=15,
    ),
]


def _machine(name, data, model, params, optimum, favourite="intelex", **options):
    params = {"kernel": "rbf", "tol": 1e-3} | params
    return Workload(name, data, model, params, optimum, favourite, **options)


# The optimum here is LIBSVM's dual objective at the same tol, and a greater one is no error.
FAMILY = [
    _machine("svr-abalone", datasets.abalone, "SVR", {"C": 10, "gamma": 0.1}, 14296.01459),
    _machine(
        "svr-protein", datasets.protein, "SVR", {"C": 10, "gamma": 0.5}, 69038.19917, rows=20_000
    ),
    _machine(
        "nusvr-protein",
        datasets.protein,
        "NuSVR",
        {"C": 1, "nu": 0.5, "gamma": 0.5},
        4337.461536,
        rows=10_000,
    ),
    _machine("nusvc-ijcnn1", datasets.ijcnn1, "NuSVC", {"nu": 0.05, "gamma": 2}, -95.72754517),
    _machine(
        "one-class-shuttle",
        datasets.shuttle_standardised,
        "OneClassSVM",
        {"nu": 0.1, "gamma": 0.1},
        -1684540.289,
        "scikit-learn",
    ),
]


def _probe(name, shape, C, optimum, patience):
    data, favourite = partial(synthetic.embeddings, *shape), "scikit-learn lbfgs"
    return Workload(
        name, data, "LogisticRegression", {"C": C}, optimum, favourite, patience, dtype="float32"
    )


CLASSES = [
    _logistic("softmax-omniglot", datasets.omniglot, {"C": 10}, 102887.6377, "scikit-learn lbfgs"),
    _probe("probe-100", (10_000, 384, 100), 1, 25636.71948, patience=10),
    _probe("probe-300", (3_000, 384, 300), 100, 151698.5514, patience=15),
    _probe("probe-1000", (20_000, 256, 1000), 10, 469783.6633, patience=60),
]

GRAM = [
    Workload("rbf-ijcnn1", datasets.ijcnn1, "RBF", {"gamma": 1 / 22}, rows=8000),
    Workload("rbf-usps", datasets.usps, "RBF", {"gamma": 1 / 256}),
    Workload("chi2-usps", datasets.usps_nonnegative, "ExpChiSquare", {"gamma": 1 / 256}, rows=3000),
    Workload(
        "laplacian-usps", datasets.usps_nonnegative, "Laplacian", {"gamma": 1 / 256}, rows=3000
    ),
    Workload("ridge-usps", datasets.usps, "KernelRidge", _USPS_RBF | {"alpha": 0.1}),
    Workload("pca-usps", datasets.usps, "KernelPCA", _USPS_RBF | {"n_components": 10}),
]

# Problems of other shapes, to show whether speed on the lists above carries over.
SHAPES = [
    _svc("a9a-linear", datasets.a9a, {"C": 1, "kernel": "linear"}, favourite="scikit-learn"),
    _svc("w8a", datasets.w8a, {"C": 10, "gamma": 0.05}),
    _svc("shuttle", datasets.shuttle_scaled, {"C": 100, "gamma": 1}, favourite="scikit-learn"),
    _svc("large-c", datasets.ijcnn1, {"C": 10_000, "gamma": 0.5}, rows=10_000),
    _svc("large-gamma", datasets.ijcnn1, {"C": 10, "gamma": 50}, rows=20_000),
    _svc("float32", _covtype_50k, {"C": 32, "gamma": 8}, rows=15_000, dtype="float32"),
    _svc("100-classes", datasets.hundred_blobs, {"C": 1, "gamma": 0.03}, favourite="scikit-learn"),
]

GROUPS = {
    "kernel": KERNEL,
    "family": FAMILY,
    "linear": LINEAR,
    "classes": CLASSES,
    "gram": GRAM,
    "shapes": SHAPES,
}
WORKLOADS = {workload.name: workload for group in GROUPS.values() for workload in group}


def load(name):
    """Return (X, y, params) for the class that WORKLOADS[name].model names."""
    workload = WORKLOADS[name]
    return *workload.load(), dict(workload.params)
