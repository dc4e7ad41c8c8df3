"""Threads, forks, exits, memory caps and instruction sets."""

import json
import re
import subprocess
import sys
import sysconfig
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import threadpoolctl
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone

import pylinclf as pl

from ..common import ESTIMATORS, blobs, each, outputs, run_python

pytestmark = pytest.mark.external
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")


def threads():
    return pl.build_info()["threads"]


def test_thread_limits_are_obeyed_and_lifted(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = threads()
    for limit in (1, cores + 1):  # on one core, a limit of 1 would show nothing
        with threadpoolctl.threadpool_limits(limit):
            assert threads() == limit
        assert threads() == cores
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads() == 1


@each([pl.SVC(probability=True, random_state=0), pl.LinearSVC(loss="hinge"), pl.Perceptron()])
def test_concurrent_fits_give_one_model(estimator):
    X, y = blobs(800, 3, d=10)
    with ThreadPoolExecutor(8) as pool:
        models = list(pool.map(lambda _: clone(estimator).fit(X, y), range(8)))
    alone = clone(estimator).fit(X, y)
    for model in models:
        assert_array_equal(model.decision_function(X), alone.decision_function(X))
        if hasattr(alone, "predict_proba"):  # the only part of an SVC that draws random numbers
            assert_array_equal(model.predict_proba(X), alone.predict_proba(X))


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="Python has a GIL")
def test_free_threaded_python_stays_so():
    script = (
        "import sys, pylinclf; pylinclf.SVC().fit([[0], [1]], [0, 1]); print(sys._is_gil_enabled())"
    )
    assert run_python(script).strip() == "False"


@each(ESTIMATORS)
def test_threads_share_a_fitted_model(estimator):
    X, y = blobs(300, 3)
    model, batches = clone(estimator).fit(X, y), [X[:1], X[:40], X] * 20
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda rows: outputs(model, rows), batches))
    for rows, result in zip(batches, results, strict=True):
        assert_array_equal(result, outputs(model, rows))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_forked_child_can_fit():
    run_python("""
        import os, pylinclf
        from tests.common import blobs
        first = pylinclf.SVC(n_jobs=2).fit(*blobs(3000, d=50)).report_
        if (child := os.fork()) == 0:
            os._exit(pylinclf.SVC(n_jobs=2).fit(*blobs(3000, d=50)).report_ != first)
        assert os.waitpid(child, 0)[1] == 0
    """)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot fork")
def test_a_fork_waits_for_an_abandoned_step():
    """A fork stops OpenBLAS's threads, and a call that was using them never returns."""
    run_python("""
        import contextlib, os, threading, time, types
        from pylinclf._runtime.run import OutOfTimeError
        from pylinclf._solvers.steps import Steps
        started, ended = threading.Event(), threading.Event()
        def check():
            if started.is_set():
                raise OutOfTimeError
        def step():
            started.set()
            time.sleep(0.5)
            ended.set()
        with contextlib.suppress(OutOfTimeError):
            Steps(1, types.SimpleNamespace(check=check)).whole(step, 1e12)
        if (child := os.fork()) == 0:
            os._exit(not ended.is_set())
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
            (lambda: pl.LogisticRegression().fit(X, np.arange(20_000) // 2), "GB.*regression"),
            (lambda: pl.KernelPCA().fit(X), "GB.*n_components"),
        ]:
            with pytest.raises(MemoryError, match=advice):
                job()
        assert pl.SVC(cache_size=5000).fit(*blobs(3000, d=200)).report_.converged
    """)


