from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, overload

from numpy.typing import ArrayLike, NDArray

_Array = NDArray[Any]

compiler: str
instruction_set: str
supported_instruction_sets: list[str]

class MagnitudeError(ValueError): ...

class Execution:
    def __init__(
        self,
        threads: int,
        max_seconds: float = ...,
        show_progress: Callable[[float], None] | None = None,
    ) -> None: ...
    @property
    def threads(self) -> int: ...

class StopRule:
    def __init__(self, tol: float, max_iter: int = -1) -> None: ...

class Report:
    """The end of one subproblem. NaN stands for a quantity that it does not have."""

    def __init__(
        self,
        route: str,
        stop_reason: str,
        iterations: int,
        objective: float,
        history: ArrayLike,  # rows of (iteration, objective, criterion)
        duality_gap: float = ...,
        kkt_violation: float = ...,
    ) -> None: ...
    stop_reason: str
    iterations: int
    objective: float
    duality_gap: float
    kkt_violation: float
    def after(self, step: str) -> Report: ...
    def rescaled(self, factor: float) -> Report: ...

def summarise(
    reports: Sequence[Report],
) -> tuple[bool, str, float, float | None, float | None, dict[str, _Array], str]: ...
def override_route(name: str, is_taken: bool) -> None: ...
def start_occupancy() -> None: ...
def stop_occupancy() -> float: ...
def lift_overrides() -> bool: ...
def is_chosen(name: str, by_cost: bool = True) -> bool: ...

class Matrix:
    @overload
    def __init__(self, array: _Array) -> None: ...
    @overload
    def __init__(self, data: _Array, indices: _Array, indptr: _Array, cols: int) -> None: ...
    def max_magnitude(self, execution: Execution) -> float: ...
    def take(self, rows: _Array, execution: Execution) -> _Array: ...
    def variance(self, weights: _Array, execution: Execution) -> float: ...

def sorted_rows(
    data: _Array, indices: _Array, indptr: _Array, cols: int, execution: Execution
) -> tuple[_Array, _Array]: ...
def is_canonical(indices: _Array, indptr: _Array, values: int, cols: int) -> bool: ...

class Overlap(Enum):
    PRODUCT = 0
    MINIMUM = 1
    HARMONIC = 2

class Formula:
    def __init__(
        self, profile: str, scale: float = 1, offset: float = 0, degree: int = 1
    ) -> None: ...

class Expression:
    def __init__(self, rows: int, cols: int) -> None: ...
    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def cost(self) -> float: ...
    def compare(
        self,
        left: Matrix,
        right: Matrix,
        overlap: Overlap,
        is_distance: bool,
        execution: Execution,
        /,
    ) -> int: ...
    def ratio(self, comparison: int, execution: Execution, /) -> int: ...
    def leaf(self, comparison: int, formula: Formula, /) -> int: ...
    def constant(self, value: float, /) -> int: ...
    def mapped(self, child: int, formula: Formula, /) -> int: ...
    def combined(self, children: Sequence[int], is_product: bool, /) -> int: ...
    def polynomial(self, child: int, coef: Sequence[float], /) -> int: ...
    def scaled(self, child: int, row_factors: _Array, col_factors: _Array, /) -> int: ...
    def stored(self, values: Matrix, is_symmetric: bool = False) -> int: ...
    def function(self, block: Callable[[_Array, _Array], _Array], /) -> int: ...
    def compiled(
        self, capsule: object, left: Matrix, right: Matrix, params: ArrayLike, /
    ) -> int: ...
    def block(self, rows: _Array, cols: _Array, execution: Execution) -> _Array: ...
    def symmetric(self, execution: Execution) -> _Array: ...
    def diagonal(self, execution: Execution) -> _Array: ...
    def in_single_precision(
        self, coef: _Array, execution: Execution
    ) -> tuple[_Array, _Array, _Array, float] | None: ...
    def product(
        self,
        cols: _Array,
        coef: _Array,
        execution: Execution,
        rows: _Array | None = None,
        intercepts: ArrayLike | None = None,
    ) -> _Array: ...

class RepeatedProduct:
    def __init__(
        self, expression: Expression, tolerable_error: float, cache_bytes: int
    ) -> None: ...
    def rough(self, coef: _Array, execution: Execution) -> _Array: ...
    def exact(self, coef: _Array, execution: Execution) -> _Array: ...
    def become_exact(self) -> None: ...

class Machine(Enum):
    CLASSIFIER = 0
    REGRESSOR = 1
    ONE_CLASS = 2

class SvmProblem:
    def __init__(
        self,
        machine: Machine,
        labels: _Array,
        classes: int,
        real: tuple[_Array, float] | None,
        bounds: _Array,
        nu: float | None,
        rule: StopRule,
        scales: Sequence[float],
        start: _Array | None,
        linear_rows: Matrix | None,
        cache_bytes: int,
        shrinking: bool,
        /,
    ) -> None: ...

# For each problem: the coefficients, intercepts, squared norms of w, reports, and w.
def fit_svm(
    expression: Expression, problems: Sequence[SvmProblem], execution: Execution
) -> list[tuple[_Array, _Array, _Array, list[Report], _Array | None]]: ...

class Study:
    def __init__(
        self,
        *,
        X: Matrix,
        set_starts: _Array,
        labels: _Array,
        values: _Array,
        counts: _Array,
        factors: _Array,
        test_starts: _Array,
        tests: _Array,
        subtracts_mean: bool,
        divides_by_deviation: bool,
    ) -> None: ...

