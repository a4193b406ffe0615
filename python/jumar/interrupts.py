"""Ctrl-C during a long call into a compiler, which has no way to be asked to stop."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeVar

Value = TypeVar("Value")


def interruptibly(work: Callable[[], Value]) -> Value:
    """Return `work()`, unless a signal's handler raises first.

    Python runs handlers on the main thread, and not while that is in C. So another thread works, and the
    main one waits. Work that is abandoned runs on to its end: it must own all that it touches.
    """
    if threading.current_thread() is not threading.main_thread():
        return work()
    results: list[Value] = []
    errors: list[BaseException] = []

    def run() -> None:
        try:
            results.append(work())
        except BaseException as error:
            errors.append(error)

    worker = threading.Thread(target=run, name="jumar-compile", daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)  # a signal that the system hands to another thread does not end the wait
    if errors:
        raise errors.pop()
    return results[0]
