"""Helpers for test files."""

from jumar.host.tensors import torch_assert_close
from jumar.host.testing import ascend_backend_compiled, main, requires_ascend, requires_cuda, set_random_seed

__all__ = [
    "ascend_backend_compiled",
    "main",
    "requires_ascend",
    "requires_cuda",
    "set_random_seed",
    "torch_assert_close",
]
