"""Graphs: work that is recorded once and run on every replay."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator

Work = Callable[[], object]


class _Recording(threading.local):
    """Where this thread's work goes while it captures a graph."""

    steps: list[Work] | None = None


recording = _Recording()
_pool_ids = itertools.count(1)


def submit(work: Work) -> None:
    """Run `work` now, or record it if this thread is capturing a graph.

    `work` must hold references to the tensors that it uses: that keeps their memory in place.
    """
    if recording.steps is None:
        work()
    else:
        recording.steps.append(work)


def is_current_stream_capturing() -> bool:
    """Whether this thread is capturing a graph."""
    return recording.steps is not None


def not_capturable(what: str) -> RuntimeError:
    """The error for something that needs values which exist only at replay."""
    return RuntimeError(
        f"{what} needs the values of an npu tensor on the host, and nothing is computed while "
        "a graph is captured. Move it out of `with torch.npu.graph(...)`."
    )


def graph_pool_handle() -> tuple[int, int]:
    """A token for `pool=`. Graphs never share memory here, so it has no effect."""
    return (0, next(_pool_ids))


class NPUGraph:
    """A recorded sequence of kernel launches and torch operators."""

    def __init__(self) -> None:
        self._steps: list[Work] | None = None
        self._pool = graph_pool_handle()

    def capture_begin(self, pool: object = None, capture_error_mode: str = "global") -> None:
        """Record this thread's work from now on, without running it."""
        if recording.steps is not None:
            raise RuntimeError("a graph is already being captured: captures cannot be nested")
        self._steps = recording.steps = []

    def capture_end(self) -> None:
        """Stop recording."""
        if self._steps is None or recording.steps is not self._steps:
            raise RuntimeError("this graph is not being captured: call capture_begin() first")
        recording.steps = None

    def replay(self) -> None:
        """Run the recorded work, on the memory that it was recorded with."""
        if self._steps is None or recording.steps is self._steps:
            raise RuntimeError("nothing to replay: finish `with torch.npu.graph(g):` first")
        for work in self._steps:
            submit(work)

    def reset(self) -> None:
        """Forget the recorded work and release its tensors."""
        self._steps = None

    def pool(self) -> tuple[int, int]:
        """This graph's token for `pool=`."""
        return self._pool


@contextlib.contextmanager
def graph(
    npu_graph: NPUGraph,
    pool: object = None,
    stream: object = None,
    auto_dispatch_capture: bool = False,
    capture_error_mode: str = "global",
) -> Iterator[None]:
    """Capture the body of a `with` into `npu_graph`. A capture that fails leaves it empty."""
    npu_graph.capture_begin()
    try:
        yield
    except BaseException:
        npu_graph.reset()
        raise
    finally:
        recording.steps = None
