"""How to read a Gram matrix's eigenvalues, as shares of the largest."""

NEGLIGIBLE = 1e-12  # below this is zero
CLEARLY_NEGATIVE = -1e-5  # below this is no rounding error
