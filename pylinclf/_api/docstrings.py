"""The numpydoc entries that public docstrings share, and the code that copies them in.

A docstring line that holds only ``{fit_intercept, max_iter, kernel/pairwise}`` is a placeholder.
``publish`` replaces it with those entries, in that order. A suffix after "/" chooses a variant, and
is not shown. Entries state no default, because it is read from each signature.

Parameters of estimators
------------------------
C : float
    How much the loss counts against the penalty. A smaller value regularises more.
fit_intercept : bool
    Whether the model has an intercept b. It is never penalised.
class_weight : dict, "balanced" or None
    A factor on the weights of each class's rows. A dict maps labels to factors, and a label that it
    lacks has 1. "balanced" gives every class the same total weight.
tol/gap : float
    The fit stops once it has proved that (primal - dual) / primal, the relative duality gap, is at
    most this. The coefficients are then accurate to about its square root.
max_iter : int or None
    A limit on the solver's steps in each subproblem, as ``n_iter_`` counts them. A fit that reaches
    it warns. None or -1 is no limit.
max_time : float or None
    A limit on the fit, in seconds. A fit that reaches it keeps the model so far, and warns. A
    single LAPACK call or the last product with the kernel matrix may overrun it.
verbose : int or bool
    Whether to show a progress bar.
warm_start : bool
    Whether ``fit`` starts from the model in the fitted attributes, if that suits the new data.
    Other parameters may have changed since. A direct solve has no use for a start.
n_jobs : int or None
    The number of threads. None is the cores that the process may use, within ``OMP_NUM_THREADS``
    and ``threadpool_limits``. -1 is all cores, and -2 all but one.
dual/unused : bool or "auto"
    Has no effect. The solver is chosen from the shape of the data.
intercept_scaling/unused : float
    Has no effect, since the intercept is not penalised.
random_state/unused : int, RandomState or None
    Has no effect. The same input always gives the same model.
copy_X/unused : bool
    Has no effect. X is never written to.
solver/unused : str
    Has no effect. scikit-learn's names are accepted, and the solver is chosen by its cost.

Parameters of linear models
---------------------------
penalty_factor : array-like of shape (n_features,), float, dict or None
    A factor of at least 0 on each feature's penalty. 0 leaves the feature free, and factors are not
    rescaled. If X is a DataFrame, a dict may give some by column name, and the others are 1.
bounds : (lower, upper), dict or None
    Limits on the coefficients, in every score. Each side is a number, an array with one for each
    feature, or None. If X is a DataFrame, a dict may give (lower, upper) by column name. A column
    whose bounds are both 1 is an offset.
positive : bool
    Whether no coefficient may be negative.
alpha/lasso : float
    The strength of the penalty. 0 is plain least squares.
precompute/unused : bool, "auto" or ndarray
    Has no effect. X'X is formed where that pays.
selection/unused : {"cyclic", "random"}
    Has no effect. The same input always gives the same model.
eps : float
    The least of the spaced alphas, as a share of the largest, at which the first penalised feature
    enters.
n_alphas : int or "deprecated"
    The same as a number for ``alphas``, as scikit-learn took it before 1.7.

Parameters of kernel estimators
-------------------------------
kernel : str, Kernel or callable
    One of "linear", "poly" (or "polynomial"), "rbf", "sigmoid", "laplacian", "chi2", "cosine",
    "tanimoto" and "minmax"; an object from ``pylinclf.kernels``; or a function ``f(X, Z)`` that
    returns the kernel matrix of two blocks of rows. With "precomputed", X is itself the kernel
    matrix between its rows and the training rows.
kernel/pairwise : str, Kernel or callable
    One of "linear", "poly" (or "polynomial"), "rbf", "sigmoid", "laplacian", "chi2", "cosine",
    "tanimoto" and "minmax"; an object from ``pylinclf.kernels``; or a function ``f(x, z)`` of one
    pair of rows. Wrap a function of two blocks in ``kernels.Function``. With "precomputed", X is
    itself the kernel matrix between its rows and the training rows.
gamma : float, "scale", "auto" or None
    The factor on the dot product or distance in the kernels named "poly", "rbf", "sigmoid",
    "laplacian" and "chi2". "scale" is 1 / (n_features * the variance of X's entries), and "auto" is
    1 / n_features. None is "auto", or 1 for "chi2".
degree : int
    The power in the kernel named "poly": (gamma x . z + coef0) ^ degree.
coef0 : float
    The constant that the kernels named "poly" and "sigmoid" add to gamma x . z.
kernel_params : dict or None
    Keyword arguments for ``kernel``, if it is a function.
cache_size : float
    Megabytes for keeping kernel values. It changes the time that a fit takes, and not the model.
cache_size/ridge : float
    Megabytes for the kernel matrix. One that fits is stored and factored. A larger one is computed
    again in each step of an iterative solve, and the memory goes to its preconditioner.
order : int or None
    The highest power that is kept of the Taylor series of ``RBF`` and ``exp()``. Other kernels do
    not need it.
gamma/leaf : float, "scale" or "auto"
    The factor gamma in the formula, at least 0. "scale" is 1 / (n_features * the variance of X's
    entries), and "auto" is 1 / n_features. Both are worked out from the training rows.

Parameters of support vector machines
-------------------------------------
shrinking : bool
    Whether to set aside dual variables that seem settled at a bound, which usually saves time. The
    result meets ``tol`` either way.
decision_function_shape : {"ovr", "ovo"}
    Whether ``decision_function`` gives a score for each class, or one for each pair of classes. Two
    classes always have one score.
break_ties : bool
    Whether a tied vote goes to the class with the higher "ovr" score, and not to the first. It
    needs ``decision_function_shape="ovr"``.
tol/svr : float
    The fit stops once it has proved that no pair of dual variables violates the optimality (KKT)
    conditions by more than this, in the units of y. If the targets' spread is under 1, it is a
    share of that spread.
tol/kkt : float
    The fit stops once it has proved that no pair of dual variables violates the optimality (KKT)
    conditions by more than this.
probability : bool
    Whether to fit ``predict_proba``, by Platt scaling on five folds. That takes five more fits, and
    does not change ``predict``.
random_state/platt : int, RandomState or None
    Draws the folds for ``probability=True``. Nothing else is random.

Parameters of perceptrons
-------------------------
tol/perceptron : float or None
    A pass makes progress if its mean loss is at least this far under the best so far. None turns
    the test off, so that separable data ends separated.
n_iter_no_change : int
    After this many passes in a row without progress, the fit ends as "stalled", with no warning.
shuffle : bool
    Whether each pass takes the rows in a new random order.
random_state/shuffle : int, RandomState or None
    Draws the order of the rows, if ``shuffle`` is true.
average : bool
    Whether the model is the mean of the coefficients over all steps, and not the last ones. The
    mean is steadier on data that cannot be separated.

Parameters of searches
----------------------
gammas : list of float, int or None
    The values of gamma to try, or how many to space geometrically around the data's scale. None is
    6. They apply to named kernels, and to objects that have a ``gamma`` of their own. With None,
    several objects of one class keep the gammas that they were given.
kernels : list or None
    The kernels to try: names such as "rbf", "linear", "poly" or "precomputed", objects from
    ``pylinclf.kernels``, or functions of two blocks of rows. None is ``["rbf"]``.
alphas/lasso : list of float, int or None
    The values of alpha to try, or how many to space geometrically, as scikit-learn does. With the
    default ``eps``, weaker ones are added if one of them is clearly better, as happens when columns
    have small units. With ``l1_ratio=0`` they span the range in which the model changes.
scoring/lasso : str, callable, list, dict or None
    What to maximise: the name of a scikit-learn scorer, or a function ``f(model, X, y)``. A list or
    a dict gives several metrics. None is minus the mean squared error.
alphas/ridge : list of float
    The strengths of the penalty to try. For leave-one-out they must be above 0. The default takes
    other units if all columns are far from 1, and gains smaller values if they are clearly better.
scoring/ridge : str, callable, list, dict or None
    What to maximise: the name of a scikit-learn scorer, or a function ``f(model, X, y)``. A list or
    a dict gives several metrics. None is the model's own ``score`` on folds, and for leave-one-out
    minus the mean of weight times squared error. There a function is called once, with a model that
    takes each row's leave-one-out scores as its X.
cv/ridge : int, splitter, iterable of splits or None
    The number of folds, which are stratified for a classifier, a scikit-learn splitter, or pairs of
    training and test indices. None is leave-one-out; or five folds with groups, a preprocessor,
    ``penalty_factor``, ``bounds`` or ``refit="1se"``.
store_cv_results : bool
    Whether ``cv_results_`` is the array that scikit-learn stores, for leave-one-out. It has an
    entry for each of ``alphas``, which are then taken as they are.
store_cv_values : {"deprecated"}
    scikit-learn 1.6's default. Use ``store_cv_results``.
preprocessor : transformer or None
    Applied to X ahead of the model. It is fitted anew on each fold's training rows, so that nothing
    leaks from the test rows.
cv : int, splitter, iterable of splits or None
    The number of folds, which are stratified for a classifier, a scikit-learn splitter, or pairs of
    training and test indices. None is five folds, or fewer if the rows or groups are too few. With
    ``groups``, a number of folds keeps each group in one.
scoring : str, callable, list, dict or None
    What to maximise: the name of a scikit-learn scorer, or a function ``f(model, X, y)``. A list or
    a dict gives several metrics. None is the model's own ``score``. If X is a DataFrame, a function
    gets a fold's rows of it, and the model with its preprocessor. Otherwise it gets the model
    alone, and the array that that takes.
refit : bool, str or callable
    Whether to fit the best candidate to all rows. With several metrics, the name of the one that
    decides. A function gets ``cv_results_``, and returns the position of the candidate to fit.
    "1se" takes the most regularised candidate within one standard error of the best, by the first
    metric.
tol/folds : float
    The final fit stops once it has proved that its relative duality gap is at most this. A fold's
    gap may be 100 times as large, but not above 1e-7 unless ``tol`` itself is. That fixes a smooth
    score to about four digits.
cache_size/search : float
    Megabytes for kernel values, divided among the folds that run at once. If a costly Gram matrix
    fits in it, it is computed once for all folds.
max_time/search : float or None
    A limit in seconds on the search. The final fit gets as many again. Candidates that did not
    finish score NaN.
warm_start/search : bool
    Whether the final fit starts from the final fit of the last search.
n_jobs/search : int or None
    The number of threads, which the folds share. -1 is all cores, and -2 all but one. None is the
    active joblib backend's workers if it has several, and otherwise the cores that the process may
    use.
params/search : dict
    With metadata routing, what the scorers have requested by ``set_score_request``.
X/search : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
    The training rows, in any form that the preprocessor or else the model takes.
y/search : array-like of shape (n_samples,)
    Each row's class or target. The linear classifiers also take a multilabel matrix of 0 and 1.
sample_weight/search : array-like of shape (n_samples,), float or None
    Each row's weight, at least 0, both in the fits and in the folds' scores.

Parameters of model_selection
-----------------------------
estimator/study : estimator
    Any estimator or pipeline. It is not changed: each fold fits a fresh copy.
X/study : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
    The rows, in any form that the estimator takes.
y/study : array-like of shape (n_samples,)
    Each row's class or target.
groups/study : array-like of shape (n_samples,) or None
    Each row's group, such as its subject. No fold tests a group that it was trained on: a number of
    folds keeps each group in one, and one of scikit-learn's splitters that does not is refused.
scoring/study : str, callable or None
    The name of a scikit-learn scorer, or a function ``f(model, X, y)``. None is the estimator's own
    ``score``.
cv/study : int, splitter, iterable of splits or None
    The number of folds, which are stratified for a classifier, a scikit-learn splitter, or pairs of
    training and test indices. None is five folds, or one for each group if those are fewer.
n_jobs/study : int or None
    The number of threads, which take whole fits. None is the estimator's own ``n_jobs``. In
    scikit-learn's loop it is the number of joblib's workers.
params/study : dict or None
    Arguments for the estimator's ``fit``, such as ``sample_weight``.
pre_dispatch : int or str
    How many tasks joblib prepares ahead, in scikit-learn's loop.

Fitted attributes of searches
-----------------------------
best_estimator_ : estimator, or a Pipeline of the preprocessor and an estimator
    The best candidate, fitted on all rows. It makes the predictions.
best_params_ : dict
    Its values of the parameters that were searched.
best_score_ : float
    Its mean score over the folds.
best_index_ : int
    Its position in the entries of ``cv_results_``.
cv_results_ : dict
    Columns with an entry for each candidate, as in ``GridSearchCV``: ``params``, ``param_C``,
    ``split0_test_score`` and so on, ``rank_test_score``, and the ``mean_`` and ``std_`` of
    ``test_score``, ``fit_time`` and ``score_time``. Several metrics have their names in place of
    ``score``.
n_splits_ : int
    The number of folds.
coef_/search : ndarray
    The best model's coefficients. Of kernels, only the linear one has them. With a preprocessor
    they are absent, since they would not be for the columns of X.
intercept_/search : ndarray or float
    The best model's intercepts, absent with a preprocessor.
dual_gap_/search : float
    The best model's ``dual_gap_``.
n_iter_/search : ndarray or int
    The best model's ``n_iter_``.

Parameters of methods
---------------------
X : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
    The training rows, as finite numbers.
X/kernel : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
    The training rows. With ``kernel="precomputed"``, their square kernel matrix. A kernel function
    of your own may take any sequence, such as a list of strings.
X/new : array-like, DataFrame or sparse matrix of shape (n_samples, n_features)
    Rows in the form that ``fit`` took, or a Dask collection of them, which is evaluated block by
    block. With a precomputed kernel, the kernel values between these rows and the training rows.
y : array-like of shape (n_samples,)
    Each row's class: strings, bytes, integers, booleans or whole floats.
y/multilabel : array-like of shape (n_samples,), or matrix of shape (n_samples, n_labels)
    Each row's class: strings, bytes, integers, booleans or whole floats. Or a dense or sparse
    matrix of 0 and 1 that marks each row's labels. Each column is then a binary problem of its own,
    ``class_weight`` applies within each, and ``classes_`` numbers the columns.
y/regression : array-like of shape (n_samples,) or (n_samples, n_targets)
    Each row's target, or several of them.
y/values : array-like of shape (n_samples,)
    Each row's target, a finite number.
y/unused : object
    Not used. A pipeline passes it to every step.
sample_weight : array-like of shape (n_samples,), float or None
    Each row's weight, at least 0. An integer weight equals that many copies of the row, and 0 drops
    it. None gives every row 1.
sample_weight/perceptron : array-like of shape (n_samples,), float or None
    A factor of at least 0 on each row's updates. None gives every row 1.

Fitted attributes
-----------------
classes_ : ndarray of shape (n_classes,)
    The distinct labels, sorted.
coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    The coefficients w of each score. Two classes share one score, positive for ``classes_[1]``.
intercept_ : ndarray of shape (1,) or (n_classes,)
    The intercept b of each score.
intercept_/scalar : ndarray of shape (1,) or (n_classes,), or float
    The intercept b of each score. Without ``fit_intercept`` it is the number 0.0.
coef_/targets : ndarray of shape (n_features,) or (n_targets, n_features)
    The coefficients w, with a row for each of several targets.
intercept_/targets : float or ndarray of shape (n_targets,)
    The intercept b, with an entry for each target if y has two dimensions. Without
    ``fit_intercept`` it is the number 0.0.
sparse_coef_ : sparse matrix of shape (n_targets, n_features)
    A copy of ``coef_`` in CSR form.
n_iter_/lasso : int or list of int
    The number of the solver's steps, for each of several targets.
dual_gap_ : float or ndarray of shape (n_targets,)
    The duality gap: how far the objective may be above its minimum.
support_ : ndarray of shape (n_support,)
    The positions in X of the training rows that the model sums over: those with a nonzero dual
    coefficient.
support_vectors_ : ndarray or sparse matrix of shape (n_support, n_features)
    A copy of those rows. It is empty if the kernel is precomputed.
dual_coef_ : ndarray of shape (1, n_support) or (n_classes, n_support)
    The factor on each support vector's kernel value, in each score. Two classes share one score,
    positive for ``classes_[1]``.
X_fit_ : ndarray or sparse matrix of shape (n_samples, n_features)
    A copy of the training rows. It is empty if the kernel is precomputed.
kernel_ : Kernel or "precomputed"
    The kernel that was used, as an object, with a number in place of "scale" or "auto".
n_iter_/perceptron : int
    The number of passes over the rows, for the class that took the most.
n_iter_/ridge : int
    The number of steps of conjugate gradients. A direct solve is usually one.
report_ : FitReport
    How the fit ended: whether it converged, its objective, and how far that may be from the
    optimum.
n_features_in_ : int
    The number of columns of X in ``fit``. It is absent if X was a sequence of other objects.
feature_names_in_ : ndarray of shape (n_features_in_,)
    The names of those columns. It is present only if they were all strings.

Fitted attributes of support vector machines
--------------------------------------------
class_weight_ : ndarray of shape (n_classes,)
    The factor that ``class_weight`` gave each class.
n_support_/pairs : ndarray of shape (n_classes,)
    The number of support vectors of each class. They are stored class by class.
n_support_/single : ndarray of shape (1,)
    The number of support vectors.
dual_coef_/pairs : ndarray of shape (n_classes - 1, n_support)
    Each support vector's y_i alpha_i, in its problem against each of the other classes in their
    order. It is dense, also for sparse X.
dual_coef_/single : ndarray of shape (1, n_support)
    The factor on each support vector's kernel value. It is dense, also for sparse X.
intercept_/pairs : ndarray of shape (n_pairs,)
    The intercept b of each pair of classes, in the order (0, 1), (0, 2), ..., (1, 2), ...
intercept_/single : ndarray of shape (1,)
    The constant that is added to the sum over support vectors.
coef_/pairs : ndarray of shape (n_pairs, n_features)
    The coefficients w of each pair, always dense. Only the linear kernel has them.
coef_/single : ndarray of shape (1, n_features)
    The coefficients w, always dense. Only the linear kernel has them.
margin_/pairs : ndarray of shape (n_pairs,)
    The width of each pair's margin in feature space, 2 / ||w||.
probA_ : ndarray of shape (n_pairs,)
    The slope of each pair's sigmoid in Platt scaling. It is empty without ``probability``.
probB_ : ndarray of shape (n_pairs,)
    The offset of that sigmoid.
n_iter_/pairs : ndarray of shape (n_pairs,)
    The number of steps for each pair of classes. A step of SMO moves two dual variables.
n_iter_/single : int
    The number of steps. A step of SMO moves two dual variables.
fit_status_ : int
    0 if the fit converged, and otherwise 1.
shape_fit_ : tuple of int
    The shape of X in ``fit``.

Parameters of metrics and plots
-------------------------------
y_true : array-like of shape (n_samples,) or (n_samples, n_classes)
    The true labels, or a multilabel matrix of 0 and 1.
y_true/binary : array-like of shape (n_samples,)
    The true labels. More than two classes need ``pos_label``.
y_pred : array-like of shape (n_samples,) or (n_samples, n_classes)
    The predicted labels, in the same form as ``y_true``.
y_score : array-like of shape (n_samples,)
    Probabilities or decision values, greater for the positive class.
pos_label : label or None
    The positive class, where one class is scored against the rest. None is 1, and needs labels that
    are booleans, 0 and 1, or -1 and 1.
sample_weight/metric : array-like of shape (n_samples,) or None
    How much each row counts, at least 0. None counts each row once.
labels/ratio : array-like or None
    The classes (or multilabel columns) to score, in order. None is all that occur, sorted. It is
    not used with ``average="binary"``.
average/ratio : {"binary", "micro", "macro", "weighted", "samples"} or None
    "binary" scores only ``pos_label``. "micro" pools the counts of all classes. "macro" is the mean
    of the classes' scores, and "weighted" their mean by class size. "samples" is the mean over the
    rows of multilabel input. None returns each class's score.
average/area : {"micro", "macro", "weighted", "samples"} or None
    How to combine several classes. "micro" pools all entries of ``y_score``. "macro" is the mean of
    the classes' areas, and "weighted" their mean by class size. "samples" is the mean over the rows
    of multilabel input. None returns each class's area.
zero_division : {"warn", 0, 1, nan}
    The value of 0 / 0. "warn" gives 0 with a warning, and averages leave NaN out.
label : str or None
    The curve's name in the legend, shown literally.
ax : matplotlib.axes.Axes or None
    Where to draw. None makes a new figure.
"""