def run_linear_study(study: Study, problem: LinearProblem, execution: Execution, /) -> _Array: ...
def run_svm_study(
    *,
    study: Study,
    problem: SvmProblem,
    formula: Formula | None,
    is_distance: bool,
    is_stored: bool,
    is_over_columns: bool,
    is_over_variance: bool,
    weights: _Array,
    execution: Execution,
) -> _Array: ...
def support_of(coef: _Array, labels: _Array, /) -> tuple[_Array, _Array, _Array]: ...
def prefers_stored_matrix(expression: Expression, classes: int, /) -> bool: ...
def prefers_shared_matrix(expression: Expression, most_bytes: float, /) -> bool: ...

class BoundMachine:
    def __init__(
        self,
        *,
        expression: Expression,
        support: _Array,
        class_sizes: _Array,
        coef: _Array,
        intercepts: _Array,
        execution: Execution,
    ) -> None: ...
    def decisions(self, rows: _Array) -> _Array: ...
    def clear_winners(self) -> _Array | None: ...

def few_linear_scores(X: object, coef: object, intercept: object, /) -> _Array | None: ...
def few_kernel_scores(
    X: object,
    vectors: object,
    coef: object,
    class_sizes: object,
    intercept: object,
    formula: Formula,
    is_distance: bool,
    get_execution: Callable[[], Execution],
    /,
) -> _Array | None: ...
def tally_votes(decisions: _Array, classes: int) -> tuple[_Array, _Array]: ...

class Loss(Enum):
    LOGISTIC = 0
    SOFTMAX = 1
    HINGE = 2
    SQUARED_HINGE = 3
    SQUARED = 4
    TUBE = 5
    SQUARED_TUBE = 6
    SQUARED_ERROR = 7

class Design:
    def __init__(self, rows: Matrix, centre: _Array) -> None: ...
    def scores(self, coef: _Array, intercepts: _Array, execution: Execution) -> _Array: ...
    def winners(self, coef: _Array, intercepts: _Array, execution: Execution) -> _Array: ...
    def row_products(self, execution: Execution) -> _Array: ...
    def group_sums(
        self, weights: _Array, starts: _Array, rows: _Array, execution: Execution
    ) -> _Array: ...
    def weighted_sums(self, coef: _Array, execution: Execution) -> _Array: ...
    def weighted_gram(self, weights: _Array, execution: Execution) -> _Array: ...

class LinearProblem:
    def __init__(self, *fields: Any) -> None: ...
    def set_features(self, table: _Array, /) -> None: ...

def fit_linear(
    rows: Matrix,
    problems: Sequence[LinearProblem],
    execution: Execution,
    require_memory: Callable[[float], None],
) -> list[tuple[_Array | None, _Array, _Array | None, list[Report]]]: ...
def gains_together(
    rows: Matrix, problem: LinearProblem, count: int, execution: Execution
) -> bool: ...
def prefers_lapack(rows: Matrix, problem: LinearProblem) -> bool: ...
def used_columns(rows: Matrix) -> tuple[_Array, _Array] | None: ...
def find_centre(rows: Matrix, weights: ArrayLike) -> _Array: ...
def encode_labels(labels: ArrayLike) -> tuple[_Array, _Array]: ...
def target_units(targets: ArrayLike, has_intercept: bool) -> tuple[float, float]: ...
def csr_scores(
    *,
    data: _Array,
    indices: _Array,
    indptr: _Array,
    cols: int,
    coef: _Array,
    intercepts: _Array,
    execution: Execution,
) -> _Array: ...

class PerceptronOptions:
    def __init__(
        self,
        *,
        rule: StopRule,
        patience: int,
        has_intercept: bool,
        averages: bool,
        shuffles: bool,
        seed: int,
    ) -> None: ...

def advance_mean(
    coef: _Array,
    models: _Array,
    lags: _Array,
    visits: _Array,
    later_visits: _Array,
    execution: Execution,
) -> _Array | None: ...
def train_perceptron(
    *,
    design: Design,
    labels: _Array,
    classes: int,
    costs: _Array,
    options: PerceptronOptions,
    models: _Array,
    lags: _Array,
    visits: _Array,
    execution: Execution,
) -> tuple[_Array, _Array, _Array, list[Report]]: ...
def train_dual_perceptron(
    *,
    expression: Expression,
    labels: _Array,
    classes: int,
    costs: _Array,
    options: PerceptronOptions,
    start: _Array,
    cache_bytes: int,
    execution: Execution,
) -> tuple[_Array, _Array, _Array, _Array, list[Report]]: ...
def train_kernel_logistic(
    *,
    expression: Expression,
    labels: _Array,
    classes: int,
    costs: _Array,
    has_intercept: bool,
    landmarks: _Array,
    basis: Design,
    features: Design,
    coef: _Array,
    intercepts: _Array,
    rule: StopRule,
    cache_bytes: int,
    starts_quick: bool,
    execution: Execution,
) -> tuple[_Array, _Array, Report]: ...

class Targets:
    def __init__(
        self,
        labels: _Array,
        classes: int,
        positive: int,
        costs: _Array,
        real: tuple[_Array, float] | None = None,
    ) -> None: ...

def train_remote(
    *,
    total: Callable[[dict[str, _Array], int], _Array | None],
    shortcut: Callable[[_Array], tuple[_Array, float] | None] | None,
    loss: Loss,
    stand_in: Targets,
    l1: float,
    l2: float,
    features: _Array,
    has_intercept: bool,
    is_sparse: bool,
    costs: tuple[float, float],
    least_cost: float,
    start: _Array,
    rule: StopRule,
    execution: Execution,
) -> tuple[_Array, Report]: ...
def partition_sums(
    design: Design,
    loss: Loss,
    targets: Targets,
    has_intercept: bool,
    question: dict[str, _Array],
    execution: Execution,
) -> _Array: ...
