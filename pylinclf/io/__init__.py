"""The model files of LIBSVM and LIBLINEAR. For their data files, use ``load_svmlight_file``."""

from .._api.saving import publish as _publish
from ._files import read_model, write_model

__all__ = ["read_model", "write_model"]

_publish(globals())
