"""The timed side: one contender on one workload, in a process of its own."""

import warnings
from pathlib import Path
from time import perf_counter

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from .checks import GRAM_SAMPLE

WARM_UP_ROWS, WARM_UP_ITERATIONS = 200, 5
# A short job is repeated for about this long, and its best time counts.
REPEAT_SECONDS = 1.0
MOST_REPEATS = 200
ANSWER_ATTRIBUTES = ("coef_", "dual_coef_", "intercept_", "support_", "n_support_", "eigenvalues_")


class Runner:
    def __init__(self, workload, contender):
        self.contender = contender
        self.X, self.y = workload.load()
        self.job = self.result = None

    def warm_up(self, threads=None):
        """Pay for imports, thread pools and skglm's compilation, on a few rows of each class."""
        classes = np.unique(self.y)
        each = max(2, WARM_UP_ROWS // len(classes))
        rows = np.concatenate([np.flatnonzero(self.y == label)[:each] for label in classes])
        rows = rows[:WARM_UP_ROWS] if self.y.dtype.kind == "f" else rows  # a regression's targets
        brief = {"max_iter": WARM_UP_ITERATIONS} if "max_iter" in self.contender.params else {}
        with warnings.catch_warnings(action="ignore"):
            self.result = self.contender.job(self.X[rows], self.y[rows], **brief)()
        if threads is not None:
            threadpool_limits(threads)  # kernel objects have no n_jobs

    def fit(self, overrides):
        """Return the seconds taken, the peak memory above the input in MB, and any warnings."""
        self.job, self.result = self.contender.job(self.X, self.y, **overrides), None
        baseline = _reset_peak_memory()
        with warnings.catch_warnings(record=True, action="always") as caught:
            seconds, self.result = _timed(self.job)
        peak = None if baseline is None else _peak_memory() - baseline
        return seconds, peak, [str(warning.message) for warning in caught]

    def refit(self, first_seconds):
        return _best_of_repeats(self.job, first_seconds)

    def answer(self):
        if isinstance(self.result, np.ndarray):
            return {"rows": self.result[GRAM_SAMPLE]}
        values = {name: getattr(self.result, name, None) for name in ANSWER_ATTRIBUTES}
        return {
            name: value.toarray() if sparse.issparse(value) else np.asarray(value)
            for name, value in values.items()
            if value is not None
        }

    def predict(self, n_rows):
        """Return the seconds taken on the first rows, and the accuracy there."""
        X, y = self.X[:n_rows], self.y[:n_rows]
        seconds, labels = _timed(lambda: self.result.predict(X))
        return _best_of_repeats(lambda: self.result.predict(X), seconds), np.mean(labels == y)

    def adopt(self, answer):
        """Give scikit-learn's warmed-up SVC a peer's solution, to time predict without a fit."""
        model, sign = self.result, -1 if len(answer["n_support_"]) == 2 else 1
        container = sparse.csr_matrix if sparse.issparse(self.X) else np.ascontiguousarray
        model.support_ = answer["support_"].astype(np.int32)
        model.support_vectors_ = self.X[model.support_].astype(np.float64)
        model._n_support = answer["n_support_"].astype(np.int32)
        model._dual_coef_ = container(sign * answer["dual_coef_"].astype(np.float64))
        model._intercept_ = sign * answer["intercept_"].astype(np.float64)


def _timed(job):
    start = perf_counter()
    result = job()
    return perf_counter() - start, result


def _best_of_repeats(job, first_seconds):
    repeats = min(MOST_REPEATS, int(REPEAT_SECONDS / first_seconds))
    with warnings.catch_warnings(action="ignore"):
        return min([first_seconds, *(_timed(job)[0] for _ in range(repeats))])


def _reset_peak_memory():
    """Return the memory now in use, or None where the peak cannot be reset (outside Linux)."""
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return None
    return _peak_memory()


def _peak_memory():
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
