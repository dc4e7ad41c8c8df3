"""On Dask, each row meets its own label and weight, or the call is refused."""

import importlib
import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pylinclf as pl

pytestmark = pytest.mark.external
dask, distributed = pytest.importorskip("dask"), pytest.importorskip("distributed")
dd, pd = pytest.importorskip("dask.dataframe"), pytest.importorskip("pandas")
da = pytest.importorskip("dask.array")

blocks = importlib.import_module("pylinclf._dask.blocks")  # it imports Dask

FEATURES = list("abcdef")
RANDOM = np.random.default_rng(0)
LEFT = pd.DataFrame(RANDOM.normal(size=(400, 6)), columns=FEATURES).assign(id=np.arange(400))
RIGHT = pd.DataFrame(
    {
        "id": LEFT.id,
        "t": (LEFT.a - LEFT.b + RANDOM.normal(size=400) > 0).astype(int),
        "w": RANDOM.uniform(0.1, 3, 400),
    }
).sample(frac=1, random_state=0, ignore_index=True)
TABLE = LEFT.merge(RIGHT, on="id")
UNALIGNED = "may not correspond.*persist"


def joined():
    return dd.from_pandas(LEFT, 4).merge(dd.from_pandas(RIGHT, 4), on="id")


def whole():
    return dd.from_pandas(TABLE, 4)


@pytest.fixture(autouse=True)
def disorderly_disk(monkeypatch):
    """Each read of a shuffle's files has a new order, which real timing gives only sometimes."""
    from dask.dataframe.dask_expr import _shuffle

    collect, seeds = _shuffle.collect, itertools.count()
    monkeypatch.setattr(
        _shuffle, "collect", lambda *args: collect(*args).sample(frac=1, random_state=next(seeds))
    )


@pytest.fixture
def too_large(monkeypatch):
    monkeypatch.setattr(blocks, "_SHARE_TO_PERSIST", 0)


@pytest.fixture
def parquet_join(tmp_path):
    """Dask reads fewer columns in fewer partitions, so even an orderly shuffle has two orders."""
    dd.from_pandas(LEFT, 8).to_parquet(tmp_path / "left")
    dd.from_pandas(RIGHT, 8).to_parquet(tmp_path / "right")
    return dd.read_parquet(tmp_path / "left").merge(dd.read_parquet(tmp_path / "right"), on="id")


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """Its index starts again in each file, and y is read in fewer partitions than X."""
    folder = tmp_path_factory.mktemp("table")
    dd.from_pandas(TABLE, 6).to_parquet(folder, write_index=False)
    return dd.read_parquet(folder)


def columns(d):
    return d[FEATURES], d.t, d.w


def arrays(d):
    return [column.values for column in columns(d)]


def assert_as_in_memory(lazy, in_memory, estimator=None):
    estimator = estimator or pl.LogisticRegression(tol=1e-10)
    actual, expected = clone(estimator).fit(*lazy), clone(estimator).fit(*in_memory)
    assert actual.report_.converged
    assert_allclose(actual.coef_, expected.coef_, atol=1e-4)
    assert actual.score(*lazy) == pytest.approx(expected.score(*in_memory))


STEPS = {
    "merge": lambda: (joined(), TABLE),
    "shuffle": lambda: (whole().shuffle("id"), TABLE),
    "filter": lambda: (joined().query("c > 0").dropna(), TABLE[TABLE.c > 0]),
    "mask": lambda: ((d := joined())[d.w > 1], TABLE[TABLE.w > 1]),
    "set_index": lambda: (whole().assign(k=whole().id % 9).set_index("k"), TABLE),
    "sort_values": lambda: (whole().assign(k=whole().id % 9).sort_values("k"), TABLE),
    "drop_duplicates": lambda: (dd.concat([whole(), whole()]).drop_duplicates("id"), TABLE),
    "sample": lambda: (joined().sample(frac=1), TABLE),
    "repartition": lambda: (joined().repartition(npartitions=7), TABLE),
    "groupby": lambda: (whole().groupby("id").max(split_out=3), TABLE),
    "random order": lambda: (whole().map_partitions(lambda part: part.sample(frac=1)), TABLE),
}


