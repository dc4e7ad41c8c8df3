"""Peak memory, refusals, and the limits of control groups."""

import sys
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import clone

import pylinclf as pl
from pylinclf._runtime import memory, threads

from ..common import ESTIMATORS, blobs, each, outputs, run_python

MB = 2**20
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's /proc and limits")
PRELUDE = """
import re, resource, numpy as np, pytest, scipy.sparse as sp, pylinclf as pl
from tests.common import blobs

def megabytes(name):
    return int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024

def peak(job):
    "The most resident memory that the job adds, which includes what C++ allocates."
    with open("/proc/self/clear_refs", "w") as file:
        file.write("5")  # resets the high-water mark
    before = megabytes("VmRSS")
    job()
    return megabytes("VmHWM") - before

def cap(spare):
    limit = int((megabytes("VmSize") + spare) * 2**20)
    resource.setrlimit(resource.RLIMIT_AS, (limit, resource.RLIM_INFINITY))

def wide(rows, features):
    columns = np.random.default_rng(0).integers(features, size=10 * rows)
    places = np.arange(rows).repeat(10), columns
    return sp.csr_array((np.ones(10 * rows), places), (rows, features))

pl.RidgeClassifier().fit(*blobs(600, d=300))  # BLAS takes its buffers now
"""


def in_child(code):
    """With a fixed threshold, glibc returns large blocks, so that one job cannot hide another."""
    settings = {"OMP_NUM_THREADS": "1", "MALLOC_MMAP_THRESHOLD_": str(2**17)}
    return run_python(PRELUDE + textwrap.dedent(code), **settings)


@on_linux
@pytest.mark.external
def test_off_centre_float32_is_fitted_and_predicted_in_place():
    in_child("""
        X, y = blobs(100_000, d=100)
        X = (X + 3).astype(np.float32)
        allowed = X.nbytes / 2**20 / 2
        for model in pl.LinearSVC(), pl.LogisticRegression(), pl.RidgeClassifier(), pl.Perceptron():
            assert peak(lambda: model.fit(X, y).predict(X)) < allowed, model
        # The measure sees a copy that only C++ makes: an L1 fit stores X by columns.
        copying = pl.LogisticRegression(l1_ratio=1, solver="cd", tol=0.1)
        assert peak(lambda: copying.fit(X, y)) > 2 * allowed
    """)


@on_linux
@pytest.mark.external
def test_prediction_holds_the_result_and_batches():
    in_child("""
        X = np.random.default_rng(0).normal(size=(30_000, 3))
        scores = 30_000 * 200 * 8 / 2**20
        for model in pl.LogisticRegression(tol=0.1), pl.KernelLogisticRegression(tol=0.5):
            model.fit(X[:200], np.arange(200))
            for rows in X, sp.csr_array(X):
                assert peak(lambda: model.predict(rows)) < 20, model
            for method in model.decision_function, model.predict_proba, model.predict_log_proba:
                assert peak(lambda: method(X)) < scores + 20, method
    """)


@on_linux
@pytest.mark.external
def test_an_svc_on_very_wide_rows_copies_few_of_them():
    in_child("""
        X, y = np.random.default_rng(0).normal(size=(100, 100_000)), np.arange(100) % 2
        model = pl.SVC().fit(X, y)
        assert peak(lambda: model.predict(X)) < X.nbytes / 2**20 / 2
        hashed = sp.hstack([wide(300, 2**20), np.ones((300, 1))], format="csr")
        assert peak(lambda: pl.SVC(kernel="linear").fit(hashed, np.arange(300) % 10)) < 60
    """)


@each([pl.LogisticRegression(), pl.KernelLogisticRegression(), pl.Perceptron()])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("form", [np.asfortranarray, sparse.csr_matrix, np.ndarray.tolist])
def test_batches_change_no_prediction(estimator, classes, form, monkeypatch):
    X, y = blobs(50, classes)
    X = form(X.clip(0))
    model = clone(estimator).fit(X, np.array(["a", "bb", "ccc"])[y])
    labels, scores = model.predict(X), model.decision_function(X)
    monkeypatch.setattr(memory, "_BATCH_BYTES", 700)
    assert_array_equal(model.predict(X), labels)
    assert_allclose(model.decision_function(X), scores, rtol=0, atol=1e-12)


