"""What the scores on one workload amount to: the peer to beat, and our speed-up over it."""

from dataclasses import dataclass
from statistics import geometric_mean

from .contenders import OURS
from .race import Score
from .workloads import Workload


@dataclass(frozen=True)
class SpeedUp:
    factor: float
    is_lower_bound: bool = False

    def __str__(self):
        digits = 0 if self.factor >= 100 else 1 if self.factor >= 10 else 2
        return f"{'> ' if self.is_lower_bound else ''}{self.factor:.{digits}f}x"


def mean_speed_up(speed_ups):
    factor = geometric_mean(speed_up.factor for speed_up in speed_ups)
    return SpeedUp(factor, any(speed_up.is_lower_bound for speed_up in speed_ups))


@dataclass(frozen=True)
class Standing:
    workload: Workload
    input_mb: float
    scores: list[Score]

    @property
    def ours(self):
        return next((score for score in self.scores if score.library == OURS), None)

    def peers(self, library=None):
        peers = [score for score in self.scores if score.library != OURS]
        return [score for score in peers if library in (None, score.library)]

    def fastest_peer(self, library=None):
        """The fastest to solve the workload; failing that, the one with the least lower bound."""
        timed = [score for score in self.peers(library) if score.seconds and not score.failure]
        return min(timed, key=lambda score: (not score.solved, score.seconds), default=None)

    def fastest_predictor(self):
        """Of the peers whose model is about as accurate as ours."""
        ours = (self.ours and self.ours.predict_accuracy) or 0
        timed = [score for score in self.peers() if score.predict_seconds]
        fair = [score for score in timed if score.predict_accuracy >= ours - 0.01]
        return min(fair, key=lambda score: score.predict_seconds, default=None)

    @property
    def speed_up(self):
        peer = self.fastest_peer()
        if peer is None or self.ours is None or not self.ours.solved:
            return None
        return SpeedUp(peer.seconds / self.ours.seconds, is_lower_bound=not peer.solved)

    @property
    def our_error(self):
        """Where no optimum is known, our shortfall from the best dual objective of any peer."""
        if self.ours is None:
            return None
        objectives = [score.objective for score in self.peers() if score.objective is not None]
        if self.ours.error is not None or self.ours.objective is None or not objectives:
            return self.ours.error
        return 1 - self.ours.objective / max(objectives)
