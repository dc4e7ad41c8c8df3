"""Judges: float64 code, independent of every solver, that says how far off an answer is.

An answer is a dict of a model's fitted attributes, or a sample of a Gram matrix's rows.
"""

from functools import partial
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh
from sklearn.metrics.pairwise import pairwise_kernels

from pylinclf import _reference as reference

GRAM_SAMPLE = slice(None, None, 101)
BLOCK_ENTRIES = 4_000_000
# Up to this many features, products of dense rows are faster than those of sparse ones.
MOST_DENSE_FEATURES = 1000


class BlockedGram:
    """A Gram matrix that can only multiply a vector, and never holds more than one block."""

    def __init__(self, X, params):
        self.X = X
        self.kernel = partial(
            pairwise_kernels, metric=params["kernel"], filter_params=True, **params
        )

    def __matmul__(self, coef):
        used = np.flatnonzero(coef)
        columns, height = self.X[used], max(1, BLOCK_ENTRIES // len(used))
        blocks = (self.X[start : start + height] for start in range(0, len(coef), height))
        return np.concatenate([self.kernel(block, columns) @ coef[used] for block in blocks])


class Judge:
    accuracy: float  # the largest relative error that counts as the right answer
    tolerances = (None,)  # the values of `tol` to try, loosest first

    def __init__(self, workload, X, y):
        if sparse.issparse(X) and workload.model == "SVC" and X.shape[1] <= MOST_DENSE_FEATURES:
            X = X.toarray()
        self.workload, self.params = workload, workload.params
        self.X, self.y = X.astype(np.float64, copy=False), y

    def objective(self, answer):
        """None for a job that is not judged by an objective."""
        return None

    def error(self, answer, objective):
        """The relative error, or None if there is no known optimum to measure it from."""
        optimum = self.workload.optimum
        return None if optimum is None else abs(objective - optimum) / optimum


class SVCJudge(Judge):
    accuracy = 1e-5
    tolerances = (1e-3, 1e-4, 1e-5)

    def objective(self, answer):
        total = 0.0
        for rows, signs, alpha in self._class_pairs(answer):
            support = alpha != 0
            gram = BlockedGram(self.X[rows[support]], self.params)
            total += reference.dual_objective(gram, signs[support], alpha[support])
        return total

    def kkt_violation(self, answer):
        """The worst over class pairs, and infinite if an alpha is not feasible."""
        C, worst = self.params["C"], 0.0
        for rows, signs, alpha in self._class_pairs(answer):
            if alpha.min() < 0 or alpha.max() > C or abs(signs @ alpha) > 1e-9 * alpha.sum():
                return float("inf")
            gram = BlockedGram(self.X[rows], self.params)
            worst = max(worst, reference.kkt_violation(gram, signs, alpha, C))
        return worst

    def _class_pairs(self, answer):
        """Unpack LIBSVM's layout into the (rows, signs, alpha) of each one-vs-one problem."""
        members = [np.flatnonzero(self.y == label) for label in np.unique(self.y)]
        coef = np.zeros((len(members) - 1, len(self.y)))
        coef[:, answer["support_"]] = answer["dual_coef_"]
        if len(members) == 2:
            coef = -coef  # with two classes, scikit-learn makes the second the positive one
        for i, j in combinations(range(len(members)), 2):
            first, second = members[i], members[j]
            signs = np.repeat([1.0, -1.0], [len(first), len(second)])
            alpha = signs * np.append(coef[j - 1, first], coef[i, second])
            yield np.append(first, second), signs, alpha


class FamilyJudge(Judge):
    """For the machines with one decision value. The workload's optimum is LIBSVM's objective."""

    accuracy = 1e-5
    tolerances = (1e-3, 1e-4, 1e-5)

    def __init__(self, workload, X, y):
        super().__init__(workload, X, y)
        bounds, nu = np.full(len(y), float(self.params.get("C", 1))), self.params.get("nu")
        self.gram = BlockedGram(self.X, self.params)
        self.dual = {
            "SVR": lambda: reference.svr_dual(y, bounds, self.params.get("epsilon", 0.1)),
            "NuSVR": lambda: reference.nu_svr_dual(y, bounds, nu),
            "NuSVC": lambda: reference.nu_svc_dual(np.where(y == y.max(), 1, -1), bounds, nu),
            "OneClassSVM": lambda: reference.one_class_dual(bounds, nu),
        }[workload.model]()

    def objective(self, answer):
        beta, _ = self._beta(answer)
        return self.dual.objective(beta, self.gram @ beta)

    def error(self, answer, objective):
        optimum = self.workload.optimum
        return None if optimum is None else (optimum - objective) / abs(optimum)

    def kkt_violation(self, answer):
        """In the units of the decision function, and infinite if beta is not feasible."""
        beta, unit = self._beta(answer)
        inside = np.bincount(self.dual.rows, self.dual.variables(beta))
        slack = np.abs(inside - beta).sum() + abs(beta.sum() - sum(self.dual.sums))
        if slack > 1e-9 * np.abs(beta).sum():
            return float("inf")
        return self.dual.kkt_violation(beta, self.gram @ beta) / unit

    def _beta(self, answer):
        """NuSVC has divided its solution by the margin, which is returned too."""
        beta = np.zeros(len(self.y))
        beta[answer["support_"]] = answer["dual_coef_"][0]
        if self.workload.model != "NuSVC":
            return beta, 1
        rho = self.params["nu"] * len(beta) / np.abs(beta).sum()
        return rho * beta, rho


class LinearJudge(Judge):
    accuracy = 1e-6
    tolerances = tuple(10.0**-digits for digits in range(1, 11))

    def objective(self, answer):
        classes, indices = np.unique(self.y, return_inverse=True)
        W = np.atleast_2d(answer["coef_"])
        loss = self.params.get("loss", "logistic")
        objective = partial(
            reference.linear_objective,
            self.X,
            C=self.params["C"],
            l1_ratio=self.params.get("l1_ratio", 0),
        )
        if loss == "logistic" and len(classes) > 2:
            return objective(indices, W, answer["intercept_"], loss="softmax")
        positives = classes[1:] if len(classes) == 2 else classes
        return sum(
            objective(np.where(self.y == positive, 1, -1), w, loss=loss)
            for positive, w in zip(positives, W, strict=True)
        )


class GramJudge(Judge):
    accuracy = 1e-10

    def error(self, answer, objective):
        kernel = {
            "RBF": reference.rbf,
            "Laplacian": reference.laplacian,
            "ExpChiSquare": reference.exp_chi_square,
        }[self.workload.model]
        return _relative_error(answer["rows"], kernel(self.X[GRAM_SAMPLE], self.X, **self.params))


class KernelRidgeJudge(Judge):
    accuracy = 1e-6

    def error(self, answer, objective):
        """The residual of (K + alpha I) dual_coef = y."""
        coef = answer["dual_coef_"]
        product = BlockedGram(self.X, self.params) @ coef + self.params["alpha"] * coef
        return _relative_error(product, self.y)


class KernelPCAJudge(Judge):
    accuracy = 1e-6

    def __init__(self, workload, X, y):
        super().__init__(workload, X, y)
        K = reference.rbf(self.X, self.X, self.params["gamma"])
        K -= K.mean(axis=0)
        K -= K.mean(axis=1, keepdims=True)
        self.eigenvalues = np.sort(eigsh(K, self.params["n_components"], which="LA")[0])[::-1]

    def error(self, answer, objective):
        return float(np.abs(answer["eigenvalues_"] / self.eigenvalues - 1).max())


def judge_for(workload, X, y):
    judge = {
        "SVC": SVCJudge,
        **dict.fromkeys(("SVR", "NuSVR", "NuSVC", "OneClassSVM"), FamilyJudge),
        "LogisticRegression": LinearJudge,
        "LinearSVC": LinearJudge,
        "KernelRidge": KernelRidgeJudge,
        "KernelPCA": KernelPCAJudge,
    }.get(workload.model, GramJudge)
    return judge(workload, X, y)


def _relative_error(actual, expected):
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
