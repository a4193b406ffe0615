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
)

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
]
__path__: list[str] = []  # upstream has a package here
