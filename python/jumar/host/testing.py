"""`tilelang.testing`: helpers for test files that are written for pytest."""

from __future__ import annotations

import random
import sys
from typing import NoReturn, TypeVar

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


def requires_ascend(test: _Test) -> _Test:
    """Mark a test that needs an NPU. The simulated one is always there."""
    return test


def requires_cuda(test: _Test) -> _Test:
    """Skip a test of TileLang's GPU target, which Jumar does not compile for."""
    import pytest

    marked: _Test = pytest.mark.skip(reason="Jumar compiles for Ascend only")(test)  # type: ignore[assignment]
    return marked
