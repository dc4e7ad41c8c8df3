"""Learn where the normal rows are, with no labels, and flag new rows that are elsewhere."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import make_moons

from pylinclf import OneClassSVM, plot

normal, _ = make_moons(1000, noise=0.07, random_state=0)
anywhere = np.random.default_rng(0).uniform(-2, 3, (500, 2))

model = OneClassSVM(nu=0.05, gamma=4).fit(normal[:500])
false_alarms, caught = (np.mean(model.predict(X) == -1) for X in (normal[500:], anywhere))
print(f"Flagged {false_alarms:.0%} of new normal rows, and {caught:.0%} of random ones")
assert false_alarms < 0.12
assert caught > 0.85

plot.decision_boundary(model, normal[500:])
pyplot.show()
