"""Our classes that scikit-learn keeps in ``sklearn.linear_model``."""

from typing import NoReturn as _NoReturn

from . import (
    LogisticRegression,
    LogisticRegressionCV,
    Perceptron,
    RidgeClassifier,
    RidgeClassifierCV,
)
from ._estimator.aliases import missing_name as _missing_name

__all__ = [
    "LogisticRegression",
    "LogisticRegressionCV",
    "Perceptron",
    "RidgeClassifier",
    "RidgeClassifierCV",
]


def __getattr__(name: str) -> _NoReturn:
    raise _missing_name(__name__, name)
