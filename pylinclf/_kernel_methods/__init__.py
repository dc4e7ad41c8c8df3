"""Kernel methods other than the SVM."""
