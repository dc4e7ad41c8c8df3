"""Errors inside an SVR's tube cost nothing, and outliers pull it less than least squares."""

import numpy as np
from matplotlib import pyplot

from pylinclf import SVR, KernelRidge

random = np.random.default_rng(0)
X = np.sort(random.uniform(-4, 4, (200, 1)), axis=0)
truth = np.sinc(X[:, 0])
y = truth + random.normal(0, 0.05, 200) + 1.5 * (random.random(200) < 0.06)

svr = SVR(C=1, epsilon=0.08, gamma=1).fit(X, y)
ridge = KernelRidge(kernel="rbf", alpha=0.1, gamma=1).fit(X, y)
print(f"R^2 against the truth: SVR {svr.score(X, truth):.2f}, ridge {ridge.score(X, truth):.2f}")
assert svr.score(X, truth) > 0.95
assert 1 - svr.score(X, truth) < (1 - ridge.score(X, truth)) / 2

curve = svr.predict(X)
pyplot.scatter(X, y, s=8, color="grey")
pyplot.fill_between(X[:, 0], curve - svr.epsilon, curve + svr.epsilon, alpha=0.4, label="SVR")
pyplot.plot(X, ridge.predict(X), color="tab:orange", label="KernelRidge")
pyplot.legend()
pyplot.show()
