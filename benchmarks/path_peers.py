"""L1 paths by adelie, celer and skglm, for benchmarks.regression.

adelie needs numpy 1, so this runs as a script in a Python of its own, and imports no pylinclf. The
problems have no intercept, which celer's logistic regression lacks:

    minimise  mean_i loss(y_i, x_i w) + alpha ||w||_1
"""

import json
import multiprocessing
import sys
import time
import warnings

import numpy as np
from scipy import sparse

ACCURACY = 1e-6  # of every objective on the path, relative to its optimum
REPEAT_SECONDS = 1


def objectives(loss, X, y, alphas, coef):
    """`coef` has a column for each alpha."""
    scores, y = X.astype(float) @ coef, y[:, None]
    losses = np.square(y - scores) / 2 if loss == "lasso" else np.logaddexp(0, -y * scores)
    return losses.mean(axis=0) + alphas * np.abs(coef).sum(axis=0)


def timed(job):
    started = time.perf_counter()
    result = job()
    return time.perf_counter() - started, result


def time_to_accuracy(solve, tols, is_accurate, note=lambda seconds: None):
    """The best time at the loosest tol that is accurate. Each that is not is noted."""
    for tol in tols:
        seconds, coef = timed(lambda tol=tol: solve(tol))
        if not is_accurate(coef):
            note(seconds)
            continue
        times = [seconds]
        while sum(times) < REPEAT_SECONDS:
            times.append(timed(lambda tol=tol: solve(tol))[0])
        return min(times)
    return np.inf


def by_adelie(loss, X, y, alphas, tol, threads=1):
    import adelie

    glm = adelie.glm.gaussian(y) if loss == "lasso" else adelie.glm.binomial((y + 1) / 2)
    rows = adelie.matrix.sparse if sparse.issparse(X) else adelie.matrix.dense
    options = {"early_exit": False, "progress_bar": False, "intercept": False, "max_iters": 10**7}
    options |= {"tol": tol / 1e4, "irls_tol": tol / 1e4, "adev_tol": 1, "n_threads": threads}
    fit = adelie.grpnet(rows(X, n_threads=threads), glm, lmda_path=alphas, **options)
    return fit.betas.toarray().T


def by_adelie_on_two_threads(*arguments):
    return by_adelie(*arguments, threads=2)


def by_celer(loss, X, y, alphas, tol):
    from celer import celer_path

    name, scale = ("lasso", 1) if loss == "lasso" else ("logreg", len(y))
    return celer_path(X, y, name, alphas=scale * alphas, tol=tol, max_iter=1000, prune=True)[1]


def by_skglm(loss, X, y, alphas, tol):
    from skglm import datafits, penalties, solvers

    kind = solvers.AndersonCD if loss == "lasso" else solvers.ProxNewton
    fit = datafits.Quadratic() if loss == "lasso" else datafits.Logistic()
    path = [np.zeros(X.shape[1])]
    for alpha in alphas:
        solver = kind(tol=10 * tol * alpha, max_iter=1000, fit_intercept=False)
        path.append(solver.solve(X, y, fit, penalties.L1(alpha), path[-1].copy(), X @ path[-1])[0])
    return np.column_stack(path[1:])


PEERS = {
    "adelie": by_adelie,
    "adelie, 2 threads": by_adelie_on_two_threads,
    "celer": by_celer,
    "skglm": by_skglm,
}


def race(peer, loss, X, y, alphas, optima, patience):
    """Its time, and whether it got there. It runs in a child, so that a run can be cut off."""

    def is_accurate(coef):
        is_whole = coef.shape[1] == len(alphas)
        return is_whole and np.all(objectives(loss, X, y, alphas, coef) <= optima * (1 + ACCURACY))

    def serve():
        def solve(tol):
            return peer(loss, X, y, alphas, tol)

        tols, note = 10.0 ** -np.arange(3, 13), lambda seconds: sender.send((seconds, False))
        sender.send((time_to_accuracy(solve, tols, is_accurate, note), True))

    receiver, sender = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=serve)
    child.start()
    sender.close()
    seconds, is_done = 0, False
    while not is_done and seconds < patience:
        if receiver.poll(patience + 2 * REPEAT_SECONDS):
            seconds, is_done = receiver.recv()
        else:
            seconds = patience
    child.kill()
    child.join()
    return seconds, is_done


def main(folder, names):
    """Prints a line for each problem in the folder, with each peer's result."""
    for name in names:
        given = dict(np.load(f"{folder}/{name}.npz"))
        loss, y, alphas = str(given["loss"]), given["y"], given["alphas"]
        # Peers get X by columns, outside their time.
        is_dense = "X" in given
        X = np.asfortranarray(given["X"]) if is_dense else sparse.load_npz(f"{folder}/{name}.X.npz")
        few, results = X[:, :50], {}
        for title, peer in PEERS.items():
            if peer is not by_adelie_on_two_threads:  # threads do not survive a fork
                peer(loss, few, y, alphas[:2], 1e-3)  # to import and compile
            results[title] = race(peer, loss, X, y, alphas, given["optima"], given["patience"][()])
        print(json.dumps(results), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(sys.argv[1], sys.argv[2:])
