"""Folds, grids and the cross-validated estimators."""
