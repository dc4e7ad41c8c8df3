"""Run every contender on one workload, check each answer, and keep the scores."""

from contextlib import suppress
from dataclasses import dataclass, field

from . import checks, contenders
from .process import RunnerFailed, RunnerProcess
from .runner import REPEAT_SECONDS

PREDICT_ROWS = 5000
# A peer has clearly lost once it has run this much longer than the fastest one.
CUTOFF_FACTOR, CUTOFF_GRACE_SECONDS = 1.15, 0.3
# A peer that loses at SVC.fit may still win at predict, so short fits are left to finish.
LEAST_SVC_CUTOFF_SECONDS = 7.0
# LIBSVM's rule holds to within rounding of `tol`; recomputed, we allow this multiple of it.
KKT_ALLOWANCE = 2


@dataclass
class Score:
    """How one contender did. Unless it solved the workload, `seconds` is a lower bound."""

    library: str
    name: str
    outcome: str = "cut off"  # or "solved", "inexact", "failed"
    seconds: float = 0.0
    tol: float | None = None
    objective: float | None = None
    error: float | None = None
    failure: str | None = None
    predict_seconds: float | None = None
    predict_accuracy: float | None = None
    row_seconds: float | None = None
    # Ours only, from a fit at the workload's own settings.
    peak_mb: float | None = None
    default_error: float | None = None
    kkt_violation: float | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def solved(self):
        return self.outcome == "solved"


class Race:
    def __init__(self, workload, timeout, threads):
        self.workload, self.timeout, self.threads = workload, timeout, threads
        self.X, self.y = workload.load()
        self.judge = checks.judge_for(workload, self.X, self.y)
        self.is_svc = workload.model == "SVC"
        self.peer_scores = []
        self.peer_answer = None

    def run(self, libraries):
        """Yield the score of each contender from these libraries, the peers first."""
        for peer in contenders.peers(self.workload, self.X, self.y):
            if peer.library in libraries and not self._has_lost_already(peer):
                self.peer_scores.append(self._run_peer(peer))
                yield self.peer_scores[-1]
        if contenders.OURS in libraries:
            yield self._score(contenders.ours(self.workload, self.threads), self._measure_ours)

    def _has_lost_already(self, peer):
        """A smaller cache saves only page faults, which cannot rescue a long fit."""
        return self.workload.is_svm and any(
            score.library == peer.library and score.outcome == "cut off"
            for score in self.peer_scores
        )

    def _run_peer(self, peer):
        score = self._score(peer, self._measure_peer)
        can_adopt = self.is_svc and peer.library == "scikit-learn" and self.peer_answer
        if can_adopt and score.outcome == "cut off":
            self._score(peer, self._measure_adopted, score)
        return score

    def _score(self, contender, measure, score=None):
        score = score or Score(contender.library, contender.name)
        threads = self.threads if contender.library == contenders.OURS else None
        # A timeout ends the measurements, and the score keeps those made before it.
        with suppress(TimeoutError), RunnerProcess(self.workload, contender) as process:
            try:
                process.call("warm_up", threads, limit=self.timeout)
                measure(process, score)
            except RunnerFailed as failure:
                score.outcome, score.failure = "failed", str(failure)
        return score

    def _measure_peer(self, process, score):
        limit = self._cutoff([peer.seconds for peer in self.peer_scores if peer.solved])
        if self.is_svc:
            limit = max(limit, LEAST_SVC_CUTOFF_SECONDS)
        limit = min(limit, self.workload.patience, self.timeout)
        answer = self._tighten_until_solved(process, score, limit)
        if score.solved:
            self.peer_answer = answer
            score.seconds = process.call("refit", score.seconds, limit=self.timeout)
            # The cache size has no bearing on predict, so once is enough for each library.
            timed = {peer.library for peer in self.peer_scores if peer.predict_seconds}
            if self.is_svc and score.library not in timed:
                self._time_predict(process, score, self._predict_cutoff())

    def _measure_adopted(self, process, score):
        process.call("adopt", self.peer_answer, limit=self.timeout)
        self._time_predict(process, score, self._predict_cutoff())

    def _measure_ours(self, process, score):
        """We are held only to the timeout, so that a loss shows its size."""
        answer, score.peak_mb, score.warnings = self._fit(process, score, None, self.timeout)
        score.default_error = score.error
        if isinstance(self.judge, checks.LinearJudge):
            self._tighten_until_solved(process, score, self.timeout)
        if score.solved:
            score.seconds = process.call("refit", score.seconds, limit=self.timeout)
        if self.workload.is_svm:
            score.kkt_violation = self.judge.kkt_violation(answer)
            if not score.kkt_violation <= KKT_ALLOWANCE * self.workload.params["tol"]:
                score.outcome = "inexact"
        if self.is_svc:
            self._time_predict(process, score, self.timeout)

    def _tighten_until_solved(self, process, score, limit):
        for tol in self.judge.tolerances:
            answer, _, _ = self._fit(process, score, tol, limit)
            if score.solved:
                break
        return answer

    def _fit(self, process, score, tol, limit):
        """Fit once, and score the answer. Return it with the peak memory and the warnings."""
        score.outcome, score.seconds, score.tol = (
            "cut off",
            limit,
            tol,
        )  # stands if the call times out
        overrides = {} if tol is None else {"tol": tol}
        score.seconds, peak_mb, warnings = process.call("fit", overrides, limit=limit)
        answer = process.call("answer", limit=self.timeout)
        score.objective = self.judge.objective(answer)
        score.error = self.judge.error(answer, score.objective)
        is_right = score.error is None or score.error <= self.judge.accuracy
        score.outcome = "solved" if is_right else "inexact"
        return answer, peak_mb, warnings

    def _time_predict(self, process, score, limit):
        score.row_seconds, _ = process.call("predict", 1, limit=self.timeout)
        score.predict_seconds, score.predict_accuracy = process.call(
            "predict", PREDICT_ROWS, limit=limit
        )

    def _predict_cutoff(self):
        times = [peer.predict_seconds for peer in self.peer_scores if peer.predict_seconds]
        return min(self._cutoff(times) + 2 * REPEAT_SECONDS, self.timeout)

    def _cutoff(self, finished_times):
        return CUTOFF_FACTOR * min(finished_times, default=self.timeout) + CUTOFF_GRACE_SECONDS
