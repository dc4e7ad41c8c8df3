"""Every convex linear model on blocks of rows, against the fit in memory."""

import gc
import os
import signal
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone
from sklearn.base import is_regressor
from sklearn.exceptions import ConvergenceWarning

import pylinclf as pl
from pylinclf import _core
from pylinclf._runtime.run import Run

from ..common import blobs, each

pytestmark = pytest.mark.external
distributed = pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
dask, pd = pytest.importorskip("dask"), pytest.importorskip("pandas")
blocks = pytest.importorskip("pylinclf._dask.blocks")
in_lockstep = pytest.importorskip("pylinclf._dask.lockstep").in_lockstep
Leash = pytest.importorskip("pylinclf._dask.running").Leash

# Sorted by class, so that chunks lack classes. One chunk is empty.
X, y = blobs(400, 3, d=6, sep=1)
X, y = X[np.argsort(y)] + 5, np.sort(y)
HEIGHTS = (90, 0, 1, 309)
RANDOM = np.random.default_rng(0)
WEIGHTS = RANDOM.integers(4, size=len(y)) / 2
TARGETS = (X[:, :2] - X[:, 2:4] + RANDOM.normal(size=(len(y), 2))) * [30, 0.01] + [1000, 0]
LABELS = np.column_stack([X[:, :2] + RANDOM.normal(size=(len(y), 2)) > 5, y == 2, y < 0, y >= 0])
FACTORS, BOUNDS = [0, 1, 2, 1, 0.5, 1], (-0.1, [0.2, 1, 1, 1, 1, np.inf])

# One for each solver, and each kind of y.
FAMILIES = {
    "softmax-l1": (pl.LogisticRegression(l1_ratio=1, C=0.1), y),
    "labels": (pl.LogisticRegression(), LABELS),
    "hinge": (pl.LinearSVC(loss="hinge", C=0.1), y == 1),
    "tube": (pl.LinearSVR(epsilon=3), TARGETS[:, 0]),
    "lasso": (pl.Lasso(0.002), TARGETS),
    "ridge-bounds": (pl.Ridge(bounds=BOUNDS), TARGETS[:, 0]),
}
OTHERS = {
    "logistic-net": (pl.LogisticRegression(l1_ratio=0.5, class_weight="balanced"), y == 1),
    "logistic-free": (pl.LogisticRegression(l1_ratio=1, penalty_factor=FACTORS), y),
    "logistic-bounds": (pl.LogisticRegression(C=np.inf, bounds=BOUNDS), y == 0),
    "svc-l1": (pl.LinearSVC("l1", C=0.05), y),
    "svc-labels": (pl.LinearSVC(class_weight="balanced"), sparse.csr_array(LABELS)),
    "one-hot": (pl.RidgeClassifier([1, 2, 3, 4]), np.eye(4)[y]),
    "hinge-classes": (pl.LinearSVC(loss="hinge", fit_intercept=False), y),
    "hinge-bounds": (pl.LinearSVC(loss="hinge", penalty_factor=FACTORS, bounds=BOUNDS), y == 1),
    "tube-bounds": (pl.LinearSVR(bounds=(-20, 20), C=10), TARGETS[:, 0]),
    "squared-tube": (pl.LinearSVR(epsilon=3, loss="squared_epsilon_insensitive"), TARGETS[:, 0]),
    "least-squares": (pl.LinearRegression(), TARGETS),
    "positive": (pl.LinearRegression(positive=True), TARGETS[:, 0]),
    "ridge-alphas": (pl.Ridge([0.1, 100]), TARGETS),
    "ridge-classes": (pl.RidgeClassifier([0.1, 10, 1000], positive=True), y),
    "elastic-net": (pl.ElasticNet(0.5, penalty_factor=FACTORS), TARGETS[:, :1]),
}


def families(table):
    return pytest.mark.parametrize(("estimator", "targets"), table.values(), ids=table)


@pytest.fixture(autouse=True)
def _one_thread():
    """Unless a test starts a client."""
    with dask.config.set(scheduler="sync"):
        yield


@pytest.fixture
def passes(monkeypatch):
    """The size of each pass's answer."""
    sizes, total = [], blocks.Blocks.total_in_time
    monkeypatch.setattr(
        blocks.Blocks, "total_in_time", lambda *given: sizes.append(given[-1]) or total(*given)
    )
    return sizes


def lazy(data):
    return da.from_array(data, (HEIGHTS, *data.shape[1:]), asarray=False)


def scores(model, rows):
    return model.predict(rows) if is_regressor(model) else model.decision_function(rows)


