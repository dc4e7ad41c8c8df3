"""In place of LIBSVM. ``self`` is scikit-learn's SVC, NuSVC, SVR, NuSVR or OneClassSVM."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from .._data.points import Array
from .._estimator.kernel import named_kernel
from .._estimator.posing import dressed
from .._export.sklearn.svm import fill_as_libsvm
from .._model.access import model_of, with_model
from .._model.classes import Classes
from .._model.pairs import pair_count
from .._model.svm import SvmModel
from .._svm.base import wants_probability
from .._svm.one_class import OneClassSVM
from .._svm.svc import SVC, NuSVC
from .._svm.svr import SVR, NuSVR
from .substitute import decline_if
from .twins import model_for, require_size, require_weight_in_each, stored_values, twin_of

# By LIBSVM's name for each machine: its twin, and the parameters that only some machines have.
_TWINS: dict[str, tuple[type, tuple[str, ...]]] = {
    "c_svc": (SVC, ("C",)),
    "nu_svc": (NuSVC, ("nu",)),
    "one_class": (OneClassSVM, ("nu",)),
    "epsilon_svr": (SVR, ("C", "epsilon")),
    "nu_svr": (NuSVR, ("C", "nu")),
}
_SHARED = ("kernel", "degree", "coef0", "shrinking", "cache_size", "max_iter")
_FEWEST_ROWS_FOR_A_SIGMOID = 10  # with fewer, our pairs would share one
# A kernel value costs LIBSVM about as much as this many features, beside its own.
_KERNEL_COST = 20
_LEAST_PREDICTION_COST = 50_000


def fit(
    self: Any, X: Any, y: Array, sample_weight: Array, _: int, kernel: str, random_seed: int
) -> None:
    decline_if(callable(self.kernel), "the kernel is a function")
    decline_if(self.verbose, "verbose asks for its solver's own output")
    require_size(X, values=10_000, rows=100)
    kind, own = _TWINS[self._impl]
    twin = twin_of(
        kind, gamma=self._gamma or "scale", **{k: getattr(self, k) for k in _SHARED + own}
    )
    twin.tol, weights = self.tol, sample_weight if sample_weight.size else None
    decline_if(kernel in ("poly", "rbf", "sigmoid") and not self._gamma, "gamma is 0")
    # The problem is then not convex, and two solvers may stop at different points.
    is_indefinite = kernel == "sigmoid" or (kernel == "poly" and self.coef0 < 0)
    decline_if(is_indefinite, "the kernel may be indefinite")
    if kind in (SVC, NuSVC):
        y = y.astype(np.int64)
        _pose_classes(self, twin, y, weights, random_seed)
    dual = model_for(twin, X, y, weights)
    decline_if(not dual.has_dual, "the kernel is indefinite")
    decline_if(dual.sigmoids_reason != "converged", "a fold for predict_proba did not converge")
    model = model_of(fitted := dressed(twin, dual))
    decline_if(not model.support.size, "there are no support vectors")
    decline_if(model.for_libsvm() is not model, "the sum over support vectors cancels")
    fill_as_libsvm(self, model, fitted.n_iter_)


def _pose_classes(self: Any, twin: Any, labels: Array, weights: Array | None, seed: int) -> None:
    """scikit-learn has worked out ``class_weight_``, and LIBSVM's nu machine ignores it."""
    classes = len(self.classes_)
    require_weight_in_each(labels, weights, classes)
    if type(twin) is SVC and np.any(self.class_weight_ != 1):
        decline_if(not np.all(self.class_weight_ > 0), "a class has no weight")
        twin.class_weight = dict(enumerate(self.class_weight_.tolist()))
    if wants_probability(self):
        is_uneven = weights is not None and np.any(weights != 1)
        decline_if(is_uneven, "its probabilities take sample_weight differently")
        is_small = np.bincount(labels).min() < _FEWEST_ROWS_FOR_A_SIGMOID
        decline_if(is_small, "a class is too small for our probabilities to match")
        twin.probability, twin.random_state = True, seed


def _fitted_twin(self: Any, X: Any) -> Any:
    """It reads the attributes that LIBSVM would, in place. Its classes are their positions."""
    decline_if(callable(self.kernel) or self.kernel == "precomputed", "it has the kernel's values")
    vectors, coef, (rows, features) = self.support_vectors_, self._dual_coef_, X.shape
    cost = rows * (stored_values(vectors) + _KERNEL_COST * vectors.shape[0])
    decline_if(cost < _LEAST_PREDICTION_COST, "it is faster on so few rows")
    kind = _TWINS[self._impl][0]
    classes = Classes(np.arange(len(self._n_support))) if kind in (SVC, NuSVC) else None
    model = SvmModel(
        kernel=named_kernel(self.kernel, self._gamma, self.degree, self.coef0),
        vectors=vectors,
        support=self.support_,
        sizes=self._n_support,
        coef=coef.data.reshape(coef.shape) if sp.issparse(coef) else coef,
        intercepts=self._intercept_,
        features=features,
        classes=classes,
    )
    twin = with_model(twin_of(kind), model)
    if classes:
        twin.decision_function_shape = "ovo"
    if self.kernel == "linear" and len(model.intercepts) * features * 10 < cost / rows * (rows - 1):
        twin._linear_coef = twin.coef_
    return twin


def predict(self: Any, X: Any) -> Array:
    return np.asarray(_fitted_twin(self, X).predict(X), dtype=np.float64)


def decision_function(self: Any, X: Any) -> Array:
    """A column for each pair, with LIBSVM's signs."""
    twin = _fitted_twin(self, X)
    values = getattr(twin, "decision_function", twin.predict)(X).reshape(X.shape[0], -1)
    return np.asarray(twin._sign() * values)


def predict_proba(self: Any, X: Any) -> Array:
    """LIBSVM couples the pairs only roughly, so it must do that itself to give the same numbers.

    It gets our decisions as a precomputed kernel, and a model with one vector for each pair.
    """
    from sklearn.svm import _libsvm

    decisions, classes = np.ascontiguousarray(decision_function(self, X)), len(self._n_support)
    (first, second), pairs = np.triu_indices(classes, 1), pair_count(classes)
    support, coef = np.arange(pairs, dtype=np.int32), np.zeros((classes - 1, pairs))
    coef[second - 1, support] = 1
    sizes = np.bincount(first, minlength=classes).astype(np.int32)
    model = support, np.empty((0, 0)), sizes, coef, np.zeros(pairs), self._probA, self._probB
    return np.asarray(_libsvm.predict_proba(decisions, *model, kernel="precomputed"))
