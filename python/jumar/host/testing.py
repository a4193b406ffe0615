"""`tilelang.testing`: helpers for test files that are written for pytest."""

from __future__ import annotations

import random
import sys
from typing import Any, NoReturn, TypeVar

import numpy
import torch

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
