"""The support vector machines: fit, predict and cross-validated search."""

import numpy as np

import pylinclf
from pylinclf import _reference as reference

from .common import AgainstReference, classification

C, GAMMA = 10, 0.05


class Fit(AgainstReference):
    params = ([500, 4000],)
    param_names = ("rows",)

    def setup(self, n_rows):
        self.X, self.y = classification(n_rows, 20)

    def ours(self):
        return pylinclf.SVC(C=C, gamma=GAMMA, tol=1e-3).fit(self.X, self.y)

    def reference(self):
        return reference.smo(reference.rbf(self.X, self.X, GAMMA), self.y, C, tol=1e-3)


class Predict(AgainstReference):
    params = ([1, 4000],)
    param_names = ("rows",)

    def setup(self, n_rows):
        X, y = classification(4000, 20)
        self.model, self.X = pylinclf.SVC(C=C, gamma=GAMMA).fit(X, y), X[:n_rows]

    def ours(self):
        return self.model.predict(self.X)

    def reference(self):
        K = reference.rbf(self.X, self.model.support_vectors_, GAMMA)
        return K @ self.model.dual_coef_[0] + self.model.intercept_ > 0


class Family(AgainstReference):
    params = (["SVR", "NuSVR", "NuSVC", "OneClassSVM"], [500, 2000])
    param_names = ("machine", "rows")

    def setup(self, machine, n_rows):
        self.X, labels = classification(n_rows, 20)
        self.y = labels if machine == "NuSVC" else np.sin(self.X[:, 0]) + self.X[:, 1] / 2
        self.model, ones = getattr(pylinclf, machine)(gamma=GAMMA), np.ones(n_rows)
        self.dual = {
            "SVR": reference.svr_dual(self.y, ones, 0.1),
            "NuSVR": reference.nu_svr_dual(self.y, ones, 0.5),
            "NuSVC": reference.nu_svc_dual(labels, ones, 0.5),
            "OneClassSVM": reference.one_class_dual(ones, 0.5),
        }[machine]

    def ours(self):
        return self.model.fit(self.X, self.y)

    def reference(self):
        return self.dual.solve(reference.rbf(self.X, self.X, GAMMA), tol=1e-3)


class LinearRegression(AgainstReference):
    params = (["epsilon_insensitive", "squared_epsilon_insensitive"],)
    param_names = ("loss",)

    def setup(self, loss):
        self.X, self.loss = classification(1000, 20)[0], loss
        self.y = np.sin(self.X[:, 0]) + self.X[:, 1] / 2

    def ours(self):
        return pylinclf.LinearSVR(C=0.1, epsilon=0.1, loss=self.loss).fit(self.X, self.y)

    def reference(self):
        power = 2 if self.loss.startswith("squared") else 1
        return reference.linear_svr(self.X, self.y, 0.1, 0.1, power, tol=1e-4)


class CrossValidatedSearch:
    def setup(self):
        self.X, self.y = classification(1000, 20)

    def time_fit(self):
        pylinclf.SVCCV(Cs=[0.1, 1, 10, 100], gammas=[0.01, 0.03, 0.1], cv=5).fit(self.X, self.y)
