"""The command line, which starts a program as the interpreter itself would."""

import builtins
import os
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, NoReturn

from .switch import patch_sklearn

_USAGE = """\
usage: python -m pylinclf [-v] script.py [arguments]
       python -m pylinclf [-v] -m module [arguments]

Run a program, with pylinclf doing the work of scikit-learn's linear and kernel models.

  -v, --verbose  say who does each call, and why, and count them at the end
"""


def main(arguments: list[str]) -> None:
    verbose = arguments[:1] in (["-v"], ["--verbose"])
    first, *rest = arguments[verbose:] or _refuse("Name a script, or -m and a module.")
    if first in ("-h", "--help"):
        print(_USAGE, end="")
        return
    if first.startswith("-m"):
        module, *rest = [first[2:], *rest] if first[2:] else rest or _refuse("-m needs a module.")
    elif first.startswith("-"):
        _refuse(f"There is no option {first}.")
    elif not os.path.exists(first):
        _refuse(f"There is no file {first!r}.")
    patch_sklearn(verbose=verbose)
    # runpy's public functions put our __main__ back when the program's last line has run. Its
    # threads and exit handlers could then no longer pickle its classes.
    sys.modules["__main__"] = program = ModuleType("__main__")
    vars(program)["__builtins__"] = builtins
    if first.startswith("-m"):
        sys.argv[:] = ["-m", *rest]
        _run_module(module, alter_argv=True)
    else:
        sys.argv[:] = [first, *rest]
        _run_path(os.path.abspath(first), vars(program))


def _refuse(message: str) -> NoReturn:
    print(f"{message}\n\n{_USAGE}", end="", file=sys.stderr)
    sys.exit(2)


def _run_module(name: str, *, alter_argv: bool) -> None:
    runpy._run_module_as_main(name, alter_argv)  # type: ignore[attr-defined]


def _run_path(path: str, namespace: dict[str, Any]) -> None:
    if not sys.flags.safe_path:
        del sys.path[0]  # the current folder, which ``-m pylinclf`` has put there
    if pkgutil.get_importer(path):  # a folder or an archive
        sys.path.insert(0, path)
        _run_module("__main__", alter_argv=False)
        return
    if not sys.flags.safe_path:
        sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    loader = SourceFileLoader("__main__", path)
    namespace.update(__file__=path, __loader__=loader, __cached__=None)
    exec(loader.source_to_code(loader.get_data(path), path), namespace)
