"""Functions that kernels call by name, and what libraries ask of TileLang's other modules."""

import math

import pytest
import tilelang
import tilelang.ascend.language as T
import torch
from mainline_harness import eighths, findings_of, like, run
from tracing import refused
from tvm import tirx
from vector_function import run as run_body

LANES = torch.arange(64)


def in_each_thread(function, x):
    @T.macro
    def body(x, y):
        with T.SimtVF(threads=x.shape[0]):
            thread = T.get_thread_binding()
            y[thread] = function(x[thread])

    return run_body(body, x)


@pytest.mark.parametrize(
    ("name", "operands", "expected"),
    [
        ("asc_shfl", (35, 32), LANES // 32 * 32 + 3),
        ("asc_shfl_xor", (5,), LANES ^ 5),
        ("__shfl_xor", (1, 32), LANES ^ 1),
        ("asc_shfl_up", (3, 16), torch.where(LANES % 16 < 3, LANES, LANES - 3)),
        ("asc_shfl_down", (3,), torch.where(LANES % 32 > 28, LANES, LANES + 3)),
        ("asc_reduce_max", (), LANES // 32 * 32 + 31),
        ("asc_all", (), LANES // 32),
        ("__popc", (), torch.tensor([lane.bit_count() for lane in range(64)])),
    ],
)
def test_warps(name, operands, expected):
    found = in_each_thread(lambda x: T.call_extern("int32", name, x, *operands), LANES.int())
    assert found.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("name", "operands", "x", "expected"),
    [
        ("fmaf", (1 - 2**-20, -1), 1 + 2**-20, -(2**-40)),  # 0 if the product were rounded
        ("expm1f", (), 2**-30, 2**-30),
        ("fmaxf", (3,), math.nan, 3),
        ("powf", (3,), 2, 8),
        ("roundf", (), 2.5, 3),
        ("rintf", (), 2.5, 2),
    ],
)
def test_mathematics(name, operands, x, expected):
    def call(x):
        return T.call_pure_extern("float32", name, x, *operands)

    assert in_each_thread(call, torch.full((8,), float(x)))[0] == expected


def test_other_functions_are_refused_by_name():
    with refused(NotImplementedError, "`my_helper`", "call_extern"):
        in_each_thread(lambda x: T.call_extern("int32", "my_helper", x), LANES.int())
    with refused(TypeError, "`fmaf` cannot take 1", "call_extern"):
        in_each_thread(lambda x: T.call_extern("float32", "fmaf", x), LANES.int())
    with refused(NotImplementedError, "`tl.ascend_mad`", "call_intrin"):
        in_each_thread(lambda x: T.call_intrin("void", "tl.ascend_mad", x), LANES.int())


def gather_pairs(table, picks, out, staged_as):
    """Each transfer takes two rows that lie any distance apart."""
    load, store = (tirx.op.Op.get(f"tl.ascend_copy_{path}") for path in ("gm_to_ubuf", "ubuf_to_gm"))

    @T.prim_func
    def main(Table: like(table), Picks: like(picks), Out: like(out)):
        with T.Kernel(1):
            pair = T.alloc_shared((2, 64 // T.dtype(staged_as).bytes), staged_as)
            for i in T.Pipelined(len(picks), num_stages=2):
                first, apart = T.access_ptr(Table[Picks[i, 0], 1, 0], "r"), Picks[i, 1] - Picks[i, 0]
                tirx.call_intrin(
                    "void", load, T.access_ptr(pair, "w"), first, 0, 2, 64, 0, 0, 0, 0, apart * 128, 64
                )
                tirx.call_intrin("void", store, Out[0, i, 0], pair[0, 0], 0, 2, 64, 0, len(picks) * 64, 64)

    return main


@pytest.mark.parametrize("staged_as", ["bfloat16", "uint8"])
def test_transfers_with_a_run_time_pitch(staged_as):
    table, out = eighths(16, 2, 32), torch.zeros(2, 3, 32, dtype=torch.bfloat16)
    picks = torch.tensor([[0, 9], [4, 4], [14, 15]], dtype=torch.int32)
    kernel = gather_pairs(table, picks, out, staged_as)
    assert torch.equal(run(kernel, table, picks, out), table[picks.T.long(), 1])
    assert "out-of-bounds" in [finding.kind for finding in findings_of(kernel, table, picks + 1, out)[0]]


def test_libraries_can_ask_about_the_device_and_the_target():
    from tilelang.ascend.language.frame import SimdVF
    from tilelang.ascend.target import target_is_ascend, target_is_pto
    from tilelang.autotuner.capture import set_autotune_inputs
    from tilelang.backend.target import determine_target
    from tilelang.carver.arch.driver import get_ascend_l2_cache_size, get_num_vector_cores
    from tilelang.transform.pass_config import PassConfigKey
    from tilelang.utils.device import IS_NPU

    chip = torch.npu.get_device_properties()
    assert (get_num_vector_cores(device_id=0), IS_NPU) == (chip.vector_core_num, True)
    assert get_ascend_l2_cache_size(format="mb") == chip.L2_cache_size >> 20
    target = determine_target(tilelang.env.get_default_target(), return_object=True)
    assert (target.kind.name, target.keys, target_is_pto(target)) == ("ascend", ("ascend",), False)
    assert target_is_ascend(determine_target("pto"))
    assert (SimdVF, PassConfigKey) == (T.SimdVF, tilelang.PassConfigKey)
    assert set_autotune_inputs is tilelang.autotuner.set_autotune_inputs


def test_tvms_spellings_of_scalars():
    @T.macro
    def body(x, y):
        with T.SimtVF():
            for i in T.Parallel(64):
                is_kept = tirx.any(tirx.all(i > 7, tirx.indexmod(i, 2) == 0), tirx.indexdiv(i, 4) == 0)
                y[i] = T.if_then_else(is_kept, T.abs(x[-1 - i], dtype="int32"), x.elem_offset, dtype="int32")

    is_kept = (LANES > 7) & (LANES % 2 == 0) | (LANES < 4)
    assert run_body(body, -LANES.int()).tolist() == (LANES.flip(0) * is_kept).tolist()


def test_a_vector_core_can_ask_which_it_is():
    x, y = eighths(32, 32), torch.zeros(32, 32)

    @T.prim_func
    def main(X: like(x), Y: like(y)):
        with T.Kernel(1):
            which = T.call_extern("int64", "asc_get_sub_block_id")
            a, c = T.alloc_l1((32, 32), X.dtype), T.alloc_l0c((32, 32), Y.dtype)
            half = T.alloc_shared((16, 32), Y.dtype)
            T.copy(X, a)
            T.gemm(a, a, c, transpose_B=True, clear_accum=True)
            T.dual_copy(c, half)
            T.copy(half, Y[16 - which * 16, 0])

    assert torch.equal(run(main, x, y), (x.float() @ x.float().T).roll(16, 0))
