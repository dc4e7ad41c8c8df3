"""The linear models and their solvers."""

import pylinclf
from pylinclf import _reference as reference

from .common import AgainstReference, classification

C = 0.1
# Our tol bounds the objective's relative error. The reference's bounds a gradient, and these
# values bring it about as close on this data.
TOL = 1e-6
PRIMAL_REFERENCE_TOL = 3e-2
DUAL_REFERENCE_TOL = {"hinge": 1e-4, "squared_hinge": 1e-2}


class Logistic(AgainstReference):
    params = (["auto", "cd", "newton"], ["l2", "l1", "elasticnet"])
    param_names = ("solver", "penalty")

    def setup(self, solver, penalty):
        self.X, self.y = classification(5000, 100)
        self.solver, self.l1_ratio = solver, {"l2": 0.0, "l1": 1.0, "elasticnet": 0.5}[penalty]

    def ours(self):
        model = pylinclf.LogisticRegression(
            C=C, l1_ratio=self.l1_ratio, solver=self.solver, tol=TOL
        )
        return model.fit(self.X, self.y)

    def reference(self):
        if self.l1_ratio == 0 and self.solver != "cd":
            return reference.logistic_regression(self.X, self.y, C, tol=PRIMAL_REFERENCE_TOL)
        return reference.primal_coordinate_descent(
            self.X, self.y, C, l1_ratio=self.l1_ratio, tol=PRIMAL_REFERENCE_TOL
        )


class Softmax(AgainstReference):
    def setup(self):
        self.X, self.y = classification(5000, 100, n_classes=10)

    def ours(self):
        return pylinclf.LogisticRegression(C=C, tol=TOL).fit(self.X, self.y)

    def reference(self):
        return reference.softmax_regression(self.X, self.y, C, tol=PRIMAL_REFERENCE_TOL)


class LinearSVC(AgainstReference):
    params = (["hinge", "squared_hinge"],)
    param_names = ("loss",)

    def setup(self, loss):
        X, self.y = classification(2000, 100)
        self.X = X / 10  # rows of about unit length, on which the reference takes seconds at most
        self.problem = {"C": 1.0, "loss": loss, "fit_intercept": False}

    def ours(self):
        return pylinclf.LinearSVC(tol=TOL, **self.problem).fit(self.X, self.y)

    def reference(self):
        tol = DUAL_REFERENCE_TOL[self.problem["loss"]]
        return reference.dual_coordinate_descent(self.X, self.y, tol=tol, **self.problem)


class L1LinearSVC:
    """The reference has no solver for this pairing of loss and penalty."""

    def setup(self):
        self.X, self.y = classification(5000, 100)
        self.model = pylinclf.LinearSVC(C=C, penalty="l1", loss="squared_hinge", tol=TOL)

    def time_ours(self):
        self.model.fit(self.X, self.y)

    def peakmem_ours(self):
        self.model.fit(self.X, self.y)


class RidgeClassifier(AgainstReference):
    def setup(self):
        self.X, self.y = classification(20_000, 100)

    def ours(self):
        return pylinclf.RidgeClassifier(alpha=1.0).fit(self.X, self.y)

    def reference(self):
        return reference.least_squares(self.X, self.y, alpha=1.0)


class Perceptron(AgainstReference):
    def setup(self):
        self.X, self.y = classification(5000, 100)

    def ours(self):
        return pylinclf.Perceptron(max_iter=20, tol=None, shuffle=False).fit(self.X, self.y)

    def reference(self):
        return reference.perceptron(self.X, self.y, max_iter=20)


class Tuning:
    params = ([0.0, 1.0],)
    param_names = ("l1_ratio",)

    def setup(self, l1_ratio):
        self.X, self.y = classification(5000, 100)

    def time_path(self, l1_ratio):
        pylinclf.regularization_path(pylinclf.LogisticRegression(l1_ratio=l1_ratio), self.X, self.y)

    def time_search(self, l1_ratio):
        search = pylinclf.LogisticRegressionCV(l1_ratios=[l1_ratio], scoring="neg_log_loss")
        search.fit(self.X, self.y)
