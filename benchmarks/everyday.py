"""Jobs that users time just after changing the import, with the same arguments in both libraries.

python -m benchmarks.everyday [NAME ...]
"""

import sys
from functools import partial

from sklearn.metrics.pairwise import rbf_kernel

from . import datasets, synthetic
from .machine import describe_machine
from .same_call import Job, geometric_mean, measure


def _probe(name, shape, model="LogisticRegression", **params):
    return Job(name, partial(synthetic.embeddings, *shape), model, params)


def _planes(name, model, *shape):
    return Job(name, partial(synthetic.noisy_plane, *shape), model)


LINEAR = {"kernel": "linear"}
JOBS = [
    _probe("probe-100", (10_000, 384, 100), max_iter=1000),
    _probe("probe-300", (3_000, 384, 300), C=100, max_iter=1000),
    _probe("probe-1000", (20_000, 256, 1000), C=10, max_iter=1000),
    _probe("probe-ridge", (20_000, 256, 300), "RidgeClassifier"),
    _probe("probe-svm", (5_000, 384, 50), "LinearSVC"),
    _probe("few-shot-svc", (1_000, 128, 100), "SVC", **LINEAR),
    Job("usps-linear-svc", datasets.usps, "SVC", LINEAR),
    Job("wide-svc", datasets.arcene_standardised, "SVC", LINEAR),
    _planes("wide-logit", "LogisticRegression", 150, 20_000),
    _planes("wide-ridge", "RidgeClassifier", 150, 20_000),
    _planes("tall-logit", "LogisticRegression", 50_000, 500),
    _planes("tall-logit-by-columns", "LogisticRegression", 50_000, 500, "F"),
    Job("bigrams-svm", datasets.news_bigrams, "LinearSVC"),
    Job("hashed-svc", datasets.news_hashed, "SVC", LINEAR),
    Job("callable-svc", partial(datasets.usps, 3_000), "SVC", {"kernel": rbf_kernel}),
]


def main(names):
    print("| job | fit: scikit-learn | pylinclf | speed-up ", end="")
    print("| predict: scikit-learn | pylinclf | speed-up |\n| :-- |" + " --: |" * 6)
    ratios, all_converged = [], True
    for job in (job for job in JOBS if job.name in names or not names):
        ours, theirs = measure(job, "pylinclf"), measure(job, "sklearn")
        pairs = (theirs.fit, ours.fit), (theirs.predict, ours.predict)
        ratios.append([slow / fast for slow, fast in pairs])
        cells = [f"{slow:.3g} s | {fast:.3g} s | {slow / fast:.3g}x" for slow, fast in pairs]
        name = job.name if ours.converged else f"{job.name} (not converged)"
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        all_converged &= ours.converged
    fit, predict = map(geometric_mean, zip(*ratios, strict=True))
    print(f"| **geometric mean** | | | **{fit:.3g}x** | | | **{predict:.3g}x** |\n")
    print(describe_machine(["pylinclf", "scikit-learn"], None))
    return int(not all_converged)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
