"""Linear scores and kernel values, and the points on which to try them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._data.points import Array
from ..._model.kernel import KernelModel, kernel_parameters
from .graph import Tensor, constant, dense
from .inputs import Rows, rows_at_once

# The most that gamma |v|^2 may be, if distances are to come from dot products.
_LARGEST_EXPANDED = 1e5
_LEAST_EXPONENT = -1022.5 * np.log(2)


def linear_sums(estimator: Any, rows: Rows, coef: Any, intercepts: Any) -> Tensor:
    coef = dense(coef).astype(float, copy=False)
    # Points at which each score in turn is above zero and the others below, and the reverse.
    signs = 2 * np.eye(len(coef))[: rows_at_once(coef.shape[1], 1024)] - 1
    targets = np.vstack([signs, -signs, 20 * signs[:2], -20 * signs[:2]])
    rows.suggest(np.linalg.lstsq(coef, (targets - intercepts).T, rcond=None)[0].T)
    return (rows.numbers(estimator).rounded() @ constant(coef.T)).rounded() + constant(intercepts)


def kernel_sums(estimator: Any, rows: Rows, model: KernelModel) -> Tensor:
    if model.linear_coef is not None:
        return linear_sums(estimator, rows, model.linear_coef, model.intercepts)
    values = kernel_values(estimator, rows, model, model.coef.argmax(1) if model.coef.size else [])
    return values @ model.coef.T + constant(model.intercepts)


def kernel_values(estimator: Any, rows: Rows, model: KernelModel, notable: Any) -> Tensor:
    """The kernel between the rows and the vectors, of which those at ``notable`` are probed."""
    X = rows.numbers(estimator).rounded()
    if isinstance(model.kernel, str) or not len(model.support):
        return X.take(model.support)
    parameters = kernel_parameters(model.kernel)
    if parameters["kernel"] in (None, "chi2"):
        raise ValueError(
            f"to_onnx cannot convert a {type(estimator).__name__} with the kernel "
            f"{model.kernel!r}. It needs a linear, polynomial, RBF, sigmoid, Laplacian, cosine or "
            "precomputed one."
        )
    vectors = dense(model.vectors).astype(float, copy=False)
    spread = np.linspace(0, len(vectors) - 1, rows_at_once(vectors.shape[1], 128))
    rows.suggest(vectors[np.unique(np.append(spread, notable).astype(int))])
    return _named_kernel(X, vectors, **parameters).rounded()


def _named_kernel(
    X: Tensor, vectors: Array, kernel: str, degree: int, gamma: float, coef0: float
) -> Tensor:
    match kernel:
        case "linear":
            return X @ constant(vectors.T)
        case "poly":
            return Tensor("Pow", X @ (gamma * vectors.T) + coef0, constant(degree))
        case "sigmoid":
            return Tensor("Tanh", X @ (gamma * vectors.T) + coef0)
        case "rbf":
            return _rbf(X, vectors, gamma)
        case "laplacian":
            return _decay(X, vectors, gamma, lambda gaps: Tensor("Abs", gaps))
    tiny = np.finfo(float).tiny  # the cosine remains
    directions = constant(vectors.T / np.linalg.norm(vectors, axis=1).clip(tiny))
    return X @ directions / Tensor("Max", Tensor("Sqrt", (X * X).sum()), constant(tiny))


def _rbf(X: Tensor, vectors: Array, gamma: float) -> Tensor:
    centre = np.median(vectors, axis=0)
    centred = vectors - centre
    squares = gamma * np.square(centred).sum(axis=1)
    if squares.max() > _LARGEST_EXPANDED:
        return _decay(X, vectors, gamma, lambda gaps: gaps * gaps)
    X = X - centre
    return _exp(X @ (2 * gamma * centred.T) - squares - (X * X).sum() * gamma)


def _decay(X: Tensor, vectors: Array, gamma: float, term: Callable[[Tensor], Tensor]) -> Tensor:
    distances = X.by_row(lambda row: term(row - vectors).sum(keepdims=False))
    return _exp(distances * -gamma)


def _exp(X: Tensor) -> Tensor:
    """It vanishes where ours does. With no intercept, that decides the label of a far row."""
    return Tensor("Where", X > _LEAST_EXPONENT, Tensor("Exp", X), constant(0))
