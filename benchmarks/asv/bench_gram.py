"""Gram matrices: each leaf kernel, and a composed one."""

from functools import partial

import numpy as np

from pylinclf import _reference as reference
from pylinclf import kernels

from .common import AgainstReference

GAMMA = 1 / 64
LEAVES = {
    "Linear": (reference.linear, {}),
    "Polynomial": (reference.polynomial, {"degree": 3, "gamma": GAMMA, "coef0": 1}),
    "RBF": (reference.rbf, {"gamma": GAMMA}),
    "Sigmoid": (reference.sigmoid, {"gamma": GAMMA, "coef0": -1}),
    "Laplacian": (reference.laplacian, {"gamma": GAMMA}),
    "ExpDistance": (reference.exp_distance, {"gamma": GAMMA}),
    "Intersection": (reference.intersection, {}),
    "ChiSquare": (reference.chi_square, {}),
    "ExpChiSquare": (reference.exp_chi_square, {"gamma": GAMMA}),
}


def histograms():
    return np.random.default_rng(0).uniform(size=(2, 1000, 64))


class Leaf(AgainstReference):
    params = (list(LEAVES),)
    param_names = ("kernel",)

    def setup(self, name):
        formula, params = LEAVES[name]
        metric = {"metric": "euclidean"} if name == "ExpDistance" else {}
        self.kernel = getattr(kernels, name)(**metric, **params)
        self.formula = partial(formula, **params)
        self.X, self.Y = histograms()

    def ours(self):
        return self.kernel(self.X, self.Y)

    def reference(self):
        return self.formula(self.X, self.Y)


class Composed(AgainstReference):
    def setup(self):
        quadratic = kernels.Polynomial(degree=2, gamma=GAMMA, coef0=1)
        self.kernel = 2 * kernels.RBF(gamma=GAMMA) + kernels.ChiSquare() * quadratic
        self.X, self.Y = histograms()

    def ours(self):
        return self.kernel(self.X, self.Y)

    def reference(self):
        X, Y = self.X, self.Y
        quadratic = reference.polynomial(X, Y, degree=2, gamma=GAMMA, coef0=1)
        return 2 * reference.rbf(X, Y, GAMMA) + reference.chi_square(X, Y) * quadratic
