"""How a classifier's scores become labels."""

from dataclasses import dataclass

from .._data.label_sets import LabelSets
from .._data.points import Array
from .._data.targets import Targets


@dataclass(slots=True)
class Classes:
    labels: Array
    is_softmax: bool = False  # whether the scores are log-odds
    label_format: str | None = None  # "dense" or "sparse" after a fit to a multilabel y
    has_one_label: bool = False  # whether that y was one-hot, so only the best score is marked
    # In a model from a file: positions in ``labels``, from the winner of a tie to its loser; and
    # whether each score is the log-odds of its class against the rest, and not part of a softmax.
    tie_order: Array | None = None
    is_one_vs_rest: bool = False


def classes_of(targets: Targets | LabelSets, *, is_softmax: bool) -> Classes:
    if isinstance(targets, Targets):
        return Classes(targets.classes, is_softmax)
    return Classes(targets.classes, is_softmax, targets.format, targets.has_one_label)
