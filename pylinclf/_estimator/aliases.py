"""For the modules that offer our classes under scikit-learn's module names."""

import importlib


def missing_name(module: str, name: str) -> Exception:
    """The error for a name that our ``module`` lacks. It says where the name is, if anywhere."""
    theirs = importlib.import_module(module.replace("pylinclf", "sklearn"))
    if name not in theirs.__all__:
        return AttributeError(f"module {module!r} has no attribute {name!r}")
    # "from ... import" would replace the message of an AttributeError with its own.
    return ImportError(f"pylinclf has no {name}. Import it from {theirs.__name__}.")
