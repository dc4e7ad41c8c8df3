"""The time to predict one row, against onnxruntime on the exported model.

python -m benchmarks.one_row
"""

import timeit
from functools import partial

import numpy as np
import onnxruntime
from skl2onnx import to_onnx

import pylinclf as pl

from .workloads import load


def models():
    for name in "heart", "ijcnn1", "usps-poly":
        X, y, params = load(name)
        yield name, pl.SVC(**params).fit(X, y), X[:1]
    X, y, _ = load("letter")
    rows = np.isin(y, np.unique(y)[:11])
    yield "logistic, 11 classes", pl.LogisticRegression().fit(X[rows], y[rows]), X[:1]


def onnx_predictor(model, row):
    """onnxruntime at its best: float32 input, the label alone, and no dict of probabilities."""
    exported, single = model.to_sklearn(), row.astype(np.float32)
    graph = to_onnx(exported, single, options={"zipmap": False})
    session = onnxruntime.InferenceSession(graph.SerializeToString())
    return partial(session.run, [session.get_outputs()[0].name], {"X": single})


def main():
    print("| model | onnxruntime | pylinclf | speed-up |\n| :-- | --: | --: | --: |")
    ratios = []
    for name, model, row in models():
        calls = onnx_predictor(model, row), partial(model.predict, row)
        assert calls[0]()[0] == calls[1]()
        # They take turns, so that a slow spell of the machine meets both.
        turns = [[timeit.timeit(call, number=100) for call in calls] for _ in range(20)]
        theirs, ours = 1e4 * np.min(turns, axis=0)
        ratios.append(theirs / ours)
        print(f"| {name} | {theirs:.3g} µs | {ours:.3g} µs | {ratios[-1]:.2f}x |")
    print(f"| **geometric mean** | | | **{np.exp(np.log(ratios).mean()):.2f}x** |")


if __name__ == "__main__":
    main()
