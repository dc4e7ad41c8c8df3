"""The eigensolvers behind KernelPCA, against LAPACK."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import kernel_approximation

from pylinclf import KernelPCA, Nystroem
from pylinclf._solvers.lanczos import lanczos_eigenpairs
from pylinclf._solvers.lapack import eigenpairs
from pylinclf._solvers.steps import Steps

from ..common import blobs

TAIL = 0.5 * 0.9 ** np.arange(400)


def with_spectrum(values):
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(len(values),) * 2))[0]
    matrix = rotation * values @ rotation.T
    return (matrix + matrix.T) / 2


def test_lanczos_finds_the_largest_pairs():
    matrix = with_spectrum(TAIL)
    values, vectors, _ = lanczos_eigenpairs(matrix.__matmul__, len(matrix), 6, 1e-10)
    assert_allclose(values[:6], TAIL[:6], rtol=1e-10)
    assert_allclose(matrix @ vectors, vectors * TAIL[:6], atol=1e-10)


@pytest.mark.parametrize("copies", [2, 3, 5])
@pytest.mark.parametrize("tol", [1e-3, 1e-10])
def test_lanczos_finds_more_copies_of_a_value_than_a_block_has_vectors(copies, tol):
    expected = np.r_[1, [0.9] * copies, 0.8, 0.7]
    matrix = with_spectrum(np.r_[expected, 0.1 * TAIL])
    values, _, _ = lanczos_eigenpairs(matrix.__matmul__, len(matrix), copies + 2, tol)
    assert_allclose(values[: copies + 2], expected[:-1], rtol=tol)


@pytest.mark.parametrize(
    "leading",
    [[3, 3, 3, 3, 1], [3, 1, 1, 1, 1], [0.51] * 5, [1, 1 - 1e-9, 0.6, 0.6, 0.55]],
    ids=str,
)
@pytest.mark.parametrize(
    "tail", [TAIL, 0 * TAIL, np.linspace(0.5, 0, 400)], ids=["falling", "zero", "flat"]
)
def test_kernel_pca_misses_no_repeated_eigenvalue(leading, tail):
    K = with_spectrum(np.r_[leading, tail])
    K = np.block([[K, -K], [-K, K]]) / 2  # centred, with the same eigenvalues
    assert_allclose(KernelPCA(5, kernel="precomputed").fit(K).eigenvalues_, leading, rtol=1e-8)


@pytest.mark.parametrize(("side", "count"), [(40, 3), (300, 5), (300, 200), (1100, 20)])
def test_householder_gives_the_pairs_asked_for_and_the_least_value(side, count):
    expected = np.linspace(2, -1, side)
    matrix = with_spectrum(expected)
    values, vectors = eigenpairs(matrix.copy(), Steps(2), count)
    assert_allclose(values[np.r_[:count, -1]], expected[np.r_[:count, -1]], atol=1e-12)
    assert_allclose(matrix @ vectors, vectors * expected[:count], atol=1e-12)
    assert_allclose(vectors.T @ vectors, np.eye(count), atol=1e-11)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_many_components_of_the_training_rows_are_their_eigenvectors(form):
    X, model = form(blobs(90, d=6)[0]), KernelPCA(50, kernel="rbf")
    assert_allclose(model.fit_transform(X), model.transform(X), atol=1e-10)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rows", [4, 90])
def test_linear_nystroem_keeps_dot_products(rows, form):
    X = blobs(90, d=6)[0]
    features = (
        Nystroem("linear", n_components=20, random_state=0).fit(form(X)).transform(form(X[:rows]))
    )
    assert_allclose(features @ features.T, X[:rows] @ X[:rows].T, atol=1e-9)


def test_nystroem_on_sparse_rows_draws_scikit_learns_landmarks_and_checks_every_row():
    X = sparse.csr_array(blobs(200, d=6)[0])[:, ::-1]
    params = {"n_components": 20, "random_state": 0}
    ours, theirs = Nystroem(**params).fit(X), kernel_approximation.Nystroem(**params).fit(X.copy())
    assert_array_equal(ours.component_indices_, theirs.component_indices_)
    assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-9)
    X.data[X.indptr[np.setdiff1d(np.arange(200), ours.component_indices_)[0]]] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        ours.fit(X)


@pytest.mark.parametrize("seed", range(4))
def test_nystroem_has_the_same_bits_from_sparse_and_dense_rows(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(900, 30)) * (random.random((900, 30)) < np.linspace(0.01, 0.5, 30))
    X[:, :3] += 20
    model = Nystroem(gamma=0.05, n_components=50, random_state=0)
    dense = model.fit(X).normalization_
    assert_array_equal(model.fit(sparse.csr_array(X)).normalization_, dense)


@pytest.mark.parametrize("kind", [KernelPCA, Nystroem])
def test_long_rows_give_the_same_features_in_either_order(kind):
    X, model = blobs(40, d=300)[0], kind(kernel="rbf", n_components=5, random_state=0)
    expected = model.fit(X).transform(X)
    assert_array_equal(model.fit(X := np.asfortranarray(X)).transform(X), expected)
