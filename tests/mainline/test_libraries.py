"""What kernel libraries for the 950 rely on, beyond their kernels' operations."""

import os
import sys

import pytest
import tilelang
import tilelang.ascend.language as T
import tilelang.language as Shared
import torch
from jumar import startup
from jumar.errors import NotBuiltError
from mainline_harness import eighths, like, run
from tilelang.ascend.language import simd as S
from tracing import refused
from vector_function import run as run_body


def test_dtypes_know_their_sizes():
    assert [(T.dtype(x).bits, T.dtype(x).bytes) for x in (torch.bfloat16, "float4_e2m1fn", float)] == [
        (16, 2),
        (4, 1),
        (32, 4),
    ]
    assert (T.float32x64.bits, T.float32x64.lanes, T.float32x64.bytes) == (32, 64, 256)
    assert T.float8_e8m0fnu.as_torch() is torch.float8_e8m0fnu
    assert isinstance(T.int8, T.dtype)
    assert float(T.max_value(T.float4_e2m1fn) * 2**-3) == 0.75


def test_the_shared_language_serves_a_mainline_kernel(monkeypatch):
    monkeypatch.setattr(Shared, "serves_mainline", False)
    assert torch.npu.get_device_properties().cube_core_num == 24

    @Shared.macro
    def move(source, target: Shared.Ref):
        staged = Shared.alloc_local(2, source.dtype)
        Shared.copy(source[0:2], staged)
        target = staged[0] + staged[1] * source.dtype.bytes  # noqa: F841

    @T.macro
    def body(x, y):
        with T.SimtVF(threads=1):
            move(x, y[0])

    assert run_body(body, torch.arange(1.0, 9.0))[0] == 9
    assert torch.npu.get_device_properties().cube_core_num == 32


def test_upstreams_internals_import_and_refuse_to_work():
    from tilelang import tvm
    from tilelang.ascend import transform
    from tilelang.cuda import language as Cuda
    from tilelang.layout.fragment import Fragment
    from tvm.tirx.stmt_functor import post_order_visit

    assert (tvm.DataType("float16").bits, Cuda.float32, Fragment) == (16, T.float32, T.Fragment)
    assert sys.modules["tvm"].tirx.min(2, 3) == 2
    with tvm.target.Target("ascend") as target:
        assert target == "ascend"
    for function in (post_order_visit, transform.AutoSchedule, Cuda.Kernel):
        with refused(NotBuiltError, "is not built", "function()"):
            function()


def test_a_strided_tensor_that_is_not_used_may_be_none():
    rows, pitch = T.dynamic("rows, pitch")

    @T.prim_func
    def main(Unused: T.StridedTensor[(rows, 8), (pitch, 1), T.float32], Table: T.Tensor[(1, 1), T.ptr]):
        with T.Kernel(1):
            T.make_tensor(Table[0, 0], (1,), T.float32)[0] = 3

    target = torch.zeros(1).npu()
    kernel = tilelang.compile(main.with_attr("global_symbol", "poke"))
    kernel(None, torch.tensor([[target.data_ptr()]]).npu())
    assert (kernel.program.name, target.item()) == ("poke", 3)


def test_a_run_time_condition_chooses_a_register():
    @T.macro
    def body(x, y):
        with T.SimdVF():
            zeros = S.vdup(0, T.float32)
            for row in range(4):
                loaded = S.vld(x[row - 1, 0]) if row > 0 else zeros
                shift = 10 if row == 2 else row
                S.vsts(y[row, 0], T.if_then_else(row == 3, zeros, S.vadds(loaded, shift)))

    x = torch.arange(256.0).reshape(4, 64)
    assert torch.equal(run_body(body, x), torch.stack([x[0] * 0, x[0] + 1, x[1] + 10, x[0] * 0]))


@pytest.mark.parametrize("function", [T.SimdVF, T.SimtVF])
def test_a_fill_before_the_loop_reaches_every_version(function):
    @T.prim_func
    def main(A: T.Tensor((6, 8)), B: T.Tensor((6, 64))):
        with T.Kernel(1):
            row = T.alloc_shared(64, "float32")
            T.annotate_buffer_versions({row: 3})
            with function():
                T.fill(row, 7)
            for i in T.Pipelined(6, num_stages=3, annotations={"multi_buffer_eligible": [row]}):
                T.copy(A[i, :], row[:8])
                T.copy(row, B[i, :])

    a = eighths(6, 8, dtype=torch.float32)
    assert torch.equal(run(main, a, torch.zeros(6, 64)), torch.cat([a, torch.full((6, 56), 7.0)], 1))


@pytest.mark.parametrize("pitches", [{"full_rows": 32}, {"src_pitch": 17, "dst_pitch": 32}])
def test_columns_move_to_l1_as_they_lie(pitches):
    a = eighths(32, 32)
    columns = torch.zeros(2, 2, 17, 16, dtype=a.dtype)
    columns[:, :, :16] = a.reshape(2, 16, 2, 16).transpose(1, 2)
    columns = columns.reshape(2, -1)

    @T.prim_func
    def main(Columns: like(columns), C: T.Tensor((32, 32))):
        with T.MixedKernel(1) as (_, sid):
            half, whole = T.alloc_shared(columns.shape[1], a.dtype), T.alloc_l1((32, 32), a.dtype)
            sums = T.alloc_l0c((32, 32), "float32")
            T.copy(Columns[sid, :], half)
            T.ascend_nd2nz_post_copy(whole[sid * 16, 0], half[0], 16, 32, **pitches)
            T.gemm(whole, whole, sums, transpose_B=True, clear_accum=True)
            T.copy(sums, C)

    assert torch.equal(run(main, columns, torch.zeros(32, 32)), a.float() @ a.float().T)


