"""Far rows on the correct side pull least squares away. The other losses ignore them."""

from matplotlib import pyplot
from sklearn.datasets import make_blobs

from pylinclf import LinearSVC, LogisticRegression, RidgeClassifier, plot

X, cluster = make_blobs(
    [60, 60, 20], centers=[(-2, 1), (1, -1), (16, -5)], cluster_std=0.7, random_state=0
)
y = cluster > 0

models = RidgeClassifier(alpha=0), LogisticRegression(), LinearSVC(loss="hinge")
for model, ax in zip(models, pyplot.subplots(1, 3, figsize=(13, 4))[1], strict=True):
    plot.decision_boundary(model.fit(X, y), X, y, ax=ax)
    ax.set_title(f"{type(model).__name__}: {model.score(X, y):.1%}")
assert models[0].score(X, y) < models[2].score(X, y)
pyplot.show()
