"""Exact SVC and SVR on blocks of rows."""

import gc
import os
import pickle
import signal
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import pylinclf as pl
from pylinclf import kernels
from pylinclf._runtime import memory

from ..common import blobs, each

pytestmark = pytest.mark.external
distributed = pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
dask, pd = pytest.importorskip("dask"), pytest.importorskip("pandas")
svm_rows = pytest.importorskip("pylinclf._dask.svm_rows")
svm_training = pytest.importorskip("pylinclf._dask.svm_training")

# Sorted by class, so that chunks lack classes. One chunk is empty.
X, y = blobs(1500, 3, d=4, sep=1.5)
X, y = X[np.argsort(y)], np.sort(y)
t = np.sin(X[:, 0]) + 0.3 * X[:, 1]
HEIGHTS = (300, 0, 1, 699, 500)
WEIGHTS = np.random.default_rng(0).integers(4, size=len(y)) / 2
TOL = 1e-6


@pytest.fixture(autouse=True)
def _small_intake(monkeypatch):
    """So that these few rows take several rounds."""
    monkeypatch.setattr(svm_training, "LEAST_INTAKE", 40)


def lazy(data):
    return da.from_array(data, (HEIGHTS, *data.shape[1:]), asarray=False)


def targets_for(model):
    return t if isinstance(model, pl.SVR) else y


def values(model, rows):
    if isinstance(model, (pl.SVR, svm.SVR)):
        return model.predict(rows)
    return model.set_params(decision_function_shape="ovo").decision_function(rows)


def assert_as_in_memory(model, rows, targets, weights=None, lazy_input=None):
    model = clone(model).set_params(tol=TOL)
    expected = clone(model).fit(rows, targets, weights)
    model.fit(*lazy_input or (lazy(rows), lazy(targets), weights))
    report = model.report_
    assert report.converged
    assert report.kkt_violation <= TOL
    assert report.route.startswith("chunking")
    assert report.objective == pytest.approx(expected.report_.objective, rel=1e-7)
    assert_allclose(values(model, rows), values(expected, rows), atol=1e-3)
    assert vars(model).keys() == vars(expected).keys()
    assert model.shape_fit_ == expected.shape_fit_
    assert np.shape(model.n_iter_) == np.shape(expected.n_iter_)
    return model, expected


@pytest.mark.parametrize(
    ("ours", "libsvm"),
    [(pl.SVC(C=3), svm.SVC(C=3, tol=TOL)), (pl.SVR(C=3), svm.SVR(C=3, tol=TOL))],
    ids=["SVC", "SVR"],
)
def test_a_cluster_finds_the_model_of_libsvm(client, ours, libsvm):
    targets = t if isinstance(ours, pl.SVR) else np.array(["ant", "bee", "cow"])[y]
    model, expected = assert_as_in_memory(ours, X, targets)
    libsvm.fit(X, targets)
    assert model.support_.dtype == expected.support_.dtype
    assert_array_equal(model.support_, libsvm.support_)
    assert_array_equal(model.support_vectors_, X[model.support_])
    assert_array_equal(model.n_support_, libsvm.n_support_)
    assert_allclose(model.dual_coef_, libsvm.dual_coef_, atol=0.02)
    assert_allclose(model.intercept_, libsvm.intercept_, atol=1e-4)
    assert_array_equal(model.predict(lazy(X)).compute() == model.predict(X), True)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


@each(
    [
        pl.SVC(class_weight="balanced"),
        pl.SVC(class_weight={0: 0, 1: 2, 2: 1}),
        pl.SVC(class_weight={0: 0, 1: 0, 2: 1}),
        pl.SVC(kernel="linear"),
        pl.SVC(kernel="poly", coef0=1),
        pl.SVC(kernel=kernels.RBF().on([0, 1]) + 0.5 * kernels.Laplacian().warped(np.tanh)),
        pl.SVC(kernel=rbf_kernel),
        pl.SVR(),
        pl.SVR(kernel="linear", epsilon=0.5),
        pl.SVR(epsilon=0, C=0.01),
    ]
)
def test_weights_and_kernels(estimator):
    assert_as_in_memory(estimator, X, targets_for(estimator), WEIGHTS)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize(
    "rows",
    [X.astype(np.float32), X + 1e5, X > 0, sparse.csr_array(np.maximum(X, 0))],
    ids=["float32", "offset", "bool", "sparse"],
)
def test_kinds_of_rows(rows, kernel):
    model, expected = assert_as_in_memory(pl.SVC(kernel=kernel), rows, y == 1)
    assert type(model.support_vectors_) is type(expected.support_vectors_)
    assert model.support_vectors_.dtype == expected.support_vectors_.dtype


