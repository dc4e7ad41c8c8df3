"""LIBSVM's model file. After the header, each support vector has a line:

    its coefficient against each other class, then index:value for each feature that is not zero

With a precomputed kernel the only feature is 0, whose value is the training row, counted from 1.
"""

import re
from array import array
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._data.points import Array
from .._model.access import kernel_of, model_of, with_model
from .._model.classes import Classes
from .._model.kernel import LIBSVM_KERNELS, kernel_parameters
from .._model.pairs import pair_count
from .._model.svm import SvmModel
from .._svm.one_class import OneClassSVM
from .._svm.pairwise import PairwiseClassifier
from .._svm.svc import SVC, NuSVC
from .._svm.svr import SVR, NuSVR
from ._text import LARGEST_INT, NUMBER, ModelText, require_writable, spelled, spelled_labels

_MACHINES: dict[str, Any] = {
    "c_svc": SVC,
    "nu_svc": NuSVC,
    "one_class": OneClassSVM,
    "epsilon_svr": SVR,
    "nu_svr": NuSVR,
}
_KERNEL_PARAMETERS = {
    "linear": (),
    "polynomial": ("degree", "gamma", "coef0"),
    "rbf": ("gamma",),
    "sigmoid": ("gamma", "coef0"),
    "precomputed": (),
}
_HEADINGS = (
    "svm_type kernel_type degree gamma coef0 nr_class total_sv rho label probA probB "
    "prob_density_marks nr_sv SV"
)
_LINE = re.compile(rf"\s*+(?:{NUMBER}(?:\s++|$))*+(?:[0-9]++:{NUMBER}(?:\s++|$))*+", re.ASCII)
# Log-odds beyond the least probability that LIBSVM gives.
_CERTAIN = 30.0
# Stands for an infinite rho. It decides as one does, and keeps scores finite even in float32.
_DECISIVE = 1e30


def read_libsvm(text: ModelText, first_index: int | None) -> Any:
    text.allow_only(_HEADINGS.split())
    estimator = _MACHINES[text.choice("svm_type", _MACHINES)](**_read_kernel(text))
    is_classifier = isinstance(estimator, PairwiseClassifier)
    classes, total = text.class_count(is_classifier), text.integer("total_sv")
    # rho is infinite if a class has no weight, or nu is 1. That decision is then a constant.
    infinity = np.inf if isinstance(estimator, SVR | NuSVR) else _DECISIVE
    intercepts = -text.numbers("rho", pair_count(classes), infinity)
    sizes = text.integers("nr_sv", classes) if is_classifier else np.array([total, 0])
    if sizes.sum() != total:
        text.fail_at("nr_sv", f"nr_sv adds up to {sizes.sum()}, but total_sv is {total}")
    # The other machines' probability models have no counterpart in scikit-learn's interface.
    has_sigmoids = is_classifier and ("probA" in text or "probB" in text)
    slopes, offsets = (
        text.numbers(name, pair_count(classes)) if has_sigmoids else np.empty(0)
        for name in ("probA", "probB")
    )
    if has_sigmoids:  # LIBSVM fits none to infinite decisions
        is_decided = np.abs(intercepts) == _DECISIVE
        slopes[is_decided], offsets[is_decided] = 0, -_CERTAIN * np.sign(intercepts[is_decided])
    is_precomputed = estimator.kernel == "precomputed"
    coef, data, indices, starts = _read_vectors(
        text, total, classes - 1, is_precomputed, first_index
    )
    is_known = first_index is not None or not indices.all()
    first_index = int(is_precomputed or (first_index != 0 and indices.all()))
    if is_precomputed:
        support, vectors, features = data - 1, np.empty((0, 0)), int(data.max(initial=1))
    else:
        indices -= first_index
        support, features = np.arange(total), int(indices.max(initial=0)) + 1
        vectors = sp.csr_array((data, indices, starts), shape=(total, features))
    model = SvmModel(
        kernel=kernel_of(estimator),
        vectors=vectors,
        support=support.astype(np.int32),
        sizes=sizes.astype(np.int32),
        coef=coef,
        intercepts=intercepts,
        features=features,
        slopes=slopes,
        offsets=offsets,
        first_index=first_index,
        is_first_index_known=is_known,
    )
    if is_classifier:
        order = np.argsort(labels := text.labels(classes))
        model = model.reordered(order)
        model.classes = Classes(labels[order], tie_order=np.argsort(order))
    return with_model(estimator, model)


def _read_kernel(text: ModelText) -> dict[str, Any]:
    name = text.choice("kernel_type", _KERNEL_PARAMETERS)
    parameters = {
        key: text.integer(key) if key == "degree" else text.numbers(key, 1).item()
        for key in _KERNEL_PARAMETERS[name]
    }
    if parameters.get("gamma", 0) < 0:
        text.fail_at("gamma", "gamma is negative")
    return {"kernel": "poly" if name == "polynomial" else name, **parameters}


