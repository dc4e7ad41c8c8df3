"""Gram matrices: entry (i, j) is k(u, v) for the rows u = X[i] and v = Y[j]."""

import numpy as np

from .arrays import Array


def linear(X: Array, Y: Array) -> Array:
    """u'v"""
    return X @ Y.T


def bilinear(X: Array, Y: Array, A: Array) -> Array:
    """u'Av"""
    return X @ A @ Y.T


def polynomial(X: Array, Y: Array, degree: int, gamma: float, coef0: float) -> Array:
    """(gamma u'v + coef0) ^ degree"""
    return (gamma * linear(X, Y) + coef0) ** degree


def sigmoid(X: Array, Y: Array, gamma: float, coef0: float) -> Array:
    """tanh(gamma u'v + coef0)"""
    return np.tanh(gamma * linear(X, Y) + coef0)


def cosine(X: Array, Y: Array) -> Array:
    """u'v / (|u| |v|), and 0 if either row is zero"""
    lengths = np.outer(np.linalg.norm(X, axis=1), np.linalg.norm(Y, axis=1))
    return _divide_or_zero(linear(X, Y), lengths)


def rbf(X: Array, Y: Array, gamma: float) -> Array:
    """exp(-gamma |u - v|^2)"""
    # |u|^2 + |v|^2 - 2 u'v cancels far from the origin, so move the origin to the data.
    centre = Y.mean(axis=0)
    X, Y = X - centre, Y - centre
    squared_distances = (X**2).sum(axis=1)[:, None] + (Y**2).sum(axis=1) - 2 * linear(X, Y)
    return _decay(np.maximum(squared_distances, 0), gamma)


# The rest take one row of X against all of Y, since full broadcasting needs n * m * d memory.


def exp_distance(X: Array, Y: Array, gamma: float) -> Array:
    """exp(-gamma |u - v|)"""
    return _decay(np.array([np.linalg.norm(u - Y, axis=1) for u in X]), gamma)


def laplacian(X: Array, Y: Array, gamma: float) -> Array:
    """exp(-gamma sum |u - v|)"""
    return _decay(np.array([np.abs(u - Y).sum(axis=1) for u in X]), gamma)


def intersection(X: Array, Y: Array) -> Array:
    """sum min(u, v)"""
    return np.array([np.minimum(u, Y).sum(axis=1) for u in X])


def chi_square(X: Array, Y: Array) -> Array:
    """sum 2uv / (u + v), with 0 / 0 = 0"""
    return np.array([_divide_or_zero(2 * u * Y, u + Y).sum(axis=1) for u in X])


def exp_chi_square(X: Array, Y: Array, gamma: float) -> Array:
    """exp(-gamma sum (u - v)^2 / (u + v)), with 0 / 0 = 0"""
    distances = np.array([_divide_or_zero((u - Y) ** 2, u + Y).sum(axis=1) for u in X])
    return _decay(distances, gamma)


def _decay(distances: Array, gamma: float) -> Array:
    return np.exp(-gamma * distances)


def _divide_or_zero(numerator: Array, denominator: Array) -> Array:
    quotient = np.zeros(numerator.shape)
    np.divide(numerator, denominator, out=quotient, where=denominator != 0)
    return quotient
