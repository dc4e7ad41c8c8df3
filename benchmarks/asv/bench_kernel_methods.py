"""The kernel methods other than the SVM. Both sides' times include their Gram matrices."""

import pylinclf
from pylinclf import _reference as reference

from .common import AgainstReference, classification

GAMMA = 0.05
RBF = {"kernel": "rbf", "gamma": GAMMA}


class KernelMethod(AgainstReference):
    n_rows = 1500

    def setup(self):
        self.X, self.y = classification(self.n_rows, 20)

    def gram(self):
        return reference.rbf(self.X, self.X, GAMMA)


class KernelPerceptron(KernelMethod):
    n_rows = 4000

    def ours(self):
        model = pylinclf.KernelPerceptron(**RBF, max_iter=20, tol=None, shuffle=False)
        return model.fit(self.X, self.y)

    def reference(self):
        return reference.dual_perceptron(self.gram(), self.y, max_iter=20)


class KernelLogisticRegression(KernelMethod):
    def ours(self):
        return pylinclf.KernelLogisticRegression(**RBF, C=1.0).fit(self.X, self.y)

    def reference(self):
        return reference.kernel_logistic_regression(self.gram(), self.y, C=1.0, tol=1e-3)


class KernelRidge(KernelMethod):
    def ours(self):
        return pylinclf.KernelRidge(**RBF, alpha=0.1).fit(self.X, self.y)

    def reference(self):
        return reference.kernel_ridge(self.gram(), self.y, alpha=0.1)


class KernelPCA(KernelMethod):
    def ours(self):
        return pylinclf.KernelPCA(n_components=10, **RBF).fit_transform(self.X)

    def reference(self):
        return reference.kernel_pca(self.gram(), n_components=10)


class Nystroem(KernelMethod):
    n_rows = 20_000

    def ours(self):
        return pylinclf.Nystroem(**RBF, n_components=300, random_state=0).fit_transform(self.X)

    def reference(self):
        K = reference.rbf(self.X, self.X[:300], GAMMA)
        return reference.nystroem(K[:300], K)
