"""Which format a model or a file has."""

import os
from pathlib import Path
from typing import Any, Literal

from sklearn.pipeline import Pipeline

from .._linear.base import LinearEstimator
from .._model.access import public_name, require_fitted
from .._runtime.memory import refuse_after_failure, require_memory
from .._svm.base import SupportVectorMachine
from ._atomic import write_lines
from ._liblinear import liblinear_lines, read_liblinear
from ._libsvm import libsvm_lines, read_libsvm
from ._text import MORE_MEMORY, ModelText


def read_model(path: str | os.PathLike[str], *, zero_based: bool | Literal["auto"] = "auto") -> Any:
    """Read a model file of LIBSVM or LIBLINEAR.

    Parameters
    ----------
    path : str or path
        A file that ``svm-train``, ``liblinear-train`` or ``write_model`` wrote.
    zero_based : bool or "auto", default="auto"
        Whether the first column was index 0 in the training data, as ``dump_svmlight_file`` writes
        it by default, or index 1. "auto" takes index 1, unless the file uses index 0.

    Returns
    -------
    estimator
        A fitted ``SVC``, ``NuSVC``, ``SVR``, ``NuSVR``, ``OneClassSVM``, ``LinearSVC``,
        ``LinearSVR`` or ``LogisticRegression`` that predicts as those programs do. Sparse rows may
        have any width, and dense rows need the file's. The file holds no C or nu, so those are the
        defaults, and the model has no ``report_``.

    Raises
    ------
    ValueError
        If the file is damaged or cut short. The message gives the line.

    Examples
    --------
    >>> import tempfile
    >>> from pylinclf import SVC, io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     io.write_model(SVC().fit([[0], [1]], [3, 7]), f"{folder}/svm.model")
    ...     io.read_model(f"{folder}/svm.model").predict([[0.1], [0.9]]).tolist()
    [3, 7]
    """
    if zero_based not in (True, False, "auto"):
        raise ValueError(f"zero_based must be True, False or 'auto', not {zero_based!r}.")
    job = f"The model in {os.fspath(path)}"
    require_memory(Path(path).stat().st_size, job, MORE_MEMORY)
    try:
        text = ModelText(os.fspath(path), Path(path).read_bytes())
        read = read_liblinear if text.last_heading == "w" else read_libsvm
        return read(text, None if zero_based == "auto" else int(not zero_based))
    except MemoryError as error:
        refuse_after_failure(error, job, MORE_MEMORY)


def write_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model as a file that LIBSVM or LIBLINEAR reads.

    Parameters
    ----------
    model : estimator
        A kernel SVM, for LIBSVM; a linear model, for LIBLINEAR; or a search whose best model is one
        of those. Its first column becomes index 1, unless it was index 0 in ``read_model``.
    path : str or path
        The file to write. It is left as it was if the model is refused or the write fails.

    Raises
    ------
    ValueError
        If the format cannot hold the model: its kernel, labels that are not 32-bit integers, or a
        pipeline's other steps.

    Examples
    --------
    >>> import tempfile, pathlib
    >>> from pylinclf import LinearSVC, io
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "linear.model")
    ...     io.write_model(LinearSVC().fit([[0], [1]], [3, 7]), path)
    ...     path.read_text().splitlines()[:3]
    ['solver_type L2R_L2LOSS_SVC', 'nr_class 2', 'label 7 3']
    """
    if public_name(model):
        require_fitted(model)
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, SupportVectorMachine):
        lines = libsvm_lines(model)
    elif isinstance(model, LinearEstimator):
        lines = liblinear_lines(model)
    elif isinstance(model, Pipeline):
        raise ValueError(
            "A model file cannot hold a pipeline's transformers. Write its last step, and "
            "transform the rows in the same way where the file is used."
        )
    else:
        raise ValueError(
            "A model file holds one of pylinclf's support vector machines or linear models, and "
            f"{type(model).__module__}.{type(model).__name__} is neither. Save it with pickle."
        )
    write_lines(Path(path), lines)
