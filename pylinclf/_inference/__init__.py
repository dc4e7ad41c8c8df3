"""Standard errors, tests and intervals for the coefficients of a fitted model."""
