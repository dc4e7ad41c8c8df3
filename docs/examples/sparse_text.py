"""Sparse text: an L1 penalty keeps the few words that matter."""

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

from pylinclf import LogisticRegression

notes = {
    "simmer the sauce and add salt": "cooking",
    "bake the bread in a hot oven": "cooking",
    "salt the water and heat the oven": "cooking",
    "the compiler found a bug in the loop": "code",
    "add a test for the bug": "code",
    "the test fails with a new compiler": "code",
}
model = make_pipeline(TfidfVectorizer(stop_words="english"), LogisticRegression(C=20, l1_ratio=1))
model.fit(list(notes), list(notes.values()))

print(model[0].get_feature_names_out()[model[1].coef_[0] != 0])
assert model.predict(["my oven is cold", "one more bug"]).tolist() == ["cooking", "code"]
