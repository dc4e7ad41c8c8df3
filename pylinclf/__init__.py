"""Fast, exact linear and kernel models with scikit-learn's interface."""

import pkgutil

# From the repository's root, this folder shadows an installed copy. Look there for _core too.
__path__ = pkgutil.extend_path(__path__, __name__)

from . import io, kernels, metrics, model_selection, plot, preprocessing
from ._api.saving import publish as _publish
from ._export.onnx import to_onnx
from ._export.sklearn.composite import to_sklearn
from ._inference.summary import summary
from ._kernel_methods.logistic import KernelLogisticRegression
from ._kernel_methods.nystroem import Nystroem
from ._kernel_methods.pca import KernelPCA
from ._kernel_methods.perceptron import KernelPerceptron
from ._kernel_methods.ridge import KernelRidge, KernelRidgeClassifier
from ._linear.elastic_net import ElasticNet, Lasso
from ._linear.least_squares import LinearRegression
from ._linear.logistic import LogisticRegression
from ._linear.null_model import l1_min_c
from ._linear.perceptron import Perceptron
from ._linear.ridge import Ridge, RidgeClassifier
from ._linear.svc import LinearSVC
from ._linear.svr import LinearSVR
from ._model.report import FitReport
from ._patch.switch import load_ipython_extension as load_ipython_extension
from ._patch.switch import patch_sklearn, unpatch_sklearn
from ._patch.switch import unload_ipython_extension as unload_ipython_extension
from ._runtime.build_info import __version__, build_info
from ._search.elastic_net import ElasticNetCV, LassoCV
from ._search.linear import LinearSVCCV, LogisticRegressionCV
from ._search.paths import regularization_path
from ._search.ridge import RidgeClassifierCV, RidgeCV
from ._search.svm import SVCCV, SVRCV
from ._svm.one_class import OneClassSVM
from ._svm.svc import SVC, NuSVC
from ._svm.svr import SVR, NuSVR

# isort: split
# These import the names above.
from . import decomposition, kernel_approximation, kernel_ridge, linear_model, svm

__all__ = [
    "SVC",
    "SVCCV",
    "SVR",
    "SVRCV",
    "ElasticNet",
    "ElasticNetCV",
    "FitReport",
    "KernelLogisticRegression",
    "KernelPCA",
    "KernelPerceptron",
    "KernelRidge",
    "KernelRidgeClassifier",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LinearSVC",
    "LinearSVCCV",
    "LinearSVR",
    "LogisticRegression",
    "LogisticRegressionCV",
    "NuSVC",
    "NuSVR",
    "Nystroem",
    "OneClassSVM",
    "Perceptron",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "__version__",
    "build_info",
    "decomposition",
    "io",
    "kernel_approximation",
    "kernel_ridge",
    "kernels",
    "l1_min_c",
    "linear_model",
    "metrics",
    "model_selection",
    "patch_sklearn",
    "plot",
    "preprocessing",
    "regularization_path",
    "summary",
    "svm",
    "to_onnx",
    "to_sklearn",
    "unpatch_sklearn",
]

_publish(globals())