def test_dense_and_sparse_blocks_may_mix():
    mixed = lazy(X).map_blocks(lambda b: sparse.coo_array(b) if len(b) > 400 else b, meta=X[:0])
    assert_as_in_memory(pl.SVC(), X, y, lazy_input=(mixed, y))


@pytest.mark.parametrize("rows", [X + 100 * y[:, None], np.full(X.shape, 3.0), 0 * X + 0.1])
def test_gamma_is_that_of_all_rows(rows):
    model = pl.SVC().fit(lazy(rows), y, WEIGHTS / 3)
    expected = pl.SVC().fit(rows, y, WEIGHTS / 3)
    assert model.kernel_.gamma == pytest.approx(expected.kernel_.gamma, rel=1e-12)


def test_a_filtered_frame_with_named_and_unused_columns():
    table = pd.DataFrame(X, columns=list("abcd")).assign(note="text", y=y.astype(str), w=WEIGHTS)
    frame, features = dd.from_pandas(table, npartitions=4), [*"abcd", "note"]
    frame, table = frame[frame.a > -1], table[table.a > -1]
    model, _ = assert_as_in_memory(
        pl.SVC(kernel=kernels.RBF().on(["a", "c"])),
        *(table[features], table.y, table.w),
        lazy_input=(frame[features], frame.y, frame.w),
    )
    assert model.feature_names_in_.tolist() == features
    assert_array_equal(model.support_vectors_, table[features].to_numpy()[model.support_])


def test_many_classes_of_which_some_have_one_row():
    rows, labels = blobs(1500, 12, d=4, sep=4)
    labels[[7, 1234]] = 20, 21
    assert_as_in_memory(pl.SVC(), rows, labels)


def test_with_no_free_vector_the_intercept_is_that_of_all_rows():
    rows = np.random.default_rng(0).normal(size=(1500, 1))
    labels = np.arange(1500) % 2
    rows += np.where(labels, 1, -1)[:, None]
    assert_as_in_memory(pl.SVC(kernel="linear", C=1e-4), rows, labels)


def test_a_hard_margin_is_found_or_refused():
    model, _ = assert_as_in_memory(pl.SVC(C=np.inf), X, X[:, 0] > X[:, 1])
    assert 0 <= model.report_.duality_gap < 1e-4 * model.report_.objective
    with pytest.raises(ValueError, match="hard margin"):
        pl.SVC(kernel="linear", C=np.inf).fit(lazy(X), np.arange(len(y)) % 700 == 699)


def test_tol_is_a_share_of_small_targets():
    model = pl.SVR(C=1e-6, epsilon=1e-7).fit(lazy(X), t / 1e6)
    assert_allclose(model.predict(X) * 1e6, svm.SVR().fit(X, t).predict(X), atol=5e-3)


def test_the_tube_is_compared_with_all_targets():
    with pytest.warns(UserWarning, match="epsilon"):
        model = pl.SVR(epsilon=10).fit(lazy(X), t)
    assert model.intercept_ == pytest.approx((t.min() + t.max()) / 2)


@pytest.mark.parametrize("max_iter", [5, 100, None])
def test_the_report_is_about_all_rows(max_iter, recwarn):
    signs = np.where(y == 1, 1, -1)
    model = pl.SVC(max_iter=max_iter, gamma=0.3).fit(lazy(X), signs)
    beta, K = np.zeros(len(y)), rbf_kernel(X, gamma=0.3)
    beta[model.support_] = model.dual_coef_[0]
    gradient, half_norm = signs - K @ beta, beta @ K @ beta / 2
    primal = half_norm + np.maximum(signs * (gradient - model.intercept_), 0).sum()
    rises, falls = beta < np.maximum(signs, 0), beta > np.minimum(signs, 0)
    report = model.report_
    assert report.stop_reason == ("max_iter" if max_iter else "converged")
    assert len(recwarn) == bool(max_iter)
    assert model.n_iter_ <= (max_iter or np.inf)
    assert report.objective == pytest.approx(signs @ beta - half_norm, rel=1e-5)
    assert primal - 1e-9 <= report.objective + report.duality_gap <= primal + 0.01
    violation = gradient[rises].max() - gradient[falls].min()
    assert violation - 1e-12 <= report.kkt_violation <= violation + 1e-3


