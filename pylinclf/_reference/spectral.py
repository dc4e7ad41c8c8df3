"""Features from the eigenvectors of a Gram matrix: kernel PCA and the Nystroem map."""

import numpy as np

from .arrays import Array


def kernel_pca(K: Array, n_components: int, K_new: Array | None = None) -> tuple[Array, Array]:
    """Return (projections, eigenvalues) for the directions of most variance in feature space.

        maximise  v' centred(K) v  over unit vectors v, each orthogonal to those before

    The projections are of the training rows, or of new rows if K_new = k(new, training) is given.
    Each v has its largest entry positive.
    """
    column_means = K.mean(axis=0)

    def centred(rows: Array) -> Array:
        shifted = rows - column_means
        result: Array = shifted - shifted.mean(axis=1, keepdims=True)
        return result

    eigenvalues, V = np.linalg.eigh(centred(K))
    eigenvalues, V = eigenvalues[::-1][:n_components], V[:, ::-1][:, :n_components]
    V = V * np.sign(V[np.abs(V).argmax(axis=0), np.arange(V.shape[1])])
    return centred(K if K_new is None else K_new) @ V * _inverse_roots(eigenvalues), eigenvalues


def nystroem(K_landmarks: Array, K_rows: Array) -> Array:
    """Return F = K_rows @ K_landmarks^(-1/2), given K_rows = k(rows, landmarks).

    F F' is the Gram matrix of the rows' projections on the landmarks' span in feature space.
    """
    eigenvalues, V = np.linalg.eigh(K_landmarks)
    features: Array = K_rows @ (V * _inverse_roots(eigenvalues) @ V.T)
    return features


def _inverse_roots(eigenvalues: Array) -> Array:
    """1 / sqrt(eigenvalue), and 0 for those that are only rounding noise."""
    significant = eigenvalues > 1e-12 * eigenvalues.max()
    return 1 / np.sqrt(np.where(significant, eigenvalues, np.inf))
