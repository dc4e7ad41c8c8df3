"""Why scaling matters: one of the wine data's features is a thousand times the size of others."""

from sklearn.datasets import load_wine
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pylinclf import SVC

X, y = load_wine(return_X_y=True)
raw = cross_val_score(SVC(), X, y).mean()
scaled = cross_val_score(make_pipeline(StandardScaler(), SVC()), X, y).mean()
print(f"accuracy {raw:.2f} raw, {scaled:.2f} scaled")
assert scaled > raw + 0.2
