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
from jumar.mainline.tensors import *  # type: ignore[assignment]

prim_func = _prim_func_of(_MAINLINE)
globals().update(_SHORT_DTYPES)

__getattr__ = _explain_missing(
    "T",
    globals(),
    unbuilt={
        "import_source call_extern call_pure_extern": _RAW_C,
        "alloc_ss ascend_nd2nz_post_copy annotate_host_mapped_buffers vmi": "write the kernel without it",
    },
    elsewhere={"alloc_ub": "T.alloc_shared", "Scope": "T.SimtVF or T.SimdVF"},
)
