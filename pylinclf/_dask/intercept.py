"""The middle of an interval of optimal intercepts: see csrc/solvers/intercept_interval.hpp.

One pass sums the kinks between probes, whose distances from the present intercept double. So it
finds any such interval that is wider than its distance from there.
"""

from typing import Any, NamedTuple

import numpy as np

from .._data.points import Array
from .partition import Block, Terms

_DISTANCES = 2.0 ** np.arange(-40, 21)
_PROBES = np.concatenate([-_DISTANCES[::-1], [0], _DISTANCES])
_BINS = len(_PROBES) + 1
ANSWER_SIZE = 4 * _BINS


class Kinks(NamedTuple):
    """A request for each bin's upward and downward pulls, and its lowest and highest kink."""

    output: int
    model: Array

    def answer(self, block: Block) -> Terms:
        own, scores = block.targets(self.output, 1), block.scores(self.model[None])[:, 0]
        is_live = own.costs > 0
        residuals, pulls = (own.values - scores)[is_live], own.costs[is_live]
        if own.real is None:
            kinks, pulls = residuals, pulls * own.values[is_live]
        else:
            kinks = np.append(residuals - own.epsilon, residuals + own.epsilon)
            pulls = np.append(pulls, -pulls)
        bins, ends = np.searchsorted(_PROBES, kinks), np.full((2, _BINS), [[np.inf], [-np.inf]])
        np.minimum.at(ends[0], bins, kinks)
        np.maximum.at(ends[1], bins, kinks)
        sums = [np.bincount(bins, np.maximum(sign * pulls, 0), _BINS) for sign in (1, -1)]
        return Terms((len(kinks), np.array(sums), [ends]))


def move_to_middle(count: int, sums: Array, ends: Any) -> float:
    """What to add to the intercept, from the total of the answers. The objective cannot rise."""
    up, down = np.cumsum(sums[0, ::-1])[::-1][1:], np.cumsum(sums[1])[:-1]
    above = np.minimum.accumulate(np.min(ends, axis=0)[0, ::-1])[::-1][1:]
    below = np.maximum.accumulate(np.max(ends, axis=0)[1])[:-1]
    rounding = max(np.finfo(float).eps * count, 1e-12)
    is_flat = np.abs(up - down) <= rounding * np.minimum(up, down)
    flat = np.flatnonzero(is_flat & np.isfinite(above - below))
    return float(above[flat[0]] + below[flat[0]]) / 2 if flat.size else 0
