"""What was built, and what runs on this machine."""

from typing import Any

from .. import _core
from .threads import thread_count

__version__ = "0.2.0"


def build_info() -> dict[str, Any]:
    """Describe this build.

    Returns
    -------
    dict
        ``version``, ``compiler``, ``instruction_set`` (the one in use),
        ``supported_instruction_sets`` (by this CPU) and ``threads`` (for ``n_jobs=None``).

    Examples
    --------
    >>> import pylinclf
    >>> sorted(pylinclf.build_info())
    ['compiler', 'instruction_set', 'supported_instruction_sets', 'threads', 'version']
    """
    return {
        "version": __version__,
        "compiler": _core.compiler,
        "instruction_set": _core.instruction_set,
        "supported_instruction_sets": list(_core.supported_instruction_sets),
        "threads": thread_count(None),
    }
