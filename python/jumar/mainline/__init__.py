"""The mainline dialect, `tilelang.ascend.language`, for the Ascend 950."""

from jumar.mainline import simd as simd
from jumar.mainline.copies import *
from jumar.mainline.cube import *
from jumar.mainline.debug import *
from jumar.mainline.hints import *
from jumar.mainline.launch import *
from jumar.mainline.launch import RAW_C as _RAW_C
from jumar.mainline.memory import *
from jumar.mainline.reductions import *
from jumar.mainline.schedulers import *
from jumar.mainline.sync import *
from jumar.mainline.tasks import *
from jumar.mainline.threads import *
from jumar.mainline.variables import *
from jumar.mainline.variables import SHORT_DTYPES as _SHORT_DTYPES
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
globals().update(_SHORT_DTYPES)

__getattr__ = _explain_missing(
    "T",
    globals(),
    unbuilt={
        "import_source call_extern call_pure_extern call_intrin address_of": _RAW_C,
        "acos asin atan atan2 nextafter dp4a": "compute it from the other functions",
        "all_of any_of cummax cumsum transpose im2col c2d_im2col gemm_sp": "write it as a loop in T.SimtVF",
        "atomic_addx2 atomic_addx4 atomic_load atomic_or atomic_store syncthreads_and syncthreads_count "
        "syncthreads_or warp_reduce_bitand warp_reduce_bitor": "use T.atomic_add, T.ballot or T.shfl_xor",
        "sync_grid": "use T.ascend_sync_inter_arrive and T.ascend_sync_inter_wait",
        "async_copy ascend_nd2nz_post_copy": "use T.copy",
        "BaseTileScheduler PersistentTileScheduler": "use T.AscendTileScheduler or T.Persistent",
        "float8_e8m0fnu": "hold the exponents in uint8",
        "annotate_safe_value annotate_host_mapped_buffers vmi": "write the kernel without it",
        "Assert While alloc_buffer allocate attr buffer_store decl_buffer match_buffer sblock sblock_attr "
        "launch_thread thread_binding parallel tvm_access_ptr Ramp Broadcast Var": (
            "this builds TVM's IR by hand: write the statement in Python, with TileLang's own operations"
        ),
    },
    elsewhere={"alloc_ub": "T.alloc_shared", "Scope": "T.SimtVF or T.SimdVF"},
)
