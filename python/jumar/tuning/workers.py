"""An executor of processes in which a crash costs one task. The standard pool loses them all."""

from __future__ import annotations

import contextlib
import multiprocessing
import os
import pickle
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.connection import Connection
from typing import Any, TypeVar

Value = TypeVar("Value")

_LONGEST_POLL = 2e6  # seconds; the system counts milliseconds in 32 bits


class WorkerLost(RuntimeError):
    """A process ended in the middle of a task."""


def cpu_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_parent: Connection | None = None  # in a worker


def kill_after(seconds: float) -> None:
    """On one of `Workers`, gives the running task a limit that native code cannot ignore."""
    if _parent is not None:
        _parent.send(float(seconds))


def _serve(connection: Connection) -> None:
    global _parent
    _parent = connection
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    os.dup2(2, 1)  # what kernels print must not get among the parent's results
    with contextlib.suppress(EOFError, ConnectionError):
        while message := connection.recv_bytes():
            try:
                function, args, kwargs = pickle.loads(message)
                answer = pickle.dumps((function(*args, **kwargs), None))
            except Exception as error:
                answer = pickle.dumps((None, error))
            connection.send_bytes(answer)


class _Worker:
    def __init__(self) -> None:
        # Forking from a server that has loaded torch costs its import once, and inherits no threads.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["jumar.host.jit"])
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs,), daemon=True)
        self.process.start()
        theirs.close()

    def call(self, task: object) -> Any:
        try:
            self.connection.send(task)
            while isinstance(answer := self.connection.recv(), float):
                self._allow(answer)
        except (EOFError, ConnectionError):
            self.process.join()
            code = self.process.exitcode or 0
            how = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
            raise WorkerLost(f"its process {how}") from None
        value, error = answer
        if error is not None:
            raise error
        return value

    def _allow(self, seconds: float) -> None:
        if not self.connection.poll(min(seconds, _LONGEST_POLL)):
            self.process.kill()
            self.process.join()
            raise TimeoutError(f"it had not stopped after {seconds:g} s, so its process was killed")


class Workers(ThreadPoolExecutor):
    """`count` processes, by default one for each CPU. One that dies is replaced."""

    def __init__(self, count: int | None = None) -> None:
        super().__init__(count or cpu_count())
        self._workers: dict[int, _Worker] = {}  # each thread tends one
        self._is_stopping = False

    def submit(self, fn: Callable[..., Value], /, *args: Any, **kwargs: Any) -> Future[Value]:
        return super().submit(self._call, (fn, args, kwargs))

    def _call(self, task: object) -> Any:
        worker = self._workers.get(threading.get_ident())
        if worker is None or not worker.process.is_alive():
            worker = self._workers[threading.get_ident()] = _Worker()
        if self._is_stopping:
            worker.process.kill()
        return worker.call(task)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """With `cancel_futures`, running tasks are stopped too."""
        self._is_stopping = cancel_futures
        super().shutdown(wait and not cancel_futures, cancel_futures=cancel_futures)
        if wait or cancel_futures:
            for worker in list(self._workers.values()):
                worker.process.kill()
        super().shutdown(wait)

    def __exit__(self, kind: object, *rest: object) -> None:
        self.shutdown(cancel_futures=kind is not None)