@pytest.mark.parametrize("shape", [(120, 4), (60, 90)])
@pytest.mark.parametrize("alpha", [0, 0.5])
def test_batches_change_no_ridge_fit(shape, alpha, monkeypatch):
    X, y = blobs(shape[0], d=shape[1])[0] + 50, np.arange(shape[0]) % 40
    monkeypatch.setattr(memory, "_BATCH_BYTES", 4000)
    model = pl.RidgeClassifier(alpha).fit(X, y)
    centred = np.vstack([X - X.mean(axis=0), np.sqrt(alpha) * np.eye(shape[1])])
    expected = np.linalg.pinv(centred, rcond=1e-10)[:, : len(y)] @ (2 * np.eye(40)[y] - 1)
    assert_allclose(model.coef_, expected.T, atol=1e-9)
    assert model.n_iter_.max() == 1


@on_linux
@pytest.mark.external
def test_ridge_copies_no_wide_rows_to_centre_them():
    in_child("""
        X = np.random.default_rng(0).standard_normal((100, 200_000), np.float32) + 5
        used = peak(lambda: pl.RidgeClassifier().fit(X, np.arange(100) % 2))
        assert used < X.nbytes / 2**20, used
    """)


@on_linux
@pytest.mark.external
@pytest.mark.parametrize(
    "model", ["LinearSVC()", "RidgeClassifier()", "Perceptron()", "LogisticRegression(tol=0.1)"]
)
def test_a_refusal_is_near_the_true_peak(model):
    in_child(f"""
        X, y = wide(200, 100_000), np.arange(200) % 50
        fit = lambda: pl.{model}.fit(X, y)
        used = peak(lambda: fit().coef_.fill(1))  # zeros are not resident until they are written
        cap(1.8 * used)  # address space also counts pages that are never touched
        fit()
        cap(0.6 * used)
        with pytest.raises(MemoryError, match="50 classes, on 200 rows of 100,000") as refusal:
            fit()
        assert 0.7 < int(re.search(r"needs (\\d+) MB", str(refusal.value))[1]) / used < 1.3
    """)


@on_linux
@pytest.mark.external
def test_ridge_with_thousands_of_classes_runs_under_a_cap():
    in_child("""
        X = blobs(7350)[0]
        cap(150)
        assert pl.RidgeClassifier().fit(X, np.arange(7350)).report_.converged
    """)


@on_linux
@pytest.mark.external
def test_a_failed_allocation_gives_our_message():
    in_child("""
        X, y = np.random.default_rng(0).normal(size=(40, 300_000)), np.arange(40) % 2
        model = pl.SVC().fit(X, y)
        before, narrow = dict(vars(model)), X.astype(np.int8)
        cap(10)
        with pytest.raises(MemoryError, match=r"of memory, and|SVC.fit needs more memory.*fewer"):
            model.fit(X, y)
        assert all(vars(model)[name] is value for name, value in before.items())
        with pytest.raises(MemoryError, match=r"SVC.predict needs more memory.*in parts"):
            model.predict(narrow)
    """)


@on_linux
@pytest.mark.external
def test_a_large_model_file_is_read_in_little_memory_or_refused(tmp_path):
    header = "svm_type one_class\nkernel_type rbf\ngamma 1\nnr_class 2\ntotal_sv 30000\nrho 1\nSV\n"
    line = "1 " + "".join(f"{k}:0.5 " for k in range(1, 101)) + "\n"
    (tmp_path / "model").write_text(header + line * 30_000)
    in_child(f"""
        read = lambda: pl.io.read_model({str(tmp_path / "model")!r})
        assert peak(read) < 80  # the file has 20 MB, and the model 35
        for spare, cause in (50, "needs 7. MB of memory"), (10, "needs more memory"):
            cap(spare)
            with pytest.raises(MemoryError, match="The model in .*model " + cause):
                read()
    """)


@on_linux
@pytest.mark.external
def test_a_dense_encoding_too_large_is_refused():
    in_child("""
        from pylinclf.preprocessing import make_table_encoder
        rows = [[f"id{k}"] for k in range(20_000)]
        cap(100)
        with pytest.raises(MemoryError, match="as 20,000 features needs 3.0 GB.*sparse_output"):
            make_table_encoder(sparse_output=False).fit_transform(rows)
        assert make_table_encoder().fit_transform(rows).nnz == 20_000
    """)


@on_linux
@pytest.mark.external
def test_the_name_of_the_process_may_be_any_bytes():
    in_child("""
        with open("/proc/self/comm", "wb") as file:
            file.write(b"tr\\xe9ning")
        assert pl.SVC().fit(*blobs(2000)).report_.converged
    """)


