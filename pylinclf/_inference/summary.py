"""``summary``: reading a model and its rows, and laying out the table."""

import contextlib
from typing import Any, Literal

import numpy as np
import scipy.special
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags
from sklearn.utils.validation import validate_data

from .._data.label_sets import LabelSets
from .._data.points import Array, Points, as_table, column_names, is_number, refuse_dask
from .._data.targets import Targets
from .._data.values import RealTargets
from .._estimator.posing import checked, problem_of
from .._export.parts import is_search
from .._model.access import model_of, public_name
from .._model.linear import LinearModel
from .._runtime.blas import one_blas_thread
from .._runtime.run import execution
from .._search.splits import encode_groups
from .._solvers.linear import LinearProblem
from ..plot._models import unwrap
from . import reasons
from .errors import Sample
from .estimates import Estimates, Fit
from .table import Summary

_MODELS = ("LogisticRegression", "LinearRegression", "Ridge", "Lasso", "ElasticNet")


def summary(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    confidence: float = 0.95,
    errors: Literal["model", "sandwich"] = "model",
    groups: Any = None,
) -> Summary:
    """Tabulate a fitted model's coefficients, with standard errors, tests and intervals.

    Least squares gets t tests, and logistic regression z tests. A softmax is given as contrasts of
    each class with the first. An entry that would not be valid, as with a penalty, an aliased
    column or a coefficient at a bound, is NaN and has a reason. Separated classes, and coefficients
    that are not the optimum for these rows, are a ``ValueError``.

    Parameters
    ----------
    model : estimator
        A fitted ``LogisticRegression``, ``LinearRegression``, ``Ridge``, ``Lasso`` or
        ``ElasticNet``, or a pipeline or search that ends in one.
    X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
        The rows that ``fit`` was given.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        Their labels or targets.
    sample_weight : array-like of shape (n_samples,) or None, default=None
        Their weights. If all are whole numbers, they count rows. Otherwise only their ratios
        matter: they are precisions in least squares, and sampling weights with sandwich errors.
    confidence : float, default=0.95
        The level of the intervals.
    errors : {"model", "sandwich"}, default="model"
        "model" trusts the model's own variance. "sandwich" takes it from the residuals, as
        statsmodels' "HC1" does for least squares and its "HC0" for logistic regression.
    groups : array-like of shape (n_samples,) or None, default=None
        Each row's cluster, such as its subject. The errors are then a sandwich of clusters,
        whatever ``errors`` is, as with statsmodels' "cluster".

    Returns
    -------
    table
        It has the arrays ``name``, ``coef``, ``std_error``, ``statistic``, ``p_value``, ``lower``,
        ``upper`` and ``reason``, with the intercept first. With several classes or targets their
        rows follow one another, and ``output`` says whose each is. Its methods are ``to_frame``,
        ``plot`` and ``odds_ratios``.

    Examples
    --------
    >>> from pylinclf import LinearRegression, summary
    >>> X, y = [[0], [1], [2], [3], [4]], [1, 3, 4, 8, 9]
    >>> table = summary(LinearRegression().fit(X, y), X, y)
    >>> table.name.tolist(), table.coef.round(2).tolist(), table.std_error.round(2).tolist()
    (['intercept', 'x0'], [0.8, 2.1], [0.62, 0.25])
    """
    if not (is_number(confidence) and 0 < confidence < 1):
        raise ValueError(f"confidence must be between 0 and 1, such as 0.95; got {confidence!r}.")
    if errors not in ("model", "sandwich"):
        raise ValueError(f"errors must be 'model' or 'sandwich'; got {errors!r}.")
    steps, estimator = unwrap(model)
    fitted = _model_in(estimator)
    points, features = _read_rows(steps, estimator, X)
    problem = problem_of(checked(estimator), points, y, sample_weight)
    targets, names = problem.targets, ["intercept"] * problem.has_intercept + features
    is_live, codes = targets.weights > 0, encode_groups(groups, len(points))
    is_sandwich = errors == "sandwich" or groups is not None
    sample = Sample.of(
        targets.weights[is_live], is_sandwich, None if codes is None else codes[is_live]
    )
    ending = estimator.report_.stop_reason if hasattr(estimator, "report_") else "converged"
    objection = reasons.LEARNT_FROM_Y * _learns_from_y(steps)
    fit = Fit(problem, sample, np.array(names, dtype=object), ending, objection)
    with one_blas_thread():
        if isinstance(targets, RealTargets):
            title, outputs, estimates = _of_targets(fit, fitted, targets, column_names(y))
        else:
            title, outputs, estimates = _of_classes(fit, fitted, targets)
    title += f", on {_describe(sample, isinstance(targets, RealTargets))}"
    return _tabulate(title, fit, outputs, estimates, float(confidence))


def _model_in(estimator: Any) -> LinearModel:
    name = type(estimator).__name__
    if is_search(estimator):
        raise NotFittedError(f"This {name} has no best model. Fit it, with refit=True.")
    if public_name(estimator) not in _MODELS:
        raise TypeError(
            f"summary needs a likelihood, and so takes pylinclf's {', '.join(_MODELS)}, or a "
            f"pipeline or search that ends in one; got {type(estimator).__module__}.{name}."
        )
    return model_of(estimator)  # type: ignore[no-any-return]


