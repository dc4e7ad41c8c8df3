"""Cross-validated searches for the penalty of a linear SVM or a logistic regression."""

import math
from typing import Any, ClassVar

import numpy as np

from .._api.parameters import (
    DEPRECATED,
    FLAG,
    NON_NEGATIVE,
    NONE,
    POSITIVE,
    POSITIVE_OR_INFINITE,
    number,
    one_of,
)
from .._data.features import FeaturePenalties
from .._data.points import Array
from .._data.targets import distinct_labels, score_count
from .._estimator.posing import dressed, expect_rows_like, pose
from .._linear.logistic import LogisticRegression
from .._linear.svc import LinearSVC
from .._model.access import objective_of
from .._model.classes import classes_of
from .._model.linear import LinearModel
from .._runtime.memory import require_memory
from .base import BY_FEATURE, SEARCH_RULES, LinearModelSearch, ProbabilisticSearch, SearchClassifier
from .grid import SIZE, Axis, Grid, is_count, list_of, spaced
from .paths import range_of_C
from .results import Table
from .scales import penalty_unit
from .tasks import Dataset

_DEFAULT_COUNT = 10
# A default grid has more values where its range needs them. An L1 model changes faster with C.
_WIDEST_STEP, _WIDEST_L1_STEP = 10, math.sqrt(10)
# With more features than rows, folds favour a larger C than new rows do, so the grid starts short.
_WIDE_L1_SPAN = 100
# A smooth score moves with the square root of the gap, and usually much less.
_FOLD_SLACK, _FOLD_GAP = 100, 1e-7
# scikit-learn's default for a parameter whose meaning is about to change.
_WARN = one_of("warn")


class LinearSearch(LinearModelSearch):
    def _fold_params(self) -> dict[str, Any]:
        return {"tol": min(_FOLD_SLACK * self.tol, max(self.tol, _FOLD_GAP))}

    def _chosen_Cs(self, data: Dataset, models: list[Any], count: int | None) -> Array:
        """Over the range in which any of the models changes."""
        ends = [
            range_of_C(model, data.points, data.y, data.all_weights, _WIDE_L1_SPAN)
            for model in models
        ]
        if count == 1:
            return np.array([math.sqrt(np.min(ends)) * math.sqrt(np.max(ends))])
        step = _WIDEST_L1_STEP if any(objective_of(each).l1 for each in models) else _WIDEST_STEP
        return spaced(
            np.min(ends), np.max(ends), count or _DEFAULT_COUNT, math.inf if count else step
        )


