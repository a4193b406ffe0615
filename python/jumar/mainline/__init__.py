"""The mainline dialect, `tilelang.ascend.language`, for the Ascend 950."""

from jumar.mainline import simd as simd
from jumar.mainline.debug import *
from jumar.mainline.launch import *
from jumar.mainline.memory import *
from jumar.mainline.reductions import *
from jumar.mainline.tasks import *
from jumar.mainline.threads import *
from jumar.mainline.variables import *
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
        "alloc_l0a_sf alloc_l0b_sf dual_copy "
        "fill clear gemm gemm_blockscaled blockscaled_gemm set_hf32_mode set_atomic set_atomic_none "
        "import_source call_extern "
        "assume assume_conflict assume_no_conflict "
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
