"""Turning the patch on and off."""

import atexit
from typing import Any

import sklearn

from .._runtime.warning import warn
from . import log
from .twins import NEWEST_RELEASE, OLDEST_RELEASE, is_release_tested

_has_warned = False


def patch_sklearn(*, verbose: bool = False) -> None:
    """Do the work of scikit-learn's own SVMs, linear models, kernel ridge and kernel PCA.

    The objects stay scikit-learn's, and so do the problems that they pose. It makes no difference
    when they were imported, and joblib's workers are patched too. A call that pylinclf cannot do
    faithfully, or would do more slowly, runs as before. Patching again only sets ``verbose``.

    Parameters
    ----------
    verbose : bool, default=False
        Whether to write to standard error who does each call, and why. The calls are counted at
        ``unpatch_sklearn``, or when the program ends.

    Examples
    --------
    >>> from sklearn.svm import SVC
    >>> from pylinclf import patch_sklearn, unpatch_sklearn
    >>> patch_sklearn()
    >>> model = SVC().fit([[0], [1], [3], [4]], [0, 0, 1, 1])
    >>> type(model).__module__, model.predict([[3.5]]).tolist()
    ('sklearn.svm._classes', [1])
    >>> unpatch_sklearn()
    """
    global _has_warned
    if is_release_tested():
        from . import processes  # it imports private names of scikit-learn's

        log.is_verbose = bool(verbose)
        processes.install()
        atexit.unregister(log.conclude)
        atexit.register(log.conclude)
    elif not _has_warned:
        _has_warned = True
        oldest, newest = (".".join(map(str, each)) for each in (OLDEST_RELEASE, NEWEST_RELEASE))
        warn(
            f"pylinclf's patch is tested with scikit-learn {oldest} to {newest}, and this is "
            f"{sklearn.__version__}, so nothing is patched. Upgrade pylinclf, or import its own "
            "classes, as in `from pylinclf.svm import SVC`."
        )


def unpatch_sklearn() -> None:
    """Restore all that ``patch_sklearn`` has replaced. Fitted models keep working.

    Examples
    --------
    >>> from sklearn.linear_model import Lasso
    >>> from pylinclf import patch_sklearn, unpatch_sklearn
    >>> fit = Lasso.fit
    >>> patch_sklearn()
    >>> unpatch_sklearn()
    >>> Lasso.fit is fit
    True
    """
    if is_release_tested():
        from . import processes

        processes.uninstall()
    atexit.unregister(log.conclude)
    log.conclude()


def load_ipython_extension(shell: Any) -> None:
    """What ``%load_ext pylinclf`` calls."""
    patch_sklearn(verbose=log.is_verbose)


def unload_ipython_extension(shell: Any) -> None:
    """What ``%unload_ext pylinclf`` calls."""
    unpatch_sklearn()
