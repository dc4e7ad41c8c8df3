"""Synthetic data, and the three measures that every job gets."""

import timeit
from abc import ABC, abstractmethod

import numpy as np
from sklearn.datasets import make_classification


def classification(n_rows, n_features, n_classes=2):
    """Overlapping classes, labelled as the reference needs: +1 and -1, or indices from 0."""
    X, y = make_classification(
        n_rows,
        n_features,
        n_informative=n_features // 2,
        n_redundant=0,
        n_classes=n_classes,
        flip_y=0.05,
        random_state=0,
    )
    X = np.ascontiguousarray(X / X.std(axis=0))
    return X, 2.0 * y - 1 if n_classes == 2 else y


class AgainstReference(ABC):
    """A job that both pylinclf and the numpy reference can do, from the same input."""

    @abstractmethod
    def ours(self): ...

    @abstractmethod
    def reference(self): ...

    def time_ours(self, *params):
        self.ours()

    def peakmem_ours(self, *params):
        self.ours()

    # Our time is the numerator because asv reads a rise as a regression.
    def track_time_over_reference(self, *params):
        return _best_time(self.ours, repeats=5) / _best_time(self.reference, repeats=2)

    track_time_over_reference.unit = "ratio"


def _best_time(job, repeats):
    return min(timeit.repeat(job, number=1, repeat=repeats))
