"""Paths, folds, grids and the cross-validated estimators, for every family."""
