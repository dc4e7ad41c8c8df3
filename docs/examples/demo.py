"""Race scikit-learn's SVC, with the same call on the same generated problem."""

import time

import sklearn.svm
from sklearn.datasets import make_classification

import pylinclf

ROWS, FEATURES = 20_000, 50
X, y = make_classification(
    ROWS + 2000, FEATURES, n_informative=20, n_clusters_per_class=4, flip_y=0.05, random_state=0
)
print(f"An RBF SVC on {ROWS:,} rows of {FEATURES} features")

seconds = []
for name, model in ("pylinclf", pylinclf.SVC()), ("scikit-learn", sklearn.svm.SVC()):
    start = time.perf_counter()
    model.fit(X[:ROWS], y[:ROWS])
    seconds.append(time.perf_counter() - start)
    accuracy = model.score(X[ROWS:], y[ROWS:])
    print(f"{name:13} fit {seconds[-1]:6.2f} s   test accuracy {accuracy:.4f}", flush=True)

build = pylinclf.build_info()
print(
    f"pylinclf trained {seconds[1] / seconds[0]:.0f} times as fast, with "
    f"{build['instruction_set']} on {build['threads']} thread(s). scikit-learn's SVC uses one."
)