def assert_as_in_memory(model, rows, targets, weights=None):
    expected = clone(model).fit(rows, targets, weights)
    report = model.report_
    assert report.converged
    assert report.objective == pytest.approx(expected.report_.objective, rel=2 * model.tol)
    actual, wanted = scores(model, rows), scores(expected, rows)
    assert_allclose(actual, wanted, atol=3e-3 * wanted.std() + 1e-9)
    assert np.shape(model.intercept_) == np.shape(expected.intercept_)
    assert vars(model).keys() == vars(expected).keys() - {"rank_", "singular_"}
    return expected


@families(FAMILIES | OTHERS)
@pytest.mark.filterwarnings("ignore:The coefficients of LinearRegression are not unique")
@pytest.mark.parametrize("form", ["dense", "sparse, and read in each pass"])
def test_each_family_with_weights(estimator, targets, form, monkeypatch):
    rows = X
    if form != "dense":
        monkeypatch.setattr(blocks, "_SHARE_TO_PERSIST", 0)
        rows = sparse.csr_array(np.where(abs(X - 5) > 0.5, X - 5, 0) * [1, 1, 1, 1, 0, 1])
    model = clone(estimator).fit(lazy(rows), lazy(targets), lazy(WEIGHTS))
    expected = assert_as_in_memory(model, rows, targets, WEIGHTS)
    assert_array_equal(model.coef_ == 0, expected.coef_ == 0)
    predicted = sparse.csr_array(model.predict(rows)).toarray()
    assert_allclose(model.predict(lazy(rows)).compute().ravel(), predicted.ravel())
    assert model.score(lazy(rows), targets) == pytest.approx(model.score(rows, targets))


@families(FAMILIES)
def test_by_products_alone(estimator, targets):
    _core.override_route("remote_hessian", False)
    _core.override_route("margin_rows", False)
    assert_as_in_memory(clone(estimator).fit(lazy(X), targets), X, targets)


@each(
    [
        pl.LogisticRegression(l1_ratio=1, C=10),
        pl.LogisticRegression(bounds=(-0.1, 0.3)),
        pl.LinearSVC(loss="hinge"),
        pl.ElasticNet(1e-3, l1_ratio=0.01),
    ]
)
def test_wide_rows_send_only_the_columns_in_use(estimator, passes):
    wide = sparse.random(len(y), 4000, 0.01, format="csr", random_state=0)
    wide = sparse.csr_array((wide.data, 25 * wide.indices, wide.indptr), shape=(len(y), 100_000))
    assert_as_in_memory(clone(estimator).fit(lazy(wide), y == 1), wide, y == 1)
    assert min(size for size in passes if size > 1000) < 4100


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@each([pl.LinearSVC(loss="hinge"), pl.LinearSVR(epsilon=0.3), pl.LinearSVR(bounds=(0, 0.1))])
def test_the_rows_near_the_margin_save_passes(estimator, form, passes):
    rows, labels = blobs(6000, d=6, sep=1)
    rows, targets = form(rows + 5), labels + is_regressor(estimator) * np.sin(np.arange(6000))
    counts = []
    for takes_shortcut in True, False:
        _core.override_route("margin_rows", takes_shortcut)
        model = clone(estimator).fit(da.from_array(rows, (2500, -1), asarray=False), targets)
        assert model.report_.route.endswith("margin_rows") == takes_shortcut
        assert_as_in_memory(model, rows, targets)
        counts.append(len(passes) - sum(counts))
    assert counts[0] < counts[1] / 2


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_an_interval_of_optimal_intercepts_gives_its_middle(form):
    rows = form([[0.0], [1], [2], [3], [4], [50]])
    lazy_rows = da.from_array(rows, (2, 1), asarray=False)
    model = pl.LinearSVC(loss="hinge", C=1e-4).fit(lazy_rows, [0, 0, 0, 1, 1, 1])
    # Every row is inside the margin, so the outermost two bound the intercept.
    assert model.decision_function([[25]]) == pytest.approx(0, abs=1e-9)
    model = pl.LinearSVR(bounds=(0, 0)).fit(lazy_rows, [0, 1, 2, 4, 50, 90])
    assert model.intercept_ == pytest.approx(3)


def test_labels_share_their_passes(passes):
    alone = []
    for labels in LABELS.T[:3]:
        pl.LogisticRegression().fit(lazy(X), labels)
        alone.append(len(passes) - sum(alone))
    pl.LogisticRegression().fit(lazy(X), LABELS)
    assert len(passes) - sum(alone) == max(alone) <= 10


def test_ridge_takes_three_passes(passes):
    pl.Ridge().fit(lazy(X), TARGETS)
    assert len(passes) == 3


