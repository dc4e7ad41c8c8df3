import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import pylinclf as pl

from ..common import ESTIMATORS, blobs, each

pytestmark = pytest.mark.external
distributed = pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
joblib, pd = pytest.importorskip("joblib"), pytest.importorskip("pandas")

SMOOTH = [
    pl.LogisticRegression(),
    pl.LogisticRegression(C=np.inf),
    pl.LinearSVC(),
    pl.RidgeClassifier(),
]
X, y = blobs(400, 3, d=5, sep=1)
# Sorted by class, so that chunks lack classes. One chunk is empty.
X, y = X[np.argsort(y)] + 50, np.sort(y)
CHUNKS = ((90, 0, 1, 309), (2, 3))


def assert_same_optimum(actual, expected):
    assert actual.report_.objective == pytest.approx(expected.report_.objective, rel=1e-7)
    assert_allclose(actual.coef_, expected.coef_, atol=1e-3)
    assert_allclose(actual.intercept_, expected.intercept_, rtol=1e-3, atol=1e-3)


@each(SMOOTH)
@pytest.mark.parametrize("labels", [y, np.where(y == 1, "yes", "no")], ids=["three", "two"])
def test_unlike_chunks_reach_the_in_memory_optimum(estimator, labels):
    actual = clone(estimator).fit(da.from_array(X, CHUNKS), da.from_array(labels, 150))
    assert_same_optimum(actual, clone(estimator).fit(X, labels))


@each(SMOOTH)
def test_other_collections_on_the_local_scheduler(estimator):
    estimator = clone(estimator).set_params(class_weight="balanced")
    weights = np.arange(400) % 3
    expected = clone(estimator).fit(X, y, weights)
    chunks = da.from_array(X, (150, 5))
    assert_same_optimum(estimator.fit(chunks.map_blocks(sparse.csr_matrix), y, weights), expected)

    kept = da.from_array(weights, 150) > 0
    labels, weights = da.from_array(y, 150)[kept], da.from_array(weights, 150)[kept]
    assert_same_optimum(estimator.fit(chunks[kept], labels, weights), expected)

    frame = dd.from_pandas(pd.DataFrame(X, columns=list("abcde")).assign(y=y), npartitions=3)
    estimator.fit(frame[list("abcde")], frame["y"], np.arange(400) % 3)
    assert_same_optimum(estimator, expected)
    assert estimator.score(frame[list("abcde")], frame["y"]) == expected.score(X, y)
    assert estimator.feature_names_in_.tolist() == list("abcde")
    assert_array_equal(estimator.predict(frame[list("abcde")]).compute(), expected.predict(X))


@each([*ESTIMATORS, pl.SVC(probability=True)])
def test_predictions_are_lazy_and_blockwise(estimator):
    model = clone(estimator).fit(X, y)
    for method in "predict", "decision_function", "predict_proba", "transform":
        if hasattr(model, method):
            lazy, expected = (
                getattr(model, method)(da.from_array(X, CHUNKS)),
                getattr(model, method)(X),
            )
            assert (type(lazy), lazy.shape, lazy.dtype) == (
                da.Array,
                expected.shape,
                expected.dtype,
            )
            assert_allclose(lazy.compute(), expected, atol=1e-10)


def test_nystroem_and_a_linear_model_make_a_kernel_method(client):
    points = np.random.default_rng(0).normal(size=(600, 2))
    inside = np.hypot(*points.T) < 1.2
    model = make_pipeline(pl.Nystroem(n_components=30, random_state=0), pl.LinearSVC())
    model.fit(da.from_array(points, (200, 2)), da.from_array(inside, 200))
    assert_array_equal(model[0].components_, points[model[0].component_indices_])
    assert model.score(points, inside) > 0.97


@each(
    [
        pl.NuSVC(),
        pl.SVCCV(),
        pl.LassoCV(),
        pl.Perceptron(),
        pl.KernelRidge(),
        pl.KernelPCA(),
    ]
)
def test_what_is_not_distributed_gathers_nothing(estimator):
    untouchable = da.from_array(X, CHUNKS).map_blocks(lambda _: 1 / 0, meta=X[:0])
    with pytest.raises(ValueError, match="Nystroem"):
        clone(estimator).fit(untouchable, y)


def test_nan_in_one_chunk_gets_the_usual_error(client):
    spoilt = X.copy()
    spoilt[200, 1] = np.nan
    with pytest.raises(ValueError, match="contains NaN"):
        pl.LogisticRegression().fit(da.from_array(spoilt, CHUNKS), y)


def test_searches_spread_over_the_cluster(client):
    for search in pl.SVCCV(Cs=2, gammas=2, cv=3), GridSearchCV(pl.SVC(), {"C": [1, 10]}):
        expected = clone(search).fit(X, y).cv_results_["mean_test_score"]
        with joblib.parallel_config("dask"), distributed.get_task_stream(client) as stream:
            search.fit(X, y)
        assert_array_equal(search.cv_results_["mean_test_score"], expected)
        assert stream.data
    assert set(client.run(lambda: pl.build_info()["threads"]).values()) == {1}


class PydataLike:
    """As much of ``sparse.COO`` as matters: it is not SciPy's, and refuses to become dense."""

    def __init__(self, block):
        self._block, self.shape, self.dtype, self.ndim = block, block.shape, block.dtype, 2

    def __array__(self, *_, **__):
        raise RuntimeError("Cannot convert a sparse array to dense automatically.")

    def asformat(self, name):
        return sparse.csr_array(self._block).asformat(name)


@pytest.mark.parametrize("kind", ["stand-in", "COO", "GCXS"])
def test_chunks_of_the_pydata_sparse_package(kind):
    convert = PydataLike
    if kind != "stand-in":
        convert = getattr(pytest.importorskip("sparse"), kind).from_numpy
    rows = np.where(X > 50.5, X - 50, 0)
    chunks = da.from_array(rows, (150, 5)).map_blocks(convert, meta=rows[:0])
    expected = pl.LogisticRegression().fit(rows, y)
    assert_same_optimum(pl.LogisticRegression().fit(chunks, y), expected)
    assert_array_equal(expected.predict(chunks).compute(), expected.predict(rows))
    features = pl.Nystroem(n_components=5, random_state=0).fit(chunks)
    assert_array_equal(features.components_.toarray(), rows[features.component_indices_])


def test_a_search_sends_its_rows_to_the_cluster_once(client, monkeypatch):
    rows, labels = blobs(400, d=20)
    scatter, sent = client.scatter, []
    monkeypatch.setattr(
        client, "scatter", lambda data, **options: sent.append(data) or scatter(data, **options)
    )
    with joblib.parallel_config("dask"):
        pl.SVCCV(Cs=2, gammas=2, cv=3).fit(rows, labels)
    assert sum(data is rows for data in sent) == 1
