"""What the methods that factor a Gram matrix need of it."""

import numpy as np

from .._points import Array

# Eigenvalues, as shares of the largest.
NEGLIGIBLE = 1e-12  # below this is zero
CLEARLY_NEGATIVE = -1e-5  # below this is no rounding error


def require_no_overflow(values: Array) -> None:
    if not np.isfinite(values).all():
        raise ValueError("The kernel values overflow: their magnitude is too large. Scale X.")
