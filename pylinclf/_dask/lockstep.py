"""Several solvers side by side, so that one pass over the rows answers all their questions."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any, TypeVar

from .._runtime.run import OutOfTimeError
from .running import Leash

T = TypeVar("T")


def in_lockstep(
    solvers: Sequence[Callable[[Callable[..., Any]], T]],
    answer: Callable[[dict[int, Any]], Sequence[Any]],
    leash: Leash,
) -> list[T]:
    """Call each solver with a function by which it asks, and return their results.

    Once all that are still running have asked, ``answer`` gets their arguments by the solvers'
    numbers, on the calling thread. If it raises, each is answered None from then on.
    After an error or Ctrl-C, ``leash`` is dropped too, for solvers that are busy.
    """
    questions: SimpleQueue[tuple[int, Any]] = SimpleQueue()
    answers: list[SimpleQueue[Any]] = [SimpleQueue() for _ in solvers]
    failed = []

    def solve(number: int) -> T:
        def ask(*question: Any) -> Any:
            questions.put((number, question))
            if (own := answers[number].get()) is None:
                answers[number].put(None)  # for its next question
            return own

        try:
            return solvers[number](ask)
        except BaseException:
            failed.append(number)
            raise
        finally:
            questions.put((number, None))

    with ThreadPoolExecutor(len(solvers)) as pool:
        try:
            results, running = [pool.submit(solve, k) for k in range(len(solvers))], len(solvers)
            while True:
                heard = sorted(questions.get() for _ in range(running))
                asked = {number: question for number, question in heard if question is not None}
                if failed or not (running := len(asked)):
                    break
                for number, own in zip(asked, answer(asked), strict=True):
                    answers[number].put(own)
        except OutOfTimeError:
            pass
        except BaseException:
            leash.is_dropped = True
            raise
        finally:
            for queue in answers:
                queue.put(None)
    return [result.result() for result in results]
