"""A kernel model on a Dask cluster: Nystroem's features, and a linear model on them."""

import dask.array as da
from dask.distributed import Client
from sklearn.pipeline import make_pipeline

from pylinclf import LogisticRegression, Nystroem

if __name__ == "__main__":
    # Two worker processes on this machine. For a real cluster, pass its scheduler's address.
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        X = da.random.default_rng(0).normal(size=(40_000, 3), chunks=(10_000, 3))
        y = (X**2).sum(axis=1) < 2.4

        model = make_pipeline(Nystroem(n_components=50, random_state=0), LogisticRegression())
        accuracy = (model.fit(X, y).predict(X) == y).mean().compute()
        print(f"accuracy {accuracy:.3f}")
        assert accuracy > 0.97