def _read_vectors(
    text: ModelText, total: int, count: int, is_precomputed: bool, first_index: int | None
) -> tuple[Array, Array, Array, Array]:
    """The ``count`` coefficients of each line, and CSR's three arrays with the file's indices."""
    lines = text.body(total, "total_sv", "\n")
    # Sorting the classes copies the entries once, and takes several arrays like the coefficients.
    text.require_memory(26 * text.content.count(b":") + 64 * min(total * count, len(text.content)))
    coef, data, columns, ends = array("d"), array("d"), array("i"), [0]
    for number, line in lines:
        words = line.replace(":", " ").split()
        if not _LINE.fullmatch(line) or not np.isfinite(values := np.array(words, float)).all():
            for word in words:
                text.number(word, number)
            text.fail(number, "the coefficients must be followed by pairs of index:value")
        if (found := len(words) - 2 * line.count(":")) != count:
            text.fail(number, f"the line has {found} coefficients, and needs {count}")
        pairs = values[count:].reshape(-1, 2)
        pairs = pairs[np.argsort(pairs[:, 0])]
        indices = pairs[:, 0]
        if is_precomputed:
            if indices.tolist() != [0] or not 1 <= pairs[0, 1] <= LARGEST_INT or pairs[0, 1] % 1:
                text.fail(number, "a precomputed kernel needs 0:row, with rows counted from 1")
        elif indices.size and (indices[-1] > LARGEST_INT or (indices[1:] == indices[:-1]).any()):
            text.fail(number, f"the indices must differ, and be at most {LARGEST_INT}")
        elif first_index == 1 and not indices.all():
            text.fail(number, "the line has index 0, but zero_based is False")
        coef.frombytes(values[:count].tobytes())
        columns.frombytes(indices.astype(np.intc).tobytes())
        data.frombytes(pairs[:, 1].tobytes())
        ends.append(len(data))
    starts = np.array(ends, np.int32 if len(data) <= LARGEST_INT else np.int64)
    return np.reshape(coef, (total, count)).T, np.asarray(data), np.asarray(columns), starts


def libsvm_lines(estimator: Any) -> list[str]:
    model = model_of(estimator).for_libsvm()
    if (kernel := kernel_parameters(model.kernel))["kernel"] not in LIBSVM_KERNELS:
        raise ValueError(
            f"LIBSVM has no kernel like {model.kernel!r}. Its files hold a linear, polynomial, "
            "RBF, sigmoid or precomputed one; otherwise save the model with pickle."
        )
    machine = next(key for key, kind in _MACHINES.items() if isinstance(estimator, kind))
    name = "polynomial" if kernel["kernel"] == "poly" else kernel["kernel"]
    if model.classes and estimator.break_ties and len(model.sizes) > 2:
        raise ValueError(
            "LIBSVM gives a tied vote to the first class, so its file cannot hold break_ties=True. "
            "Call set_params(break_ties=False) first; that needs no new fit."
        )
    model, class_lines = _describe_classes(model, model.classes) if model.classes else (model, [])
    require_writable(model.coef)
    if name == "precomputed":
        features = [f"0:{row + 1} " for row in model.support.tolist()]
    else:
        features = _feature_lines(model.vectors, 0 if model.first_index == 0 else 1)
    return [
        f"svm_type {machine}",
        f"kernel_type {name}",
        *(f"{key} {kernel[key]!r}" for key in _KERNEL_PARAMETERS[name]),
        f"nr_class {len(model.sizes)}",
        f"total_sv {len(features)}",
        f"rho {spelled(-model.intercepts)}",
        *class_lines,
        "SV",
        *(f"{spelled(coef)} {line}" for coef, line in zip(model.coef.T, features, strict=True)),
    ]


def _describe_classes(model: SvmModel, classes: Classes) -> tuple[SvmModel, list[str]]:
    labels = classes.labels
    if model.slopes.size:  # a class without weight has no sigmoid, and loses to every other
        first, second = model.are_live()
        model = replace(
            model,
            slopes=np.where(first & second, model.slopes, 0),
            offsets=np.where(first & second, model.offsets, _CERTAIN * (1.0 * second - first)),
        )
    if (order := classes.tie_order) is not None:
        model, labels = model.reordered(order), labels[order]
    sigmoids = [f"probA {spelled(model.slopes)}", f"probB {spelled(model.offsets)}"]
    return model, [
        f"label {spelled_labels(labels)}",
        *(sigmoids if model.slopes.size else []),
        f"nr_sv {spelled(model.sizes)}",
    ]


def _feature_lines(vectors: Any, first_index: int) -> list[str]:
    vectors = sp.csr_array(vectors).sorted_indices()
    require_writable(vectors.data)
    indices = vectors.indices.astype(np.int64) + first_index
    last_index = vectors.shape[1] - 1 + first_index
    if last_index > LARGEST_INT:
        raise ValueError(f"A model file holds at most {LARGEST_INT} features.")
    lines = [
        "".join(map("{}:{!r} ".format, indices[row].tolist(), vectors.data[row].tolist()))
        for row in map(slice, vectors.indptr[:-1], vectors.indptr[1:])
    ]
    # A zero changes no kernel value, and tells read_model where the columns start and end.
    if lines and first_index == 0 and 0 not in indices:
        lines[0] = f"0:0 {lines[0]}"
    if lines and last_index and last_index not in indices:
        lines[0] += f"{last_index}:0 "
    return lines
