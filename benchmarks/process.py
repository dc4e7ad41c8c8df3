"""A Runner in another process, which can be stopped in the middle of native code."""

import multiprocessing
import traceback

from .runner import Runner

# Children are forked from a server that has made the slow imports and has run nothing.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "sklearn.linear_model", "sklearn.decomposition"])


class RunnerFailed(Exception):
    """The contender raised an exception or crashed."""


class RunnerProcess:
    def __init__(self, workload, contender):
        self._pipe, child_end = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(target=_serve, args=(child_end, workload, contender))
        self._process.start()
        child_end.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def call(self, method, *args, limit):
        """Return Runner.method(*args), or raise TimeoutError after `limit` seconds."""
        try:
            self._pipe.send((method, args))
            if not self._pipe.poll(limit):
                raise TimeoutError(method)
            reply = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise RunnerFailed(f"crashed with exit code {self._process.exitcode}") from None
        if isinstance(reply, RunnerFailed):
            raise reply
        return reply


def _serve(pipe, workload, contender):
    runner = Runner(workload, contender)
    while True:
        method, args = pipe.recv()
        try:
            pipe.send(getattr(runner, method)(*args))
        except Exception as error:
            traceback.print_exc()
            pipe.send(RunnerFailed(f"{type(error).__name__}: {error}"))
