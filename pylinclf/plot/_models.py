"""Look inside pipelines and searches."""

from typing import Any

from sklearn.pipeline import Pipeline


def unwrap(model: Any) -> tuple[list[Any], Any]:
    """Give the transformers that the data passes through, and the classifier that it reaches."""
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    if isinstance(model, Pipeline):
        head = [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        inner_head, classifier = unwrap(model.steps[-1][1])
        return head + inner_head, classifier
    return [], model


def is_kind_of(classifier: Any, *class_names: str) -> bool:
    """Match by name, which covers our class and scikit-learn's alike."""
    return any(base.__name__ in class_names for base in type(classifier).__mro__)
