"""Measures beyond the comparison: searches, composed kernels, threads, latency and size.

    python -m benchmarks.scale NAME...

Run each name by itself if you want its peak memory, which is that of the whole process.
"""

import resource
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from sklearn import clone, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

import pylinclf as pl
from pylinclf import kernels

from . import datasets, synthetic
from .checks import FamilyJudge, SVCJudge
from .workloads import KERNEL, WORKLOADS, load


def seconds(job, *arguments, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def show_fit(model, X, y):
    duration = seconds(model.fit, X, y)
    print(f"{type(model).__name__} on {X.shape}: {duration:.1f} s, peak {peak_mb():.0f} MB")
    print("  ", model.report_)


def show_checked_svc(name, X, y):
    """Fit with a workload's settings, and have the comparison's judge check every row."""
    model = pl.SVC(**WORKLOADS[name].params)
    show_fit(model, X, y)
    violation = SVCJudge(WORKLOADS[name], X, y).kkt_violation(vars(model))
    print(f"   {len(model.support_)} support vectors, KKT violation {violation:.2e}")


def search():
    """A 6 x 5 grid with 5 folds."""
    X, y, _ = load("ijcnn1")
    grid = {"C": 2.0 ** np.arange(-3, 8, 2), "gamma": 2.0 ** np.arange(-5, 4, 2)}
    for name, data in (
        ("svmguide1", datasets.svmguide1_scaled()),
        ("ijcnn1", (X[:10_000], y[:10_000])),
    ):
        for label, model in {
            "SVCCV": pl.SVCCV(Cs=grid["C"], gammas=grid["gamma"]),
            "GridSearchCV, ours": GridSearchCV(pl.SVC(), grid),
            "GridSearchCV, scikit-learn's": GridSearchCV(svm.SVC(), grid, n_jobs=-1),
        }.items():
            duration = seconds(model.fit, *data)
            print(f"{name:10} {label:30} {duration:7.2f} s   best score {model.best_score_:.4f}")


def composed():
    X = load("laplacian-usps")[0]
    leaves = [kernels.RBF(0.01), kernels.Laplacian(0.01), kernels.Polynomial(2)]
    apart = sum(seconds(leaf, X, repeats=5) for leaf in leaves)
    together = seconds(2 * leaves[0] + leaves[1] * leaves[2], X, repeats=5)
    print(f"a composed Gram matrix takes {together / apart:.2f} times the sum of its leaves")


def two_leaves():
    kernel = kernels.RBF(2) + 0.1 * kernels.Laplacian(0.5)
    show_fit(pl.SVC(kernel=kernel, C=32), *load("ijcnn1")[:2])


def kernel_logistic():
    show_fit(pl.KernelLogisticRegression(gamma=2, C=32), *load("ijcnn1")[:2])


def kernel_ridge():
    for alpha in 1, 0.02:
        show_fit(pl.KernelRidgeClassifier(alpha, gamma=2), *load("ijcnn1")[:2])


def threads():
    """The two take turns, so that a slow spell of the machine meets both."""
    for workload in KERNEL[1:]:
        X, y = workload.load()
        models = [pl.SVC(**workload.params, n_jobs=jobs) for jobs in (1, 2)]
        turns = [[seconds(model.fit, X, y) for model in models] for _ in range(10)]
        one, two = np.min(turns, axis=0)
        print(f"{workload.name:12} two threads are {one / two:.2f} times one")


def flops():
    """The float64 RBF product at 784 features, on one thread, against bare multiply-adds."""
    with tempfile.TemporaryDirectory() as folder:
        source, program = Path(__file__).with_name("fma_peak.cpp"), Path(folder) / "fma_peak"
        flags = ["-O3", "-march=native", "-ffp-contract=fast", "-std=c++20"]
        subprocess.run(["c++", *flags, source, "-o", program], check=True)
        peak = float(subprocess.check_output([program]))
    X = np.random.default_rng(0).random((6000, 784))
    model = pl.KernelRidge(kernel="rbf", n_jobs=1).fit(X[:3000], X[:3000, 0])
    ours = 2 * X.size * 3000 / seconds(model.predict, X, repeats=5) / 1e9
    print(f"{ours:.1f} GFLOP/s, {ours / peak:.0%} of the peak of {peak:.1f}")


def growth():
    """Time at ten times the rows."""
    X, y = datasets.covtype_standardised()
    order = np.random.default_rng(0).permutation(len(y))
    small, large = ((X[order[:rows]], y[order[:rows]]) for rows in (58_000, 580_000))
    fitted = pl.SVC().fit(small[0][:3000], small[1][:3000])
    jobs = {
        repr(model): model.fit
        for model in (
            pl.LogisticRegression(),
            pl.LinearSVC(),
            pl.RidgeClassifier(),
            pl.Perceptron(),
        )
    }
    for name, job in (jobs | {"SVC.predict": lambda X, _: fitted.predict(X)}).items():
        before, after = (seconds(job, *data, repeats=2) for data in (small, large))
        print(f"{name:22} {before:.3f} s, then {after:.3f} s")


def growth_per_pass():
    """One round of passes, with its set-up, at ten times the classes, labels or features."""

    def classes(count, features=256):
        return pl.LogisticRegression(C=100), *synthetic.embeddings(10_000, features, count)

    def labels(count):
        _, X, y = classes(count)
        return pl.LinearSVC(C=100), X, y[:, None] == np.arange(count)

    warnings.simplefilter("ignore", ConvergenceWarning)
    for name, jobs in {
        "classes": map(classes, (100, 1000)),
        "labels": map(labels, (100, 1000)),
        "features": (classes(100, features) for features in (200, 2000)),
    }.items():
        before, after = (
            seconds(model.set_params(max_iter=1).fit, X, y, repeats=2) for model, X, y in jobs
        )
        print(f"{name:9} {before:.3f} s, then {after:.3f} s: {after / before:.1f} times")


def many_labels():
    """400 labels in one call, against a loop of LIBLINEAR fits, each to within 1e-6."""
    X, y = datasets.stackex_cooking()
    signs = 2 * y.toarray() - 1

    def objective(coef):
        return np.square(np.maximum(1 - signs * (X @ coef.T), 0)).sum() + np.square(coef).sum() / 2

    def ours(tol):
        return pl.LinearSVC(tol=tol, fit_intercept=False).fit(X, y).coef_

    def liblinear(tol):
        model = svm.LinearSVC(tol=tol, fit_intercept=False, dual=True, random_state=0)
        return np.vstack([model.fit(X, column).coef_ for column in signs.T])

    optimum = objective(ours(1e-10))
    for fit in ours, liblinear:
        tol = next(t for t in 0.1 ** np.arange(1, 9) if objective(fit(t)) < optimum * (1 + 1e-6))
        print(f"{fit.__name__:9} {seconds(fit, tol, repeats=2):.2f} s at tol={tol:.0e}")


def long_fits():
    """Each estimator, and each of its main solvers, with data that keeps it busy."""
    random = np.random.default_rng(0)
    X = random.standard_normal((400_000, 200), np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2] + random.standard_normal(len(X)) > 0
    classes = (X[:, :10] + random.standard_normal((len(X), 10))).argmax(axis=1)
    narrow = np.ascontiguousarray(X[:, :20])
    for model, rows in [
        (pl.SVC(C=100), 50_000),
        (pl.SVC(probability=True), 15_000),
        (pl.SVCCV(), 10_000),
        (pl.KernelLogisticRegression(C=1e4), 6000),
        (pl.KernelPerceptron(tol=None), 50_000),
        (pl.KernelRidge(0.01, kernel="rbf"), 10_000),  # its matrix fits in the cache
        (pl.KernelRidge(0.01, kernel="rbf"), 20_000),
        (pl.KernelRidgeClassifier(0.01), 20_000),
        (pl.KernelPCA(10, kernel="rbf"), 30_000),
        (pl.KernelPCA(kernel="rbf"), 3000),
        (pl.Nystroem(n_components=3000), 3000),
    ]:
        yield model, narrow[:rows], y[:rows]
    for model in [
        pl.SVC(kernel="linear"),
        pl.LinearSVC(),
        pl.LinearSVC(loss="hinge"),
        pl.LogisticRegression(),
        pl.LogisticRegression(l1_ratio=1),
        pl.RidgeClassifier(),
        pl.Perceptron(),
    ]:
        yield model, X, classes


def ctrl_c_delay(model, X, y, moment):
    """Seconds from a signal to the end of the fit, or NaN if the fit ends before it."""
    # A timer's signal comes on time. A thread that sent SIGINT would first have to get the GIL.
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    due = time.perf_counter() + moment
    try:
        signal.setitimer(signal.ITIMER_REAL, moment)
        model.fit(X, y)
        signal.setitimer(signal.ITIMER_REAL, 0)
    except KeyboardInterrupt:
        return time.perf_counter() - due
    return np.nan


def max_time_delay(model, X, y, moment):
    """Seconds from the limit to the end of the fit, or NaN if there is no limit to reach."""
    if "max_time" not in model.get_params():
        return np.nan
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        duration = seconds(model.set_params(max_time=moment).fit, X, y)
    # A search has max_time for its folds, and as much again for its final fit.
    delay = duration - moment * (2 if isinstance(model, pl.SVCCV) else 1)
    return delay if delay >= 0 else np.nan


def latency(moments=(0.01, 0.1, 0.3, 1, 3)):
    """How late a fit stops, for Ctrl-C and for max_time. The first moments fall in its set-up."""
    print(f"{'seconds late, when stopped at':68}", *(f"{moment:6}" for moment in moments))
    for model, X, y in long_fits():
        for name, delay in {"Ctrl-C": ctrl_c_delay, "max_time": max_time_delay}.items():
            delays = [delay(clone(model), X, y, moment) for moment in moments]
            cells = ("     -" if np.isnan(late) else f"{late:6.2f}" for late in delays)
            print(f"{model!r:44} {X.shape!s:14} {name:8}", *cells, flush=True)


def all_of_covtype():
    X, y = datasets.covtype()
    X = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    show_checked_svc("covtype-50k", X, y)


def all_of_fashion():
    show_checked_svc("fashion-20k", *datasets.fashion(60_000))


def all_of_protein():
    workload, (X, y) = WORKLOADS["svr-protein"], datasets.protein()
    show_fit(model := pl.SVR(**workload.params), X, y)
    answer = {"support_": model.support_, "dual_coef_": model.dual_coef_}
    violation = FamilyJudge(workload, X, y).kkt_violation(answer)
    print(f"   {len(model.support_)} support vectors, KKT violation {violation:.2e}")


def huge_array():
    """More than 2^31 elements. The labels of the last rows depend on the last column."""
    X = np.empty((2_150_000, 1000), np.float32)
    X[:50_000] = np.random.default_rng(0).standard_normal((50_000, 1000), np.float32)
    X.reshape(43, 50_000, 1000)[1:] = X[:50_000]
    y = np.random.default_rng(1).integers(2, size=len(X))
    X[:, -1] += 12 * y - 6
    model = pl.LogisticRegression(C=1e-3, tol=1e-4)
    show_fit(model, X, y)
    print("errors in the last 2,000 rows:", np.sum(model.predict(X)[-2000:] != y[-2000:]))
    weights = np.arange(len(X)) >= len(X) - 2000
    machine = pl.SVC(kernel="poly", degree=1, gamma=1e-3).fit(X, y, weights)
    alone = pl.SVC(kernel="poly", degree=1, gamma=1e-3).fit(X[-2000:], y[-2000:])
    print("SVC on those rows:", machine.report_.objective, "alone:", alone.report_.objective)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
