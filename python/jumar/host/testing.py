"""`tilelang.testing`: helpers for test files that are written for pytest."""

from __future__ import annotations

import importlib.util
import random
import sys
from typing import Any, NoReturn, TypeVar

import numpy
import torch

__all__ = [
    "ascend_backend_compiled",
    "default_target_is_cutedsl",
    "main",
    "requires_ascend",
    "requires_cdna",
    "requires_cuda",
    "requires_cuda_compute_version",
    "requires_cuda_compute_version_eq",
    "requires_cuda_compute_version_ge",
    "requires_cuda_compute_version_gt",
    "requires_cuda_compute_version_le",
    "requires_cuda_compute_version_lt",
    "requires_cuda_or_cdna",
    "requires_gfx950",
    "requires_llvm",
    "requires_metal",
    "requires_package",
    "requires_rocm",
    "set_random_seed",
]

_Test = TypeVar("_Test")


def main() -> NoReturn:
    """Run the calling file under pytest, with the command line's arguments."""
    import pytest

    sys.exit(pytest.main([sys._getframe(1).f_code.co_filename, *sys.argv[1:]]))


def set_random_seed(seed: int = 42) -> None:
    random.seed(seed)
    numpy.random.seed(seed)
    torch.manual_seed(seed)


def ascend_backend_compiled() -> bool:
    """Whether this build can compile for Ascend, which is all that Jumar compiles for."""
    return True


class _AlwaysThere:
    """Marks a test that needs an NPU, with or without arguments. The simulated one is always there."""

    def __call__(self, test: Any = None, *, support_required: str = "compile-and-run") -> Any:
        return self if test is None else test

    def marks(self, support_required: str = "compile-and-run") -> list[object]:
        return []


requires_ascend = _AlwaysThere()


def requires_cuda(test: _Test) -> _Test:
    """Skip a test of TileLang's GPU target, which Jumar does not compile for."""
    import pytest

    marked: _Test = pytest.mark.skip(reason="Jumar compiles for Ascend only")(test)  # type: ignore[assignment]
    return marked


requires_rocm = requires_metal = requires_llvm = requires_cdna = requires_cuda
requires_cuda_or_cdna = requires_gfx950 = requires_cuda


def requires_cuda_compute_version(major_version: int, minor_version: int = 0, mode: str = "ge") -> Any:
    return requires_cuda


requires_cuda_compute_version_ge = requires_cuda_compute_version_gt = requires_cuda_compute_version
requires_cuda_compute_version_le = requires_cuda_compute_version_lt = requires_cuda_compute_version
requires_cuda_compute_version_eq = requires_cuda_compute_version


def requires_package(*packages: str) -> Any:
    """Skip a test unless these can be imported."""
    import pytest

    absent = [name for name in packages if importlib.util.find_spec(name) is None]
    return pytest.mark.skipif(bool(absent), reason=f"needs {', '.join(absent)}")


def default_target_is_cutedsl() -> bool:
    """Upstream's `conftest.py` asks."""
    return False
