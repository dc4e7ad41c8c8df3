"""Who runs a workload, and with which settings."""

import importlib.util
import pkgutil
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from .workloads import SVMS

OURS = "pylinclf"
MODULES = {OURS: "pylinclf", "scikit-learn": "sklearn", "intelex": "sklearnex", "skglm": "skglm"}
PAIRWISE_FUNCTIONS = {
    "RBF": "rbf_kernel",
    "Laplacian": "laplacian_kernel",
    "ExpChiSquare": "chi2_kernel",
}
LARGE_CACHE, SMALL_CACHE = 2000, 200
# Peers should stop on `tol`, never on a count.
UNLIMITED = 10_000_000
# A direct Newton solve is cubic in the number of coefficients.
MOST_CHOLESKY_COEFFICIENTS = 2000


@dataclass(frozen=True)
class Contender:
    library: str
    setting: str
    target: str  # "module:name", imported only in the contender's own process
    params: dict

    @property
    def name(self):
        return f"{self.library} {self.setting}".strip()

    def job(self, X, y, **overrides):
        """The call to time, which returns a fitted model or a Gram matrix."""
        target, params = pkgutil.resolve_name(self.target), self.params | overrides
        if hasattr(target, "fit"):
            return partial(target(**params).fit, X, y)
        if isinstance(target, type):
            return partial(target(**params), X)
        return partial(target, X, **params)


def is_installed(library):
    return importlib.util.find_spec(MODULES[library]) is not None


def ours(workload, threads):
    if workload.model in PAIRWISE_FUNCTIONS:
        return Contender(OURS, "", f"pylinclf.kernels:{workload.model}", workload.params)
    return Contender(OURS, "", f"pylinclf:{workload.model}", workload.params | {"n_jobs": threads})


def peers(workload, X, y):
    """Every setting of a peer that could be its best, the likely fastest first."""
    candidates = _PEERS[workload.model](workload, X, y)
    return sorted(candidates, key=lambda peer: not peer.name.startswith(workload.favourite))


def _svm_peers(workload, X, y):
    for library in ["scikit-learn"] + ["intelex"] * (workload.model != "OneClassSVM"):
        for size in (LARGE_CACHE, SMALL_CACHE):
            params = workload.params | {"cache_size": size}
            target = f"{MODULES[library]}.svm:{workload.model}"
            yield Contender(library, f"cache {size}", target, params)


def _logistic_peers(workload, X, y):
    def peer(library, setting, **choices):
        params = workload.params | {"max_iter": UNLIMITED, "random_state": 0} | choices
        target = f"{MODULES[library]}.linear_model:LogisticRegression"
        return Contender(library, setting, target, params)

    if workload.params.get("l1_ratio") == 1:
        yield peer("scikit-learn", "liblinear", solver="liblinear")
        yield peer("scikit-learn", "saga", solver="saga")
        # skglm averages the loss and puts the weight on the penalty.
        alpha = 1 / (workload.params["C"] * len(y))
        params = {"alpha": alpha, "fit_intercept": False, "max_iter": 1000}
        yield Contender("skglm", "", "skglm:SparseLogisticRegression", params)
        return

    n_classes = len(np.unique(y))
    if n_classes == 2:
        yield peer("scikit-learn", "liblinear primal", solver="liblinear")
        yield peer("scikit-learn", "liblinear dual", solver="liblinear", dual=True)
    if X.shape[1] * n_classes <= MOST_CHOLESKY_COEFFICIENTS:
        yield peer("scikit-learn", "newton-cholesky", solver="newton-cholesky")
    for solver in ("newton-cg", "lbfgs", "sag"):
        yield peer("scikit-learn", solver, solver=solver)
    if not sparse.issparse(X):  # intelex hands sparse input to scikit-learn
        for solver in ("newton-cg", "lbfgs"):
            yield peer("intelex", solver, solver=solver)


def _linear_svc_peers(workload, X, y):
    params = workload.params | {"max_iter": UNLIMITED, "random_state": 0}
    liblinear = partial(Contender, "scikit-learn", target="sklearn.svm:LinearSVC")
    yield liblinear("liblinear dual", params=params | {"dual": True})
    if workload.params["loss"] == "squared_hinge":
        yield liblinear("liblinear primal", params=params | {"dual": False})
    else:
        params = {"C": workload.params["C"], "fit_intercept": False, "max_iter": 1000}
        yield Contender("skglm", "", "skglm:LinearSVC", params)


def _gram_peers(workload, X, y):
    target = f"sklearn.metrics.pairwise:{PAIRWISE_FUNCTIONS[workload.model]}"
    yield Contender("scikit-learn", "", target, workload.params)


def _kernel_ridge_peers(workload, X, y):
    yield Contender("scikit-learn", "", "sklearn.kernel_ridge:KernelRidge", workload.params)


def _kernel_pca_peers(workload, X, y):
    for solver in ("arpack", "randomized", "dense"):
        params = workload.params | {"eigen_solver": solver, "random_state": 0}
        yield Contender("scikit-learn", solver, "sklearn.decomposition:KernelPCA", params)


_PEERS = {
    **dict.fromkeys(SVMS, _svm_peers),
    "LogisticRegression": _logistic_peers,
    "LinearSVC": _linear_svc_peers,
    "KernelRidge": _kernel_ridge_peers,
    "KernelPCA": _kernel_pca_peers,
} | dict.fromkeys(PAIRWISE_FUNCTIONS, _gram_peers)
