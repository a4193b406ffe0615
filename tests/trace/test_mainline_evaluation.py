"""Where the mainline dialect evaluates Python differently from the adapter."""

import jumar.mainline as T
from tracing import refused, statements, warned

Vector = T.Tensor((64,), "int32")


def test_python_values_are_decided_while_tracing():
    @T.prim_func
    def main(A: Vector):
        with T.Kernel(1) as (bx,):
            total = 0
            for position, weight in enumerate([3, 0, 5, 7]):
                if not weight:
                    continue
                if weight > 5:
                    break
                total += weight
                A[position] = total
            A[-1] = sum([A[k] for k in range(2)]) + bx

    assert statements(main) == ["%A[0] = 3", "%A[2] = 8", "%A[63] = 0 + %A[0] + %A[1] + block_id"]
    assert (main.dialect, main.warnings) == ("mainline", ())


def test_macros_return_values_and_take_references():
    @T.macro
    def exchange(place: T.Ref, value):
        old = place
        place = value
        return old

    @T.prim_func
    def main(A: Vector):
        with T.Kernel(1):
            A[2] = exchange(A[0], A[1])

    assert statements(main) == [
        "let %value: i32 = %A[1]",
        "let %old: i32 = %A[0]",
        "%A[0] = %value",
        "%A[2] = %old",
    ]


def test_a_name_cannot_be_read_after_its_block():
    with refused(RuntimeError, "after the end of the block", "A[0] = x"):

        @T.prim_func
        def main(A: Vector):
            with T.Kernel(1) as bx:
                x = bx + 1
                for i in range(4):
                    x = x + i
                A[0] = x


def test_an_expanded_loop_cannot_be_left_at_run_time():
    with refused(RuntimeError, "depends on a run-time value", "break"):

        @T.prim_func
        def main(A: Vector):
            with T.Kernel(1):
                for k in (0, 1):
                    if A[k] > 0:
                        break


def test_kernels_launch_in_order():
    @T.prim_func
    def main(A: Vector):
        with T.Kernel(1):
            A[0] = 1
        with T.Kernel(2):
            A[1] = 2

    assert statements(main) == ["%A[0] = 1", "}", "kernel grid(2) {", "%A[1] = 2"]


def test_vector_functions_and_versions():
    @T.prim_func
    def main():
        with T.Kernel(1):
            a = T.alloc_shared(64, "float32")
            T.annotate_buffer_versions({a: 2})
            with T.SimtVF(threads=(4, 8)):
                for i in T.Parallel(64):
                    a[i] = i
            with T.SimdVF():
                mask = T.simd.pset(32, "PAT_VL8")
                x = T.simd.vld(a[0])
                y = T.simd.vmuls(x, 2.0, mask)
                T.simd.vsts(a[0], y, mask)

    assert "buffer %a: f32[64] ub versions(2)" in str(main)
    assert statements(main) == [
        *("task simt(32) {", "for %i: i32 in 0, 64 parallel {", "%a[%i] = f32(%i)", "}", "}"),
        *("task simd {", "pset %mask, 4, 8", "vld %x, %a[0]", "vmul %y, %x, 2.0, %mask, false"),
        *("vst %a[0], %y, %mask", "}"),
    ]


def test_a_python_number_that_a_run_time_branch_or_loop_changes_draws_a_warning():
    @T.prim_func
    def main(A: Vector):
        with T.Kernel(1) as bx:
            sign, trips, same, width = 1, 0, 5, 1
            if bx > 0:
                sign, same = -1, 5
                A[0] = sign
            for _ in range(4):
                trips += 1
            with T.SimtVF():
                width = 2
            A[1] = sign
            A[2] = trips
            A[3] = same + width

    assert warned(main) == ["A[1] = sign", "A[2] = trips"]


def test_what_belongs_to_the_other_dialect_or_to_dual_copy_says_so():
    with refused(AttributeError, "import tilelang.language as T", "T.tile"):
        T.tile.relu()
    with refused(ValueError, "T.dual_copy", "T.copy("):

        @T.prim_func
        def main():
            with T.Kernel(1):
                T.copy(T.alloc_l0c((32, 16), "float32"), T.alloc_shared((16, 16), "float32"))
