"""Whole pipelines and searches as scikit-learn's own."""
