"""Flags, locks and barriers, for manual mode and for what crosses blocks."""

from __future__ import annotations

from jumar.errors import JumarTypeError, JumarValueError
from jumar.trace.builder import current
from jumar.trace.expr import Index, as_index, known
from jumar.trace.operation import as_pipe, operate

__all__ = [
    "ascend_cross_core_set_flag",
    "ascend_cross_core_wait_flag",
    "ascend_get_buf",
    "ascend_pipe_barrier",
    "ascend_rls_buf",
    "ascend_set_flag",
    "ascend_sync_inter_arrive",
    "ascend_sync_inter_wait",
    "ascend_threadfence",
    "ascend_wait_flag",
]


def _pipe(name: object, *others: str) -> str:
    if not isinstance(name, str):
        raise JumarTypeError(f"a pipe must be a string, not {name!r}", 'write it as "PIPE_MTE2"')
    return as_pipe(name.upper().removeprefix("PIPE_"), *others)


def _pipes(hard_event: object) -> list[str]:
    if not isinstance(hard_event, str):
        raise JumarTypeError(f"hard_event must be a string, not {hard_event!r}", 'write it as "MTE2_V"')
    if hard_event.count("_") != 1:
        raise JumarValueError(f"{hard_event!r} does not name two pipes", 'write it as "MTE2_V"')
    return [_pipe(name) for name in hard_event.split("_")]


def _mode(mode_id: Index) -> Index:
    if known(mode_id) not in (None, 0, 1, 2, 4):
        raise JumarValueError(
            f"mode_id must be one of 0, 1, 2, 4, not {mode_id}",
            "use 0 across blocks, 1 between the Vector cores, 2 or 4 between them and the Cube core",
        )
    return as_index(mode_id)


def ascend_set_flag(hard_event: str, event_id: Index) -> None:
    """With "A_B": tells pipe B once the earlier work of pipe A is done."""
    operate("set_flag", *_pipes(hard_event), as_index(event_id))


def ascend_wait_flag(hard_event: str, event_id: Index) -> None:
    """With "A_B": holds pipe B until pipe A has set this flag."""
    operate("wait_flag", *_pipes(hard_event), as_index(event_id))


def ascend_pipe_barrier(pipe_t: str) -> None:
    """Finishes the earlier work of a pipe, or with "PIPE_ALL" of all, before any later."""
    operate("barrier", _pipe(pipe_t, "all"))


def _deferred_locks() -> dict[object, bool]:
    """Whether the latest request did not wait: for each pipe and id, and for each pipe."""
    deferred: dict[object, bool] = current().blocks[0].facts.setdefault("deferred locks", {})
    return deferred


def ascend_get_buf(pipe: str, buf_id: Index, mode: bool = False) -> None:
    """Holds the pipe until whichever asked for this lock before has released it.

    With `mode=True` the pipe goes on, and it is the release that waits for them.
    """
    name, lock = _pipe(pipe), as_index(buf_id)
    _deferred_locks().update({name: bool(mode), (name, str(lock)): bool(mode)})
    if not mode:
        operate("lock", name, lock)


def ascend_rls_buf(pipe: str, buf_id: Index, mode: bool = False) -> None:
    """Releases the lock once the pipe's earlier work is done."""
    name, lock, deferred = _pipe(pipe), as_index(buf_id), _deferred_locks()
    if deferred.get((name, str(lock)), deferred.get(name, mode)):
        operate("lock", name, lock)
    operate("unlock", name, lock)


def ascend_cross_core_set_flag(mode_id: Index, pipe: str, flag_id: Index) -> None:
    """Signals other cores once the pipe's earlier work is done.

    Mode 0 joins all blocks, 1 the two Vector cores, 2 the Cube core with both, and 4 the Cube core with one:
    the Cube core adds 16 to the id for the second.
    """
    operate("set_cross_flag", _pipe(pipe, "all"), as_index(flag_id), _mode(mode_id))


def ascend_cross_core_wait_flag(mode_id: Index, pipe: str, flag_id: Index) -> None:
    """Holds the pipe until other cores have set this flag."""
    _mode(mode_id)
    operate("wait_cross_flag", _pipe(pipe, "all"), as_index(flag_id))


def ascend_sync_inter_arrive(pipe: str, flag_id: Index) -> None:
    """Arrives at a barrier over all blocks once the pipe's earlier work is done."""
    ascend_cross_core_set_flag(0, pipe, flag_id)


def ascend_sync_inter_wait(pipe: str, flag_id: Index) -> None:
    """Holds the pipe until all blocks have arrived."""
    ascend_cross_core_wait_flag(0, pipe, flag_id)


def ascend_threadfence() -> None:
    """A memory fence. Here stores are visible as soon as they are made, so it has nothing to do."""
