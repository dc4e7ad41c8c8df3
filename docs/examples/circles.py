"""No line parts two circles. A quadratic kernel lifts them to where a plane does."""

from matplotlib import pyplot
from sklearn.datasets import make_circles

from pylinclf import SVC, LinearSVC, kernels, plot

X, y = make_circles(200, noise=0.1, factor=0.4, random_state=0)
kernel = kernels.Polynomial(degree=2)
lifted = kernels.feature_map(kernel, X)  # x1^2, sqrt(2) x1 x2, x2^2
assert LinearSVC().fit(X, y).score(X, y) < 0.7 < 0.95 < LinearSVC().fit(lifted, y).score(lifted, y)

figure, (left, right) = pyplot.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
plot.decision_boundary(SVC(kernel=kernel, C=10).fit(X, y), X, y, ax=left)
left.set_title("SVC with a quadratic kernel")
squares = lifted[:, [0, 2]]
plot.decision_boundary(SVC(kernel="linear", C=10).fit(squares, y), squares, y, ax=right)
right.set(title="The same points, lifted", xlabel="Feature 0, squared", ylabel="Feature 1, squared")
pyplot.show()
