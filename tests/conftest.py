"""A test's settings and random numbers do not depend on the shell, nor on the tests before it."""

import os
import sys

import pytest

for name in (
    *(f"JUMAR_{setting}" for setting in ("ENGINE", "CHIP", "SCHEDULE", "POISON", "CHECK", "DUMP")),
    *("TL_PLATFORM", "ASCEND_DUMP_PATH", "ASCEND_DUMP_SCENE", "ASCEND_WORK_PATH", "NPU_COLLECT_PATH"),
    "FORCE_COLOR",
):
    os.environ.pop(name, None)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup():
    """Unlike a fixture, this comes before those of a module. `torch.manual_seed` takes far longer."""
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(0)
        if hasattr(torch, "npu"):
            torch.npu.manual_seed(0)
