"""The claims of KernelPCA and Nystroem, against LAPACK on the whole Gram matrix."""

import numpy as np

from .verdict import EPSILON

NEGLIGIBLE = 1e-12  # both drop eigenvalues under this share of the largest


def training_block(case):
    """K, and a bound on the norm of its error and of a backward stable factorisation's."""
    rows = len(case.data.y)
    K, errors = case.gram.values[:rows, :rows], case.gram.errors[:rows, :rows]
    return K, np.linalg.norm(errors) + 8 * rows * EPSILON * np.linalg.norm(K)


def check_pca(case, model, verdict):
    if not model.report_.converged:
        return
    K, rounding = training_block(case)
    centred = K - K.mean(axis=0) - K.mean(axis=1, keepdims=True) + K.mean()
    values, vectors = model.eigenvalues_, model.eigenvectors_
    expected = np.linalg.eigvalsh(centred)[::-1][: len(values)]
    allowed = ((model.tol or 1e-10) + NEGLIGIBLE) * abs(expected[0])
    residuals = np.linalg.norm(centred @ vectors - vectors * values, axis=0)
    verdict.at_most("eigenvector's residual over tol", residuals, allowed, 2 * rounding)
    # Ritz values are within the norm of the residual block of as many eigenvalues.
    block = np.sqrt(len(values)) * allowed
    verdict.at_most("eigenvalues unlike LAPACK's", np.abs(values - expected), block, 2 * rounding)
    # transform gives K v / sqrt(value), so its error is a residual over that root.
    roots = np.sqrt(values)
    difference = np.linalg.norm(case.outputs(model)[: len(K)] - vectors * roots, axis=0) * roots
    if case.gram.named.get("kernel") == "linear":  # its weights meet the uncentred rows
        X = case.rows
        rounding += X.shape[1] * EPSILON * np.linalg.norm(X) * np.sqrt(abs(expected[0]))
    verdict.at_most("transform is not the components", difference, allowed, 4 * rounding)


def check_nystroem(case, model, verdict):
    """With every row for a landmark, the features F = K N reproduce K."""
    K, rounding = training_block(case)
    features = case.outputs(model)[: len(K)]
    size, inverse_root = np.linalg.norm(K), np.linalg.norm(model.normalization_)
    # An error D in K gives (K + D) N N (K + D) = K + 2 D + D N N D. The product K N is rounded too.
    feature_error = len(K) * EPSILON * size * inverse_root
    feature_error += np.finfo(features.dtype).eps * np.sqrt(np.abs(K.trace()))
    rounding = 3 * rounding + (rounding * inverse_root) ** 2
    rounding += feature_error * (2 * np.sqrt(size) + feature_error)
    features = features.astype(float)
    difference = np.abs(features @ features.T - K).max()
    verdict.at_most("features do not give the kernel", difference, NEGLIGIBLE * size, rounding)
