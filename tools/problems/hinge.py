"""The intercepts that minimise a hinge loss, for fixed weights."""

import numpy as np

from .verdict import EPSILON


def best_intercepts(kinks, signs, costs):
    """The interval that minimises sum costs * max(0, signs * (kinks - b)) over b.

    Also returns the least slope outside it. The slope starts at minus the positive rows' costs,
    and rises by a row's cost at its kink. So the ends are weighted quantiles of the kinks, and
    move no further than the kinks do.
    """
    order = np.argsort(kinks)
    slopes = np.r_[0, np.cumsum(costs[order])] - costs[signs > 0].sum()
    slopes[np.abs(slopes) <= len(costs) * EPSILON * costs.sum()] = 0
    low, high = (slopes < 0).sum() - 1, (slopes <= 0).sum() - 1
    return kinks[order[low]], kinks[order[high]], np.abs(slopes[slopes != 0]).min()
