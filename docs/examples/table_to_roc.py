"""From a raw table, with text and gaps, to a ROC curve and a threshold."""

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from pylinclf import LogisticRegression, metrics, plot
from pylinclf.preprocessing import make_table_encoder

# Made-up customers. With your own, this is pd.read_csv.
random = np.random.default_rng(0)
table = pd.DataFrame(
    {"months": random.integers(1, 72, 2000), "plan": random.choice(["basic", "plus", "pro"], 2000)}
)
risk = 1.5 * (table["plan"] == "basic") - table["months"] / 20 + random.logistic(size=2000)
y = np.where(risk > 0, "went", "stayed")
table = table.mask(random.random(table.shape) < 0.05)

X, X_test, y, y_test = train_test_split(table, y, random_state=0)
model = make_pipeline(make_table_encoder(), LogisticRegression()).fit(X, y)
scores = model.predict_proba(X_test)[:, 1]

print("AUC", metrics.roc_auc_score(y_test, scores), metrics.roc_auc_interval(y_test, scores))
threshold = metrics.best_threshold(y_test, scores, min_recall=0.8, pos_label="went")
print("threshold for 80% recall", threshold)
plot.roc(y_test, scores, pos_label="went")
pyplot.show()
