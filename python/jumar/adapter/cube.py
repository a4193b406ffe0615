"""Matrix products on the Cube core."""

from __future__ import annotations

from jumar.errors import JumarAssertionError
from jumar.trace.buffer import Memory, as_matrix, differ
from jumar.trace.expr import Scalar, as_constant, truth
from jumar.trace.operation import operate

__all__ = ["gemm_v0", "mma"]


def gemm_v0(
    A: Memory,
    B: Memory,
    C: Memory,
    transpose_A: bool = False,
    transpose_B: bool = False,
    init: Scalar = False,
) -> None:
    """`C = (0 if init else C) + op(A) @ op(B)`, with A and B in L1 and C in L0C.

    It orders itself after the loads of A and B and before the store of C. It uses L0A and L0B from
    address 0.
    """
    flips = (bool(as_constant(flip, "a transpose flag")) for flip in (transpose_A, transpose_B))
    _multiply("gemm", A, B, C, init, *flips)


def mma(A: Memory, B: Memory, C: Memory, init: Scalar = False) -> None:
    """`C = (0 if init else C) + A @ B`, with A in L0A, B in L0B and C in L0C. It adds no synchronisation."""
    _multiply("mma", A, B, C, init)


def _multiply(
    op: str,
    left: Memory,
    right: Memory,
    sum_: Memory,
    init: Scalar,
    flip_a: bool = False,
    flip_b: bool = False,
) -> None:
    a, b, c = as_matrix(left, "A"), as_matrix(right, "B"), as_matrix(sum_, "C")
    depth_a, depth_b = a.shape[-2 if flip_a else -1], b.shape[-1 if flip_b else -2]
    if differ(depth_a, depth_b):
        raise JumarAssertionError(
            f"K is {depth_a} in A but {depth_b} in B", "make A (M, K) and B (K, N), after any transposes"
        )
    operate(op, c, a, b, flip_a, flip_b, truth(init))
