"""The adapter dialect, `tilelang.language`, for Atlas A2 and A3."""

from jumar.adapter import tile as tile
from jumar.adapter.cube import *
from jumar.adapter.debug import *
from jumar.adapter.launch import *
from jumar.adapter.memory import *
from jumar.adapter.reductions import *
from jumar.adapter.sync import *
from jumar.trace.builder import ADAPTER as _ADAPTER
from jumar.trace.control import *
from jumar.trace.entry import macro as macro
from jumar.trace.entry import prim_func_of as _prim_func_of
from jumar.trace.maths import *
from jumar.trace.missing import explain_missing as _explain_missing
from jumar.trace.names import meta_var as meta_var
from jumar.trace.tensors import *
from jumar.trace.tensors import alloc_var as alloc_var

prim_func = _prim_func_of(_ADAPTER)

__getattr__ = _explain_missing(
    "T",
    globals(),
    unbuilt={
        "shmem_put_nbi shmem_get_nbi shmem_ub_put_nbi shmem_ub_get_nbi": (
            "Jumar models one card; exchange data between ranks on the host"
        ),
        "gemm GemmWarpPolicy": "it has no Ascend lowering upstream either; use T.gemm_v0 or T.mma",
        "atomic_add atomic_addx2 atomic_addx4": "use T.tile.atomic_add",
        "print": "use T.printf or T.dump_tensor",
        "reduce_abssum reduce_absmax": "use T.tile.abs, then T.reduce_sum or T.reduce_max",
        "ptr handle make_tensor match_buffer": "pass a T.Tensor, and use T.view for another shape",
        "import_source call_extern call_intrin": "only the vendor's compiler can run raw C in a kernel",
        "cumsum dp4a any_of all_of c2d_im2col ws vectorized thread_binding Layout Fragment FragmentBuffer "
        "SharedBuffer LocalBuffer get_thread_binding get_thread_bindings "
        "get_block_binding get_block_bindings": (
            "it is for GPUs, and has no Ascend lowering upstream either"
        ),
    },
    elsewhere={
        **{name: f"T.tile.{name}" for name in vars(tile) if not name.startswith("_")},
        "alloc_local": "T.alloc_var or T.alloc_ub",
        "dyn": "T.symbolic",
        "dynamic": "T.symbolic",
    },
)
