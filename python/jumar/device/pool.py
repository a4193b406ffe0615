"""A caching allocator of host memory.

Fresh pages cost a fault each, which takes longer than most kernels spend on them. So freed
blocks are kept, up to a limit, and handed out again.
"""

from __future__ import annotations

import contextlib
import ctypes
import mmap
import threading
import weakref

ALIGNMENT = 512
_HUGE_PAGE = 2 << 20
_MAP_FROM = 128 << 10  # smaller blocks come from the heap, as mappings are limited in number


def _size_class(nbytes: int) -> int:
    """Round up by at most an eighth, so that nearby sizes share blocks."""
    step = max(ALIGNMENT, 1 << nbytes.bit_length() >> 4)
    return -(-nbytes // step) * step


def _aligned(memory: bytearray | mmap.mmap, size: int, alignment: int) -> memoryview:
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % alignment
    return memoryview(memory)[start : start + size]


def small_block(size: int) -> memoryview:
    """Aligned bytes from the heap, which reuses small blocks sooner than a pool can."""
    return _aligned(bytearray(size + ALIGNMENT), size, ALIGNMENT)


def _new_block(size: int) -> memoryview:
    if size < _MAP_FROM:
        return small_block(size)
    alignment = _HUGE_PAGE if size >= _HUGE_PAGE else ALIGNMENT
    memory = mmap.mmap(-1, size + alignment, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    with contextlib.suppress(AttributeError, OSError):  # not every system has huge pages
        memory.madvise(mmap.MADV_HUGEPAGE)
    return _aligned(memory, size, alignment)


class Pool:
    """Lends aligned blocks, and keeps at most `limit` bytes of those that come back."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.cached_bytes = 0
        self._free: dict[int, list[memoryview]] = {}  # by size, least recently freed first
        self._lent: dict[int, tuple[weakref.ref[memoryview], memoryview]] = {}
        self.renew_lock()

    def renew_lock(self) -> None:
        """A forked child needs its own, since another thread may have held the parent's."""
        # Re-entrant, because the garbage collector can return a block at any moment.
        self._lock = threading.RLock()

    def take(self, nbytes: int) -> memoryview:
        """Lend `nbytes`, until the last reference to the returned object goes."""
        size = _size_class(nbytes)
        block = self._reuse(size) or self._grow(size)
        loan = block[:nbytes]
        watch = weakref.ref(loan, self._take_back)
        self._lent[id(watch)] = (watch, block)
        return loan

    def trim(self, limit: int = 0) -> None:
        """Give cached blocks back to the system, oldest first, until `limit` bytes are left."""
        with self._lock:
            for size in list(self._free):
                while self.cached_bytes > limit and self._reuse(size):
                    pass

    def _reuse(self, size: int) -> memoryview | None:
        with self._lock:
            blocks = self._free.get(size)
            if not blocks:
                return None
            self.cached_bytes -= size
            return blocks.pop()

    def _grow(self, size: int) -> memoryview:
        try:
            return _new_block(size)
        except (OSError, MemoryError):
            self.trim()
            return _new_block(size)

    def _take_back(self, watch: weakref.ref[memoryview]) -> None:
        _, block = self._lent.pop(id(watch))
        size = len(block)
        if size > self.limit:
            return
        with self._lock:
            blocks = self._free[size] = self._free.pop(size, [])
            blocks.append(block)
            self.cached_bytes += size
            if self.cached_bytes > self.limit:
                self.trim(self.limit)
