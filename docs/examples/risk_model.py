"""From a raw table to a risk model, with a free covariate, a sign constraint and odds ratios."""

import numpy as np
import pandas as pd
from matplotlib import pyplot
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from pylinclf import LogisticRegression, LogisticRegressionCV, metrics, summary
from pylinclf.preprocessing import make_table_encoder

# Synthetic patients: every value is drawn here. With your own, this is pd.read_csv.
random, count = np.random.default_rng(0), 6000
clinics = ["east", "north", "south", "island", "mobile"]
table = pd.DataFrame(
    {
        "age": random.integers(30, 85, count),
        "smoker": random.choice(["no", "yes"], count, p=[0.75, 0.25]),
        "clinic": random.choice(clinics, count, p=[0.4, 0.3, 0.28, 0.01, 0.01]),
        **{f"marker_{k}": random.normal(size=count) for k in range(1, 13)},
    }
)
log_odds = 0.03 * table["age"] + 0.7 * (table["smoker"] == "yes") - 3.5
log_odds += 0.5 * table["marker_1"] - 0.4 * table["marker_2"] + 0.5 * (table["clinic"] == "north")
y = log_odds + random.logistic(size=count) > 0
table.loc[random.random(count) < 0.05, "marker_1"] = np.nan

# Errors are not valid on the rows that chose the features, so half of the rows are kept for them.
X_choose, X_judge, y_choose, y_judge = train_test_split(table, y, test_size=0.5, random_state=0)

# Each column gets a reference category, and rare ones are pooled. A frame carries the names on.
encoder = make_table_encoder(drop="first", min_frequency=0.03).set_output(transform="pandas")
smoking_harms = {"smoker_yes": (0, None)}
search = LogisticRegressionCV(
    l1_ratios=[1],
    penalty_factor={"age": 0, "smoker_yes": 0},  # these two stay in the model, unshrunk
    bounds=smoking_harms,
    scoring="neg_log_loss",
)
risk_model = make_pipeline(encoder, search).fit(X_choose, y_choose)
print(
    "AUC on the other half", metrics.roc_auc_score(y_judge, risk_model.decision_function(X_judge))
)

# Fit the chosen features to the other half, with no penalty.
is_chosen = (search.coef_[0] != 0) | (encoder.get_feature_names_out() == "smoker_yes")
features = encoder.transform(X_judge).loc[:, is_chosen]
model = LogisticRegression(penalty=None, bounds=smoking_harms).fit(features, y_judge)

odds_ratios = summary(model, features, y_judge).odds_ratios()
print(odds_ratios)  # for a number, the ratio is per standard deviation
odds_ratios.plot()
pyplot.show()