@on_linux
@pytest.mark.parametrize("content", ["MemTotal: 9000000 kB\nMemFree: 8000000 kB\n", "", None])
def test_system_files_may_lack_lines_or_be_hidden(content, tmp_path, monkeypatch):
    if content is not None:
        (tmp_path / "file").write_text(content)
    monkeypatch.setattr(memory, "Path", lambda _: tmp_path / "file")
    monkeypatch.setattr("pylinclf._runtime.cgroups._MEMBERSHIP", tmp_path)  # cannot be read
    assert pl.SVC().fit(*blobs(2000)).report_.converged
    with pytest.raises(MemoryError, match="is available"):
        memory.require_memory(2**60, "A job", "")


@each(ESTIMATORS)
def test_every_estimator_explains_a_failed_allocation(estimator, monkeypatch):
    def fail(*_):
        raise MemoryError("std::bad_alloc")

    X, y = blobs(40)  # fewer rows would be scored with no Matrix
    model = clone(estimator).fit(X, y)
    monkeypatch.setattr(pl._core, "Matrix", fail)
    for job in lambda: model.fit(X, y), lambda: outputs(model, X):
        with pytest.raises(MemoryError, match=r"needs more memory than the .*B that is available"):
            job()


def test_a_budget_does_not_depend_on_free_memory(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 100 * MB)
    assert memory.cache_budget(200, 10**5) == 200 * MB
    assert memory.cache_bytes(200, 10**5) == 50 * MB


# Each leaves 60 MB to spare and has a quota of 2.5 cores. It is (/proc/self/cgroup, the files).
GIGABYTE = 1024 * MB
LIMIT, USED = 100 * GIGABYTE + 60 * MB, 100 * GIGABYTE
GROUPS = {
    "version 2, on an ancestor": (
        "0::/slurm/job/step",
        {
            "slurm/job/memory.max": LIMIT,
            "slurm/job/memory.stat": f"anon {USED - MB}\nfile {GIGABYTE}\nshmem {MB}",
            "slurm/job/step/memory.max": "max",
            "slurm/other/memory.max": 1,
            "slurm/cpu.max": "250000 100000",
            "slurm/job/cpu.max": "800000 100000",
            "slurm/job/step/cpu.max": "max 100000",
        },
    ),
    "version 1, beside an empty version 2": (
        "5:memory:/user/a:b\n3:cpu,cpuacct:/batch/job\n2:cpuset:/small\n0::/user",
        {
            "memory/memory.limit_in_bytes": 2**63 - 4096,
            "memory/user/a:b/memory.limit_in_bytes": LIMIT,
            "memory/user/a:b/memory.stat": f"rss 5\ntotal_rss {USED}\ntotal_cache {GIGABYTE}",
            "memory/small/memory.limit_in_bytes": 1,
            "cpu/batch/cpu.cfs_quota_us": 125000,
            "cpu/batch/cpu.cfs_period_us": 50000,
            "cpu/batch/job/cpu.cfs_quota_us": -1,
            "cpu/batch/job/cpu.cfs_period_us": 100000,
        },
    ),
    "a name that is not UTF-8, and has a form feed": (
        "0::/tr\udce9n\fing",
        {
            "tr\udce9n\fing/memory.max": LIMIT,
            "tr\udce9n\fing/memory.stat": f"anon {USED}",
            "cpu.max": "250000 100000",
        },
    ),
    "a container that mounts only its own subtree": (
        "0::/docker/0123/service",
        {
            "service/memory.max": LIMIT,
            "service/memory.stat": f"anon {USED}",
            "cpu.max": "250000 100000",
        },
    ),
}


@on_linux
@pytest.mark.parametrize("layout", GROUPS)
def test_the_limits_of_nested_control_groups(layout, tmp_path, monkeypatch):
    membership, files = GROUPS[layout]
    for name, content in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n", errors="surrogateescape")
    monkeypatch.setattr("pylinclf._runtime.cgroups._MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr("pylinclf._runtime.cgroups._MOUNT", tmp_path)
    with pytest.raises(MemoryError, match="and 60 MB is available"):
        pl.kernels.RBF()(np.ones((4000, 1)))

    monkeypatch.setattr("joblib.cpu_count", lambda: 64)
    monkeypatch.setattr(threads, "_cores_within_quota", threads._cores_within_quota.__wrapped__)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    assert pl.build_info()["threads"] == 3
