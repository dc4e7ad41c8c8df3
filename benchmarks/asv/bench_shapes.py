"""Shapes that have a route of their own: many classes or labels, wide rows, correlated columns."""

import numpy as np
from scipy import sparse

import pylinclf

from .common import classification


def _many_classes(rows=3000, features=128, classes=100):
    y = np.arange(rows) % classes
    X = np.random.default_rng(0).normal(size=(rows + classes, features))
    return ((X[:rows] + X[rows + y] / 2) / features**0.5).astype(np.float32), y


class ManyClasses:
    params = (["LogisticRegression", "LinearSVC", "RidgeClassifier"], ["classes", "labels"])
    param_names = ("model", "y")

    def setup(self, model, kind):
        self.X, y = _many_classes()
        self.y = y if kind == "classes" else sparse.csr_array(y[:, None] == np.unique(y))
        self.model = getattr(pylinclf, model)().fit(self.X, self.y)

    def time_fit(self, *params):
        self.model.fit(self.X, self.y)

    def peakmem_fit(self, *params):
        self.model.fit(self.X, self.y)

    def time_predict(self, *params):
        self.model.predict(self.X)


class Wide:
    params = (["LogisticRegression", "LinearSVC", "RidgeClassifier"],)
    param_names = ("model",)

    def setup(self, model):
        self.X, self.y = classification(150, 5000)

    def time_fit(self, model):
        getattr(pylinclf, model)().fit(self.X, self.y)


class FewShotSVC:
    def setup(self):
        self.X, self.y = _many_classes(rows=1000)

    def time_fit(self):
        pylinclf.SVC(kernel="linear").fit(self.X, self.y)


class CorrelatedL1:
    def setup(self):
        places = np.arange(1000)
        self.X = np.exp(-np.square(places[:, None] - places) / 50)
        self.y = np.random.default_rng(0).integers(2, size=len(places))

    def time_fit(self):
        pylinclf.LogisticRegression(C=100, l1_ratio=1).fit(self.X, self.y)