@on_linux
def test_a_fit_goes_on_when_no_thread_can_start():
    run_python(f"""{CAP}
        X, y = blobs(2000, d=50)  # enough work to start threads for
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
        files = ["tests/kernels/test_grid.py"]
        # VNNI changes only the integer tiles.
        if "vnni" not in name and f"{name}_vnni" != pl.build_info()["instruction_set"]:
            files += ["tests/kernels/test_kernels.py", "tests/svm", "tests/linear"]
        run_python(f"import pytest; exit(pytest.main({files}))", PYLINCLF_ISA=name)


def test_the_instruction_sets_are_those_that_numpy_finds():
    core = np._core if np.lib.NumpyVersion(np.__version__).major > 1 else np.core
    has = core._multiarray_umath.__cpu_features__
    needs = {
        "avx512_vnni": ["AVX512F", "AVX512DQ", "AVX512BW", "AVX512VL", "AVX512VNNI"],
        "avx512": ["AVX512F", "AVX512DQ", "AVX512BW", "AVX512VL"],
        "avx2": ["AVX2", "FMA3"],
        "dotprod": ["ASIMDDP"],
        "baseline": [],
    }
    if sys.platform == "darwin":
        del needs["avx512_vnni"], needs["avx512"], needs["dotprod"]
    expected = [name for name, features in needs.items() if all(map(has.get, features))]
    script = "import json, pylinclf; print(json.dumps(pylinclf.build_info()))"
    info = json.loads(run_python(script, PYLINCLF_ISA=""))
    supported = info["supported_instruction_sets"]
    assert info["instruction_set"] == supported[0]
    assert [name for name in supported if name != "avx2_vnni"] == expected  # numpy lacks that one


def test_an_unknown_instruction_set_is_an_error():
    script = """
        try:
            import pylinclf
        except ImportError as error:
            print(error)
    """
    assert "this CPU runs only" in run_python(script, PYLINCLF_ISA="mmx")


@on_linux
def test_float32_is_read_in_place():
    """The peak resident size counts what C++ allocates too. A plain copy shows that it moves."""
    script = """
        import numpy as np, pylinclf as pl
        def peak():
            lines = open("/proc/self/status").read().splitlines()
            return next(1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM"))
        X = np.random.default_rng(0).standard_normal((50_000, 250), np.float32)
        y = np.arange(len(X)) % 2
        before = peak()
        for job in (lambda: pl.LinearSVC(n_jobs=1).fit(X, y), X.copy):
            job()
            print((peak() - before) / X.nbytes)
    """
    in_place, copied = map(float, run_python(script).split())
    assert in_place < 0.5  # vectors and the Hessian take a third, and any copy takes 1 or more
    assert copied > 0.9


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        ("pl.SVC(C=100, n_jobs=3)", 50_000),
        ("pl.SVC(C=100, n_jobs=3, kernel=lambda X, Z: (X @ Z.T + 1) ** 2)", 50_000),
        ("pl.SVC(C=100, verbose=True)", 50_000),
        ("pl.LinearSVC(loss='hinge', C=100)", 200_000),
        ("pl.SVC()", 300),  # the exit meets the end of a call, and not a poll within it
    ],
    ids=["threads", "python kernel", "verbose", "linear", "short fits"],
)
def test_the_interpreter_can_exit_during_a_fit_in_a_daemon_thread(model, rows):
    script = f"""
        import os, sys, threading, time, pylinclf as pl
        from tests.common import blobs

        class SlowToFinalise:
            # By now Python ends any thread that asks for the GIL. This gives the fit time to ask.
            # It spins: this late, time.sleep fails on Windows, and waiting for a lock on 3.15.
            def __del__(self, clock=time.monotonic, write=os.write, is_late=sys.is_finalizing):
                end = clock() + 0.5
                while clock() < end:
                    pass
                write(1, b"finalising" * is_late())

        def announced(train):
            return lambda *args, **kwargs: (in_core.set(), train(*args, **kwargs))[1]

        def fit_for_ever(X, y):
            while True:
                {model}.fit(X, y)

        in_core = threading.Event()
        pl._core.fit_svm = announced(pl._core.fit_svm)
        pl._core.fit_linear = announced(pl._core.fit_linear)
        data = blobs({rows}, d=30, sep=0.1)
        threading.Thread(target=fit_for_ever, args=data, daemon=True).start()
        assert in_core.wait(60)
        time.sleep(0.2)
        sys.modules["slow_to_finalise"] = SlowToFinalise()
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    root = Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)
    besides_the_bar = re.sub(r"SVC: +\d+%.*", "", result.stderr).strip()
    assert (result.returncode, besides_the_bar, result.stdout) == (0, "", "finalising")
