"""Accuracy of lazy predictions."""

from typing import Any

import numpy as np

from .blocks import aligned


def accuracy(predicted: Any, y: Any, sample_weight: Any) -> float:
    predicted, y = aligned(predicted, y, "y")
    hits = predicted.map_blocks(lambda ours, truth: ours == np.ravel(truth), y, dtype=bool)
    if sample_weight is None:
        return float(hits.mean().compute())
    weights = aligned(predicted, sample_weight, "sample_weight")[1]
    return float(((hits * weights).sum() / weights.sum()).compute())
