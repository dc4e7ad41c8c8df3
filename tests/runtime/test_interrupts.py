"""Ctrl-C. These tests count polls and calls, and benchmarks/scale.py measures the latency."""

import _thread
import contextlib
import itertools
import signal
import threading
import time

import pytest
from sklearn import clone

import pylinclf as pl
from pylinclf import _core
from pylinclf._runtime.run import Run

from ..common import blobs

pytestmark = pytest.mark.external

CORE_CALLS = [
    (_core, "fit_svm"),
    (_core, "fit_linear"),
    (_core, "train_perceptron"),
    (_core, "train_dual_perceptron"),
    (_core, "train_kernel_logistic"),
    (_core.RepeatedProduct, "rough"),
    (_core.RepeatedProduct, "exact"),
]
# Python can run a handler just before a call and just after it, so two would prove no poll.
POLLS = 4
# With fewer rows, an SVC computes the whole matrix of a Python kernel in a few calls.
UNSTORED_ROWS = 4000


@pytest.fixture(autouse=True)
def interruptible():
    """A shell's background job ignores SIGINT, and Python then installs no handler."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


class PollCounter:
    """Keeps a signal pending, so that its handler runs each time that the core polls.

    It sends SIGINT at the POLLS-th poll within one call.
    """

    def __init__(self):
        self.polls = None  # outside the core
        self.has_interrupted = False
        self.calls_after = 0

    def watch(self, function):
        def watched(*args, **kwargs):
            self.calls_after += self.has_interrupted
            self.polls = 0
            try:
                return function(*args, **kwargs)
            finally:
                self.polls = None

        return watched

    def on_signal(self, *_):
        if self.polls is not None and not self.has_interrupted:
            self.polls += 1
            if self.polls == POLLS:
                self.has_interrupted = True
                signal.raise_signal(signal.SIGINT)


@pytest.fixture
def counter(monkeypatch):
    counter = PollCounter()
    for owner, name in CORE_CALLS:
        monkeypatch.setattr(owner, name, counter.watch(getattr(owner, name)))
    return counter


@contextlib.contextmanager
def signalled_often(handler):
    """Windows has no interval timer, so a thread marks a spare signal as pending."""
    done = threading.Event()

    def send():
        while not done.wait(0.005):
            _thread.interrupt_main(signal.SIGTERM)

    previous, sender = signal.signal(signal.SIGTERM, handler), threading.Thread(target=send)
    sender.start()
    try:
        yield
    finally:
        done.set()
        sender.join()
        signal.signal(signal.SIGTERM, previous)


def assert_interrupted_whole(model, X, y):
    before = dict(vars(model))
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


# Each job is a fixed amount of work, whose longest call has room for about seventy polls. If its
# solver does not poll, the job ends uninterrupted. A slow machine only adds polls.
JOBS = {
    "SMO": (pl.SVC(C=100, max_iter=40_000), (30_000, 2, 60)),
    "SMO on pairs": (pl.SVC(C=100, max_iter=6000), (30_000, 6, 60)),
    "Newton": (pl.LogisticRegression(solver="newton", C=100), (60_000, 100, 100)),
    "dual descent": (pl.LinearSVC(loss="hinge", C=0.05, max_iter=10), (40_000, 8, 130)),
    "proximal Newton": (
        pl.LogisticRegression(l1_ratio=1, solver="cd", max_iter=6),
        (50_000, 40, 100),
    ),
    "perceptron": (pl.Perceptron(tol=None, max_iter=200), (50_000, 2, 100)),
    "kernel perceptron": (pl.KernelPerceptron(tol=None, max_iter=2), (28_000, 2, 60)),
    "kernel Newton": (pl.KernelLogisticRegression(max_iter=2, cache_size=1), (6000, 2, 60)),
    "kernel ridge": (pl.KernelRidge(kernel="rbf", max_iter=1, cache_size=1), (25_000, 2, 60)),
    "kernel PCA": (pl.KernelPCA(1, kernel="rbf", max_iter=1, cache_size=1), (25_000, 2, 60)),
}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("job", JOBS)
def test_the_core_polls_and_ctrl_c_leaves_the_estimator_as_it_was(job, threads, counter):
    estimator, shape = JOBS[job]
    model = clone(estimator).set_params(n_jobs=threads).fit(*blobs(30, sep=9))
    X, y = blobs(*shape, sep=0.1)
    with signalled_often(counter.on_signal):
        assert_interrupted_whole(model, X, y)
    assert counter.calls_after == 0


def test_a_poll_reaches_python_within_three_slow_kernel_calls(monkeypatch):
    """All solvers share one limit on how often a poll takes the GIL. It must allow for 0.3 s."""
    events, numbers, slow_calls = [], itertools.count(), range(150, 162)  # well inside the solver

    def kernel(X, Z):
        if next(numbers) in slow_calls:
            events.append("k")
            time.sleep(0.1)
        return (X @ Z.T + 1) ** 2

    # The progress bar is updated right after each check for signals.
    monkeypatch.setattr(Run, "show", lambda *_: events.append(" "))
    model = pl.SVC(kernel=kernel, C=0.01, cache_size=1, verbose=True, n_jobs=1)
    model.fit(*blobs(UNSTORED_ROWS, sep=0.1))
    calls_between_polls = [len(calls) for calls in "".join(events).split()]
    assert sum(calls_between_polls) == len(slow_calls)
    assert max(calls_between_polls) <= 3


class InterruptingKernel:
    """Sends SIGINT in its n-th call. Later calls are slow enough that a poll is due after each."""

    def __init__(self, n):
        self.n, self.numbers, self.later_calls = n, itertools.count(1), []

    def __deepcopy__(self, memo):
        return self

    def __call__(self, X, Z):
        number = next(self.numbers)
        if number == self.n:
            signal.raise_signal(signal.SIGINT)
        elif number > self.n:
            self.later_calls.append(number)
            time.sleep(0.1)
        return (X @ Z.T + 1) ** 2


@pytest.mark.parametrize("n", [1, 5, 60], ids=["first call", "set-up", "solver"])
@pytest.mark.parametrize(
    "build",
    [
        lambda kernel: pl.SVC(kernel=kernel, cache_size=1),
        lambda kernel: pl.SVCCV(kernels=[kernel], cache_size=1),
        lambda kernel: pl.KernelPerceptron(kernel=kernel, cache_size=1),
        lambda kernel: pl.KernelLogisticRegression(kernel=kernel, cache_size=1),
        lambda kernel: pl.KernelRidgeClassifier(kernel=kernel, cache_size=1),
        lambda kernel: pl.KernelPCA(2, kernel=kernel, cache_size=1),
    ],
    ids=lambda build: type(build("rbf")).__name__,
)
def test_a_python_kernel_is_hardly_called_after_ctrl_c(build, n):
    kernel, threads = InterruptingKernel(n), 2
    model = build(pl.kernels.Function(kernel)).set_params(n_jobs=threads)
    running = set(threading.enumerate())
    assert_interrupted_whole(model, *blobs(UNSTORED_ROWS, d=10, sep=0.1))
    for thread in set(threading.enumerate()) - running:  # a search's tasks may still be running
        thread.join(60)
    # Ctrl-C is promised an answer within 0.3 s, which is three of these calls.
    assert len(kernel.later_calls) <= 3 * threads
