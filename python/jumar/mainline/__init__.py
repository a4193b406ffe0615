"""The mainline dialect, `tilelang.ascend.language`, for the Ascend 950."""

from jumar.mainline import simd as simd
from jumar.mainline.launch import *
from jumar.mainline.memory import *
from jumar.trace.builder import MAINLINE as _MAINLINE
from jumar.trace.control import *
from jumar.trace.entry import macro as macro
from jumar.trace.entry import prim_func_of as _prim_func_of
from jumar.trace.maths import *
from jumar.trace.missing import explain_missing as _explain_missing
from jumar.trace.names import Ref as Ref
from jumar.trace.names import meta_var as meta_var
from jumar.trace.tensors import *

prim_func = _prim_func_of(_MAINLINE)

__getattr__ = _explain_missing(
    "T",
    globals(),
    unbuilt={
        "MixedKernel Cube Vector Stage Task PerCoreTask StridedTensor ptr make_tensor empty const Fragment "
        "alloc_l0a_sf alloc_l0b_sf alloc_reducer reducer_init reducer_update finalize_reducer dual_copy "
        "fill clear gemm gemm_blockscaled blockscaled_gemm set_hf32_mode set_atomic set_atomic_none "
        "atomic_add atomic_max atomic_min reduce reduce_sum reduce_max reduce_min reduce_absmax "
        "reduce_abssum reduce_bitand reduce_bitor reduce_bitxor rng_init rng_rand rng_rand_float print "
        "device_assert import_source call_extern access_ptr get_thread_binding get_thread_bindings "
        "get_thread_extent get_thread_extents sync_threads sync_warp warp_reduce_sum warp_reduce_max "
        "warp_reduce_min ballot ballot_sync activemask assume assume_conflict assume_no_conflict "
        "annotate_layout annotate_manual_multi_buffer annotate_unlimit_memory annotate_pass_configs "
        "annotate_compile_flags AscendTileScheduler AscendBatchedTileScheduler AscendMGroupedTileScheduler "
        "AscendKGroupedTileScheduler ascend_set_flag ascend_wait_flag ascend_pipe_barrier ascend_get_buf "
        "ascend_rls_buf ascend_cross_core_set_flag ascend_cross_core_wait_flag ascend_sync_inter_arrive "
        "ascend_sync_inter_wait ascend_threadfence ascend_set_copy_pad_value float4_e2m1fn": (
            "write the kernel without it, or in the adapter dialect, tilelang.language"
        )
    },
    elsewhere={"alloc_ub": "T.alloc_shared", "Scope": "T.SimtVF or T.SimdVF"},
)
