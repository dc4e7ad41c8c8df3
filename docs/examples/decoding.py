"""A decoding study: a score on held-out runs, a permutation test, and a searchlight map."""

import sys

import numpy as np
from matplotlib import pyplot
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pylinclf import SVC
from pylinclf.model_selection import column_set_scores, cross_val_score, permutation_test_score

# A made-up slice of 20 x 20 voxels, seen in 8 runs of 24 trials. Each run has its own drift, and
# only the voxels near (13, 6) respond to faces.
random = np.random.default_rng(0)
voxels = np.indices((20, 20)).reshape(2, -1).T
runs, y = np.repeat(np.arange(8), 24), np.tile(["face", "house"], 96)
response = random.normal(size=400) * (np.linalg.norm(voxels - [13, 6], axis=1) < 3)
X = random.normal(size=(192, 400)) + 0.5 * random.normal(size=(8, 400))[runs]
X[y == "face"] += 0.6 * response

model = make_pipeline(StandardScaler(), SVC(kernel="linear", C=0.01))
by_run = {"groups": runs, "cv": LeaveOneGroupOut()}

print("accuracy on each run", cross_val_score(model, X, y, **by_run).round(2))

score, shuffled, p_value = permutation_test_score(model, X, y, n_permutations=499, **by_run)
print(f"mean {score:.2f}, p = {p_value:.3f}")

discs = [np.linalg.norm(voxels - centre, axis=1) <= 2 for centre in voxels]
accuracies = column_set_scores(model, X, y, discs, **by_run).mean(axis=1)

figure, (left, right) = pyplot.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
left.hist(shuffled, bins=20, color="#BBBBBB", label="shuffled labels")
left.axvline(score, color="#0072B2", label="true labels")
left.set(title=f"All voxels: p = {p_value:.3f}", xlabel="Accuracy", ylabel="Permutations")
left.legend(loc=(0.52, 0.78), frameon=False, fontsize="small")
figure.colorbar(right.imshow(accuracies.reshape(20, 20), vmin=0.5), label="Accuracy")
right.set(title="Searchlight of radius 2", xticks=[], yticks=[])
figure.savefig(sys.argv[1]) if sys.argv[1:] else pyplot.show()