def test_a_tol_that_float64_cannot_meet_ends_as_stalled():
    with pytest.warns(ConvergenceWarning, match="stalled"):
        model = pl.SVC(tol=1e-18).fit(lazy(X), y)
    assert model.report_.objective == pytest.approx(pl.SVC(tol=TOL).fit(X, y).report_.objective)


def test_a_warm_start_goes_on_from_max_time_or_from_the_optimum():
    model = pl.SVC(warm_start=True, max_time=0, tol=TOL)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(lazy(X), y)
    assert model.report_.duality_gap == np.inf
    assert model.predict(X).shape == y.shape
    cold = model.set_params(max_time=None).fit(lazy(X), y).n_iter_.sum()
    assert model.fit(lazy(X), y).n_iter_.sum() < cold / 4
    assert np.count_nonzero(model.report_.history["subproblem"] == 0) <= 2


def test_the_client_holds_about_the_support_vectors(monkeypatch):
    rows = np.random.default_rng(0).normal(size=(50_000, 2))
    held, fit_many = [], svm_training.fit_many

    def counting(problems, run):
        held.append(len(problems[0].gram.points))
        return fit_many(problems, run)

    monkeypatch.setattr(svm_training, "fit_many", counting)
    model = pl.SVC(C=1000).fit(da.from_array(rows, (10_000, 2)), np.hypot(*rows.T) > 1)
    assert max(held) < 5 * len(model.support_) < len(rows) / 20
    assert len(held) < 15


def test_support_vectors_that_would_not_fit_are_refused_early(monkeypatch):
    random = np.random.default_rng(0)
    rows, noise = random.normal(size=(200_000, 5)), random.integers(2, size=200_000)
    monkeypatch.setattr(memory, "available_bytes", lambda: 50 * memory.MEGABYTE)
    rounds, scan = [], svm_rows.SvmRows.scan
    monkeypatch.setattr(svm_rows.SvmRows, "scan", lambda *a: rounds.append(1) or scan(*a))
    with pytest.raises(MemoryError, match=r"support vectors, about \d{3},\d{3} of 200,000 rows"):
        pl.SVC().fit(da.from_array(rows, (50_000, 5)), noise)
    assert len(rounds) <= 4


def test_with_no_cluster_few_partitions_are_in_memory_at_once(monkeypatch):
    monkeypatch.setattr("pylinclf._dask.blocks._MOST_TO_PERSIST_LOCALLY", 0)
    loaded, counts = weakref.WeakValueDictionary(), []

    def load(block):
        loaded[len(counts)] = block = block.copy()
        counts.append(len(loaded))
        return block

    rows = da.from_array(X, (50, 4)).map_blocks(load, meta=X[:0])
    with dask.config.set(num_workers=2):
        assert pl.SVC().fit(rows, y).report_.converged
    assert max(counts) <= 6


def test_rows_that_change_places_are_refused(monkeypatch):
    monkeypatch.setattr("pylinclf._dask.blocks._MOST_TO_PERSIST_LOCALLY", 0)
    shuffled = lazy(X).map_blocks(np.random.default_rng(0).permutation, meta=X[:0])
    with pytest.raises(ValueError, match="other rows each time"):
        pl.SVC().fit(shuffled, y)


@each(
    [
        pl.NuSVC(),
        pl.NuSVR(),
        pl.OneClassSVM(),
        pl.SVC(probability=True),
        pl.SVR(kernel="precomputed"),
    ]
)
def test_what_would_gather_the_rows_is_refused(estimator):
    untouchable = lazy(X).map_blocks(lambda _: 1 / 0, meta=X[:0])
    with pytest.raises(ValueError, match="is not distributed"):
        clone(estimator).fit(untouchable, y)


def test_bad_input_gets_the_usual_errors():
    spoilt = np.where(np.arange(len(X))[:, None] == 1400, np.nan, X)
    for rows, labels, weights, message in [
        (spoilt, y, None, "contains NaN"),
        (X, 0 * y, None, "only one class"),
        (X, t, None, "continuous"),
        (X, y, 0 * WEIGHTS, "Every weight is zero"),
    ]:
        with pytest.raises(ValueError, match=message):
            pl.SVC().fit(lazy(rows), labels, weights)


