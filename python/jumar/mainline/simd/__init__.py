"""`T.simd`: operations on the 256-byte registers of a `T.SimdVF`.

A mask has one bit for each byte of a register, and a lane obeys the bit of its first byte. Without a mask
all lanes are active. Inactive lanes become 0, or with `mode="MODE_MERGING"` keep what the assignment's
target held.
"""

from jumar.mainline.simd.across import *
from jumar.mainline.simd.arithmetic import *
from jumar.mainline.simd.convert import *
from jumar.mainline.simd.masks import *
from jumar.mainline.simd.memory import *
from jumar.mainline.simd.registers import *
from jumar.trace.missing import explain_missing as _explain_missing

__getattr__ = _explain_missing(
    "T.simd", globals(), unbuilt={}, elsewhere={"vsubs": "T.simd.vadds", "vdivs": "T.simd.vmuls"}
)
