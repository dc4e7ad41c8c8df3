"""Expressions of ONNX operators, the model that computes them, and running it."""

from collections.abc import Callable, Iterable, Mapping
from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import onnxruntime
import scipy.sparse as sp
from onnx import compose, helper, numpy_helper

from ..._data.points import Array
from ..._runtime.build_info import __version__

OPSETS = {"": 18, "ai.onnx.ml": 2}
# How far rounding can move the result of a long sum, relative to its terms.
FLOAT32_ERROR, FLOAT64_ERROR = 2.0**-20, 2.0**-42
_IR_VERSION = 8
_MOST_BYTES = 2**31 - 2**24  # protobuf's limit, less some room for the nodes


def _binary(operator: str) -> Callable[["Tensor", Any], "Tensor"]:
    return lambda a, b: Tensor(operator, a, b if isinstance(b, Tensor) else constant(b))


def _code(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Tensor:
    """The result of an operator. An operand that is not a tensor is a constant."""

    __array_ufunc__ = None

    def __init__(self, operator: str, *operands: Any, **attributes: Any) -> None:
        self.operator, self.attributes = operator, attributes
        self.operands: list[Tensor] = [
            each if isinstance(each, Tensor) else Tensor("Constant", value=np.asarray(each))
            for each in operands
        ]

    __add__ = _binary("Add")
    __sub__ = _binary("Sub")
    __mul__ = _binary("Mul")
    __truediv__ = _binary("Div")
    __matmul__ = _binary("MatMul")
    __gt__ = _binary("Greater")
    __ge__ = _binary("GreaterOrEqual")

    def __neg__(self) -> "Tensor":
        return Tensor("Neg", self)

    def take(self, positions: Any, axis: int = 1) -> "Tensor":
        return Tensor("Gather", self, np.asarray(positions, dtype=np.int64), axis=axis)

    def sum(self, axis: int = 1, keepdims: bool = True) -> "Tensor":
        return Tensor("ReduceSum", self, np.array([axis], np.int64), keepdims=int(keepdims))

    def argmax(self) -> "Tensor":
        return Tensor("ArgMax", self, axis=1)

    def flat(self) -> "Tensor":
        return Tensor("Reshape", self, np.array([-1], np.int64))

    def cast(self, dtype: Any = np.float64) -> "Tensor":
        return Tensor("Cast", self, to=_code(dtype))

    def rounded(self, error: float = FLOAT64_ERROR) -> "Tensor":
        """The same values. A shaken model moves each at random, by up to this share of it."""
        return Tensor("Rounded", self, low=-error, high=error)

    def by_row(self, function: Callable[["Tensor"], "Tensor"]) -> "Tensor":
        """Apply a function of a float64 vector to one row at a time."""
        row = Tensor("Input", name="row", dtype=np.dtype(np.float64), shape=[None])
        return Tensor("Scan", self, body=(row, function(row)), num_scan_inputs=1)


def constant(values: Any) -> Tensor:
    # Never a scalar, which onnxruntime would fold into a matrix product as a float32.
    return Tensor("Constant", value=np.array(values, dtype=np.float64, ndmin=2))


def dense(matrix: Any) -> Array:
    if not sp.issparse(matrix):
        return np.asarray(matrix)
    require_room(8 * matrix.shape[0] * matrix.shape[1])
    return np.asarray(matrix.toarray())


def side_by_side(parts: Iterable[Tensor]) -> Tensor:
    return Tensor("Concat", *parts, axis=1)


def require_room(size: int) -> None:
    if size > _MOST_BYTES:
        raise ValueError(
            f"The model needs {size / 2**30:.1f} GiB as dense arrays, and ONNX holds at most 2. "
            "Use fewer features or support vectors, or to_sklearn."
        )


def ancestors(results: Iterable[Tensor]) -> list[Tensor]:
    """The tensors and all that they depend on, with operands first."""
    operands: dict[Tensor, list[Tensor]] = {}
    waiting = list(results)
    while waiting:
        if (tensor := waiting.pop()) not in operands:
            operands[tensor] = tensor.operands
            waiting += tensor.operands
    return list(TopologicalSorter(operands).static_order())


def foreign_steps(results: Iterable[Tensor]) -> list[str]:
    """The names of the steps behind these tensors that skl2onnx has converted."""
    return sorted(
        {each.attributes["step"] for each in ancestors(results) if each.operator == "Model"}
    )


# For each output's name: its tensor, type and shape.
Outputs = Mapping[str, tuple[Tensor, Any, list[int | None]]]


def to_model(inputs: list[Tensor], outputs: Outputs, is_shaken: bool = False) -> Any:
    opsets = dict(OPSETS)
    # No column's name starts with the prefix.
    depth = max(len(name) - len(name.lstrip("_")) for name in map(_name_of, inputs))
    graph = _graph(inputs, outputs, "_" * (depth + 1), opsets, is_shaken)
    return helper.make_model(
        graph,
        ir_version=_IR_VERSION,
        opset_imports=[helper.make_opsetid(*each) for each in opsets.items()],
        producer_name="pylinclf",
        producer_version=__version__,
    )


def _name_of(given: Tensor) -> str:
    return str(given.attributes["name"])


def _graph(
    inputs: list[Tensor], outputs: Outputs, prefix: str, opsets: dict[str, int], is_shaken: bool
) -> Any:
    def add(operator: str, operands: list[str], result: str, **attributes: Any) -> None:
        nodes.append(helper.make_node(operator, operands, [result], result, **attributes))

    nodes: list[Any] = []
    constants: list[Any] = []
    arrays: dict[str, Array] = {}
    names = {given: _name_of(given) for given in inputs}
    for number, tensor in enumerate(ancestors(result for result, _, _ in outputs.values())):
        name, attributes = names.setdefault(tensor, f"{prefix}{number}"), tensor.attributes
        operands = [names[each] for each in tensor.operands]
        match tensor.operator:
            case "Input":
                pass
            case "Constant":
                arrays[name] = attributes["value"]
            case "Rounded" if is_shaken:
                add("RandomUniformLike", operands, f"{name}r", seed=float(number), **attributes)
                add("Mul", [f"{name}r", *operands], f"{name}d")
                add("Add", [f"{name}d", *operands], name)
            case "Rounded":
                names[tensor] = operands[0]
            case "Scan":
                row, result = attributes["body"]
                row.attributes["name"] = f"{name}r"
                inner: Outputs = {f"{name}o": (result, np.float64, [None])}
                body = _graph([row], inner, f"{name}_", opsets, is_shaken)
                add("Scan", operands, name, **attributes | {"body": body})
            case "Model":
                part = compose.add_prefix(attributes["model"], f"{name}_")
                add("Identity", operands, part.graph.input[0].name)
                nodes += part.graph.node
                constants += part.graph.initializer
                names[tensor] = part.graph.output[0].name
                for used in part.opset_import:
                    opsets.setdefault(used.domain, used.version)
            case operator:
                add(operator, operands, name, **attributes)

    def declared(name: str, dtype: Any, shape: Any) -> Any:
        return helper.make_tensor_value_info(name, _code(dtype), shape)

    results = []
    for name, (tensor, dtype, shape) in outputs.items():
        while name in map(_name_of, inputs):
            name += "_"
        if np.dtype(dtype) == object:
            add("Identity", [names[tensor]], name)
        else:
            add("Cast", [names[tensor]], name, to=_code(dtype))
        results.append(declared(name, dtype, shape))
    require_room(sum(values.nbytes for values in arrays.values()))
    constants += [numpy_helper.from_array(values, name) for name, values in arrays.items()]
    arguments = [declared(**given.attributes) for given in inputs]
    return helper.make_graph(nodes, "pylinclf", arguments, results, constants)


def open_session(model: Any) -> Callable[[list[Array]], list[Array]]:
    """A function from the model's inputs to its outputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # errors are raised, and need not be printed too
    providers, names = ["CPUExecutionProvider"], [given.name for given in model.graph.input]
    session = _attempt(onnxruntime.InferenceSession, model.SerializeToString(), options, providers)
    return lambda arrays: _attempt(session.run, None, dict(zip(names, arrays, strict=True)))


def _attempt(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except Exception as error:  # onnxruntime's errors have no base of their own
        raise ValueError(f"onnxruntime cannot run the converted model: {error}") from error