def test_verbose_shows_the_rounds(monkeypatch):
    shown = []
    monkeypatch.setattr(svm_training.Run, "show", lambda _, share: shown.append(share))
    pl.SVC(verbose=True).fit(lazy(X), y)
    assert len({share for share in shown if 0 < share < 1}) > 2


def test_a_killed_worker_changes_nothing(client, tmp_path):
    calls, killed = tmp_path / "calls", tmp_path / "killed"
    ours = os.getpid()

    def deadly(A, B):
        """It kills the worker that it is in, once, when the fit is some passes in."""
        if os.getpid() != ours:
            with calls.open("a") as file:
                file.write(".")
            if len(B) > 40 and calls.stat().st_size > 5 and not killed.exists():
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return rbf_kernel(A, B)

    actual = pl.SVC(kernel=deadly).fit(lazy(X), y)
    assert killed.exists()
    assert actual.report_.converged
    with dask.config.set(scheduler="sync"):
        assert_array_equal(actual.dual_coef_, pl.SVC(kernel=deadly).fit(lazy(X), y).dual_coef_)


def wait_until(condition):
    for _ in range(3000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("It never happened.")


@pytest.mark.parametrize("stop", ["Ctrl-C", "max_time"])
def test_stopping_ends_the_running_tasks_and_leaves_nothing(client, tmp_path, monkeypatch, stop):
    batches, ours = tmp_path / "batches", os.getpid()

    def held_up(rows):
        """On a worker, each batch of rows waits until the task is cancelled."""
        if os.getpid() != ours and len(rows) > 1000:
            with batches.open("a") as file:
                file.write(".")
            worker = distributed.get_worker()
            task, deadline = worker.state.tasks[worker.get_current_task()], time.time() + 30
            while task.state != "cancelled" and time.time() < deadline:
                time.sleep(0.01)
        return rows

    def seconds_left(_):
        if batches.exists() and stop == "Ctrl-C":
            raise KeyboardInterrupt
        return 0 if batches.exists() else 100

    monkeypatch.setattr(svm_training.Run, "seconds_left", property(seconds_left))
    rows = np.random.default_rng(0).normal(size=(20_000, 2))
    model = pl.SVC(kernel=kernels.RBF(1).warped(held_up), max_time=100)
    arguments = da.from_array(rows, -1), rows[:, 0] > 0
    monkeypatch.setattr(svm_rows, "_LEAST_QUOTA", len(rows))  # so the task would go on
    gc.disable()  # what is left must not depend on a collection
    try:
        expected = pytest.raises(KeyboardInterrupt) if stop == "Ctrl-C" else pytest.warns()
        with expected as outcome:
            model.fit(*arguments)
        wait_until(
            lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())
        )
    finally:
        gc.enable()
    assert outcome  # whose traceback has lived until now
    assert batches.read_text() == "."
    assert hasattr(model, "report_") == (stop == "max_time")


def test_a_block_is_read_and_scored_in_one_task_unless_it_is_on_the_cluster(client, monkeypatch):
    monkeypatch.setattr("pylinclf._dask.blocks._SHARE_TO_PERSIST", 0)
    parts = np.split(X[:900], 3)

    def fit(sources):
        rows = da.concatenate([da.from_delayed(each, (300, 4), float) for each in sources])
        with distributed.get_task_stream(client) as stream:
            model = pl.SVC(tol=0.1).fit(rows, y[:900])
        return model.dual_coef_, {dask.utils.key_split(task["key"]) for task in stream.data}

    expected, names = fit(map(dask.delayed(np.copy), parts))
    assert all(name.startswith("pylinclf") for name in names)
    assert_array_equal(fit(client.scatter(parts))[0], expected)


def test_max_time_cuts_a_pass_short_with_no_cluster(monkeypatch):
    rows, batches = np.random.default_rng(0).normal(size=(20_000, 2)), []

    def counted(part):
        batches.extend([1] * (len(part) > 1000))
        return part

    clock = SimpleNamespace(time=lambda: 1000.0 * len(batches))
    monkeypatch.setattr("pylinclf._dask.running.time", clock)
    model = pl.SVC(kernel=kernels.RBF(1).warped(counted), max_time=500)
    with dask.config.set(scheduler="sync"), pytest.warns(ConvergenceWarning, match="max_time"):
        model.fit(da.from_array(rows, (5000, 2)), rows[:, 0] > 0)
    assert len(batches) == 1
    assert model.score(rows, rows[:, 0] > 0) > 0.8
