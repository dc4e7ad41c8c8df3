"""One seed's problem: the data, an estimator, and how to fit it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn import clone
from sklearn.utils.validation import has_fit_parameter

import pylinclf as pl

from . import data as datasets
from . import gram as grams
from .data import log_uniform

STORAGE = {
    "dense": np.ascontiguousarray,
    "column-major": np.asfortranarray,
    "CSR": sparse.csr_array,
}

ESTIMATORS = {  # and their shares of the runs
    "SVC": 44,
    "SVCCV": 3,
    "SVR": 8,
    "NuSVR": 6,
    "NuSVC": 6,
    "OneClassSVM": 6,
    "LinearSVR": 6,
    "LogisticRegression": 11,
    "LinearSVC": 14,
    "RidgeClassifier": 4,
    "LinearRegression": 3,
    "Ridge": 4,
    "Lasso": 6,
    "ElasticNet": 4,
    "Perceptron": 2,
    "KernelPerceptron": 2,
    "KernelLogisticRegression": 6,
    "KernelRidgeClassifier": 4,
    "KernelRidge": 4,
    "KernelPCA": 4,
    "Nystroem": 2,
}
MACHINES = ("SVC", "SVR", "NuSVR", "NuSVC", "OneClassSVM")
LEAST_SQUARES = ("LinearRegression", "Ridge", "Lasso", "ElasticNet")
# The sizes that take each of SMO's paths: the share of runs, the rows and the features.
SVM_SIZES = {
    "small": (36, (6, 200), (1, 60)),
    "float32 and shrinking": (32, (330, 700), (2, 20)),  # over 320 rows in a pair
    "cancellation": (15, (330, 700), (2, 20)),  # float32, on a clump far from the centre
    "cache": (12, (330, 600), (101, 160)),  # over 100 multiply-adds for a value
    "working sets": (3, (1300, 1500), (2, 8)),  # a cheap kernel on over 1,280 rows
    "neighbourhoods": (2, (1750, 1950), (4, 8)),  # over 1,536 free variables
}
LINEAR_SIZES = {
    "small": (68, (6, 300), (1, 50)),
    "many classes": (10, (200, 600), (15, 35)),  # L-BFGS
    "correlated": (4, (150, 300), (250, 350)),  # an L1 working set's own Hessian
    "tall": (10, (500, 3000), (2, 20)),
    "wide": (8, (20, 100), (100, 200)),
}
KERNEL_SIZES = {"small": (90, (6, 150), (1, 60)), "medium": (10, (330, 500), (2, 130))}
# Most fits get a limit, since one that stalls takes a hundred times as long as the usual run.
STEPS_FOR_SMO, STEPS_FOR_OTHERS = 100_000, 300


@dataclass
class Case:
    data: datasets.Data
    estimator: object
    gram: grams.Gram | None  # among all of data.rows
    size: str
    storage: str
    earlier: dict | None = None  # how a first fit differs, for a warm start
    checks_bits: bool = False

    def __str__(self):
        X, estimator = self.data.X, " ".join(repr(self.estimator).split())
        start = "" if self.earlier is None else f", after a fit with {self.earlier}"
        traits = ", ".join(self.data.traits)
        return f"{estimator} on {self.storage} {X.dtype} {X.shape} ({traits}){start}"

    @property
    def name(self):
        return type(self.estimator).__name__

    @property
    def rows(self):
        return self.data.rows.astype(float)

    @property
    def weights(self):
        """Sample weights times class weights."""
        y, weights = self.data.y, self.data.weights
        if getattr(self.estimator, "class_weight", None) != "balanced":
            return weights
        totals = np.bincount(y, weights)
        return weights * (totals.mean() / totals)[y]

    @property
    def targets(self):
        """What the estimator is asked for."""
        y, wave = self.data.y, np.sin(np.arange(len(self.data.y)))
        if self.name in LEAST_SQUARES and len(y) % 4 == 0:  # with no noise
            return self.rows[: len(y), :3].sum(axis=1)
        if (
            self.name.endswith("SVR") or self.name in LEAST_SQUARES
        ):  # with ties or without, in any units, and off zero or not
            return (y + wave * (len(y) % 3 > 0)) * 10.0 ** (len(y) % 5 - 2) + 1e3 * (
                len(y) % 7 == 0
            )
        return np.column_stack([y, wave]) if self.name == "KernelRidge" else y

    def inputs(self, storage=None):
        """All rows, as the estimator gets them."""
        is_precomputed = self.gram is not None and self.gram.kernel == "precomputed"
        rows = self.gram.values[:, : len(self.data.y)] if is_precomputed else self.data.rows
        return STORAGE[storage or self.storage](rows)

    def fit(self, storage=None, **changes):
        model = clone(self.estimator).set_params(**changes)
        y = self.targets
        X = STORAGE[storage or self.storage](self.inputs("dense")[: len(y)])
        weights = [self.data.weights] if has_fit_parameter(model, "sample_weight") else []
        if self.earlier is not None:
            parameters = model.get_params(deep=False)
            model.set_params(**self.earlier).fit(X, y, *[np.ones(len(y)) for _ in weights])
            model.set_params(**parameters | {"warm_start": True})
        return model.fit(X, y, *weights)

    def outputs(self, model, storage=None):
        method = next(n for n in ("decision_function", "transform", "predict") if hasattr(model, n))
        return getattr(model, method)(self.inputs(storage)).reshape(len(self.data.rows), -1)


def pick(random, shares):
    """A key, by the weight that is its value or the first item of its value."""
    weights = np.array([v[0] if isinstance(v, tuple) else v for v in shares.values()], float)
    return list(shares)[random.choice(len(shares), p=weights / weights.sum())]


def random_gram(random, name, size, X):
    if size == "neighbourhoods":
        return random.choice([grams.rbf, grams.laplacian])(random, X, sharpness=8)
    if size == "working sets":
        return grams.rbf(random, X)
    if size == "cancellation":
        return pick(random, {grams.rbf: 6, grams.laplacian: 1, grams.composed: 3})(random, X)

    def linear(_, X):
        is_centred = name in ("SVC", "SVCCV", "SVR", "NuSVR", "NuSVC", "KernelPCA")
        return grams.centred_linear(X) if is_centred else grams.dot_products(X)

    shares = {grams.rbf: 25, grams.leaf: 25, linear: 15 if size == "small" else 6}
    if name != "SVCCV":  # it would search the gammas of a composed kernel's leaves
        shares |= {grams.composed: 22, grams.precomputed: 3, grams.python_function: 2}
    if name == "SVC":
        shares[grams.sigmoid] = 2
    return pick(random, shares)(random, X)


def random_parameters(random, name, size, gram):
    def one_of(*values):
        return values[random.integers(len(values))]

    is_svm = name in (*MACHINES, "SVCCV")
    C = log_uniform(random, *one_of((1e-6, 1e-2), (1e-2, 1e2), (1, 1e4), (1e2, 1e4), (1e3, 1e7)))
    if size in ("neighbourhoods", "working sets"):
        C = log_uniform(random, 1, 100)
    elif size == "cancellation":
        C = log_uniform(random, 10, 1e6)
    limit = STEPS_FOR_SMO if is_svm else STEPS_FOR_OTHERS
    cut_short = int(log_uniform(random, 1, limit / 30))
    offered = {
        "C": C,
        "alpha": 0.5 / C,
        "fit_intercept": random.random() < 0.8,
        "class_weight": one_of(*[None] * 5, "balanced"),
        "max_iter": one_of(*[limit] * 8, cut_short, None if size == "small" else limit),
        "cache_size": one_of(0.05, 0.5, 200),
        "shrinking": random.random() < 0.8,
        "decision_function_shape": "ovo",
        "random_state": 0,
        "n_jobs": 1,
    } | (gram.parameters if gram else {})
    if is_svm:
        offered["tol"] = one_of(1e-3, 1e-3, 1e-3, 1e-2, 1e-4, 1e-6)
    elif "Perceptron" not in name and random.random() < 0.3:
        offered["tol"] = one_of(1e-2, 1e-4, 1e-6)
    if name == "LogisticRegression":
        del offered["alpha"]
        offered |= {"l1_ratio": one_of(0, 0, 0.5, 1), "solver": one_of("auto", "cd", "newton")}
        if size == "many classes":
            offered["solver"] = "auto"
        elif size == "correlated":
            offered["l1_ratio"] = one_of(0.5, 1)
    elif name == "LinearSVC":
        offered |= one_of({}, {"penalty": "l1"}, {"loss": "hinge"}, {"loss": "hinge"})
    elif name == "LinearSVR":
        offered |= {
            "loss": one_of("", "squared_") + "epsilon_insensitive",
            "epsilon": one_of(0, 0.1),
        }
    elif name in ("Lasso", "ElasticNet"):
        offered |= {"alpha": 0.01 / C, "l1_ratio": one_of(0, 0.1, 0.5, 0.99)}
    elif name in MACHINES[1:]:
        offered |= {"epsilon": one_of(0, 0.003, 0.1), "nu": one_of(0.01, 0.1, 0.3, 0.5, 0.8, 1)}
    elif name == "SVCCV":
        gammas = [offered["gamma"]] if "gamma" in offered else None
        offered |= {"Cs": [C / 30, C], "gammas": gammas, "kernels": [offered["kernel"]], "cv": 2}
    elif name == "KernelPCA":
        offered["n_components"] = one_of(1, 2, 5)
    return offered


def random_restraints(random, features):
    """Factors, of which some are zero, and bounds, of which some exclude zero or fix a weight."""
    factors = random.choice([0, 0.01, 1, 1, 1, 1, 30], features)
    intervals = [(-np.inf, np.inf)] * 4 + [(0, np.inf), (-np.inf, 0), (-0.1, 0.3), (0.2, 5), (1, 1)]
    offered = {"penalty_factor": factors, "bounds": tuple(random.choice(intervals, features).T)}
    return {name: value for name, value in offered.items() if random.random() < 0.3}


def random_case(seed):
    random = np.random.default_rng(seed)
    name = pick(random, ESTIMATORS)
    has_kernel = name.startswith((*MACHINES, "Kernel", "Nystroem"))
    sizes = SVM_SIZES if name in MACHINES else KERNEL_SIZES if has_kernel else LINEAR_SIZES
    size = pick(random, sizes)
    rows, features = (round(log_uniform(random, *limits)) for limits in sizes[size][1:])
    classes = int(random.choice([2, 2, 3, 4]))
    if has_kernel and size != "small":
        classes = 3 if name == "SVC" and 500 < rows < 1000 and classes == 3 else 2
    if name == "NuSVC":
        classes = 2
    if size in ("many classes", "correlated"):
        classes = int(random.choice([8, 12])) if size == "many classes" else 2
    if name == "SVCCV":
        rows += 6 * classes
    spoilers = datasets.SPOILERS
    if size == "neighbourhoods":  # most rows must stay distinct
        spoilers = dict.fromkeys((datasets.far_clump, datasets.near_duplicates), 0.4)
    elif size == "cancellation":
        spoilers = {datasets.far_clump: 1, datasets.near_duplicates: 0.3, datasets.offset: 0.1}
    elif size == "correlated":
        spoilers = {datasets.running_sums: 1} | spoilers
    data = datasets.random_data(random, rows, features, classes, spoilers)
    gram = random_gram(random, name, size, data.rows.astype(float)) if has_kernel else None

    offered = random_parameters(random, name, size, gram)
    if name == "Nystroem":
        offered["n_components"] = len(data.y)
    if name == "NuSVC" and offered["class_weight"] is None:  # a share of the largest that it can be
        offered["nu"] *= float(2 * np.bincount(data.y, data.weights).min() / data.weights.sum())
    offered |= random_restraints(random, data.X.shape[1])
    accepted = getattr(pl, name)().get_params(deep=False)
    parameters = {key: offered[key] for key in offered if key in accepted}
    storage = pick(random, {"dense": 5, "column-major": 2, "CSR": 3})
    case = Case(data, getattr(pl, name)(**parameters), gram, size, storage)
    strength = parameters.keys() & {"C", "alpha"}
    if "warm_start" in accepted and random.random() < 0.15:
        case.earlier = {key: parameters[key] * log_uniform(random, 0.01, 10) for key in strength}
        if name == "NuSVC":  # the first fit has no weights, and so another limit
            case.earlier["nu"] = 1 / len(data.y)
    case.checks_bits = random.random() < (0.8 if size == "cache" else 0.3)
    return case
