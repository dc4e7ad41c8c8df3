"""Linear scores and kernel values, and the points on which to try them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from ... import kernels
from ..._data.points import Array
from ..._estimator.export import public_name
from .graph import Tensor, constant, require_room
from .inputs import Rows, rows_at_once

# The most that gamma |v|^2 may be, if distances are to come from dot products.
_LARGEST_EXPANDED = 1e5
_LEAST_EXPONENT = -1022.5 * np.log(2)


def dense(matrix: Any) -> Array:
    require_room(8 * matrix.shape[0] * matrix.shape[1])
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix, dtype=np.float64)


def linear_sums(model: Any, rows: Rows, coef: Any, intercepts: Any) -> Tensor:
    coef = dense(coef)
    # Points at which each score in turn is above zero and the others below, and the reverse.
    signs = 2 * np.eye(len(coef))[: rows_at_once(coef.shape[1], 1024)] - 1
    targets = np.vstack([signs, -signs, 20 * signs[:2], -20 * signs[:2]])
    rows.suggest(np.linalg.lstsq(coef, (targets - intercepts).T, rcond=None)[0].T)
    return (rows.numbers(model).rounded() @ constant(coef.T)).rounded() + constant(intercepts)


def kernel_sums(model: Any, rows: Rows, vectors: Any, support: Any, coef: Array) -> Tensor:
    """The scores of a model that has ``intercept_``. ``coef`` has a row for each vector."""
    if type(model.kernel_) is kernels.Linear and model._linear_coef is not None:
        return linear_sums(model, rows, model._linear_coef, model.intercept_)
    values = kernel_values(model, rows, vectors, support, coef.argmax(0) if len(coef) else [])
    return values @ coef + constant(model.intercept_)


def kernel_values(model: Any, rows: Rows, vectors: Any, support: Any, notable: Any = ()) -> Tensor:
    """The kernel between the rows and the vectors, of which those at ``notable`` are probed."""
    kernel, X = model.kernel_, rows.numbers(model).rounded()
    if isinstance(kernel, str) or not len(support):
        return X.take(support)
    if type(kernel) not in _KERNELS and kernel != kernels.Linear().normalized():
        raise ValueError(
            f"to_onnx cannot convert a {public_name(model)} with the kernel {kernel!r}. It needs a "
            "linear, polynomial, RBF, sigmoid, Laplacian, cosine or precomputed one."
        )
    vectors = dense(vectors)
    spread = np.linspace(0, len(vectors) - 1, rows_at_once(vectors.shape[1], 128))
    rows.suggest(vectors[np.unique(np.append(spread, notable).astype(int))])
    values: Callable[..., Tensor] = _KERNELS.get(type(kernel), _cosine)
    return values(kernel, X, vectors).rounded()


def _affine(kernel: Any, X: Tensor, vectors: Array) -> Tensor:
    return X @ constant(kernel.gamma * vectors.T) + constant(kernel.coef0)


def _cosine(kernel: Any, X: Tensor, vectors: Array) -> Tensor:
    tiny = np.finfo(float).tiny
    norms = np.linalg.norm(vectors, axis=1).clip(tiny)
    return (
        X
        @ constant(vectors.T / norms)
        / Tensor("Max", Tensor("Sqrt", (X * X).sum()), constant(tiny))
    )


def _rbf(kernel: Any, X: Tensor, vectors: Array) -> Tensor:
    centre = np.median(vectors, axis=0)
    centred = vectors - centre
    squares = kernel.gamma * np.square(centred).sum(axis=1)
    if squares.max() > _LARGEST_EXPANDED:
        return _decay(kernel, X, vectors, lambda gaps: gaps * gaps)
    X = X - centre
    return _exp(X @ (2 * kernel.gamma * centred.T) - squares - (X * X).sum() * kernel.gamma)


def _decay(kernel: Any, X: Tensor, vectors: Array, term: Any) -> Tensor:
    distances = X.by_row(lambda row: term(row - vectors).sum(keepdims=False))
    return _exp(distances * -kernel.gamma)


def _exp(X: Tensor) -> Tensor:
    """It vanishes where ours does. With no intercept, that decides the label of a far row."""
    return Tensor("Where", X > _LEAST_EXPONENT, Tensor("Exp", X), constant(0))


_KERNELS: dict[type, Callable[..., Tensor]] = {
    kernels.Linear: lambda kernel, X, vectors: X @ vectors.T,
    kernels.Polynomial: lambda k, *both: Tensor("Pow", _affine(k, *both), constant(k.degree)),
    kernels.Sigmoid: lambda *arguments: Tensor("Tanh", _affine(*arguments)),
    kernels.RBF: _rbf,
    kernels.Laplacian: partial(_decay, term=partial(Tensor, "Abs")),
}
