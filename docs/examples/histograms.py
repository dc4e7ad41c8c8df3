"""Histogram kernels on images. Each pixel of these digits counts the ink in a patch."""

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score

from pylinclf import SVC
from pylinclf.kernels import ChiSquare, ExpChiSquare, Intersection, Linear

X, y = load_digits(return_X_y=True)
X /= X.sum(axis=1, keepdims=True)

for kernel in Linear(), Intersection(), ChiSquare(), ExpChiSquare(gamma=2):
    print(f"{cross_val_score(SVC(kernel=kernel, C=10), X, y).mean():.3f}  {kernel}")
