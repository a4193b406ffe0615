"""How the adapter dialect evaluates a kernel's Python."""

import jumar.adapter as T
import numpy as np
import pytest
from tracing import statements, warned

Vector = T.Tensor((64,), "int32")


def test_a_whole_function():
    rows = T.symbolic("rows")

    @T.prim_func
    def scale(A: T.Tensor[(rows, 16), T.float16], factor: T.float32):
        blocks = T.ceildiv(rows, 8)
        T.printf("%s %d%%\n", "blocks", blocks)
        with T.Kernel(blocks, is_npu=True) as (cid, vid):
            a = T.alloc_ub((4, 16), "float16")
            T.annotate_address({a: 64})
            row = cid * 8 + vid * 4
            T.copy(A[row, 0], a)
            T.tile.mul(a, a, factor)

    assert [(p.name, p.dtype, p.is_tensor) for p in scale.params] == [
        ("A", "float16", True),
        ("factor", "float32", False),
    ]
    lines = [line.split(" @")[0].strip() for line in scale.text("a3", ["auto_sync"]).splitlines()]
    assert lines == [
        'module "scale" tile adapter chip("a3") auto_sync',
        f'file "{__file__}"',
        "symbol %rows: i32",
        "tensor %A: f16[%rows, 16]",
        "scalar %factor: f32",
        "kernel grid(floordiv(%rows + 7, 8)) cubes(1) vectors(2)",
        "buffer %a: f16[4, 16] ub at(64)",
        r'printf "blocks %d%%\n", floordiv(%rows + 7, 8)',
        "let %row: i32 = block_id * 8 + vector_id * 4",
        "copy %a, %A[%row, 0], 0, false, false",
        "mul %a, %a, %factor",
        "}",
    ]


@pytest.mark.parametrize(
    ("options", "cores"),
    [
        ({"is_npu": True}, "cubes(1) vectors(2) @"),
        ({"is_npu": True, "threads": 2}, "cubes(1) vectors(2) split @"),
        ({"is_npu": True, "threads": [1]}, "cubes(1) vectors(1) @"),
        ({}, "cubes(1) vectors(1) @"),
    ],
)
def test_launch_forms(options, cores):
    @T.prim_func
    def main():
        with T.Kernel(3, **options):
            T.barrier_all()

    assert f"kernel grid(3) {cores}" in str(main)
    assert len(main.warnings) == (not options)


