"""`T.tile`: operations of the Vector unit on whole tiles in UB.

A keyword-only `tmp` is scratch space that some versions of upstream take. Jumar needs none.
"""

from jumar.adapter.tile.elementwise import *
from jumar.adapter.tile.rearranging import *
from jumar.adapter.tile.repeats import *
from jumar.adapter.tile.sorting import *
from jumar.trace.missing import explain_missing as _explain_missing

_ONLY_ON_SCALARS = "ceil erf exp2 floor fmod isfinite isinf isnan log2 log10 nearbyint tan tanh trunc"

__getattr__ = _explain_missing(
    "T.tile",
    globals(),
    unbuilt={},
    elsewhere={
        **{n: f"T.{n}, on each element in a T.Parallel loop" for n in _ONLY_ON_SCALARS.split()},
        "log": "T.tile.ln",
        **{n: f"T.{n}" for n in ("copy", "reduce_sum", "reduce_max", "reduce_min")},
    },
)
