"""One function of scikit-learn's, replaced by one of ours that may decline a call."""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .._runtime.warning import warn
from . import log


class DeclinedError(Exception):
    """The call is left to scikit-learn. The message follows the word "because"."""


class NotCoveredError(Exception):
    """The same, but not worth a line in the log: the call is for a class that has no twin."""


def decline_if(condition: object, reason: str) -> None:
    if condition:
        raise DeclinedError(reason)


def locate(place: str) -> tuple[Any, str]:
    """The module or class that holds it, and its name there."""
    module, _, path = place.partition(":")
    *owners, name = path.split(".")
    return functools.reduce(getattr, owners, importlib.import_module(module)), name


@dataclass(frozen=True)
class Substitute:
    place: str  # as in "sklearn.svm._base:BaseLibSVM.fit"
    ours: Callable[..., Any]  # with the same arguments and result
    job: str = "fit"
    # The public class's name, from the arguments. By default it is that of the first.
    subject: Callable[..., str] | None = None

    def around(self, theirs: Callable[..., Any]) -> Callable[..., Any]:
        """What takes its place: ours, and if that declines or fails, theirs."""

        def either(*args: Any, **kwargs: Any) -> Any:
            subject = self.subject(*args, **kwargs) if self.subject else type(args[0]).__name__
            reason, fault = None, None
            try:
                result = self._all_or_nothing(*args, **kwargs)
            except NotCoveredError:
                subject = ""
            except DeclinedError as error:
                reason = str(error)
            except (ValueError, MemoryError) as error:  # usually, scikit-learn refuses it too
                reason = f"pylinclf refuses it ({type(error).__name__})"
                log.say(f"{subject}.{self.job}: {error}")
            except Exception as error:
                reason, fault = f"pylinclf failed ({type(error).__name__})", repr(error)
            if not subject:
                return theirs(*args, **kwargs)
            log.say(call := log.Call(subject, self.job, reason))
            if reason:
                result = theirs(*args, **kwargs)
            if fault:
                message = (
                    f"pylinclf failed in {subject}.{self.job}, so scikit-learn did it: {fault}"
                )
                warn(message, RuntimeWarning)
            log.count({call: 1})
            return result

        return either

    def _all_or_nothing(self, /, *args: Any, **kwargs: Any) -> Any:
        """If a method fails, its object is as it was, since ours change no attribute in place."""
        if self.job != "fit" or "." not in self.place.partition(":")[2]:
            return self.ours(*args, **kwargs)
        before = dict(state := vars(args[0]))
        try:
            return self.ours(*args, **kwargs)
        except BaseException:
            state.clear()
            state.update(before)
            raise