def test_constants_fold_through_bindings_and_slices():
    @T.prim_func
    def main(A: Vector):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            half = T.ceildiv(31, 2)
            size = T.min(half, np.int64(99)) // 2
            a = T.alloc_ub(size, "int32")
            start = vid * half // 2
            T.copy(A[start : (vid + 1) * half // 2], a)

    assert "buffer %a: i32[8] ub" in str(main)
    assert statements(main)[-1] == "copy %a, %A[%start +: 8], 0, false, false"
    assert T.min(T.ceildiv(9, 2), 7).value == 5


def test_an_assignment_lasts_to_the_end_of_its_block():
    @T.prim_func
    def main(A: Vector):
        with T.Kernel(1, is_npu=True) as (cid, vid):
            x = cid + 1
            for i in range(4):
                x += i
                A[0] = x
            A[1] = x

    assert statements(main) == [
        "let %x: i32 = block_id + 1",
        "for %i: i32 in 0, 4 {",
        "let %x.2: i32 = %x + %i",
        "%A[0] = %x.2",
        "}",
        "%A[1] = %x",
    ]
    assert warned(main) == ["A[1] = x"]


def test_a_compile_time_branch_keeps_its_names_with_a_warning():
    @T.prim_func
    def main(A: Vector):
        with T.Kernel(1, is_npu=True):
            n = 1
            if A.shape[0] == 32:
                T.no_such_operation()
            elif A.dtype == "int32":
                n = 2
            A[0] = n

    assert statements(main) == ["%A[0] = 2"]
    assert warned(main) == ["A[0] = n"]


def test_variables_are_stored_to_and_bindings_are_snapshots():
    @T.macro
    def bump(counter, by=2):
        counter += by

    @T.prim_func
    def main(A: Vector):
        with T.Kernel(1, is_npu=True):
            a = T.alloc_var("int32", 1)
            b = T.alloc_var("int32", init=a)
            before = a
            a, b = b, a
            bump(b)
            A[0] = before

    assert statements(main) == [
        "cell %a: i32 = 1",
        "cell %b: i32 = %a",
        "let %before: i32 = %a",
        "let %value: i32 = %b",
        "let %value.2: i32 = %a",
        "%a = %value",
        "%b = %value.2",
        "%b = %b + 2",
        "%A[0] = %before",
    ]


@pytest.mark.parametrize(
    ("build", "text"),
    [
        (lambda i, u, h: i - (i - 1) * 2, "let %x: i32 = %i - (%i - 1) * 2"),
        (lambda i, u, h: i - (i + 1), "let %x: i32 = %i - (%i + 1)"),
        (lambda i, u, h: i + u, "let %x: u32 = u32(%i) + %u"),
        (lambda i, u, h: u & 0xFFFFFFFF, "let %x: u32 = and(%u, 4294967295:u32)"),
        (lambda i, u, h: i * 2**40, "let %x: i64 = i64(%i) * 1099511627776:i64"),
        (lambda i, u, h: h * i, "let %x: f16 = %h * f16(%i)"),
        (lambda i, u, h: h * 0.5, "let %x: f32 = f32(%h) * 0.5"),
        (lambda i, u, h: (i > 0) + (i < 9), "let %x: i32 = i32(%i > 0) + i32(%i < 9)"),
        (lambda i, u, h: T.max(h, -T.infinity("float16")), "let %x: f16 = max(%h, -inf:f16)"),
        (lambda i, u, h: T.reinterpret("float32", u), "let %x: f32 = bitcast(f32, %u)"),
        (lambda i, u, h: np.float32(2) * i, "let %x: f32 = 2.0 * f32(%i)"),
    ],
)
def test_promotion_and_precedence(build, text):
    @T.prim_func
    def main(i: T.int32, u: T.uint32, h: T.float16):
        with T.Kernel(1, is_npu=True):
            x = build(i, u, h)
            T.evaluate(x)

    assert statements(main) == [text]


def test_logic_reads_memory_only_when_it_must():
    @T.prim_func
    def main(A: Vector, n: T.int32):
        with T.Kernel(1, is_npu=True):
            if n < 64 and A[n]:
                A[0] = not n or n > 3

    assert statements(main)[:2] == [
        "if select(%n < 64, %A[%n] != 0, false) {",
        "%A[0] = i32(or(not(%n != 0), %n > 3))",
    ]


def test_plain_functions_cannot_blow_up_an_expression():
    def square_often(x):
        for _ in range(60):
            x = x * x + x
        return x

    @T.prim_func
    def main(A: Vector):
        with T.Kernel(1, is_npu=True):
            A[0] = square_often(A[1])

    assert len(str(main)) < 100_000


def test_plain_functions_keep_every_operation():
    def returned():
        return T.pipe_barrier("v")

    def dropped():
        T.pipe_barrier("m")

    @T.prim_func
    def main():
        with T.Kernel(1, is_npu=True):
            returned()
            dropped()

    assert statements(main) == ["barrier v", "barrier m"]
    assert warned(main) == ['T.pipe_barrier("m")']


def test_macros_see_their_definition_or_their_caller():
    pipe = "v"

    @T.macro
    def hygienic():
        T.pipe_barrier(pipe)

    @T.macro(hygienic=False)
    def pasted():
        T.pipe_barrier(only_in_caller)  # noqa: F821

    @T.prim_func
    def main():
        with T.Kernel(1, is_npu=True):
            pipe, only_in_caller = "m", "fix"  # noqa: F841

            @T.macro
            def inner():
                T.pipe_barrier(pipe)

            hygienic()
            pasted()
            inner()

    assert statements(main) == ["barrier v", "barrier fix", "barrier m"]


def test_python_that_upstream_refuses_has_its_plain_meaning_and_a_warning():
    @T.prim_func
    def main(A: Vector, n: T.int32):
        with T.Kernel(1, is_npu=True):
            for k in (1, 2):
                A[k] = 5 if n else 6
            for i in range(0, n, 4):
                if 0 < i < min(n, 9):
                    break

    assert len(main.warnings) == 6
    assert statements(main)[:2] == ["%A[1] = select(%n != 0, 5, 6)", "%A[2] = select(%n != 0, 5, 6)"]


def test_branches_nest_deeper_than_python_allows_loops_to(tmp_path):
    arms = "".join(f"        elif n == {k}:\n            A[0] = {k}\n" for k in range(1, 40))
    path = tmp_path / "deep.py"
    path.write_text(
        "@T.prim_func\ndef main(A: Vector, n: T.int32):\n    with T.Kernel(1, is_npu=True):\n"
        "        if n == 0:\n            pass\n" + arms
    )
    scope = dict(globals())
    exec(compile(path.read_text(), str(path), "exec"), scope)
    assert statements(scope["main"]).count("} else {") == 39


def test_an_inner_scope_hides_a_name_only_within_itself():
    @T.prim_func
    def main(A: Vector):
        with T.Kernel(1, is_npu=True):
            np = 100  # also a global

            def helper():
                def double(np):
                    return 2 * np

                return sum([np + 1 for np in range(2)]) + double(10) + (lambda np: np)(4) + np

            A[0] = helper()
            A[1] = (lambda *, np=np: np)()

    assert statements(main) == ["%A[0] = 127", "%A[1] = 100"]


def test_strides_may_be_a_tensors_fourth_argument():
    assert T.Tensor((4, 8), "int8", None, (16, 1)).strides == (16, 1)
