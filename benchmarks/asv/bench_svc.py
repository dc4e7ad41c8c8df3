"""The kernel SVM: fit, predict and cross-validated search."""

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


class CrossValidatedSearch:
    def setup(self):
        self.X, self.y = classification(1000, 20)

    def time_fit(self):
        pylinclf.SVCCV(Cs=[0.1, 1, 10, 100], gammas=[0.01, 0.03, 0.1], cv=5).fit(self.X, self.y)
