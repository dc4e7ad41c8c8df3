"""What lets a fitted model take Dask input. Dask is imported only once some arrives."""

from typing import Any


class OnPartitions:
    """A mixin that runs a fitted model's methods on each block of a Dask collection.

    The model supplies two methods. ``_empty_result(method, dtype)`` is the method's result for no
    rows of that dtype, which tells Dask the shape and type. ``_single_threaded()`` is the copy of
    the model that tasks use.
    """

    def _map_partitions(self, method: str, X: Any) -> Any:
        from .lazy import map_rows

        return map_rows(self, method, X)

    def _accuracy_on_partitions(self: Any, X: Any, y: Any, sample_weight: Any) -> float:
        from .score import accuracy

        return accuracy(self.predict(X), y, sample_weight)

    def _gather_partitions(self, predicted: Any, y: Any, sample_weight: Any) -> tuple[Any, ...]:
        from .score import gathered

        return gathered(predicted, y, sample_weight)
