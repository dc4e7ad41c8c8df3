"""Sums and predictions over the partitions of Dask collections. It knows no estimator."""
