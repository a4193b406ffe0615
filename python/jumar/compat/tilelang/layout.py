"""Layouts for the mainline dialect's `T.annotate_layout`."""

from jumar.mainline.layouts import (
    Fragment,
    Layout,
    make_ascend_compact_nz_layout,
    make_ascend_cube_layout,
    make_ascend_l0c_layout,
    make_ascend_major_k_layout,
    make_ascend_major_mn_layout,
    make_ascend_nz_layout,
    make_ascend_sf_layout,
    make_fully_replicated_layout_fragment,
    make_linear_layout,
)
from jumar.trace.missing import explain_missing

__all__ = [
    "Fragment",
    "Layout",
    "make_ascend_compact_nz_layout",
    "make_ascend_cube_layout",
    "make_ascend_l0c_layout",
    "make_ascend_major_k_layout",
    "make_ascend_major_mn_layout",
    "make_ascend_nz_layout",
    "make_ascend_sf_layout",
    "make_fully_replicated_layout_fragment",
    "make_linear_layout",
]
__path__: list[str] = []  # upstream has a package here
__getattr__ = explain_missing(
    __name__, globals(), {"make_*swizzled_layout make_gemm_* PartialFragment": "it is for GPUs: leave it out"}
)
