"""Comparing a graph with its model.

Both get the very same numbers, and the graph computes in float64. So labels must be equal, and
values equal to the precision of float32. Where they are not, a shaken copy of the graph measures
what rounding can do to that row: it moves inputs, products and kernel values at random, by as much
as their arithmetic may have (Monte Carlo arithmetic). Only a difference within its reach passes.

A jump would give rounding a long reach. So a step that jumps is never given rounded numbers, and
on the user's own rows, skl2onnx's steps may not move a value by a visible share.
"""

from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Any

import numpy as np

from ..._data.points import Array
from .graph import Outputs, Tensor, foreign_steps, open_session, to_model
from .inputs import Inputs

_SHAKES = 256
_PRECISION = 2 * np.finfo(np.float32).eps
_VISIBLE = 0.01


def verified_model(
    model: Any,
    methods: list[str],
    inputs: Inputs,
    arguments: list[Tensor],
    outputs: Outputs,
    batches: Iterable[tuple[Array, bool]],
) -> Any:
    """Each batch comes with whether its rows are the user's."""
    proto = to_model(arguments, outputs)
    run = open_session(proto)
    shaken = cache(lambda: open_session(to_model(arguments, outputs, is_shaken=True)))
    steps = foreign_steps(tensor for tensor, _, _ in outputs.values())
    for rows, are_given in batches:
        feed = inputs.for_graph(rows)
        for place, (name, got) in enumerate(zip(outputs, run(feed), strict=True)):

            def shake(which: Array, feed: list[Array] = feed, place: int = place) -> Array:
                return shaken()([block[which] for block in feed])[place].reshape(len(which), -1)

            got = got.reshape(len(rows), -1)
            want = inputs.ask(model, methods[place], rows).reshape(len(rows), -1)
            most = _VISIBLE if steps and are_given else np.inf
            compare = _wrong_labels if name == "label" else partial(_wrong_values, most=most)
            wrong = compare(got, want, shake) if got.shape == want.shape else np.arange(1)
            if len(wrong):
                raise ValueError(
                    f"The ONNX graph of this {type(model).__name__} differs from its "
                    f"{methods[place]} by more than float32 explains: it gives {got[wrong[0]]} for "
                    f"{want[wrong[0]]} on the row {rows[wrong[0]]}. "
                    + (f"skl2onnx converted its {' and '.join(steps)}. " if steps else "")
                    + "Serve the model with pickle or to_sklearn."
                )
    return proto


def _wrong_labels(got: Array, want: Array, shake: Callable[[Array], Array]) -> Array:
    is_wrong = got != want
    for _ in range(_SHAKES):
        if len(rows := np.flatnonzero(is_wrong.any(axis=1))):
            is_wrong[rows] &= shake(rows) != want[rows]
    return np.flatnonzero(is_wrong.any(axis=1))


def _wrong_values(got: Array, want: Array, shake: Callable[[Array], Array], most: float) -> Array:
    is_same = (got == want.astype(got.dtype)) | (np.isnan(got) & np.isnan(want))
    # A value near zero is a difference of terms, or a share of a total, of the usual size.
    sizes = np.abs(np.nan_to_num(want.astype(float), posinf=0, neginf=0))
    usual = np.maximum(np.median(sizes, axis=0), np.median(sizes.max(axis=1).clip(max=1)))
    excess = np.abs(got - want) - _PRECISION * (sizes + usual)
    is_wrong = ~(is_same | (excess <= 0))
    excess[excess > most * (sizes + usual)] = np.inf
    for _ in range(_SHAKES):
        if len(rows := np.flatnonzero(is_wrong.any(axis=1))):
            is_wrong[rows] &= ~(excess[rows] <= np.abs(shake(rows) - got[rows]))
    return np.flatnonzero(is_wrong.any(axis=1))