@pytest.mark.parametrize("step", STEPS)
def test_columns_of_one_frame_give_the_in_memory_model(step):
    assert_as_in_memory(*map(columns, STEPS[step]()))


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_rows_meet_their_labels_in_each_pass_over_large_data(too_large, scheduler):
    with dask.config.set(scheduler=scheduler):
        assert_as_in_memory(columns(joined()), columns(TABLE), pl.RidgeClassifier())


@pytest.mark.parametrize(
    "derive",
    [
        lambda d: (d[FEATURES] * 2, d.t > 0, d.w + d.a.abs()),
        lambda d: (d.drop(columns=["id", "t", "w"]), d.t.astype(str), 2.0),
        lambda d: (d[FEATURES].astype("float32"), d.t.map({0: 5, 1: 3}), None),
        lambda d: (d[FEATURES][d.c > 0], d.t[d.c > 0].astype("category"), d[d.c > 0].w),
    ],
)
@pytest.mark.filterwarnings(r"ignore:\s*You did not provide metadata")
def test_derived_columns_stay_together(derive):
    lazy, in_memory = derive(joined()), derive(TABLE)
    model = pl.LogisticRegression(tol=1e-10)
    assert_allclose(clone(model).fit(*lazy).coef_, model.fit(*in_memory).coef_, atol=1e-4)
    assert model.score(*lazy[:2]) == pytest.approx(model.score(*in_memory[:2]))


@pytest.mark.parametrize(
    ("method", "share"), [("p2p", 0), ("tasks", 0.4)], ids=["recomputed", "persisted"]
)
def test_a_join_on_a_cluster(client, parquet_join, monkeypatch, method, share):
    monkeypatch.setattr(blocks, "_SHARE_TO_PERSIST", share)
    with dask.config.set({"dataframe.shuffle.method": method}):
        assert_as_in_memory(columns(parquet_join), columns(TABLE), pl.RidgeClassifier())


def test_only_the_needed_columns_are_read(tmp_path, monkeypatch):
    from dask.dataframe.io.parquet.arrow import ArrowDatasetEngine

    dd.from_pandas(TABLE.assign(text="unused"), 4).to_parquet(tmp_path, write_index=False)
    read, names = ArrowDatasetEngine.read_partition, set()

    def spy(*args, **kwargs):
        names.update(part := read(*args, **kwargs))
        return part

    monkeypatch.setattr(ArrowDatasetEngine, "read_partition", spy)
    pl.RidgeClassifier().fit(*columns(dd.read_parquet(tmp_path).shuffle("id")))
    assert names == {*FEATURES, "id", "t", "w"}


def test_a_lazy_transform_keeps_its_rows_with_their_labels():
    d, model = joined(), pl.LogisticRegression(tol=1e-10)
    features = pl.Nystroem(n_components=20, gamma=0.05, random_state=0)
    pipeline = make_pipeline(features, pl.Nystroem("linear", n_components=9), clone(model))
    pipeline.fit(d[FEATURES], d.t, logisticregression__sample_weight=d.w)
    assert pd.DataFrame(features.components_, columns=FEATURES).merge(TABLE).id.nunique() == 20
    transformed = pipeline[:-1].transform(TABLE[FEATURES])
    assert_allclose(pipeline[-1].coef_, model.fit(transformed, TABLE.t, TABLE.w).coef_, atol=1e-4)
    assert pipeline.score(d[FEATURES], d.t) == model.score(transformed, TABLE.t)


@pytest.mark.parametrize(
    "estimator",
    [
        pl.SVC(),
        pl.SVCCV(Cs=1, gammas=1, cv=2),
        pl.SVCCV(Cs=1, gammas=1, cv=2, scoring="roc_auc"),
        pl.KernelRidge(),
    ],
    ids=["SVC", "SVCCV", "SVCCV-AUC", "KernelRidge"],
)
def test_scores_compare_each_row_with_its_own_label(estimator):
    model = clone(estimator).fit(*columns(TABLE))
    expected = model.score(*columns(TABLE))
    assert model.score(*columns(joined())) == pytest.approx(expected)
    model.fit(TABLE[FEATURES].to_numpy(), TABLE.t, TABLE.w)
    rows = joined()[[*FEATURES, "t", "w"]].to_dask_array(lengths=True)
    assert model.score(rows[:, :6], rows[:, 6], rows[:, 7]) == pytest.approx(expected)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_a_step_that_gathers_x_cannot_be_scored_against_shuffled_labels():
    d = joined()
    pipeline = make_pipeline(StandardScaler(), pl.LinearSVC()).fit(TABLE[FEATURES], TABLE.t)
    with pytest.raises(ValueError, match=UNALIGNED):
        pipeline.score(d[FEATURES], d.t)


