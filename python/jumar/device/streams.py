"""Streams and events. All work runs in the order of submission, so no wait is ever needed."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Iterator
from typing import Any

import torch

from jumar.device.capture import submit
from jumar.device.properties import DEVICE, Device, check_device
from jumar.device.storage import backing_type
from jumar.profiling import clock


def synchronize(device: Device = None) -> None:
    """Wait for all submitted work. Only a GPU has any left when a call returns."""
    check_device(device)
    if backing_type() == "cuda":
        torch.cuda.synchronize()


class Event:
    """A point in the work. With `enable_timing`, it reads the modelled clock when that is reached."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        self._timed = enable_timing
        self._reading: clock.Reading | None = None

    def record(self, stream: Stream | None = None) -> None:
        """Mark the point after all work submitted so far."""
        if self._timed:
            submit(self._stamp)

    def _stamp(self) -> None:
        synchronize()
        self._reading = clock.Reading()

    def elapsed_time(self, end_event: Event) -> float:
        """Modelled milliseconds from this event to `end_event`, or wall time on an engine with no clock."""
        if not (self._timed and end_event._timed):
            raise RuntimeError("Both events must be created with enable_timing=True.")
        if self._reading is None or end_event._reading is None:
            raise RuntimeError("Both events must be recorded before calculating elapsed time.")
        clock.say_whose_time()
        return end_event._reading.ms - self._reading.ms

    def wait(self, stream: Stream | None = None) -> None:
        """Order later work after this event, as it always is."""

    def synchronize(self) -> None:
        """Wait until the event is reached."""
        synchronize()

    def query(self) -> bool:
        """Whether the event has been reached, which it has once this returns."""
        synchronize()
        return True


class Stream:
    """A queue of work. All streams share one order here."""

    _ids = itertools.count()

    def __init__(self, device: Device = None, priority: int = 0) -> None:
        check_device(device)
        self.priority = priority
        self.stream_id = self.npu_stream = next(self._ids)
        self._outer: list[Stream] = []

    def __repr__(self) -> str:
        return f"<torch.npu.Stream device=npu:0 npu_stream={self.npu_stream:#x}>"

    def __enter__(self) -> Stream:
        self._outer.append(current_stream())
        set_stream(self)
        return self

    def __exit__(self, *exception: Any) -> None:
        set_stream(self._outer.pop())

    @property
    def device(self) -> torch.device:
        """Always ``npu:0``."""
        return DEVICE

    def record_event(self, event: Event | None = None) -> Event:
        """Record `event`, or a new one, and return it."""
        event = event or Event()
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Order later work after `event`, as it always is."""

    def wait_stream(self, stream: Stream) -> None:
        """Order later work after that of `stream`, as it always is."""

    synchronize = Event.synchronize
    query = Event.query


_default = Stream()
_current = threading.local()


def default_stream(device: Device = None) -> Stream:
    """The stream that every thread starts on."""
    return _default


def current_stream(device: Device = None) -> Stream:
    """This thread's stream."""
    return getattr(_current, "stream", _default)


def set_stream(stream: Stream) -> None:
    """Make `stream` this thread's stream."""
    _current.stream = stream


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    """Make `stream` current for the body of a `with`."""
    with stream or current_stream():
        yield
