"""Fits and predictions on Dask collections. Imported only when one is passed."""
