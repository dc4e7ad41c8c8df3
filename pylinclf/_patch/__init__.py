"""Doing the work of scikit-learn's own objects: see ``table.py`` for what is replaced."""
