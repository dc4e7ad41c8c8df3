"""Three programs that know nothing of pylinclf, on synthetic data.

Each function makes the data, and returns the program, which returns its scores.
"""

import numpy as np
from sklearn.datasets import make_classification
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def decoder(scale=1):
    """nilearn's Decoder, which builds its own LinearSVC, on scans of four conditions."""
    from nibabel import Nifti1Image
    from nilearn.decoding import Decoder
    from scipy.ndimage import gaussian_filter

    random, side, scans = np.random.default_rng(0), round(28 * scale ** (1 / 3)), 240 + 240 * scale
    y = np.arange(int(scans)) % 4
    patterns, noise = (random.normal(size=(side, side, side, count)) for count in (4, len(y)))
    volumes = gaussian_filter(noise + 0.06 * patterns[..., y], (1, 1, 1, 0))
    images = Nifti1Image(volumes.astype(np.float32), np.eye(4))
    mask = Nifti1Image(np.ones((side,) * 3, np.uint8), np.eye(4))

    def program():
        fitted = Decoder(mask=mask, cv=4, screening_percentile=20).fit(images, y)
        return np.mean(list(fitted.cv_scores_.values()), axis=1)

    return program


def resampling(scale=1):
    """An imbalanced-learn pipeline that oversamples a rare class for an SVC."""
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline

    X, y = make_classification(int(10_000 * scale), n_informative=8, weights=[0.9], random_state=0)
    pipeline = make_pipeline(StandardScaler(), SMOTE(random_state=0), SVC())
    return lambda: cross_val_score(pipeline, X, y, cv=3, scoring="roc_auc")


def text(scale=1):
    """A grid search over a text pipeline, in two processes."""
    random, topics, words = np.random.default_rng(0), 20, 30_000
    y = np.arange(int(8000 * scale)) % topics
    ranks = np.exp(random.uniform(0, np.log(words), (len(y), 80))).astype(int)  # Zipf's law
    is_topical = random.random(ranks.shape) < 0.1
    shifted = np.where(is_topical, ranks + 100 + 7 * y[:, None], ranks)
    documents = [" ".join(f"w{word}" for word in row) for row in shifted.tolist()]
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression(max_iter=1000))
    search = GridSearchCV(pipeline, {"logisticregression__C": [1, 10, 100]}, cv=3, n_jobs=2)
    return lambda: search.fit(documents, y).cv_results_["mean_test_score"]


PROGRAMS = {"decoder": decoder, "resampling": resampling, "text": text}