def test_bounds_and_factors_by_name():
    table = pd.DataFrame(X, columns=list("abcdef"))
    frame = dd.from_pandas(table.assign(t=TARGETS[:, 0], u=TARGETS[:, 1]), npartitions=3)
    model = pl.Lasso(bounds={"a": (0, 10)}, penalty_factor={"f": 0})
    for is_gathered in False, True:
        _core.override_route("gather", is_gathered)
        model.fit(frame[list("abcdef")], frame[["t", "u"]])
        assert model.coef_[0, 0] == 10
        assert_as_in_memory(model, table, TARGETS)


@families(FAMILIES)
def test_filtered_parquet_files_with_no_cluster(estimator, targets, tmp_path, monkeypatch):
    """The heights are unknown, one partition comes out empty, and each pass reads the files."""
    monkeypatch.setattr(blocks, "_MOST_TO_PERSIST_LOCALLY", 0)
    table, outputs = pd.DataFrame(X).add_prefix("x"), pd.DataFrame(targets).add_prefix("y")
    is_kept = (WEIGHTS > 0) & (np.arange(len(y)) // 100 != 1)
    dd.from_pandas(table.join(outputs).assign(kept=is_kept), chunksize=100).to_parquet(tmp_path)
    frame = (frame := dd.read_parquet(tmp_path))[frame.kept]
    model = clone(estimator).fit(
        frame[list(table)], frame[list(outputs) if targets.ndim > 1 else "y0"]
    )
    assert_as_in_memory(model, table[is_kept], targets[is_kept])


def test_with_no_cluster_few_partitions_are_in_memory_at_once(monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_TO_PERSIST_LOCALLY", 0)
    loaded, counts = weakref.WeakValueDictionary(), []

    def load(block):
        loaded[len(counts)] = block = block.copy()
        counts.append(len(loaded))
        return block

    rows = da.from_array(X, (40, -1)).map_blocks(load, meta=X[:0])
    with dask.config.set(scheduler="threads", num_workers=2):
        assert pl.LinearSVC("l1").fit(rows, y == 1).report_.converged
    assert len(counts) > 30
    assert max(counts) <= 4


def test_sparse_rows_that_gain_a_column_between_passes_are_refused(monkeypatch):
    monkeypatch.setattr(blocks, "_MOST_TO_PERSIST_LOCALLY", 0)
    factors = iter([[0, 1, 1, 0, 1, 1]])
    rows = da.from_array(X, -1).map_blocks(
        lambda block: sparse.csr_array(block * next(factors, 1)), meta=X[:0]
    )
    with pytest.raises(ValueError, match="persist"):
        pl.LinearSVC().fit(rows, y)


def test_free_columns_that_are_aliased_are_named():
    with pytest.warns(UserWarning, match=r"columns \[0, 6\]"):
        pl.Ridge(penalty_factor=[0, 0, 1, 1, 1, 1, 0]).fit(lazy(X[:, [*range(6), 0]]), TARGETS)


@families(FAMILIES)
def test_a_path_and_a_warm_start(estimator, targets):
    for model in pl.regularization_path(estimator, lazy(X), targets, Cs=[0.01, 0.1]):
        assert_as_in_memory(model, X, targets)
    model.coef_ = model.coef_ * 1e6  # far worse than no start
    assert_as_in_memory(model.set_params(warm_start=True).fit(lazy(X), targets), X, targets)


@families(FAMILIES)
def test_few_rows_are_gathered(estimator, targets, passes):
    _core.lift_overrides()
    model = clone(estimator).fit(lazy(X), lazy(targets), WEIGHTS)
    expected = clone(estimator).fit(X, targets, WEIGHTS)
    assert_array_equal(model.coef_, expected.coef_)
    assert model.report_.route == "gather+" + expected.report_.route
    assert not passes


def test_rows_over_the_budget_are_never_gathered(monkeypatch):
    _core.lift_overrides()
    monkeypatch.setattr("pylinclf._dask.linear_rows._MOST_TO_GATHER", X.nbytes)
    assert pl.LinearSVC().fit(lazy(X), y).report_.route == "dask+newton"


def test_max_time_in_any_pass_leaves_the_best_model_that_was_measured(passes, monkeypatch):
    rows, labels = blobs(3000, d=3, sep=1)
    model, lazy_rows = pl.LinearSVC(loss="hinge", max_time=100), da.from_array(rows, -1)
    assert model.fit(lazy_rows, labels).report_.route.endswith("margin_rows")
    monkeypatch.setattr(Run, "seconds_left", property(lambda _: 100 * (len(passes) < limit)))
    for limit in range(2, len(passes)):  # noqa: B007
        passes.clear()
        with pytest.warns(ConvergenceWarning, match="max_time"):
            model.fit(lazy_rows, labels)
        losses = np.maximum(1 - (2 * labels - 1) * model.decision_function(rows), 0)
        assert model.report_.objective == pytest.approx(losses.sum() + np.sum(model.coef_**2) / 2)
        assert model.report_.objective <= len(labels)


def test_progress_rises_during_the_fit(monkeypatch):
    shown = []
    monkeypatch.setattr(Run, "show", lambda _, progress: shown.append(progress))
    monkeypatch.setattr(blocks.Blocks, "total_in_time", slowed(blocks.Blocks.total_in_time))
    pl.LinearSVC().fit(lazy(X), y)
    assert shown == sorted(shown)
    assert any(0 < progress < 1 for progress in shown)


def slowed(function):
    """The core reports its progress only now and then."""
    return lambda *arguments: time.sleep(0.06) or function(*arguments)


@pytest.mark.parametrize("stop", ["Ctrl-C", "max_time"])
def test_stopping_ends_the_running_tasks_and_leaves_nothing(client, tmp_path, monkeypatch, stop):
    total, started, finished = blocks.Blocks.total_in_time, tmp_path / "started", tmp_path / "ended"

    def endless_total(self, run, function, *arguments):
        def endless(*block, **named):
            started.touch()
            for _ in range(3000):
                function(*block, **named)
                time.sleep(0.01)
            finished.touch()

        return total(self, run, endless, *arguments)

    def seconds_left(_):
        if started.exists() and stop == "Ctrl-C":
            raise KeyboardInterrupt
        return 0 if started.exists() else 100

    def tasks_left():
        return sum(client.run(lambda dask_worker: len(dask_worker.state.tasks)).values())

    monkeypatch.setattr(blocks.Blocks, "total_in_time", endless_total)
    monkeypatch.setattr(Run, "seconds_left", property(seconds_left))
    model, before = pl.LinearSVC(max_time=100), set(threading.enumerate())
    expected = pytest.raises(KeyboardInterrupt) if stop == "Ctrl-C" else pytest.warns()
    gc.disable()  # what is left must not depend on a collection
    try:
        with dask.config.set(scheduler="distributed"), expected as outcome:
            model.fit(lazy(X), y)
        assert any(not tasks_left() or time.sleep(0.01) for _ in range(2000))
    finally:
        gc.enable()
    assert outcome  # whose traceback has lived until now
    assert not finished.exists()
    assert not [each for each in set(threading.enumerate()) - before if "ThreadPool" in each.name]
    assert hasattr(model, "report_") == (stop == "max_time")


def test_after_ctrl_c_no_solver_waits_or_works_on():
    leash, heard = Leash(), []

    def solver(ask):
        heard.extend([ask("first"), ask("second")])
        while True:
            leash.check()

    def interrupted(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        in_lockstep([solver, solver], interrupted, leash)
    assert heard == [None] * 4


def test_many_blocks_are_added_as_a_tree():
    model = pl.Lasso(0.1).fit(da.from_array(X, (10, -1)), TARGETS)
    assert_as_in_memory(model, X, TARGETS)


def test_a_cluster_finds_each_optimum_though_a_worker_is_killed(client, monkeypatch, tmp_path):
    """A worker is slow to restart, so all the families are in their second pass at one death."""
    total, killed = blocks.Blocks.total_in_time, tmp_path / "killed"
    barrier, own = threading.Barrier(len(FAMILIES), timeout=60), threading.local()

    def deadly_total(self, run, function, *arguments):
        def deadly(*block, **named):
            if not killed.exists() and len(block[0]) == 309:
                killed.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*block, **named)

        own.passes += 1
        if own.passes == 2:
            if barrier.wait() == 0:
                sums = total(self, run, deadly, *arguments)
                barrier.wait()
                return sums
            barrier.wait()
        return total(self, run, function, *arguments)

    def fit(estimator, targets):
        own.passes = 0
        return clone(estimator).fit(lazy(X), lazy(targets))

    monkeypatch.setattr(blocks.Blocks, "total_in_time", deadly_total)
    with dask.config.set(scheduler="distributed"), ThreadPoolExecutor(len(FAMILIES)) as pool:
        models = list(pool.map(fit, *zip(*FAMILIES.values(), strict=True)))
    monkeypatch.undo()
    assert killed.exists()
    for model, (_, targets) in zip(models, FAMILIES.values(), strict=True):
        assert model.report_.route.startswith("dask+")
        assert_as_in_memory(model, X, targets)
        assert_array_equal(model.coef_, clone(model).fit(lazy(X), targets).coef_)
