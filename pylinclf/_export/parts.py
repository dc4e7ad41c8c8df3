"""What any export asks of each part of a model."""

from typing import Any

from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection._search import BaseSearchCV

from .._model.access import public_name

_ANSWERS = ("predict", "predict_proba", "predict_log_proba", "decision_function", "transform")


def library_of(definition: Any) -> str:
    return str(definition.__module__).partition(".")[0]


def is_search(part: Any) -> bool:
    return isinstance(part, BaseSearchCV) or bool(public_name(part) and hasattr(part, "cv"))


def is_table_encoder(part: Any) -> bool:
    return any(kind.__module__ == "pylinclf.preprocessing" for kind in type(part).__mro__)


def exported_part(part: Any) -> Any:
    """The part itself, or a search's best model, or what is frozen.

    An export would lose a subclass's own methods, unless the subclass exports itself.
    """
    kind = type(part)
    added = [base for base in kind.__mro__ if library_of(base) not in ("pylinclf", "sklearn")]
    names = {name for base in added for name in vars(base)}
    if "to_sklearn" not in names and (overridden := names.intersection(_ANSWERS)):
        raise ValueError(
            f"{kind.__name__} has a {min(overridden)} of its own, which an export would lose. "
            "Save the model with pickle."
        )
    if isinstance(part, FrozenEstimator):
        return exported_part(part.estimator)
    if not is_search(part):
        return part
    if "best_estimator_" not in vars(part):
        raise NotFittedError(
            f"This {kind.__name__} was fitted with refit=False, so it has no best model to export."
        )
    return exported_part(part.best_estimator_)