def _read_rows(steps: list[Any], estimator: Any, X: Any) -> tuple[Points, list[str]]:
    """The rows that reach the estimator, and the names of their columns."""
    refuse_dask(X, "X")
    names = None
    for step in steps:
        X, given, names = step.transform(X), names, None
        with contextlib.suppress(AttributeError):  # it, or a part of it, has no names to give
            names = step.get_feature_names_out(
                None if hasattr(step, "feature_names_in_") else given
            )
    points = as_table(X, execution(estimator.n_jobs))
    shaped = points.data if points.names is None else X
    validate_data(estimator, shaped, reset=False, skip_check_array=True)
    if points.names is None and hasattr(estimator, "feature_names_in_"):
        points.names = estimator.feature_names_in_.tolist()
    if points.names is not None or names is None:
        names = points.names or range(points.features)
    return points, [f"x{name}" if is_number(name) else str(name) for name in names]


def _learns_from_y(part: Any) -> bool:
    if isinstance(part, (list, tuple)):
        return any(map(_learns_from_y, part))
    if not isinstance(part, BaseEstimator) or isinstance(part, FrozenEstimator):
        return False
    # An imputer's own regressor learns from the other columns.
    inner = [] if hasattr(part, "missing_values") else list(part.get_params(deep=False).values())
    is_scored = hasattr(part, "score_func")  # SelectKBest's tags allow for scores that need no y
    return is_scored or get_tags(part).target_tags.required or _learns_from_y(inner)


def _coefficients(fitted: LinearModel, problem: LinearProblem) -> Array:
    """A column for each score."""
    table = np.vstack([fitted.intercepts, fitted.dense_coef().T])
    is_shaped = len(table) == problem.rows.features + 1 and np.isfinite(table).all()
    # Classes that have no weight get an intercept in any case.
    intercepts = table[0, problem.targets.live] if table.shape[1] > 1 else table[0]
    if not is_shaped or (intercepts.any() and not problem.has_intercept):
        raise ValueError("coef_ and intercept_ are not what a fit of this model gives. Fit again.")
    return table[0 if problem.has_intercept else 1 :]


def _of_targets(
    fit: Fit, fitted: LinearModel, targets: RealTargets, names: list[Any] | None
) -> tuple[str, list[Any] | None, Estimates]:
    problem, count = fit.problem, len(fitted.intercepts)
    if targets.outputs != count:
        raise ValueError(f"y has {targets.outputs} targets, but the model has {count}.")
    coef, objectives = (
        _coefficients(fitted, problem),
        problem.by_output or [problem.objective] * count,
    )
    parts = [
        fit.of_target(coef[:, [k]], targets.columns[:, k], objective.is_penalised)
        for k, objective in enumerate(objectives)
    ]
    outputs = (names or list(range(count))) if count > 1 else None
    return "Least squares", outputs, Estimates(*map(np.vstack, zip(*parts, strict=True)))


def _of_classes(
    fit: Fit, fitted: LinearModel, targets: Targets | LabelSets
) -> tuple[str, list[Any] | None, Estimates]:
    assert fitted.classes is not None
    if isinstance(targets, LabelSets) or fitted.classes.label_format:
        raise ValueError("summary takes one label for each row. Fit a model to each column of y.")
    if (given := targets.classes.tolist()) != (own := fitted.classes.labels.tolist()):
        raise ValueError(f"y has the classes {given}, but the model was fitted to {own}.")
    if len(targets.live) < 2:
        raise ValueError("Only one class has weight, so no coefficient was estimated.")
    if not np.allclose(targets.class_weights[targets.live], 1, 1e-12, 0):
        raise ValueError(
            "With class_weight, the model describes a population that was not sampled. Fit with "
            "class_weight=None: rare classes do not invalidate the table."
        )
    if not (fit.sample.is_counted or fit.sample.is_sandwich):
        raise ValueError(
            "Weights that are not whole numbers do not count rows, so the loss is no likelihood. "
            'If they are sampling weights, pass errors="sandwich".'
        )
    coef = _coefficients(fitted, fit.problem)
    coef = coef[:, targets.live] if len(own) > 2 else coef
    first, *others = targets.classes[targets.live].tolist()
    if len(others) == 1 and len(own) > 2:  # it was fitted as a model of two classes
        coef = np.diff(coef)
    estimates = fit.of_classes(coef, targets.live_labels, fit.problem.objective.is_penalised)
    if len(others) == 1:
        return f"Logistic regression of {others[0]!r} against {first!r}", None, estimates
    return f"Softmax regression of each class against {first!r}", others, estimates


def _describe(sample: Sample, is_squared: bool) -> str:
    rows = f"{sample.size:,} {'rows' if sample.is_counted else 'weighted rows'}"
    if sample.clusters is not None:
        return f"{rows} in {sample.independent_parts:,} clusters, with sandwich errors"
    return rows + f", with sandwich errors ({'HC1' if is_squared else 'HC0'})" * sample.is_sandwich


def _tabulate(
    title: str, fit: Fit, outputs: list[Any] | None, estimates: Estimates, confidence: float
) -> Summary:
    coef, std_error, reason, freedom = (each.ravel() for each in estimates)
    statistic, tail = coef / std_error, (1 - confidence) / 2
    is_logistic = not fit.problem.objective.is_least_squares
    if is_logistic:
        below, quantile = scipy.special.ndtr(-np.abs(statistic)), scipy.special.ndtri(tail)
    else:
        below = scipy.special.stdtr(freedom, -np.abs(statistic))
        quantile = scipy.special.stdtrit(freedom, tail)
    count, width = estimates.coef.shape
    return Summary(
        title=title,
        confidence=confidence,
        output=None if outputs is None else np.fromiter(outputs, object).repeat(width),
        name=np.tile(fit.names, count),
        coef=coef,
        std_error=std_error,
        statistic=statistic,
        p_value=2 * below,
        lower=coef + quantile * std_error,
        upper=coef - quantile * std_error,
        reason=reason,
        _is_logistic=is_logistic,
        _is_feature=np.tile(np.arange(width) >= fit.problem.has_intercept, count),
    )
