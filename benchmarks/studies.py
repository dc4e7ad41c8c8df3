"""Many small fits, against the same call in scikit-learn with all cores.

python -m benchmarks.studies [searchlight permute_rbf permute_wide leave_one_out]
"""

import sys
import time
import warnings
from types import SimpleNamespace

import numpy as np
from joblib import Parallel, delayed
from sklearn import linear_model, model_selection, svm

import pylinclf

from . import datasets
from .same_call import geometric_mean

ROUNDS, TIGHT_TOL = 3, 1e-9


def scores_in_a_loop(model, X, y, sets, *, cv, n_jobs):
    score = delayed(model_selection.cross_val_score)
    return Parallel(n_jobs)(score(model, X[:, columns], y, cv=cv) for columns in sets)


OURS = SimpleNamespace(**vars(pylinclf) | vars(pylinclf.model_selection))
THEIRS = SimpleNamespace(
    **vars(svm) | vars(linear_model) | vars(model_selection), column_set_scores=scores_in_a_loop
)


def two_digits():
    X, y = datasets.usps()
    rows = np.flatnonzero(np.isin(y, (3, 5)))[:240]
    return X[rows], y[rows]


def searchlight(library, X, y, **tol):
    random = np.random.default_rng(0)
    sets = [random.choice(X.shape[1], 27, replace=False) for _ in range(300)]
    model = library.SVC(kernel="linear", **tol)
    return library.column_set_scores(model, X, y, sets, cv=8, n_jobs=-1)


def permute_rbf(library, X, y, **parameters):
    model = library.SVC(**parameters)
    return np.hstack(library.permutation_test_score(model, X, y, scoring="roc_auc", n_jobs=-1))


def permute_wide(library, X, y, **tol):
    return permute_rbf(library, X, y, kernel="linear", **tol)


def leave_one_out(library, X, y, **tol):
    model, cv = library.LogisticRegression(**tol), model_selection.LeaveOneOut()
    return library.cross_val_score(model, X, y, cv=cv, n_jobs=-1)


DATA = {
    searchlight: two_digits,
    permute_rbf: two_digits,
    permute_wide: datasets.arcene_standardised,
    leave_one_out: datasets.heart,
}


def seconds(job, *arguments):
    time.sleep(0.3)  # the other side's threads come to rest
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def main(names):
    print("| job | scikit-learn | pylinclf | speed-up | scores differ by |")
    print("| :-- | --: | --: | --: | --: |")
    ratios = []
    for job in [job for job in DATA if job.__name__ in names or not names]:
        data = DATA[job]()
        # This also starts joblib's workers, which is then no part of the time.
        found, expected = (job(side, *data, tol=TIGHT_TOL) for side in (OURS, THEIRS))
        times = [[seconds(job, side, *data) for side in (OURS, THEIRS)] for _ in range(ROUNDS)]
        ours, theirs = np.min(times, axis=0)
        ratios.append(theirs / ours)
        cells = f"{theirs:.3g} s | {1000 * ours:.3g} ms | {ratios[-1]:.1f}x"
        print(f"| {job.__name__} | {cells} | {np.abs(found - expected).max():.0e} |", flush=True)
    print(f"| **geometric mean** | | | **{geometric_mean(ratios):.1f}x** | |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1:])
