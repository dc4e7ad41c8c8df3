"""ROC AUC on ten million scores, by itself and against scikit-learn's."""

from time import perf_counter

import numpy as np
from sklearn import metrics as sklearn_metrics

from pylinclf import metrics

N_SCORES = 10_000_000


class RocAuc:
    params = (False, True)
    param_names = ("weighted",)
    number = 1
    repeat = 3
    timeout = 180

    def setup(self, weighted):
        rng = np.random.default_rng(0)
        self.labels = rng.integers(0, 2, N_SCORES)
        self.scores = rng.normal(size=N_SCORES) + self.labels
        self.weights = rng.uniform(0.5, 2, N_SCORES) if weighted else None

    def time_roc_auc_score(self, weighted):
        metrics.roc_auc_score(self.labels, self.scores, sample_weight=self.weights)

    def track_ratio_to_sklearn(self, weighted):
        return self._seconds(metrics.roc_auc_score) / self._seconds(sklearn_metrics.roc_auc_score)

    track_ratio_to_sklearn.unit = "our time / scikit-learn's"

    def _seconds(self, roc_auc_score):
        start = perf_counter()
        roc_auc_score(self.labels, self.scores, sample_weight=self.weights)
        return perf_counter() - start