@pytest.mark.parametrize(
    "separate",
    [
        lambda d: (d[FEATURES].values, d.t.values),
        lambda d: (d[FEATURES].to_dask_array(lengths=True), d.t),
        lambda d: (d[FEATURES], d.t.compute()),
        lambda d: (d[FEATURES].persist(), d.t),
        lambda d: (d[FEATURES], d.t, d.w.compute().to_numpy()),
        lambda d: (d.shuffle("a")[FEATURES], d.t),
    ],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_separate_runs_of_a_shuffle_are_refused(separate):
    model = pl.RidgeClassifier().fit(*columns(TABLE))
    for method in model.score, model.fit:
        with pytest.raises(ValueError, match=UNALIGNED):
            method(*separate(joined()))


def test_arrays_on_a_cluster(client, parquet_join, stored):
    assert_as_in_memory(arrays(stored[stored.c > 0]), arrays(TABLE[TABLE.c > 0]))
    with pytest.raises(ValueError, match=UNALIGNED):
        pl.RidgeClassifier().fit(*arrays(parquet_join))


@pytest.mark.parametrize(
    ("reduction", "convert"),
    [
        ("max", lambda c: c.values),
        ("mean", lambda c: c.to_dask_array()),
        ("first", lambda c: c.values),
    ],
)
def test_a_groupby_over_files(tmp_path, reduction, convert):
    """Each projection is read in its own number of partitions, which decides the groups' order."""
    table = TABLE.assign(id=RIGHT.id)
    dd.from_pandas(table, 20).to_parquet(tmp_path)
    groups = getattr(dd.read_parquet(tmp_path).groupby("id"), reduction)()
    assert_as_in_memory(columns(groups), columns(table))
    model = pl.LogisticRegression().fit(*arrays(table))
    for method in model.score, model.fit, pl.KernelRidge().fit(*arrays(table)).score:
        with pytest.raises(ValueError, match=UNALIGNED):
            method(*map(convert, columns(groups)))


LOOKUP = pd.DataFrame({"t": [1, 0], "name": ["yes", "no"]})
IN_ORDER = {
    "nothing": lambda d: d,
    "filter": lambda d: d[d.c > d.c.mean()].dropna(),
    "reset_index": lambda d: d[d.c > 0].reset_index(drop=True),
    "scaling": lambda d: d.assign(a=(d.a - d.a.mean()) / d.a.std()),
    "fewer partitions": lambda d: d.repartition(npartitions=3),
    "more partitions": lambda d: d.repartition(npartitions=11),
    "lookup": lambda d: d.merge(LOOKUP, on="t", how="left"),
}
REORDERING = {
    "groupby": lambda d: d.groupby("w").first().reset_index(),
    "shuffle": lambda d: d.shuffle("t", ignore_index=True),
    "merge": lambda d: d.merge(d[["id"]].repartition(npartitions=3), on="id"),
    "small left table": lambda d: dd.from_pandas(LOOKUP, 1).merge(d, on="t"),
    "set_index": lambda d: d.assign(k=d.id % 9).set_index("k"),
    "sort_values": lambda d: d.sort_values("t"),
    "drop_duplicates": lambda d: d.drop_duplicates("id"),
    "sample": lambda d: d.sample(frac=1, random_state=0),
    "random order": lambda d: d.map_partitions(lambda p: p.sample(frac=1, ignore_index=True)),
}


@pytest.mark.parametrize("step", IN_ORDER)
def test_steps_that_keep_the_order_need_not_be_shared(stored, step):
    d = IN_ORDER[step](stored)
    X, y, weights = arrays(d.compute())
    for lazy in arrays(d), (d[FEATURES].values, y, d.w):
        assert_as_in_memory(lazy, (X, y, weights), pl.RidgeClassifier())


@pytest.mark.parametrize("method", ["disk", "tasks"])
@pytest.mark.parametrize("step", REORDERING)
@pytest.mark.filterwarnings("ignore:X has feature names")
def test_no_step_pairs_a_row_with_another_label(stored, step, method):
    model = pl.LinearSVC()
    model.coef_, model.intercept_, model.classes_ = [[1, 0, 0, 0, 0, 0]], 0, [False, True]
    with dask.config.set({"dataframe.shuffle.method": method}):
        d = REORDERING[step](stored)
        assert model.score(d[FEATURES], d.a > 0) == 1
        with pytest.raises(ValueError, match=UNALIGNED):
            model.score(d[FEATURES], (d.a > 0).compute().to_numpy())
        if step in ("sample", "random order"):  # the two arrays share it
            assert model.score(d[FEATURES].values, (d.a > 0).values) == 1
        else:
            with pytest.raises(ValueError, match=UNALIGNED):
                model.score(d[FEATURES].values, (d.a > 0).values)


@pytest.mark.parametrize("partitions", [1, 4])
@pytest.mark.parametrize("index", [TABLE.index, [0] * 400], ids=["unique", "constant"])
def test_an_index_that_looks_unchanged_proves_nothing(index, partitions):
    d = REORDERING["random order"](dd.from_pandas(TABLE.set_axis(index), partitions))
    with pytest.raises(ValueError, match=UNALIGNED):
        pl.RidgeClassifier().fit(d[FEATURES], d.t.compute().to_numpy())


@pytest.mark.parametrize(
    "separate",
    [
        lambda: ((d := whole().shuffle("id"))[FEATURES].persist(), d.t.persist()),
        lambda: (dd.from_pandas(table := TABLE[::-1], 4)[FEATURES], table.t),
    ],
    ids=["persisted apart", "sorted by from_pandas"],
)
def test_the_same_index_in_another_order_is_refused(separate):
    with pytest.raises(ValueError, match="same index, in another row order"):
        pl.RidgeClassifier().fit(*separate())


def test_a_column_of_vectors_can_be_filtered():
    with dask.config.set({"dataframe.convert-string": False}):
        d = dd.from_pandas(TABLE.assign(vector=list(TABLE[FEATURES].to_numpy())), 4)
    X = d[d.c > 0].map_partitions(lambda part: np.stack(part.vector), meta=np.empty((0, 6)))
    X_kept, y, _ = arrays(TABLE[TABLE.c > 0])
    assert_as_in_memory((X, y), (X_kept, y), pl.RidgeClassifier())


def test_frames_made_of_fused_arrays():
    rows = da.from_array(TABLE.to_numpy(), (150, -1))
    assert_as_in_memory(arrays(dd.from_dask_array(rows, list(TABLE))), arrays(TABLE))


def test_plain_arrays_need_no_pass_to_be_paired():
    X, y, _ = arrays(TABLE)
    reads, model = [], pl.RidgeClassifier().fit(X, y)
    counted = da.from_array(X, -1).map_blocks(lambda rows: reads.append(1) or rows, meta=X[:0])
    assert model.score(counted, da.from_array(y, 90)) == model.score(X, y)
    assert len(reads) == 1


@pytest.mark.parametrize(
    "safe",
    [
        lambda: [column.values for column in columns(joined().persist())],
        lambda: ((a := joined()[[*FEATURES, "t", "w"]].values)[:, :6], a[:, 6], a[:, 7]),
        lambda: (joined().set_index("id")[FEATURES], TABLE.t, TABLE.w),
        lambda: (whole()[FEATURES].shift(0), whole().t, whole().w),
        lambda: (whole()[FEATURES], dd.from_pandas(TABLE.t, 3), TABLE.w),
        lambda: (whole()[FEATURES], whole().t, whole().w * whole().id.nunique() / 400),
    ],
    ids=["persisted", "one array", "unique index", "window", "other partitions", "shuffled scalar"],
)
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_rows_in_a_known_order_are_accepted(safe):
    assert_as_in_memory(safe(), columns(TABLE))


def test_rows_that_change_between_evaluations(monkeypatch):
    d = joined().sample(frac=0.5, random_state=0)
    model = pl.LogisticRegression().fit(d[FEATURES], d.a > 0)
    assert model.report_.converged
    assert model.score(TABLE[FEATURES], TABLE.a > 0) > 0.95
    monkeypatch.setattr(blocks, "_SHARE_TO_PERSIST", 0)
    with pytest.raises(ValueError, match=r"other rows each time.*persist"):
        model.fit(d[FEATURES], d.a > 0)