import inspect
import re
import textwrap
from typing import Any

# There are no docstrings under ``python -OO``, and so nothing to expand.
_TEXT = inspect.cleandoc(__doc__ or "")
_ENTRIES = {
    key: (kind, description)
    for key, kind, description in re.findall(r"^([\w/]+) : (.+)((?:\n    .+)+)", _TEXT, re.M)
}
_PLACEHOLDER = re.compile(r"^( *)\{([\w/, ]+)\}$", re.M)


def expand_docstring(owner: Any) -> None:
    """Replace the placeholders in the docstring of a class or function, and of what it wraps."""

    def entry(key: str) -> str:
        name, (kind, description) = key.partition("/")[0], _ENTRIES[key]
        if name in parameters and parameters[name].default is not inspect.Parameter.empty:
            kind += f", default={parameters[name].default!r}".replace("'", '"')
        return f"{name} : {kind}{description}"

    if _PLACEHOLDER.search(owner.__doc__ or ""):
        parameters = inspect.signature(inspect.unwrap(owner)).parameters
        owner.__doc__ = _PLACEHOLDER.sub(
            lambda line: textwrap.indent("\n".join(map(entry, line[2].split(", "))), line[1]),
            owner.__doc__,
        )
    if hasattr(owner, "__wrapped__"):
        expand_docstring(owner.__wrapped__)
