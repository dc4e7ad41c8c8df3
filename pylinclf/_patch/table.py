"""What is replaced.

Each entry is the narrowest part of scikit-learn that holds the work. All that is around it stays
scikit-learn's own code, in whichever release: checks, warnings, grids, folds, scores and ties.
Where that part is ``fit`` itself, ours makes the same checks, and leaves any error to theirs.

    SVC, NuSVC, SVR, NuSVR, OneClassSVM           the calls into LIBSVM
    LinearSVC, LinearSVR, solver="liblinear"      the call into LIBLINEAR
    LogisticRegression, LogisticRegressionCV      a path over values of C, which may be one
    Ridge, RidgeClassifier, their CV classes      the fit to checked data, and leave-one-out
    Lasso, ElasticNet, their CV classes           fit, and a fold's path over values of alpha
    LinearRegression, KernelRidge, KernelPCA      fit, and the kernel methods' predictions
"""

from . import elastic_net, kernel_methods, least_squares, liblinear, libsvm, logistic
from .substitute import Substitute

_SVM, _SVC = "sklearn.svm._base:BaseLibSVM", "sklearn.svm._base:BaseSVC"
_LINEAR = "sklearn.linear_model"
_KERNEL_RIDGE = "sklearn.kernel_ridge:KernelRidge"
_KERNEL_PCA = "sklearn.decomposition._kernel_pca:KernelPCA"


def _logistic(*_: object, **__: object) -> str:
    return "LogisticRegression"


SUBSTITUTES = [
    Substitute(f"{_SVM}._dense_fit", libsvm.fit),
    Substitute(f"{_SVM}._sparse_fit", libsvm.fit),
    Substitute(f"{_SVM}._dense_predict", libsvm.predict, "predict"),
    Substitute(f"{_SVM}._sparse_predict", libsvm.predict, "predict"),
    Substitute(f"{_SVM}._dense_decision_function", libsvm.decision_function, "decision_function"),
    Substitute(f"{_SVM}._sparse_decision_function", libsvm.decision_function, "decision_function"),
    Substitute(f"{_SVC}._dense_predict_proba", libsvm.predict_proba, "predict_proba"),
    Substitute(f"{_SVC}._sparse_predict_proba", libsvm.predict_proba, "predict_proba"),
    Substitute(
        "sklearn.svm._classes:_fit_liblinear",
        liblinear.fit,
        subject=lambda *_, **named: "LinearSVR" if "epsilon" in named else "LinearSVC",
    ),
    Substitute(f"{_LINEAR}._logistic:_fit_liblinear", liblinear.fit, subject=_logistic),
    Substitute(f"{_LINEAR}._logistic:_logistic_regression_path", logistic.path, subject=_logistic),
    Substitute(f"{_LINEAR}._base:LinearRegression.fit", least_squares.fit_ordinary),
    Substitute(f"{_LINEAR}._ridge:_BaseRidge.fit", least_squares.fit_ridge),
    Substitute(
        f"{_LINEAR}._ridge:_RidgeGCV.fit",
        least_squares.fit_by_leave_one_out,
        subject=lambda self, *_, **__: "RidgeClassifierCV" if self.is_clf else "RidgeCV",
    ),
    Substitute(f"{_LINEAR}._coordinate_descent:ElasticNet.fit", elastic_net.fit),
    Substitute(
        f"{_LINEAR}._coordinate_descent:_path_residuals",
        elastic_net.fold_errors,
        subject=elastic_net.class_name,
    ),
    Substitute(f"{_KERNEL_RIDGE}.fit", kernel_methods.fit_ridge),
    Substitute(f"{_KERNEL_RIDGE}.predict", kernel_methods.predict, "predict"),
    Substitute(f"{_KERNEL_PCA}.fit", kernel_methods.fit_pca),
    Substitute(f"{_KERNEL_PCA}.transform", kernel_methods.transform, "transform"),
]
# These fits are so quick that their own scan of X for NaN, on one thread, would show.
SCANNED = [
    "sklearn.svm._classes:LinearSVC.fit",
    "sklearn.svm._classes:LinearSVR.fit",
    f"{_LINEAR}._logistic:LogisticRegression.fit",
    f"{_LINEAR}._ridge:Ridge.fit",
    f"{_LINEAR}._ridge:RidgeClassifier.fit",
]
