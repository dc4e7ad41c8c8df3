"""What keeps a saved model readable by later releases."""

from typing import Any

from .docstrings import expand_docstring

# Raise this when stored state changes after a release, and bring older states up in _upgrade.
FORMAT_VERSION = 3


class Saved:
    """Pickles as its attributes, plus the version of their format."""

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format version {version}, by a newer "
                f"pylinclf; this one reads up to version {FORMAT_VERSION}. Upgrade pylinclf."
            )
        vars(self).update(state)
        if version < FORMAT_VERSION:
            self._upgrade(version)

    def _upgrade(self, version: int) -> None:
        """Bring attributes that were saved in an older format up to date. Overrides call super."""


def publish(namespace: dict[str, Any]) -> None:
    """Finish the classes and functions that a public package has imported from private modules.

    The package becomes its classes' ``__module__``, so that pickles name no private module. The
    placeholders in docstrings are expanded, also in those of methods.
    """
    package = namespace["__name__"]
    for value in namespace.values():
        if callable(value) and value.__module__.startswith(f"{package}._"):
            expand_docstring(value)
            if isinstance(value, type):
                value.__module__ = package
                ours = (base for base in value.__mro__ if base.__module__.startswith("pylinclf"))
                for member in (each for base in ours for each in vars(base).values()):
                    expand_docstring(member)