def test_the_persistent_scheduler_walks_strips():
    @T.prim_func
    def main(Order: T.Tensor((2, 3), "int32")):
        with T.Kernel(2) as block:
            tiles = T.PersistentTileScheduler(2, 3, num_workers=2, swizzle_size=2)
            tiles.init(block)
            while tiles.valid():
                Order[tiles.m_idx, tiles.n_idx] = tiles.current_iter * 2 + block
                tiles.next_tile()

    assert run(main, torch.zeros(2, 3, dtype=torch.int32)).tolist() == [[0, 1, 4], [2, 3, 5]]


def test_slices_and_buffers_of_short_vectors():
    @T.macro
    def body(x, y):
        pairs = T.alloc_shared(8, "float32x2")
        with T.SimtVF(threads=8):
            t = T.get_thread_binding()
            pairs[t] = T.Shuffle([T.view(x, 16, "float32x2")[t]], [1, 0])
            y[2 * t : 2 * t + 2] = pairs[t]
            y[16 + 2 * t : 18 + 2 * t] = T.cast(x[2 * t : 2 * t + 2], "int32x2")

    x = torch.arange(32) * 1.5
    assert torch.equal(run_body(body, x), torch.cat([x[:16].reshape(8, 2).flip(1).flatten(), x[:16].trunc()]))


def test_fragments_in_a_simd_function():
    @T.macro
    def body(x, y):
        with T.SimdVF():
            held = T.alloc_fragment(x.shape[0].value, x.dtype)
            T.copy(x, held)
            for i in T.Parallel(64):
                y[i] = held[i] * 2

    assert torch.equal(run_body(body, torch.arange(64.0)), torch.arange(64.0) * 2)


def test_only_threads_may_use_a_layout_of_your_own():
    @T.macro
    def body(x, y, by_threads=True):
        swizzled = T.alloc_shared((8, 8), x.dtype)
        T.annotate_layout({swizzled: T.Layout((8, 8), lambda i, j: (i, i ^ j))})
        with T.SimtVF() if by_threads else T.SimdVF():
            T.copy(x, swizzled) if by_threads else S.vld(swizzled[0, 0])
            T.copy(swizzled, y)

    x = eighths(8, 8, dtype=torch.float32)
    assert torch.equal(run_body(body, x), x)
    with refused(NotBuiltError, "layout of your own", "S.vld"):
        run_body(lambda x, y: body(x, y, False), x)


def test_handles_safe_values_and_sizes_with_names():
    n = T.dynamic("n")

    @T.prim_func
    def main(a: T.handle, b: T.handle):
        A, B = T.match_buffer(a, (n,)), T.match_buffer(b, (n + 2,))
        with T.Kernel(1):
            T.annotate_safe_value({A: -1})
            width = n + 2
            padded = T.alloc_shared(width, "float32")
            with T.SimtVF():
                for i in T.Parallel(width):
                    padded[i] = A[i - 1]
            T.copy(padded, B)

    assert run(main, torch.tensor([4.0, 5.0]), torch.zeros(4)).tolist() == [-1, 4, 5, -1]


def test_the_scalar_unit_has_atomics():
    @T.prim_func
    def main(Count: T.Tensor((), "int32"), Seen: T.Tensor(8, "int32")):
        with T.Kernel(4):
            trips = T.alloc_var("int32")
            with T.While(trips < 2):
                T.atomic_add(Seen[T.atomic_add(Count[()], 1, return_prev=True)], 7)
                trips += 1

    assert (
        run(main, torch.tensor(0, dtype=torch.int32), torch.zeros(8, dtype=torch.int32)).tolist() == [7] * 8
    )


def test_a_tensor_from_a_table_takes_its_shape_from_there():
    @T.prim_func
    def main(Table: T.Tensor((2, 3), "int64"), Out: T.Tensor((2, 2, 8))):
        with T.Kernel(1):
            tile = T.alloc_shared((2, 8), "float32")
            for k in T.Pipelined(2, num_stages=2):
                rows = T.alloc_var("int32", init=Table[k, 1])
                source = T.make_tensor(Table[k, 0], (rows, Table[k, 2]))
                T.clear(tile)
                T.copy(source[1, 0], tile)
                T.copy(tile, Out[k, :, :])

    sources = [eighths(2, 5, dtype=torch.float32).npu(), eighths(4, 9, dtype=torch.float32).npu()]
    expected = torch.zeros(2, 2, 8)
    expected[0, :1, :5], expected[1] = sources[0][1:].cpu(), sources[1][1:3, :8].cpu()
    table = torch.tensor([[each.data_ptr(), *each.shape] for each in sources])
    assert torch.equal(run(main, table, torch.zeros(2, 2, 8)), expected)


def test_the_driver_seems_to_be_there_under_the_command(monkeypatch):
    monkeypatch.setattr(os.path, "exists", os.path.exists)
    startup.show_device_file()
    assert os.path.exists("/dev/davinci_manager")
    assert not os.path.exists("/dev/davinci_manager.absent")
