"""A limit on the time that one configuration may take."""

from __future__ import annotations

import contextlib
import ctypes
import signal
import threading
from collections.abc import Iterator

# The exception is lost if it lands in a finaliser or a bare `except`, so it is raised until the body ends.
_AGAIN_SECONDS = 1.0


class _Expired(BaseException):
    """Not an Exception, so that the body's own handlers let it pass. TimeoutError is even an OSError."""


@contextlib.contextmanager
def _by_signal(seconds: float) -> Iterator[None]:
    def expire(number: int, frame: object) -> None:
        raise _Expired

    before = signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds, _AGAIN_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@contextlib.contextmanager
def _by_timer(seconds: float) -> Iterator[None]:
    """The exception arrives when Python code next runs, as it does a few times a second in a launch."""
    raise_in, thread = ctypes.pythonapi.PyThreadState_SetAsyncExc, ctypes.c_ulong(threading.get_ident())
    running = threading.Lock()  # unlike an Event, it is released with no Python code to be interrupted

    def expire() -> None:
        patience = seconds
        while not running.acquire(timeout=patience):
            raise_in(thread, ctypes.py_object(_Expired))
            patience = _AGAIN_SECONDS

    timer = threading.Thread(target=expire, daemon=True)
    running.acquire()
    try:
        timer.start()
        yield
    finally:
        running.release()
        timer.join()


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise TimeoutError in a body that overruns. A signal also ends a sleep, but only the main thread's."""
    is_main = threading.current_thread() is threading.main_thread()
    limit = _by_signal if is_main and not signal.getitimer(signal.ITIMER_REAL)[0] else _by_timer
    try:
        with limit(min(seconds, 1e9)):
            yield
    except _Expired:
        raise TimeoutError(f"it took over {seconds:g} s") from None
