"""Threads, signals, forks, memory caps and instruction sets."""

import json
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone

import pylinclf as pl

from .common import blobs, each, run_python

pytestmark = pytest.mark.external
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")


def threads():
    return pl.build_info()["threads"]


def test_thread_limits_are_obeyed_and_lifted(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = threads()
    with threadpoolctl.threadpool_limits(1):
        assert threads() == 1
    assert threads() == cores
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads() == 1


@pytest.fixture
def interruptible():
    """A shell's background job ignores SIGINT, and Python then installs no handler."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.usefixtures("interruptible")
@each(
    [pl.SVC(C=100), pl.KernelLogisticRegression(C=100), pl.KernelPerceptron(tol=None), pl.SVCCV()]
)
def test_ctrl_c_leaves_the_estimator_as_it_was(estimator):
    model = clone(estimator).fit(*blobs(30, sep=9))
    before, long_job = dict(vars(model)), blobs(100_000, d=30, sep=0.1)
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*long_job)
    assert all(vars(model)[name] is value for name, value in before.items())


@each([pl.SVC(probability=True, random_state=0), pl.LinearSVC(loss="hinge"), pl.Perceptron()])
def test_concurrent_fits_give_one_model(estimator):
    X, y = blobs(800, 3, d=10)
    with ThreadPoolExecutor(8) as pool:
        models = list(pool.map(lambda _: clone(estimator).fit(X, y), range(8)))
    for model in models:
        assert_array_equal(model.decision_function(X), models[0].decision_function(X))


def test_a_forked_child_can_fit():
    run_python("""
        import os, pylinclf
        from tests.common import blobs
        first = pylinclf.SVC(n_jobs=2).fit(*blobs(3000)).report_
        if (child := os.fork()) == 0:
            os._exit(pylinclf.SVC(n_jobs=2).fit(*blobs(3000)).report_ != first)
        assert os.waitpid(child, 0)[1] == 0
    """)


CAP = """
        import resource, numpy as np, pytest, pylinclf as pl
        from tests.common import blobs
        def cap(spare):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + spare, resource.RLIM_INFINITY))
"""


@on_linux
def test_jobs_that_cannot_fit_are_refused_at_once():
    run_python(f"""{CAP}
        X, y = blobs(20_000)
        cap(500 * 2**20)
        for job, advice in [
            (lambda: pl.kernels.RBF()(X), "3.0 GB.*estimator"),
            (lambda: pl.kernels.feature_map(pl.kernels.Polynomial(99), X), "GB.*Nystroem"),
            (lambda: pl.SVC().fit(X, np.arange(20_000) // 4), "GB.*regression target"),
            (lambda: pl.LogisticRegression().fit(X, np.arange(20_000) // 4), "GB.*regression"),
            (lambda: pl.KernelPCA().fit(X), "GB.*n_components"),
        ]:
            with pytest.raises(MemoryError, match=advice):
                job()
        assert pl.SVC(cache_size=5000).fit(*blobs(3000, d=200)).report_.converged
    """)


@on_linux
def test_a_fit_goes_on_when_no_thread_can_start():
    run_python(f"""{CAP}
        X, y = blobs(2000)
        expected = pl.SVC(n_jobs=1).fit(X, y).report_
        cap(100 * 2**20)  # a dozen threads' stacks
        assert pl.SVC(n_jobs=500).fit(X, y).report_ == expected
    """)


@pytest.mark.parametrize("name", pl.build_info()["supported_instruction_sets"])
def test_every_instruction_set(name):
    script = """
        import json, pylinclf as pl
        from tests.common import CONVEX, blobs
        objectives = [model.fit(*blobs(700, 3, d=21)).report_.objective for model in CONVEX]
        print(json.dumps([pl.build_info()["instruction_set"], objectives]))
    """
    used, objectives = json.loads(run_python(script, PYLINCLF_ISA=name))
    assert used == name
    assert_allclose(objectives, json.loads(run_python(script))[1], rtol=1e-9)
    if name != pl.build_info()["instruction_set"]:
        files = [f"tests/test_{topic}.py" for topic in ("kernels", "svc", "linear")]
        run_python(f"import pytest; exit(pytest.main({files}))", PYLINCLF_ISA=name)


def test_an_unknown_instruction_set_is_an_error():
    script = """
        try:
            import pylinclf
        except ImportError as error:
            print(error)
    """
    assert "this CPU runs only" in run_python(script, PYLINCLF_ISA="mmx")


def test_float32_is_read_in_place():
    import tracemalloc

    X, y = blobs(50_000, d=100)
    X = X.astype(np.float32)
    tracemalloc.start()
    pl.LinearSVC().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4
