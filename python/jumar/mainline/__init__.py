"""The mainline dialect, `tilelang.ascend.language`, for the Ascend 950."""

from jumar.mainline import simd as simd
from jumar.mainline.atomics import *
from jumar.mainline.copies import *
from jumar.mainline.cube import *
from jumar.mainline.debug import *
from jumar.mainline.externs import *
from jumar.mainline.formulas import *
from jumar.mainline.gpu import *
from jumar.mainline.hints import *
from jumar.mainline.launch import *
from jumar.mainline.launch import RAW_C as _RAW_C
from jumar.mainline.layouts import *
from jumar.mainline.memory import *
from jumar.mainline.reductions import *
from jumar.mainline.rng import *
from jumar.mainline.schedulers import *
from jumar.mainline.sync import *
from jumar.mainline.tasks import *
from jumar.mainline.threads import *
from jumar.mainline.types import *
from jumar.mainline.types import MORE_DTYPES as _MORE_DTYPES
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

# isort: split
# These give some of the shared names a wider meaning.
from jumar.mainline.loops import *  # type: ignore[assignment]
from jumar.mainline.scalars import *
from jumar.mainline.tensors import *  # type: ignore[assignment]

prim_func = _prim_func_of(_MAINLINE)
globals().update(_MORE_DTYPES)

_NOR_UPSTREAM = "upstream has no Ascend code for it either: "
_BY_HAND = "this builds TVM's IR by hand: write the statement in Python, with TileLang's own operations"
_FOR_ADAPTER_NAMES = {
    "Scope": "T.SimtVF or T.SimdVF",
    "alloc_ub": "T.alloc_shared",
    "barrier_all": "T.ascend_pipe_barrier",
    "gemm_v0": "T.gemm",
    "mma": "T.gemm",
    "tile": "a T.Parallel loop in T.SimtVF",
}

__getattr__ = _explain_missing(
    "T",
    globals(),
    unbuilt={
        "import_source call_llvm_intrin call_llvm_pure_intrin isnullptr handle_add_byte_offset": _RAW_C,
        "im2col c2d_im2col gemm_sp dp4a atomic_or q_multiply_shift q_multiply_shift_per_axis": (
            _NOR_UPSTREAM + "write it as a loop in T.SimtVF"
        ),
        "sync_grid": _NOR_UPSTREAM + "use T.ascend_sync_inter_arrive and T.ascend_sync_inter_wait",
        "ptx_* WS* ws_op annotate_ws_* get_cluster_* alloc_barrier create_barriers PartialFragment "
        "validate_gemm_ab_dtypes": "it is for NVIDIA's GPUs: write the kernel without it",
        "annotate_host_mapped_buffers vmi": "write the kernel without it",
        "tvm_* TVM* call_* anylist_* sblock* buffer* vector* *_profile_intrinsic *_let_value "
        "alloc_buffer allocate attr launch_thread env_thread thread_binding thread_return "
        "parallel arg axis init where reads writes func_name func_ret block_name_suffix_context void var "
        "iter_var comm_reducer index_map target lookup_param ret undef llvm_lookup_intrinsic_id "
        "type_annotation let vscale get_active_lane_mask ignore_loop_partition Any Ptr SizeVar Reduce "
        "StringImm ProducerLoad Call CallEffectKind Let IterVar CommReducer Range": _BY_HAND,
    },
    elsewhere={
        name: f"{ours}, or the adapter dialect for A2 and A3, `import tilelang.language as T`"
        for name, ours in _FOR_ADAPTER_NAMES.items()
    },
)
