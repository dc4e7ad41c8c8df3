"""What lets a fitted model take Dask input. Dask is imported only once some arrives."""

from typing import Any


class OnPartitions:
    """The model supplies ``_empty_result(method, dtype)``, which is the method's result for no rows
    of that dtype, and ``_single_threaded()``, which is the copy of it that tasks use.
    """

    def _map_partitions(self, method: str, X: Any) -> Any:
        from .lazy import map_rows

        return map_rows(self, method, X)

    def _accuracy_on_partitions(self: Any, X: Any, y: Any, sample_weight: Any) -> float:
        from .score import accuracy

        return accuracy(self.predict(X), y, sample_weight)
