"""The same call in pylinclf and in scikit-learn, each timed in a process of its own."""

import importlib
import math
import multiprocessing
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

SKLEARN_HOMES = {
    "KernelPCA": "decomposition",
    "KernelRidge": "kernel_ridge",
    "LinearSVC": "svm",
    "LogisticRegression": "linear_model",
    "Nystroem": "kernel_approximation",
    "Perceptron": "linear_model",
    "RidgeClassifier": "linear_model",
    "SVC": "svm",
}
WARM_UP_ROWS = 60

# Children are forked from a server that has made the slow imports and has run nothing.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [__name__, "pylinclf", *(f"sklearn.{home}" for home in SKLEARN_HOMES.values())]
)


@dataclass(frozen=True)
class Job:
    name: str
    data: Callable
    model: str
    params: dict = field(default_factory=dict)
    # A short call is repeated for about this long, and its best time counts.
    repeat_seconds: float = 1
    predicted_rows: int | None = None  # all of them by default


@dataclass(frozen=True)
class Times:
    fit: float
    predict: float = math.nan
    is_cut_off: bool = False
    converged: bool = True


class CrashError(Exception):
    """A job's process has ended with no result."""


def measure(job, library, limit=math.inf):
    """`limit` is in seconds, for the first fit."""
    ours, theirs = _CONTEXT.Pipe()
    child = _CONTEXT.Process(target=_serve, args=(theirs, job, library))
    child.start()
    theirs.close()
    try:
        ours.recv()  # the data is loaded
        if not ours.poll(None if limit == math.inf else limit):
            return Times(limit, is_cut_off=True)
        ours.recv()
        return ours.recv()
    except EOFError:
        child.join()
        raise CrashError(f"{library} CRASHED with exit code {child.exitcode}; {job.name}") from None
    finally:
        child.kill()
        child.join()


def geometric_mean(values):
    return float(np.exp(np.nanmean(np.log(values))))


def _serve(pipe, job, library):
    warnings.simplefilter("ignore")
    home = library if library == "pylinclf" else f"sklearn.{SKLEARN_HOMES[job.model]}"
    model = getattr(importlib.import_module(home), job.model)(**job.params)
    X, y = job.data()
    model.fit(X[:WARM_UP_ROWS, :20] if X.shape[1] > 20 else X[:WARM_UP_ROWS], _two_labels(X))
    pipe.send("loaded")
    first = _seconds(model.fit, X, y)
    pipe.send("fitted")
    fit = _best(job, first, model.fit, X, y)
    X = X[: job.predicted_rows] if job.predicted_rows else X
    method = model.predict if hasattr(model, "predict") else model.transform
    predict = _best(job, _seconds(method, X), method, X)
    reason = model.report_.stop_reason if hasattr(model, "report_") else "converged"
    # A perceptron stalls on data that it cannot separate. That is its normal end.
    pipe.send(Times(fit, predict, converged=reason == "converged" or job.model == "Perceptron"))


def _two_labels(X):
    return np.arange(min(X.shape[0], WARM_UP_ROWS)) % 2


def _seconds(call, X, *rest):
    X = X.copy() if hasattr(X, "indices") else X  # scikit-learn sorts a CSR matrix in place
    start = time.perf_counter()
    call(X, *rest)
    return time.perf_counter() - start


def _best(job, first, *call):
    times = [first]
    while sum(times) < job.repeat_seconds:
        times.append(_seconds(*call))
    return min(times)
