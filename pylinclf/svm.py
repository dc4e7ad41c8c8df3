"""Our names that scikit-learn keeps in ``sklearn.svm``."""

from typing import NoReturn as _NoReturn

from . import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, l1_min_c
from ._estimator.aliases import missing_name as _missing_name

__all__ = ["SVC", "SVR", "LinearSVC", "LinearSVR", "NuSVC", "NuSVR", "OneClassSVM", "l1_min_c"]


def __getattr__(name: str) -> _NoReturn:
    raise _missing_name(__name__, name)
