"""Fits on Parquet files that are larger than the memory of two Dask workers, of 500 MB each.

    python -m benchmarks.beyond_memory JOB [GIGABYTES] [--local]

Each job prints its time, its passes over the files, the bytes that moved and each process's peak
memory. The bytes are all of this machine's network traffic, so leave it otherwise idle.
"""

import argparse
import contextlib
import math
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client

import pylinclf as pl

FEATURES = [f"x{k}" for k in range(50)]
ROWS_PER_FILE = 50_000  # 20 MB


def noisy_plane(random):
    X = random.normal(size=(ROWS_PER_FILE, len(FEATURES)))
    return X, X[:, 0] + np.sin(99 * X[:, 1]) > 0


def two_shells(random):
    """Concentric spheres that all but touch, in three of the dimensions, with noise in all."""
    y = random.random(ROWS_PER_FILE) < 0.5
    directions = random.normal(size=(ROWS_PER_FILE, 3))
    radii = y * 1.1 + random.uniform(0.5, 1.5, ROWS_PER_FILE)
    X = random.normal(scale=0.01, size=(ROWS_PER_FILE, len(FEATURES)))
    X[:, :3] += directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
    return X, y


# Each has its estimator, what makes one file's rows, and its size in gigabytes.
JOBS = {
    "logistic": (pl.LogisticRegression(), noisy_plane, 3),
    "l1": (pl.LogisticRegression(l1_ratio=1, C=1e-3), noisy_plane, 3),
    "svc": (pl.SVC(C=100), two_shells, 2),
}


def write_files(folder, make_rows, files):
    for seed in range(files):
        X, y = make_rows(np.random.default_rng(seed))
        frame = pd.DataFrame(X, columns=FEATURES).assign(y=y)
        frame.to_parquet(folder / f"{seed:05}.parquet", compression=None, use_dictionary=False)


def counted(partition, log):
    """Note each reading of a partition, whichever process does it."""
    with log.open("ab") as file:
        file.write(b".")
    return partition


def peak_mb():
    return round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def two_workers():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "500MB"}
    return Client(n_workers=2, threads_per_worker=1, **settings)


def measure(model, folder, client):
    frame, log = dd.read_parquet(sorted(folder.glob("*.parquet"))), folder / "readings"
    frame = frame.map_partitions(counted, log, meta=frame.head(0))
    start, sent = time.perf_counter(), psutil.net_io_counters().bytes_sent
    model.fit(frame[FEATURES], frame.y)
    seconds, sent = time.perf_counter() - start, psutil.net_io_counters().bytes_sent - sent
    passes = log.stat().st_size / frame.npartitions
    print(f"{model!r}: {seconds:.1f} s, {passes:.0f} passes, {sent / 1e6:.1f} MB moved")
    print("  ", model.report_)
    if hasattr(model, "support_"):
        print(f"   {len(model.support_):,} support vectors of {model.shape_fit_[0]:,} rows")
    workers = list(client.run(peak_mb).values()) if client else "none"
    print(f"   peak MB: the client, with the scheduler, {peak_mb()}; the workers {workers}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("gigabytes", type=float, nargs="?")
    parser.add_argument("--local", action="store_true", help="use no cluster")
    arguments = parser.parse_args()
    model, make_rows, gigabytes = JOBS[arguments.job]
    files = math.ceil((arguments.gigabytes or gigabytes) * 1e9 / 8 / len(FEATURES) / ROWS_PER_FILE)
    with tempfile.TemporaryDirectory() as folder:
        # In a process of its own, so that it adds to no peak.
        with multiprocessing.get_context("spawn").Pool(1) as writer:
            writer.apply(write_files, (Path(folder), make_rows, files))
        with contextlib.nullcontext() if arguments.local else two_workers() as client:
            measure(model, Path(folder), client)


if __name__ == "__main__":
    main()
