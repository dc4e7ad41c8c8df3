"""Textbook versions of the library's algorithms, in plain numpy.

They are the tests' oracles and the benchmarks' baseline, so they share no code with the rest of
the package. Input is dense float64 and is not validated. Binary labels are +1 and -1, and
multiclass labels are indices from 0. An intercept is never penalised. A solver that does not
reach its tolerance raises RuntimeError, so that no test compares against a poor answer.
"""

from .dual_cd import dual_coordinate_descent
from .gradient_ascent import logistic_regression, softmax_regression
from .gram import (
    bilinear,
    chi_square,
    cosine,
    exp_chi_square,
    exp_distance,
    intersection,
    laplacian,
    linear,
    polynomial,
    rbf,
    sigmoid,
)
from .kernel_logistic import kernel_logistic_regression, kernel_softmax_regression
from .losses import linear_objective
from .perceptrons import dual_perceptron, perceptron
from .primal_cd import primal_coordinate_descent
from .ridge import kernel_ridge, least_squares
from .spectral import kernel_pca, nystroem
from .svm_dual import dual_objective, kkt_violation, smo
from .svm_family import (
    linear_svr,
    nu_svc_dual,
    nu_svr_dual,
    one_class_dual,
    svr_dual,
    tube_objective,
)

__all__ = [
    "bilinear",
    "chi_square",
    "cosine",
    "dual_coordinate_descent",
    "dual_objective",
    "dual_perceptron",
    "exp_chi_square",
    "exp_distance",
    "intersection",
    "kernel_logistic_regression",
    "kernel_pca",
    "kernel_ridge",
    "kernel_softmax_regression",
    "kkt_violation",
    "laplacian",
    "least_squares",
    "linear",
    "linear_objective",
    "linear_svr",
    "logistic_regression",
    "nu_svc_dual",
    "nu_svr_dual",
    "nystroem",
    "one_class_dual",
    "perceptron",
    "polynomial",
    "primal_coordinate_descent",
    "rbf",
    "sigmoid",
    "smo",
    "softmax_regression",
    "svr_dual",
    "tube_objective",
]
