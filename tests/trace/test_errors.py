"""Mistakes that tracing finds: each names the user's line and says what to do."""

import math
import runpy
import textwrap

import jumar.adapter as T
import pytest
from tracing import refused

HEAD = """\
import math
import jumar.adapter as T

@T.prim_func
def main(A: T.Tensor((8, 64), "float32"), n: T.int32):
    with T.Kernel(1, is_npu=True) as (cid, vid):
        a = T.alloc_ub((8, 64), "float32")
        row = T.alloc_ub(64, "float32")
"""

# The kernel's statements, whose last line is at fault unless one is marked; the error; its message.
MISTAKES = [
    ("T.tile.ad(a, a, a)", AttributeError, r"(?s)no T.tile.ad.*did you mean T.tile.add\?"),
    ("T.alloc_UB(8, 'int32')", AttributeError, r"did you mean T.alloc_ub\?"),
    ("T.tile.subtract(a, a, a)", AttributeError, r"did you mean T.tile.sub\?"),
    ("T.Tensor(8, type='int8')", TypeError, "unexpected keyword argument 'type'"),
    ("import torch\ntorch.exp(a)", TypeError, "runs on the host"),
    ("T.tile.tanh(a, a)", AttributeError, "did you mean T.tanh, on each element"),
    ("T.fill(a, 0)", AttributeError, r"did you mean T.tile.fill\?"),
    ("T.shmem_put_nbi(A, A, 8, 1)", NotImplementedError, "T.shmem_put_nbi is not built"),
    ("T.tile.add(a, a)", TypeError, "missing 1 required positional argument: 'src1'"),
    ("T.copy(A, a, pad=0)", TypeError, "unexpected keyword argument 'pad'"),
    ("T.barrier_all", RuntimeError, "named but not called"),
    ("T.Scope('V')", RuntimeError, "write `with` in front"),
    ("try:  # here\n    pass\nfinally:\n    pass", RuntimeError, "cannot hold `try`"),
    ("del a", RuntimeError, "cannot hold `del`"),
    ("if n > 0:\n    return", RuntimeError, "`return` inside a run-time"),
    ("k = 0\nwhile k < 4:  # here\n    k += 1", RuntimeError, "would never end"),
    ("for i in T.Parallel(4):\n    T.loop_break()", RuntimeError, "cannot be left early"),
    ("T.loop_break()", RuntimeError, "outside any run-time loop"),
    ("n > 0 and T.barrier_all()", RuntimeError, "inside a run-time `and`"),
    ("with T.Kernel(1, is_npu=True):  # here\n    pass", RuntimeError, "inside another"),
    ("with T.Then():  # here\n    pass", RuntimeError, "directly inside T.If"),
    ("if n > 0:\n    x = n + 1\nrow[0] = x", NameError, "after the end of the block"),
    ("row[0] = rwo[1]", NameError, "did you mean `row`"),
    ("row[0] = [1, 2][n]", TypeError, "known only when the kernel runs"),
    ("row[0] = math.exp(row[1])", TypeError, "known only when the kernel runs"),
    ("x, y = cid", TypeError, "cannot be unpacked"),
    ("row[0] = n / 2", TypeError, "ambiguous"),
    ("row[n * 0.5] = 1", TypeError, "must be an integer"),
    ("row[0] = row[1] & 1", TypeError, "needs integers"),
    ("a[0] = 1", IndexError, "takes 2 indices"),
    ("row[0:8] = 1", TypeError, "slice cannot be assigned"),
    ("T.copy(row[::2], row)", ValueError, "cannot have a step"),
    ("a = a + a", TypeError, "operators do not work"),
    ("if a:  # here\n    pass", TypeError, "operators do not work"),
    ("row[0] = a", TypeError, "a scalar is needed"),
    ("T.alloc_ub(n, 'float32')", ValueError, "constant shape"),
    ("T.alloc_ub(8, 'float33')", TypeError, "not a dtype"),
    ("assert a.shape[0] == 4, 'four rows'", AssertionError, "four rows"),
    ("T.copy(a, row)", ValueError, "differ in shape"),
    ("T.copy(A[0, 0], a[0, 0])", AssertionError, "extents are unknown"),
    ("T.copy(n, a)", TypeError, "must be in memory"),
    ("T.tile.add(a, row, a)", AssertionError, "`dst` has 512, `src0` has 64"),
    ("T.tile.cast(a, a, 'RINT', 8)", AssertionError, "CAST_RINT"),
    ("T.tile.broadcast(a, a[:2, :])", ValueError, "cannot be broadcast"),
    ("T.tile.atomic_add(a, A)", ValueError, "dst scope must be global"),
    ("T.reduce_sum(a, row)", ValueError, "gives 8 values"),
    ("T.reduce_sum(a, row, 2)", ValueError, "dim=2"),
    ("T.reduce_max(a, row, 0, real_shape=[9, 0])", ValueError, "not within"),
    ("T.gemm_v0(a, a, a)", AssertionError, "K is 64 in A but 8 in B"),
    ("T.set_flag('mte4', 'v', 0)", ValueError, "not a pipe"),
    ("T.printf('%d %d', n)", ValueError, "takes 2 values"),
    ("T.printf('%s', n)", TypeError, "does not suit"),
    ("T.dump_tensor(a, -1, 8)", ValueError, "uint32"),
    ("T.view(row, (65,))", ValueError, "needs 260 bytes"),
]


@pytest.mark.parametrize(("body", "kind", "message"), MISTAKES, ids=[row[0] for row in MISTAKES])
def test_a_mistake_in_the_body(tmp_path, body, kind, message):
    path = tmp_path / "kernel.py"
    path.write_text(HEAD + textwrap.indent(body, " " * 8))
    with refused(kind, message, "# here" if "# here" in body else body.splitlines()[-1].strip()):
        runpy.run_path(str(path))


def test_a_parameter_without_an_annotation():
    with refused(TypeError, "`A` is not annotated", "@T.prim_func"):

        @T.prim_func
        def main(A):
            pass


def test_a_function_without_a_kernel():
    with refused(RuntimeError, "launches no kernel", "@T.prim_func"):

        @T.prim_func
        def main():
            pass


def test_an_operation_outside_any_kernel():
    with refused(RuntimeError, "outside any kernel", "T.barrier_all()"):
        T.barrier_all()


def test_a_plain_function_that_branches_at_run_time():
    def floor_at_zero(x):
        return x if x > 0 else 0

    with refused(TypeError, "@T.macro", "return x if x > 0 else 0"):

        @T.prim_func
        def main(n: T.int32):
            with T.Kernel(1, is_npu=True):
                floor_at_zero(n)


def test_a_macro_that_never_ends():
    @T.macro
    def again(n):
        if n < math.inf:
            again(n + 1)

    with refused(RuntimeError, "macros call each other", "again(n + 1)"):

        @T.prim_func
        def main():
            with T.Kernel(1, is_npu=True):
                again(0)


def test_two_indices_from_a_kernel_that_gives_one():
    with refused(TypeError, "is_npu=True", "with T.Kernel(4) as (cid, vid):"):

        @T.prim_func
        def main():
            with T.Kernel(4) as (cid, vid):
                pass


def test_a_vector_index_that_was_not_named():
    with refused(NameError, r"as \(cid, vid\)", "T.evaluate(vid)"):

        @T.prim_func
        def main():
            with T.Kernel(4, is_npu=True) as cid:
                T.evaluate(cid)
                T.evaluate(vid)  # noqa: F821