class LinearSVCCV(LinearSearch, SearchClassifier):
    """A ``LinearSVC`` whose C is chosen by cross-validation.

    It gives ``GridSearchCV``'s scores in less time, since each fold is one path over all values.

    Parameters
    ----------
    Cs : list of float, int or None, default=None
        The values of C to try, or how many to space geometrically over the range in which the
        model changes on this data. None is at least 10. A spaced grid grows while its best is on
        the edge.
    penalty : {"l2", "l1"}, default="l2"
        The norm of w that is penalised. "l1" needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        The hinge of a margin m is max(0, 1 - m).
    {preprocessor, cv, scoring, refit, fit_intercept, tol/folds, class_weight, max_iter}
    {penalty_factor, bounds, max_time/search, verbose, warm_start/search, n_jobs/search}

    Attributes
    ----------
    {best_estimator_, best_params_, best_score_, best_index_, cv_results_, n_splits_}
    C_ : float
        The best C.
    Cs_ : ndarray of shape (n_Cs,)
        The values that were tried.
    {classes_, coef_/search, intercept_/search, n_iter_/search, report_}
    {n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.preprocessing import StandardScaler
    >>> from pylinclf import LinearSVCCV
    >>> search = LinearSVCCV(preprocessor=StandardScaler()).fit(*load_wine(return_X_y=True))
    >>> len(search.Cs_), search.best_score_ > 0.95
    (10, True)
    """

    _kind = LinearSVC
    _passed_on = (
        "penalty",
        "loss",
        "fit_intercept",
        "tol",
        "class_weight",
        "max_iter",
        *BY_FEATURE,
    )
    _rules: ClassVar = LinearSVC._rules | SEARCH_RULES | {"Cs": list_of(POSITIVE) | SIZE | NONE}

    def __init__(
        self,
        *,
        Cs: Any = None,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        preprocessor: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        fit_intercept: bool = True,
        tol: float = 1e-8,
        class_weight: Any = None,
        max_iter: int | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _grids(self, data: Dataset) -> list[Grid]:
        if not is_count(self.Cs):
            return [Grid((Axis.listed("C", self.Cs),))]
        return [Grid((Axis.chosen("C", self._chosen_Cs(data, [self._model()], self.Cs)),))]

    def _choose(self, table: Table) -> None:
        super()._choose(table)
        self.Cs_ = np.array(table.grids[0].Cs)
        if hasattr(self, "best_params_"):
            self.C_ = self.best_params_["C"]


class LogisticRegressionCV(LinearSearch, ProbabilisticSearch):
    """A ``LogisticRegression`` whose penalty is chosen by cross-validation.

    It gives ``GridSearchCV``'s scores in less time, since each fold is one path over all strengths.

    Parameters
    ----------
    Cs : list of float or int, default=10
        The values of C to try, or how many to space geometrically. They run from 1e-4 to 1e4,
        in other units if all columns are far from 1, and with an L1 penalty from ``l1_min_c`` up. A
        spaced grid grows while its best is on the edge.
    alphas : list of float or int, default=10
        The same as values of alpha, 1 / C. Set ``Cs`` or ``alphas``, and leave the other at 10.
    l1_ratios : list of float or None, default=(0.0,)
        The values of ``l1_ratio`` to try: 0 or None is the L2 penalty, and 1 is L1.
    penalty : {"auto", "l2", "l1", "elasticnet"}, default="auto"
        "auto" and "elasticnet" follow ``l1_ratios``, and "l1" and "l2" override them.
    {preprocessor, cv, scoring}
    refit : bool, str or callable, default=True
        True fits the best candidate to all rows, and False averages the best model of each fold.
        With several metrics, the name of the one that decides. A function gets ``cv_results_``, and
        returns the position of the candidate to fit. "1se" takes the most regularised candidate
        within one standard error of the best, by the first metric.
    {fit_intercept, tol/folds, class_weight}
    solver : str, default="auto"
        "newton" asks for Newton's method, and "cd" for coordinate descent. "auto" chooses by the
        shape of the data, and scikit-learn's names, such as "lbfgs", mean "auto".
    use_legacy_attributes : bool, default=False
        Whether ``C_``, ``alpha_``, ``l1_ratio_``, ``scores_``, ``coefs_paths_`` and ``n_iter_``
        have the forms of scikit-learn before 1.10, with an entry for each class.
    multi_class : {"auto"}, default="auto"
        More than two classes are always fitted by softmax.
    {dual/unused, intercept_scaling/unused, random_state/unused, max_iter, penalty_factor, bounds}
    {max_time/search, verbose, warm_start/search, n_jobs/search}

    Attributes
    ----------
    {best_estimator_, best_params_, best_score_, best_index_, cv_results_, n_splits_}
    C_, alpha_, l1_ratio_ : float
        The best penalty. With ``refit=False``, the mean of each fold's best.
    Cs_, alphas_ : ndarray of shape (n_Cs,)
        The strengths that were tried.
    l1_ratios_ : ndarray of shape (n_l1_ratios,)
        The ratios that were tried.
    scores_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs)
        Each candidate's score on each fold.
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs, 1 or n_classes, n_coefficients)
        Each of those models' coefficients, and then any intercept. It is absent if there is a
        preprocessor, since each fold then has its own features.
    n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs)
        The steps that each of those fits took.
    {classes_, coef_/search, intercept_/search, report_, n_features_in_, feature_names_in_}

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from pylinclf import LogisticRegressionCV
    >>> search = LogisticRegressionCV(scoring="neg_log_loss").fit(*load_iris(return_X_y=True))
    >>> round(search.C_), search.scores_.shape
    (167, (5, 1, 10))
    """

    _kind = LogisticRegression
    _passed_on = ("fit_intercept", "tol", "class_weight", "solver", "max_iter", *BY_FEATURE)
    _rules: ClassVar = (
        LogisticRegression._rules
        | SEARCH_RULES
        | {
            "Cs": list_of(POSITIVE_OR_INFINITE) | SIZE | DEPRECATED,
            "alphas": list_of(NON_NEGATIVE) | SIZE,
            "l1_ratios": list_of(number("a number from 0 to 1", lambda x: 0 <= x <= 1))
            | NONE
            | _WARN,
            "multi_class": one_of("auto") | DEPRECATED,
            "penalty": one_of("auto", "l1", "l2", "elasticnet") | DEPRECATED,
            "use_legacy_attributes": FLAG | DEPRECATED | _WARN,
        }
    )

    def __init__(
        self,
        *,
        Cs: Any = 10,
        alphas: Any = 10,
        l1_ratios: Any = (0.0,),
        penalty: str = "auto",
        preprocessor: Any = None,
        cv: Any = None,
        scoring: Any = None,
        refit: Any = True,
        fit_intercept: bool = True,
        tol: float = 1e-9,
        class_weight: Any = None,
        solver: str = "auto",
        use_legacy_attributes: bool = False,
        dual: bool = False,
        intercept_scaling: float = 1.0,
        multi_class: str = "auto",
        random_state: Any = None,
        max_iter: int | None = None,
        penalty_factor: Any = None,
        bounds: Any = None,
        max_time: float | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._store(locals())

    def _scoring(self) -> Any:
        return None if _WARN.accepts(self.scoring) else self.scoring

    def _kept_columns(self, data: Dataset, fits: int) -> Array | None:
        self._forget("_paths", "_path_columns")
        if self.preprocessor is not None:
            return None
        # Hashed features leave most columns empty, and their coefficients are zero if they may be.
        used = data.points.without_empty_columns()[0]
        if used is not None and (own := FeaturePenalties.of(None, self.bounds, False, data.points)):
            used = np.union1d(used, np.flatnonzero(own.nearest_zero))
        self._path_columns = np.arange(data.points.features) if used is None else used
        outputs = data.y.shape[1] if data.y.ndim > 1 else score_count(distinct_labels(data.y))
        require_memory(
            8 * fits * outputs * len(self._path_columns),
            f"Keeping the coefficients of {fits:,} fits, for coefs_paths_,",
            "Use fewer folds or values of C.",
        )
        return self._path_columns

    @property
    def coefs_paths_(self) -> Any:
        """Each fold's coefficients, written out for all features."""
        if "_paths" not in vars(self):
            raise AttributeError("coefs_paths_ needs a fit, and no preprocessor.")
        paths = self._widened(self._paths)[..., : None if self.fit_intercept else -1]
        if not isinstance(self.scores_, dict):
            return paths
        return {label: self._legacy(paths)[..., k, :] for k, label in enumerate(self.scores_)}

    def _widened(self, tables: Array) -> Array:
        if len(self._path_columns) == self.n_features_in_:
            return tables
        wide = np.zeros((*tables.shape[:-1], self.n_features_in_ + 1))
        wide[..., np.append(self._path_columns, -1)] = tables
        return wide

    def _ratios(self) -> list[float]:
        if self.penalty in ("l1", "l2"):
            return [float(self.penalty == "l1")]
        if self.l1_ratios is not None and not _WARN.accepts(self.l1_ratios):
            return list(map(float, self.l1_ratios))
        if self.penalty == "elasticnet":
            raise ValueError("penalty='elasticnet' needs l1_ratios from 0 to 1.")
        return [0.0]

    def _grids(self, data: Dataset) -> list[Grid]:
        if not self.refit and self.preprocessor is not None:
            raise ValueError("refit=False averages the folds' models, so it takes no preprocessor.")
        has_Cs, has_alphas = (
            not DEPRECATED.accepts(each) and not (is_count(each) and each == _DEFAULT_COUNT)
            for each in (self.Cs, self.alphas)
        )
        if has_Cs and has_alphas:
            raise ValueError("Set either 'alphas' or 'Cs', but not both. alpha is 1 / C.")
        values: Any = self.alphas if has_alphas else self.Cs if has_Cs else _DEFAULT_COUNT
        ratios, name = self._ratios(), "alpha" if has_alphas else "C"
        others = () if ratios == [0] else (Axis.listed("l1_ratio", ratios),)
        if not is_count(values):
            return [Grid((Axis.listed(name, values), *others))]
        if any(ratios):
            models = [self._model(l1_ratio=ratio) for ratio in ratios]
            Cs = self._chosen_Cs(data, models, None if values == _DEFAULT_COUNT else values)
        else:
            unit = penalty_unit(self, data.points, data.all_weights)
            Cs = np.logspace(-4, 4, values) / unit
        return [Grid((Axis.chosen(name, 1 / Cs if has_alphas else Cs), *others))]

    def _best_model(self, table: Table, data: Dataset, X: Any, last_best: Any) -> Any:
        (measures,), (grid,) = table.measures, table.grids
        metric, strengths = self._deciding_metric(table.metrics), grid.axes[0]
        if metric is None and not self.refit:
            raise ValueError("With several metrics, refit must name the one that decides.")
        self.l1_ratios_, self.Cs_ = np.array(self._ratios()), np.array(grid.Cs)
        with np.errstate(divide="ignore"):
            self.alphas_ = np.array(strengths.values) if strengths.name == "alpha" else 1 / self.Cs_

        def by_fold(values: Array) -> Array:
            return (values if len(grid.axes) > 1 else values[:, None]).swapaxes(0, 2)

        self.scores_: Any = by_fold(measures.score(metric or table.metrics[0]))
        self.n_iter_ = np.nan_to_num(by_fold(measures.fact("iterations"))).astype(np.int32)
        if "table" in measures.facts:
            self._paths = by_fold(measures.facts["table"])
            self.n_features_in_ = data.points.features
        if self.refit or np.isnan(self.scores_).all():
            c, k = np.unravel_index(self.best_index_, self.scores_.shape[:0:-1])
            self.C_, self.alpha_, self.l1_ratio_ = map(
                float, (self.Cs_[c], self.alphas_[c], self.l1_ratios_[k])
            )
            model = self._refit(data, X, last_best)
        else:
            losses = by_fold(measures.fact("loss")) * bool(strengths.open_ends)
            model = self._mean_of_folds(strengths.name, losses, data)
        if FLAG.accepts(self.use_legacy_attributes) and self.use_legacy_attributes:
            self._spread_over_classes(model.classes_)
        return model

    def _mean_of_folds(self, name: str, losses: Array, data: Dataset) -> LogisticRegression:
        """The mean of each fold's best model. It solves no one problem, and so has no report."""
        folds = np.flatnonzero(~np.isnan(self.scores_).all(axis=(1, 2)))
        keys = [
            each[folds].swapaxes(1, 2).reshape(len(folds), -1) for each in (losses, -self.scores_)
        ]
        c, k = np.divmod(np.lexsort(keys)[:, 0], len(self.l1_ratios_))
        strength = (self.Cs_ if name == "C" else self.alphas_)[c].mean()
        with np.errstate(divide="ignore"):
            both = float(strength), float(1 / strength)
        self.C_, self.alpha_ = both if name == "C" else both[::-1]
        self.l1_ratio_ = float(self.l1_ratios_[k].mean())
        model: LogisticRegression = self._model(C=self.C_, l1_ratio=self.l1_ratio_)
        expect_rows_like(model, data.points, data.X)
        classes = classes_of(pose(model, data.points, data.y, None).targets, is_softmax=True)
        table = self._widened(self._paths[folds, k, c].mean(axis=0))
        mean = LinearModel(table[:, :-1], table[:, -1], data.points.features, classes)
        return dressed(model, mean)

    def _legacy(self, values: Array) -> Array:
        has_ratios = self.l1_ratios is not None and not _WARN.accepts(self.l1_ratios)
        return values.swapaxes(1, 2) if has_ratios else values[:, 0]

    def _spread_over_classes(self, classes: Any) -> None:
        labels = classes[1:] if len(classes) == 2 else classes
        for name in "C_", "alpha_", "l1_ratio_":
            setattr(self, name, np.full(len(labels), getattr(self, name)))
        self.scores_ = dict.fromkeys(labels, self._legacy(self.scores_))
        self.n_iter_ = self._legacy(self.n_iter_)[None]
